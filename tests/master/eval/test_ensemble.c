/* The searches for an ensemble, on made-up generators whose best mixture is known. */
#include "master/eval/ensemble.h"
#include "tests/common/score/clouds.h"

enum { FEATURES = 6, MOST = 40, BROKEN = 1 };

/* The real data is a mixture of these members. */
static const int truth[] = {2, 5, 7};
static const double true_weights[] = {0.5, 0.2, 0.3};

static qd_reference reference;
static qd_objective objective;
static qd_mixture_weights mix;

static int release(void **state)
{
    qd_objective_release(&objective);
    qd_reference_release(&reference);
    return 0;
}

static void pose(int count, uint32_t seed)
{
    qd_moments *members[MOST], *real = qd_moments_new(FEATURES, FEATURES, &err);
    assert_ok(real);
    release(NULL);
    for (int i = 0; i < count; i++)
        members[i] = cloud(FEATURES, 500, 100 * seed + i);
    members[BROKEN]->sums[0] = NAN;
    for (int i = 0; i < 3; i++)
        qd_moments_merge(real, members[truth[i]], 5000 * true_weights[i]);
    assert_ok(qd_reference_init(&reference, real, &err));
    assert_ok(qd_objective_init(&objective, &reference, QD_BY_FID, count, &err));
    for (int i = 0; i < count; i++) {
        assert_ok(qd_objective_enter(&objective, i, members[i], &err));
        free(members[i]);
    }
}

/* The cost of what it finds. */
static double search(qd_ensemble_settings settings, uint32_t seed, int threads)
{
    assert_ok(qd_ensemble_search(&objective, &settings, (qd_key){seed, 0}, threads, &mix, &err));
    double sum = 0;
    for (int i = 0; i < mix.count; i++) {
        assert_true(mix.weights[i] > 0 && mix.members[i] != BROKEN);
        assert_true(i == 0 || mix.members[i - 1] < mix.members[i]);
        sum += mix.weights[i];
    }
    assert_near(sum, 1, 1e-9);
    assert_ok(qd_mixture_weights_rate(&mix, &objective, &err));
    return mix.cost;
}

static void assert_truth_found(double tolerance)
{
    double weights[MOST] = {0};
    for (int i = 0; i < mix.count; i++)
        weights[mix.members[i]] = mix.weights[i];
    for (int i = 0; i < 3; i++)
        assert_near(weights[truth[i]], true_weights[i], tolerance);
}

/* With weights in steps of 0.01. */
static double best_pair_by_trial(void)
{
    double lowest = INFINITY, cost = NAN;
    for (int a = 0; a < objective.count; a++) {
        for (int b = 0; b < a; b++) {
            for (int step = 0; step <= 100 && a != BROKEN && b != BROKEN; step++) {
                assert_ok(qd_objective_cost(&objective, (int[]){a, b},
                                            (double[]){step / 100.0, 1 - step / 100.0}, 2, &cost,
                                            NULL, &err));
                lowest = fmin(lowest, cost);
            }
        }
    }
    return lowest;
}

static void the_exact_search_finds_the_truth_and_the_best_within_a_limit(void **state)
{
    for (uint32_t seed = 1; seed <= 6; seed++) {
        pose(seed <= 3 ? 10 : 28, seed); /* the second has too many pairs to try each */
        search((qd_ensemble_settings){QD_ENSEMBLE_EXACT}, 0, 1);
        assert_truth_found(0.01);
        search((qd_ensemble_settings){.max_ensemble_size = 3}, 0, 2);
        assert_truth_found(0.005);
        double pair = search((qd_ensemble_settings){.max_ensemble_size = 2}, 0, 2);
        assert_int_equal(mix.count, 2);
        assert_near(pair, best_pair_by_trial(), 0.005 * pair);
        assert_true(search((qd_ensemble_settings){.max_ensemble_size = 1}, 0, 2) > pair);
        assert_int_equal(mix.count, 1);
    }
}

static void the_greedy_search_follows_its_order_and_limits(void **state)
{
    pose(10, 1);
    qd_ensemble_settings settings = {QD_ENSEMBLE_GREEDY, .mode = QD_MODE_ITERATIVE};
    search(settings, 0, 1);
    assert_truth_found(0.01);
    settings.max_ensemble_size = 2;
    search(settings, 0, 1);
    assert_int_equal(mix.count, 2);
    assert_memory_equal(mix.members, ((int[]){0, 2}), 2 * sizeof(int));
    settings.mode = QD_MODE_RANDOM;
    assert_true(search(settings, 1, 1) != search(settings, 2, 1));

    /* Candidates 2 to 4 are twins of the first, and so do not help. */
    for (int twin = 2; twin <= 4; twin++)
        memcpy(objective.outlines + twin * objective.size, objective.outlines,
               objective.size * sizeof(double));
    search((qd_ensemble_settings){QD_ENSEMBLE_GREEDY, .patience = 2}, 0, 1);
    assert_int_equal(mix.count, 1);
    search((qd_ensemble_settings){QD_ENSEMBLE_GREEDY, .patience = 3}, 0, 1);
    assert_true(mix.count > 1);
}

static void the_genetic_search_learns_and_keeps_to_its_sizes(void **state)
{
    pose(20, 2);
    qd_ensemble_settings settings = {QD_ENSEMBLE_GA,
                                     .mode = QD_MODE_FIXED_SIZE,
                                     .ensemble_size = 3,
                                     .min_ensemble_size = 4,
                                     .max_ensemble_size = 6,
                                     .population_size = 50,
                                     .n_fitness_evaluations = 50,
                                     .crossover_probability = 0.8,
                                     .mutation_probability = 0.5};
    double at_first = search(settings, 1, 1);
    settings.n_generations = 100;
    double at_last = search(settings, 1, 1);
    check(at_last < at_first / 100, "the cost went from %g to %g", at_first, at_last);
    assert_int_equal(mix.count, 3);
    assert_truth_found(0.03);
    assert_near(search(settings, 1, 3), at_last, 0);
    settings.mode = QD_MODE_FREE_SIZE;
    search(settings, 1, 1);
    assert_in_range(mix.count, 4, 6);
    assert_truth_found(0.08);
    settings.min_ensemble_size = settings.max_ensemble_size = MOST;
    settings.population_size = 1;
    search(settings, 1, 1);
    assert_int_equal(mix.count, 19);
}

static void the_evolution_strategy_nears_the_best_weights_in_any_instalments(void **state)
{
    static qd_mixture_weights other;
    pose(8, 3);
    qd_mixture_weights_of_usable(&mix, &objective, NULL);
    other = mix;
    assert_ok(
        qd_mixture_weights_evolve(&mix, &objective, (qd_evolution){1, 3000, 0.01, {5, 0}}, &err));
    assert_truth_found(0.02);
    double before = INFINITY;
    for (int first = 1; first <= 3000; first += 100) {
        qd_evolution instalment = {first, first + 99, 0.01, {5, 0}};
        assert_ok(qd_mixture_weights_evolve(&other, &objective, instalment, &err));
        assert_true(other.cost <= before);
        before = other.cost;
    }
    assert_memory_equal(other.weights, mix.weights, mix.count * sizeof(double));
}

static void settings_that_contradict_each_other_are_named(void **state)
{
    static const struct {
        qd_ensemble_settings settings;
        const char *message;
    } cases[] = {
        {{QD_ENSEMBLE_GA, .mode = QD_MODE_RANDOM}, "ga takes reo-gen"},
        {{QD_ENSEMBLE_GREEDY, .mode = QD_MODE_FREE_SIZE}, "greedy takes iterative"},
        {{QD_ENSEMBLE_GA, .mode = QD_MODE_FIXED_SIZE}, "needs"},
        {{QD_ENSEMBLE_GA, .min_ensemble_size = 3, .max_ensemble_size = 2}, "3 is more"},
        {{QD_ENSEMBLE_GA, .mode = QD_MODE_FIXED_SIZE, .ensemble_size = 4, .max_ensemble_size = 2},
         "4 is more"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_fails(qd_ensemble_check(&cases[i].settings, &err), QD_BAD_INPUT, cases[i].message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exact_search_finds_the_truth_and_the_best_within_a_limit),
        cmocka_unit_test(the_greedy_search_follows_its_order_and_limits),
        cmocka_unit_test(the_genetic_search_learns_and_keeps_to_its_sizes),
        cmocka_unit_test(the_evolution_strategy_nears_the_best_weights_in_any_instalments),
        cmocka_unit_test(settings_that_contradict_each_other_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
