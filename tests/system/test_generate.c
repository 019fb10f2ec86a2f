/* Where `generate` writes, and what it leaves alone. */
#include "tests/support/runs.h"

#include <unistd.h>

#define TABLE "a,b\n1,2\n3,5\n4,4\n"

static int train_both(void **state)
{
    if (isolate(state) || chdir(scratch(".")))
        return 1;
    run_master(0, "bars-run", ARGS(TINY, SET("trainer.n_iterations=0")));
    scratch_file("data/samples.csv", TABLE);
    run_master(0, "runs/rows",
               ARGS(TINY, SET("trainer.n_iterations=0"), SET("dataloader.path=data/samples.csv")));
    return 0;
}

/* Returns its standard error. `flag` may be NULL. */
static const char *generate(int status, const char *run, const char *output, const char *count,
                            const char *flag)
{
    return run_program(status, "master",
                       ARGS("generate", "--mixture-source", scratch("%s", run), "-o", output,
                            "--sample-size", count, flag))
        .err;
}

static void assert_holds(const char *folder, const char *names)
{
    qd_listing listing;
    qd_bytes found = {0};
    assert_ok(qd_listing_init(&listing, folder, &err));
    for (int i = 0; i < listing.count; i++)
        qd_bytes_printf(&found, "%s%s", i ? " " : "", listing.entries[i]->d_name);
    assert_string_equal(qd_bytes_text(&found), names);
    qd_listing_release(&listing);
    qd_bytes_release(&found);
}

static void a_file_is_replaced_only_when_told(void **state)
{
    static const char *const cases[][3] = {{"kept", "kept/samples.csv", "--format=csv"},
                                           {"kept", "kept/samples.npy", "--format=npy"},
                                           {"kept/mine.csv", "kept/mine.csv"}};
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        scratch_file(cases[i][1], "mine");
        assert_contains(generate(2, "runs/rows", cases[i][0], "2", cases[i][2]), "--overwrite");
        assert_string_equal(file_text(cases[i][1]), "mine");
    }
    generate(0, "runs/rows", "kept", "2", "--overwrite");
    assert_memory_equal(file_text("kept/samples.csv"), "a,b\n", 4);
    assert_string_equal(file_text("kept/samples.npy"), "mine");
    assert_holds("kept", "mine.csv samples.csv samples.npy");
    scratch_file("plain", "mine");
    assert_contains(generate(2, "runs/rows", "plain", "2", "--overwrite"), "is not a folder");
}

static void the_training_data_is_never_replaced(void **state)
{
    assert_int_equal(symlink("data", "link"), 0);
    assert_contains(generate(2, "runs/rows", "data", "2", NULL), "is training data");
    assert_contains(generate(2, "runs/rows", "link", "2", "--overwrite"), "is training data");
    /* From here, the relative path in the run's config leads nowhere. */
    assert_int_equal(chdir("data"), 0);
    const char *message = generate(2, "runs/rows/ensemble", "samples.csv", "2", "--overwrite");
    assert_int_equal(chdir(".."), 0);
    assert_contains(message, "is training data");
    assert_int_equal(symlink("data/samples.csv", "link.onnx"), 0);
    const char *const *commands[] = {
        ARGS("report", "runs/rows", "-o", "data/samples.csv", "--overwrite"),
        ARGS("ensemble", "runs/rows", "--output-file", "data/samples.csv", "--overwrite"),
        ARGS("export", "runs/rows", "-o", "link.onnx", "--overwrite")};
    for (size_t i = 0; i < QD_COUNT(commands); i++)
        assert_contains(run_program(2, "master", commands[i]).err, "is training data");
    assert_string_equal(file_text("data/samples.csv"), TABLE);

    generate(0, "bars-run", "drawn", "2", NULL);
    run_master(0, "second",
               ARGS(TINY, SET("trainer.n_iterations=0"), SET("dataloader.path=drawn")));
    assert_contains(generate(2, "second", "drawn", "1", "--overwrite"), "is training data");
    assert_int_equal(symlink("drawn", "alias"), 0);
    static const char *const within[] = {"drawn/samples", "drawn/new.png", "alias/a/b"};
    for (size_t i = 0; i < QD_COUNT(within); i++)
        assert_contains(generate(2, "second", within[i], "1", NULL), "become part of it");
    generate(0, "second", "drawn-too", "1", NULL);
    assert_holds("drawn", "sample-1.png sample-2.png");
}

static void batches_of_pictures_do_not_mix(void **state)
{
    scratch_file("batch/sample-1.png.txt", "mine");
    scratch_file("batch/sample-best.png", "mine");
    generate(0, "bars-run", "batch", "10", "--format=jpg");
    assert_contains(generate(2, "bars-run", "batch", "2", NULL), "holds earlier pictures");
    scratch_file("batch/sample-2024.png", "mine");
    assert_contains(generate(2, "bars-run", "batch", "2", "--overwrite"), "sample-2024.png is not");
    assert_ok(qd_path_remove("batch/sample-2024.png", &err));

    /* Nothing goes for a mixture that cannot be drawn from. */
    scratch_file("broken/mixture.yml", "a: 1\nb: 1\n");
    assert_ok(qd_file_copy("bars-run/cell-0-0/generator-0-0.safetensors", "broken/a", &err));
    generate(2, "broken", "batch", "2", "--overwrite");
    assert_true(qd_is_file("batch/sample-01.jpg") && qd_is_file("batch/sample-10.jpg"));

    generate(0, "bars-run", "batch", "2", "--overwrite");
    assert_holds("batch", "sample-1.png sample-1.png.txt sample-2.png sample-best.png");
}

static void a_files_name_gives_its_format(void **state)
{
    static const char *const cases[][5] = {
        {"runs/rows", "new.csv", "new.csv", "a,b\n"},
        {"runs/rows", "made/for/it.CSV", "made/for/it.CSV", "a,b\n"},
        {"runs/rows", "rows.npy", "rows.npy", "\x93NUMPY"},
        {"runs/rows", "folder.csv/", "folder.csv/samples.csv", "a,b\n"},
        {"runs/rows", "folder.csv", "folder.csv/samples.npy", "\x93NUMPY", "--format=npy"},
        {"runs/rows", "v1.2", "v1.2/samples.csv", "a,b\n"},
        {"bars-run", "bars.npy", "bars.npy", "\x93NUMPY"},
        {"bars-run", "one.png", "one.png", "\x89PNG"},
        {"bars-run", "one.jpeg", "one.jpeg", "\xFF\xD8"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        generate(0, cases[i][0], cases[i][1], "1", cases[i][4]);
        assert_memory_equal(file_text(cases[i][2]), cases[i][3], strlen(cases[i][3]));
    }
    generate(0, "bars-run", "bytes.csv", "2", "--format=csv");
    generate(0, "bars-run", "bytes", "2", "--format=csv");
    assert_true(same_bytes("bytes.csv", "bytes/samples.csv"));
}

static void threads_change_no_sample(void **state)
{
    generate(0, "bars-run", "one-thread.npy", "1630", "--threads=1");
    generate(0, "bars-run", "three-threads.npy", "1630", "--threads=3");
    assert_true(same_bytes("one-thread.npy", "three-threads.npy"));
}

static void a_name_that_does_not_fit_is_refused(void **state)
{
    static const char *const cases[][4] = {
        {"bars-run", "none/x.csv", "these samples are pictures"},
        {"bars-run", "none/x.csv", "--format png cannot be written to", "--format=png"},
        {"bars-run", "none/x.png", "can hold one picture, not 2"},
        {"runs/rows", "none/x.png", "no images"},
        {"runs/rows", "none/x.npy", "--format csv cannot be written to", "--format=csv"},
        {"runs/rows", "none/x.xlsx", "cannot be written in that format"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_contains(generate(2, cases[i][0], cases[i][1], "2", cases[i][3]), cases[i][2]);
    assert_false(qd_is_folder("none"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_replaced_only_when_told),
        cmocka_unit_test(the_training_data_is_never_replaced),
        cmocka_unit_test(batches_of_pictures_do_not_mix),
        cmocka_unit_test(a_files_name_gives_its_format),
        cmocka_unit_test(threads_change_no_sample),
        cmocka_unit_test(a_name_that_does_not_fit_is_refused),
    };
    return cmocka_run_group_tests(tests, train_both, end_programs);
}
