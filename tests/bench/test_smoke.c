/* The benchmark still runs and reports. No speed is judged here. */
#include "tests/support/programs.h"

#include <arpa/inet.h>

static const char *images_of(uint32_t side)
{
    enum { COUNT = 200 };
    static uint32_t file[4 + COUNT * 28 * 28 / 4];
    const uint32_t header[] = {htonl(2051), htonl(COUNT), htonl(side), htonl(side)};
    for (size_t i = 0; i < QD_COUNT(file); i++)
        file[i] = i < 4 ? header[i] : (uint32_t)i * 2654435761U;
    const char *path = scratch_file("it's data/train-images-idx3-ubyte", "");
    assert_ok(qd_file_write(path, file, sizeof header + COUNT * side * side, &err));
    return scratch("it's data");
}

static double figure_after(const char *report, const char *name)
{
    assert_contains(report, name);
    return strtod(strstr(report, name) + strlen(name), NULL);
}

static void reports_a_run_and_skips_pytorch_aloud(void **state)
{
    setenv("QUADRILLE_PYTHON", "false", 1);
    const char *report =
        run_program(0, "bench", ARGS("--data", images_of(28), "--iterations", "1", "perceptron"))
            .out;
    assert_contains(report, "2x2, 1 iteration of 2 batches");
    assert_contains(report, "SKIPPED PyTorch");
    assert_null(strstr(report, "speed, against"));
    assert_true(figure_after(report, "the ensemble's FID") > 0);
    assert_true(figure_after(report, "share of the peak") > 0);
    assert_true(figure_after(report, "the client's memory") > 1);
}

static void quality_reports_every_method_and_goes_on_from_its_folder(void **state)
{
    const char *const *args =
        ARGS("--data", images_of(28), "--iterations", "1", "--batches", "2", "--seeds", "1",
             "--out", scratch("it's kept"), "quality-mnist", "quality-points");
    const char *report = run_program(0, "bench", args).out;
    assert_contains(report, "SKIPPED: it needs MNIST");
    for (const char *const *name =
             ARGS("  quadrille ", "  unconnected ", "  one_gan ", "  lipizzaner_gan ");
         *name; name++)
        assert_true(figure_after(report, *name) > 0);
    assert_contains(strstr(report, "all 36"), "MISSED");
    assert_contains(file_text(scratch("it's kept/points-methods/one_gan.yml")),
                    "n_iterations: 4\n");
    assert_string_equal(run_program(0, "bench", args).out, report);
    assert_contains(file_text(scratch("it's kept/points.log")), "6 finished before");
}

/* Of the rows from `wrong` on, the years do not go with the school. */
static const char *table_of(const char *name, int rows, int wrong)
{
    qd_bytes text = {0};
    qd_bytes_printf(&text, "school,years,hours,it's paid");
    for (int i = 0; i < rows; i++)
        qd_bytes_printf(&text, "\n%c,%d,%d,%s", 'a' + i % 4, 9 + (i + (i >= wrong)) % 4,
                        i * 3701 % 9973, i % 3 ? "yes" : "no");
    const char *path = scratch_file(name, text.data);
    qd_bytes_release(&text);
    return path;
}

static void tables_reports_every_figure_and_keeps_the_rows(void **state)
{
    const char *report =
        run_program(0, "bench",
                    ARGS("--data", scratch("no images"), "--train", table_of("a b.csv", 200, 200),
                         "--test", table_of("test.csv", 80, 60), "--target", "it's paid", "--tie",
                         "school,years", "--iterations", "1", "--batches", "2", "--seeds", "1",
                         "--growth", "--out", scratch("rows"), "tables"))
            .out;
    assert_contains(report, "a b.csv, 200 rows");
    assert_contains(report, "NOT THE DEFAULTS");
    for (const char *const *name = ARGS("or R2", "detector's AUC", "column shapes", "column pairs",
                                        "all in", "closest row");
         *name; name++)
        assert_true(figure_after(report, *name) > 0);
    assert_contains(report, "break the tie       0.00000         -   0.25000");
    assert_contains(report, "exact matches");
    assert_true(figure_after(report, "  x3 ") == 600 && figure_after(report, "  x10 ") == 2000);
    assert_contains(file_text(scratch("rows/tables/seed-1.csv")), "school,years,hours,it's paid\n");
}

static void refuses_what_it_cannot_measure(void **state)
{
    const char *message = run_program(2, "bench", ARGS("--data", images_of(8))).err;
    assert_contains(message, "images of 28x28");
    message = run_program(2, "bench", ARGS("perceptrons")).err;
    assert_contains(message, "'perceptrons' is no case");
    message = run_program(2, "bench", ARGS("--train", scratch("absent.csv"), "tables")).err;
    assert_contains(message, "absent.csv is no file");
    const char *const *args = ARGS("--train", table_of("few.csv", 9, 9), "--tie", "school,year",
                                   "--out", scratch("few"), "tables");
    setenv("TMPDIR", scratch("."), 1); /* a failed case leaves its work folder */
    assert_contains(run_program(2, "bench", args).err, "no column \"year\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(reports_a_run_and_skips_pytorch_aloud, end_programs),
        cmocka_unit_test_teardown(quality_reports_every_method_and_goes_on_from_its_folder,
                                  end_programs),
        cmocka_unit_test_teardown(tables_reports_every_figure_and_keeps_the_rows, end_programs),
        cmocka_unit_test_teardown(refuses_what_it_cannot_measure, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
