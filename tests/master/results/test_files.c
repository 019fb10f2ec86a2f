/* mixture.yml, metrics.csv and the progress line. */
#include "master/results/blend.h"
#include "master/results/metrics.h"
#include "master/results/progress.h"
#include "tests/support/check.h"

static bool loads(const char *text, double *first_weight)
{
    qd_blend blend;
    scratch_file("mixture/mixture.yml", text);
    bool ok = qd_blend_load(&blend, scratch("mixture"), &err);
    if (ok)
        *first_weight = blend.weights[0];
    qd_blend_release(&blend);
    return ok;
}

static void a_mixture_reads_the_same_however_it_is_typed(void **state)
{
    static const char *const texts[] = {
        "# format: 1\na: 0.25\nb: 0.75\n",
        "\xEF\xBB\xBF# format: 1\r\n\"a\": 25e-2\r\n\r\nb: .75",
        "---\n{a: 1, b: 3}\n",
    };
    for (size_t i = 0; i < QD_COUNT(texts); i++) {
        double weight = NAN;
        assert_ok(loads(texts[i], &weight));
        assert_near(weight, 0.25, 1e-15);
    }
}

static void a_bad_mixture_is_named_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"a: 1\nb: 0,5\n", "mixture.yml:2: the weight '0,5'"},
        {"a: -1\n", "from 0 up"},
        {"a: nan\n", "from 0 up"},
        {"a: 1\na: 2\n", "listed twice"},
        {"../a: 1\n", "in this folder"},
        {"- a\n", "expected lines"},
        {"a: 0\n", "no generator"},
        {"", "no generator"},
        {"# format: 2\na: 1\n", "newer"},
    };
    double weight;
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_fails(loads(cases[i][0], &weight), QD_BAD_INPUT, cases[i][1]);
}

static void metrics_come_out_in_order_whatever_order_they_come_in(void **state)
{
    static const int arrivals[][2] = {{1, 1}, {2, 1}, {1, 0}, {2, 0}};
    qd_metrics metrics;
    qd_record record;
    assert_ok(qd_metrics_init(&metrics, scratch("."), (qd_grid){1, 2, 2, 1}, &err));
    assert_ok(qd_metrics_rewind(&metrics, 0, &err));
    for (int i = 0; i < 4; i++) {
        record = (qd_record){arrivals[i][0], arrivals[i][1], {0.5, NAN, [QD_PARENT] = 1}};
        assert_ok(qd_metrics_add(&metrics, &record, &err));
        assert_int_equal(qd_metrics_complete(&metrics) != NULL, i >= 2);
        assert_ok(i < 2 || qd_metrics_flush(&metrics, &err));
        assert_fails(qd_metrics_add(&metrics, &record, &err), QD_BAD_INPUT, "twice");
    }
    qd_metrics_release(&metrics);
    const char *line = file_text(scratch("metrics.csv"));
    for (int i = 0; i < 4; i++) {
        char start[96];
        int length = snprintf(start, sizeof start, "%d,cell-0-%d,0.5,,0,0,0,0,cell-0-1,cell-0-0,0,",
                              1 + i / 2, i % 2);
        line = strchr(line, '\n') + 1;
        assert_memory_equal(line, start, length);
    }
    assert_string_equal(strchr(line, '\n') - 2, ",1\n");
}

/* The file's rows after a rewind of those given, which follow the header. */
static const char *rewound(const char *rows, int iteration)
{
    qd_metrics metrics;
    assert_ok(qd_metrics_init(&metrics, scratch("."), (qd_grid){1, 2, 2, 1}, &err));
    assert_ok(qd_metrics_rewind(&metrics, 0, &err));
    fputs(rows, metrics.file);
    assert_ok(qd_metrics_rewind(&metrics, iteration, &err));
    qd_metrics_release(&metrics);
    return strchr(file_text(scratch("metrics.csv")), '\n') + 1;
}

static void metrics_are_cut_back_to_whole_iterations(void **state)
{
    assert_string_equal(rewound("1,a\n1,b\n2,a\n2,b\n3,a\n3,", 1), "1,a\n1,b\n");
    assert_string_equal(rewound("1,a\n1,b\n2,a\n2,b\n3", 2), "1,a\n1,b\n2,a\n2,b\n");
    assert_false(qd_is_file(scratch("metrics.csv.old")));
    assert_string_equal(rewound("1,a\n1,b\nmy note\n2,a\n2,b\n", 2), "1,a\n1,b\n");
    assert_contains(file_text(scratch("metrics.csv.old")), "my note");
}

static void progress_gives_the_time_left_at_the_pace_so_far(void **state)
{
    qd_progress progress;
    char text[160];
    qd_progress_init(&progress, 0, 400, 1000);
    qd_progress_describe(&progress, 2000, text, sizeof text);
    assert_string_equal(text, "iteration 0/400");
    qd_progress_advance(&progress, 41.25, 9000);
    qd_progress_advance(&progress, NAN, 21000);
    qd_progress_describe(&progress, 24000, text, sizeof text);
    assert_string_equal(text, "iteration 2/400, best FID 41.25, 1:06:17 left");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mixture_reads_the_same_however_it_is_typed),
        cmocka_unit_test(a_bad_mixture_is_named_with_its_line),
        cmocka_unit_test(metrics_come_out_in_order_whatever_order_they_come_in),
        cmocka_unit_test(metrics_are_cut_back_to_whole_iterations),
        cmocka_unit_test(progress_gives_the_time_left_at_the_pace_so_far),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
