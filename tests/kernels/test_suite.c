/* The conformance suite notices a backend that is wrong in one small way. */
#include "tests/support/check.h"

#include "kernels/conformance/cases.h"
#include "kernels/conformance/suite.h"
#include "kernels/device/device.h"

static qd_backend *backend;
static const qd_backend_ops *right;
static qd_backend_ops wrong;
static bool judged_as_tf32;

static int open_cpu(void **state)
{
    char why[200];
    assert_ok(backend = qd_device_open("cpu", why, sizeof why, &err));
    right = backend->ops;
    wrong = *right;
    judged_as_tf32 = false;
    backend->ops = &wrong;
    return 0;
}

static int close_cpu(void **state)
{
    qd_device_close(backend);
    return 0;
}

static bool cases_pass(size_t slot)
{
    for (size_t i = 0; i < qd_case_count; i++)
        if (qd_cases[i].op->slot == slot &&
            !qd_case_run(&qd_cases[i], backend, judged_as_tf32, &err))
            return false;
    return true;
}

#define assert_caught(op, fault, symptom)                                                          \
    do {                                                                                           \
        wrong.op = fault;                                                                          \
        assert_fails(cases_pass(QD_SLOT(op)), QD_FAILED, symptom);                                 \
        wrong.op = right->op;                                                                      \
    } while (0)

static void short_normal(qd_backend *b, int members, qd_span y, qd_span keys, size_t count)
{
    right->normal(b, members, y, keys, count - 1);
}

static void long_normal(qd_backend *b, int members, qd_span y, qd_span keys, size_t count)
{
    right->normal(b, members, y, keys, count + 1);
}

static void one_key_normal(qd_backend *b, int members, qd_span y, qd_span keys, size_t count)
{
    keys.stride = 0;
    right->normal(b, members, y, keys, count);
}

static void packed_keys_normal(qd_backend *b, int members, qd_span y, qd_span keys, size_t count)
{
    keys.stride = keys.stride ? keys.stride : QD_WORDS(qd_key);
    right->normal(b, members, y, keys, count);
}

static void wrong_extents_and_strides_are_caught(void **state)
{
    assert_caught(normal, short_normal, "(unwritten)");
    assert_caught(normal, long_normal, "stray write 1 words from the start of y");
    assert_caught(normal, one_key_normal, "member 1: y[0]");
    assert_caught(normal, packed_keys_normal, "at stride 0");
}

static void steep_activate(qd_backend *b, int members, qd_span y, qd_span bias, qd_bias_act units)
{
    units.slope *= 1.0001F;
    right->activate(b, members, y, bias, units);
}

static void nan_hiding_activate(qd_backend *b, int members, qd_span y, qd_span bias,
                                qd_bias_act units)
{
    right->activate(b, members, y, bias, units);
    float first;
    assert_ok(right->download(b, &first, y, 1, &err));
    if (isnan(first))
        right->upload(b, y, &(float){0}, 1);
}

static void nan_making_activate(qd_backend *b, int members, qd_span y, qd_span bias,
                                qd_bias_act units)
{
    right->activate(b, members, y, bias, units);
    right->upload(b, y, &(float){NAN}, 1);
}

static void small_errors_and_nans_are_caught(void **state)
{
    assert_caught(activate, steep_activate, "leaky ReLU");
    assert_caught(activate, nan_hiding_activate, "is 0, not nan");
    assert_caught(activate, nan_making_activate, "is nan, not");
}

/* Loses one term of the long sums alone, which TF32's tolerance would hide. */
static void lossy_product(qd_backend *b, int members, qd_span c, qd_span a, qd_span x,
                          qd_matmul_shape p)
{
    float first;
    assert_ok(right->download(b, &first, a, 1, &err));
    if (p.k > 500)
        right->upload(b, a, &(float){0}, 1);
    right->matmul(b, members, c, a, x, p);
    right->upload(b, a, &first, 1);
}

static void a_lost_term_is_caught_under_tf32(void **state)
{
    judged_as_tf32 = true;
    assert_caught(matmul, lossy_product, "k 785");
}

static void greedy_sum_squares(qd_backend *b, int members, qd_span total, qd_span x, size_t count)
{
    right->sum_squares(b, members, total, x, count);
    right->upload(b, qd_span_at(total, QD_SCRATCH_WORDS), (float[2]){0}, 2);
}

static void only_scratch_words_are_free_to_use(void **state)
{
    assert_caught(sum_squares, greedy_sum_squares, "stray write 257 words from the start of total");
}

/* Takes the first group's variance as mean(x^2) - mean(x)^2, with those two rounded to floats. */
static void cancelling_batch_norm(qd_backend *b, int members, qd_span y, qd_span x,
                                  qd_norm_state state, qd_norm norm)
{
    float pair[2];
    right->batch_norm(b, members, y, x, state, norm);
    assert_ok(right->download(b, pair, state.statistics, 2, &err));
    if (pair[0] < 10)
        return;
    float square = pair[0] * pair[0], mean_square = square + 1 / (pair[1] * pair[1]);
    pair[1] = 1 / sqrtf(mean_square - square + norm.epsilon);
    right->upload(b, state.statistics, pair, 2);
}

static void a_cancelling_variance_is_caught(void **state)
{
    assert_caught(batch_norm, cancelling_batch_norm, "far from zero");
}

static void lazy_replay(qd_backend *b, qd_recording **graph, void (*body)(void *), void *context)
{
    (void)b;
    if (!*graph)
        body(context);
    *graph = context;
}

static void the_report_names_the_failure(void **state)
{
    FILE *report = fopen(scratch("report"), "w");
    check(report, "cannot write the report");
    wrong.replay = lazy_replay;
    assert_fails(qd_conformance_run(backend, report, &err), QD_FAILED,
                 "replay: the replays added up to 1, not 55");
    fclose(report);
    const char *text = file_text(scratch("report"));
    assert_contains(text, "ok      upload\n");
    assert_contains(text, "FAILED  adam: 1 weights, betas 0.9 and 0.999 (group of 2, replayed)");
}

static void a_missing_operation_or_case_fails(void **state)
{
    assert_ok(qd_conformance_covers(sizeof wrong, &err));
    assert_fails(qd_conformance_covers(sizeof wrong + sizeof wrong.adam, &err), QD_FAILED,
                 "has no conformance case");
    wrong.adam = NULL;
    assert_fails(qd_conformance_run(backend, NULL, &err), QD_FAILED, "is NULL");
}

#define ON_CPU(test) cmocka_unit_test_setup_teardown(test, open_cpu, close_cpu)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_CPU(wrong_extents_and_strides_are_caught), ON_CPU(small_errors_and_nans_are_caught),
        ON_CPU(a_lost_term_is_caught_under_tf32),     ON_CPU(the_report_names_the_failure),
        ON_CPU(a_missing_operation_or_case_fails),    ON_CPU(only_scratch_words_are_free_to_use),
        ON_CPU(a_cancelling_variance_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
