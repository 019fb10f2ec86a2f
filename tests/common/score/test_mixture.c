#include "tests/common/score/clouds.h"

static void fit(const qd_reference *reference, qd_criterion criterion,
                const qd_moments *const *members, int count, double *weights)
{
    static qd_mixture_weights mix;
    qd_objective objective;
    assert_ok(qd_objective_init(&objective, reference, criterion, count, &err));
    for (int i = 0; i < count; i++) {
        weights[i] = 0;
        assert_ok(qd_objective_enter(&objective, i, members[i], &err));
    }
    qd_mixture_weights_of_usable(&mix, &objective, NULL);
    assert_ok(qd_mixture_weights_solve(&mix, &objective, &err));
    for (int i = 0; i < mix.count; i++)
        weights[mix.members[i]] = mix.weights[i];
    qd_objective_release(&objective);
}

static bool refuse(const void *context, qd_error *error)
{
    return qd_fail(error, "%s", (const char *)context);
}

static qd_moments *from_rows(int features, const float *rows, int count)
{
    qd_moments *moments = qd_moments_new(features, features, &err);
    assert_ok(moments);
    for (int row = 0; row < count; row++)
        add_row(moments, rows + row * features, features);
    return moments;
}

static qd_score score_of(qd_moments *real, qd_moments *generated)
{
    qd_reference reference;
    qd_score score;
    assert_ok(qd_reference_init(&reference, real, &err));
    assert_ok(qd_score_of(&reference, generated, &score, &err));
    qd_reference_release(&reference);
    free(generated);
    return score;
}

/* A client counts these calls as progress, and stops at them. */
static void a_fit_asks_whether_it_may_go_on(void **state)
{
    const float rows[] = {0, 1, 2, 1, 1, -1, 1, 3};
    qd_reference reference;
    qd_objective objective;
    assert_ok(qd_reference_init(&reference, from_rows(2, rows, 4), &err) &&
              qd_objective_init(&objective, &reference, QD_BY_FID, 1, &err) &&
              qd_objective_enter(&objective, 0, reference.moments, &err));
    objective.may_continue = refuse;
    objective.context = "stopped";
    assert_fails(
        qd_objective_cost(&objective, (int[]){0}, (double[]){1}, 1, &(double){0}, NULL, &err),
        QD_FAILED, "stopped");
    qd_objective_release(&objective);
    qd_reference_release(&reference);
}

static void the_distance_has_its_closed_form_in_two_dimensions(void **state)
{
    /* Means (1, 1) and (3, 2); covariances A = diag(2/3, 8/3) and B = [[10/3, 7/3], [7/3, 2]]. For
     * 2x2 matrices, tr sqrt(AB) = sqrt(tr AB + 2 sqrt(det A det B)). */
    const float real[] = {0, 1, 2, 1, 1, -1, 1, 3}, made[] = {5, 3, 1, 0, 4, 3, 2, 2};
    double root = sqrt(20.0 / 9 + 16.0 / 3 + 2 * sqrt(16.0 / 9 * (20.0 / 3 - 49.0 / 9)));
    qd_score score = score_of(from_rows(2, real, 4), from_rows(2, made, 4));
    assert_near(score.fid, 5 + 10.0 / 3 + 16.0 / 3 - 2 * root, 1e-9);
    assert_near(score.tvd, 0.5, 1e-12);
}

static void degenerate_samples_score_finitely_and_broken_ones_do_not(void **state)
{
    const float same[] = {1, 2, 1, 2}, other[] = {4, 6}, broken[] = {NAN, 0};
    assert_near(score_of(from_rows(2, same, 2), from_rows(2, other, 1)).fid, 25, 1e-9);
    assert_near(score_of(cloud(70, 300, 1), cloud(70, 300, 1)).fid, 0, 1e-6);
    assert_true(isnan(score_of(from_rows(2, same, 2), from_rows(2, broken, 1)).fid));
}

static void the_fit_recovers_the_weights_behind_the_real_data(void **state)
{
    static const double truth[] = {0.5, 0, 0.3, 0, 0.2};
    static const int sizes[] = {10, MOST_FEATURES};
    for (size_t s = 0; s < QD_COUNT(sizes); s++) {
        qd_moments *members[5], *real = qd_moments_new(sizes[s], sizes[s], &err);
        assert_ok(real);
        for (int i = 0; i < 5; i++) {
            members[i] = cloud(sizes[s], 400, 10 + i);
            qd_moments_merge(real, members[i], 4000 * truth[i]);
        }
        members[3]->sums[0] = NAN;
        qd_reference reference;
        double weights[5];
        assert_ok(qd_reference_init(&reference, real, &err));
        fit(&reference, QD_BY_FID, (const qd_moments **)members, 5, weights);
        for (int i = 0; i < 5; i++) {
            assert_near(weights[i], truth[i], 0.005);
            free(members[i]);
        }
        qd_reference_release(&reference);
    }
}

/* By way of the reported scores, which share no code with the objective. */
static double cost_of(const qd_reference *reference, qd_criterion criterion,
                      const qd_moments *const *members, const double *weights)
{
    qd_score score;
    assert_ok(qd_mixture_estimate(reference, members, 3, weights, &score, &err));
    return criterion == QD_BY_FID   ? score.fid
           : criterion == QD_BY_TVD ? score.tvd
                                    : -score.inception_score;
}

static void no_weights_on_a_fine_grid_beat_the_fit(void **state)
{
    for (uint32_t seed = 0; seed < 36; seed++) {
        const qd_moments *members[3];
        for (int i = 0; i < 3; i++)
            members[i] = cloud(4, 2000, 4 * seed + i);
        qd_reference reference;
        double weights[3];
        assert_ok(qd_reference_init(&reference, cloud(4, 2000, 4 * seed + 3), &err));
        qd_criterion criterion = (qd_criterion)(seed % 3);
        fit(&reference, criterion, members, 3, weights);
        assert_near(weights[0] + weights[1] + weights[2], 1, 1e-9);
        double fitted = cost_of(&reference, criterion, members, weights);
        for (int a = 0; a <= 40; a++) {
            for (int b = 0; a + b <= 40; b++) {
                double trial[] = {a / 40.0, b / 40.0, (40 - a - b) / 40.0};
                double tried = cost_of(&reference, criterion, members, trial);
                check(fitted <= tried + 1e-3, "seed %u: %g > %g", seed, fitted, tried);
            }
        }
        qd_reference_release(&reference);
        for (int i = 0; i < 3; i++)
            free((void *)members[i]);
    }
}

static void shares_add_up_and_pass_over_zero_weights(void **state)
{
    const double weights[] = {0, 0.335, 0.335, 0.33, 0};
    for (int total = 1; total < 3000; total += 97) {
        for (int mode = QD_EXACT_PROPORTION; mode <= QD_INDEPENDENT_PROBABILITY; mode++) {
            int shares[5];
            qd_mixture_share(weights, 5, total, mode, (qd_key){total, 0}, shares);
            assert_int_equal(shares[1] + shares[2] + shares[3], total);
            for (int i = 0; i < 5; i++)
                assert_near(shares[i], weights[i] * total,
                            mode == QD_EXACT_PROPORTION ? 1 : 4 * sqrt(weights[i] * total));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fit_asks_whether_it_may_go_on),
        cmocka_unit_test(the_distance_has_its_closed_form_in_two_dimensions),
        cmocka_unit_test(degenerate_samples_score_finitely_and_broken_ones_do_not),
        cmocka_unit_test(the_fit_recovers_the_weights_behind_the_real_data),
        cmocka_unit_test(no_weights_on_a_fine_grid_beat_the_fit),
        cmocka_unit_test(shares_add_up_and_pass_over_zero_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
