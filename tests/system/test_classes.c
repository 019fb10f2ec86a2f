/* Networks that take a class, through the real programs. */
#include "common/formats/dataset.h"
#include "common/formats/safetensors.h"
#include "tests/support/runs.h"

#include <unistd.h>

#define FIXTURE QD_SOURCE_DIR "/tests/fixtures/conditional-format-2"
#define LAYERS "[{type: embedding, outputs: 2}, {type: concat, from: [input, 0]}, linear]"
#define QUICK                                                                                      \
    SET("grid.size=1"), SET("trainer.n_iterations=1"), SET("trainer.params.score.features=raw"),   \
        SET("trainer.params.score.enabled=false"), SET("master.calculate_score=false"),            \
        SET("report.enabled=false")
#define CONDITIONAL QUICK, SET("network.generator=" LAYERS), SET("network.discriminator=" LAYERS)

/* An IDX set in that folder, whose labels are the digits in turn. */
static void write_data(const char *folder, const char *digits)
{
    enum { COUNT = 60, SIDE = 4 };
    uint8_t images[16 + COUNT * SIDE * SIDE] = {0, 0, 8, 3,    0, 0, 0, COUNT,
                                                0, 0, 0, SIDE, 0, 0, 0, SIDE};
    uint8_t labels[8 + COUNT] = {0, 0, 8, 1, 0, 0, 0, COUNT};
    for (int i = 0; i < COUNT * SIDE * SIDE; i++)
        images[16 + i] = (uint8_t)(i * i % 251);
    for (size_t i = 0; i < COUNT; i++)
        labels[8 + i] = (uint8_t)(digits[i % strlen(digits)] - '0');
    assert_ok(
        qd_folder_make(folder, &err) &&
        qd_file_write(scratch("%s/train-images-idx3-ubyte", folder), images, sizeof images, &err) &&
        qd_file_write(scratch("%s/train-labels-idx1-ubyte", folder), labels, sizeof labels, &err));
}

static int train_two_runs(void **state)
{
    if (isolate(state) || chdir(scratch(".")))
        return 1;
    write_data("d37", "37");
    write_data("d38", "38");
    write_data("d378", "378");
    run_master(0, "r37", ARGS(CONDITIONAL, SET("dataloader.path=d37")));
    run_master(0, "r38", ARGS(CONDITIONAL, SET("dataloader.path=d38")));
    return 0;
}

static void assert_names(const char *path, const char *names)
{
    qd_mapping contents;
    qd_tensors file;
    assert_ok(qd_file_map(&contents, path, &err) &&
              qd_tensors_parse(&file, contents.data, contents.size, &err));
    const char *stored = qd_tensors_text(&file, "class_names");
    assert_string_equal(stored ? stored : "none", names);
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
}

static void the_names_reach_the_log_and_the_files(void **state)
{
    assert_contains(file_text("r37/logs/master.log"), "2 classes: \"3\", \"7\"");
    run_resume(0, "r37", ARGS(SET("trainer.n_iterations=2")));
    assert_names("r37/cell-0-0/generator-0-0.safetensors", "[\"3\",\"7\"]");
    assert_names("r38/cell-0-0/discriminator-0-0.safetensors", "[\"3\",\"8\"]");
}

static void start_from_refuses_other_classes(void **state)
{
#define HEIR(data) ARGS(QUICK, SET("general.start_from=r37"), SET("dataloader.path=" data))
    assert_contains(run_master(2, "heir", HEIR("d38")).err,
                    "has 2 classes: \"3\", \"7\"; and this run's data has 2 classes: \"3\", \"8\"");
    assert_contains(run_master(2, "heir", HEIR("d378")).err,
                    "\"7\"; and this run's data has 3 classes: \"3\", \"7\", \"8\"");
    run_master(0, "heir", HEIR("d37"));
}

static void generators_of_other_classes_do_not_mix(void **state)
{
    assert_contains(run_program(2, "master", ARGS("ensemble", "r37", "r38", "-o", "both")).err,
                    "has 2 classes: \"3\", \"8\"; and ");
    scratch_file("mixed/mixture.yml", "a.safetensors: 0.5\nb.safetensors: 0.5\n");
    assert_ok(qd_file_copy("r37/cell-0-0/generator-0-0.safetensors", "mixed/a.safetensors", &err) &&
              qd_file_copy("r38/cell-0-0/generator-0-0.safetensors", "mixed/b.safetensors", &err));
    assert_contains(run_program(2, "master",
                                ARGS("generate", "--mixture-source", "mixed", "-o", "mixed.npy",
                                     "--sample-size", "2"))
                        .err,
                    "b.safetensors has 2 classes: \"3\", \"8\"; and the first generator has 2 "
                    "classes: \"3\", \"7\"");
}

static void a_long_list_shows_where_it_differs(void **state)
{
    cJSON *names[2];
    for (int list = 0; list < 2; list++) {
        names[list] = cJSON_CreateArray();
        for (int i = 0; i < 100; i++)
            cJSON_AddItemToArray(names[list], cJSON_CreateString(list && i == 50 ? "odd" : "same"));
    }
    qd_classes a = {100, .names = names[0]}, b = {100, .names = names[1]};
    assert_fails(qd_classes_check_same("a", a, "b", b, &err), QD_BAD_INPUT,
                 "\"same\", ...; and b has 100 classes: ..., \"odd\", \"same\"");
    assert_ok(qd_classes_check_same("a", a, "b", (qd_classes){100}, &err));
    assert_fails(qd_classes_check_same("a", a, "b", (qd_classes){0}, &err), QD_BAD_INPUT,
                 "b has no classes");
    assert_fails(qd_class_names_check(names[0], 99, &err), QD_BAD_INPUT, "list of 99 texts");
    cJSON_Delete(names[0]);
    cJSON_Delete(names[1]);
}

static void a_class_in_one_network_alone_is_reported(void **state)
{
    const char *source = "general.start_from=" FIXTURE;
    assert_contains(run_master(2, "lone", ARGS(QUICK, SET(source))).err,
                    "its generator takes a class, and has no discriminator");
    assert_contains(run_master(0, "lone", ARGS(CONDITIONAL, SET("network.generator=[linear]"))).err,
                    "network.discriminator takes a class and network.generator does not");
    assert_names("lone/cell-0-0/generator-0-0.safetensors", "none");
}

static void a_penalty_without_gradients_is_noted(void **state)
{
    program master = run_master(0, "ea",
                                ARGS(QUICK, SET("trainer.name=parallel_nes"),
                                     SET("network.width=4"), SET("trainer.params.r2_weight=1")));
    assert_contains(master.err, "trainer.params.r2_weight has no effect");
    assert_null(strstr(master.err, "r1_weight"));
}

/* The fixture stands for files that users have; never remake it. */
static void a_stored_conditional_generator_gives_the_same_samples(void **state)
{
    enum { VALUES = 8 * 16 };
    const char *folder = FIXTURE;
    assert_names(FIXTURE "/generator-0-0.safetensors", "[\"3\",\"7\"]");
    run_program(
        0, "master",
        ARGS("generate", "--mixture-source", folder, "-o", "stored.npy", "--sample-size", "8"));
    qd_mapping got, want;
    assert_ok(qd_file_map(&got, "stored.npy", &err) &&
              qd_file_map(&want, FIXTURE "/samples.npy", &err));
    assert_int_equal(got.size, want.size);
    assert_memory_equal(got.data, want.data, want.size - VALUES);
    /* Processors round differently, which may move a pixel by one. */
    for (size_t i = want.size - VALUES; i < want.size; i++)
        assert_near(((const uint8_t *)got.data)[i], ((const uint8_t *)want.data)[i], 1);
    qd_mapping_release(&got);
    qd_mapping_release(&want);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_names_reach_the_log_and_the_files, end_programs),
        cmocka_unit_test_teardown(start_from_refuses_other_classes, end_programs),
        cmocka_unit_test_teardown(generators_of_other_classes_do_not_mix, end_programs),
        cmocka_unit_test(a_long_list_shows_where_it_differs),
        cmocka_unit_test_teardown(a_class_in_one_network_alone_is_reported, end_programs),
        cmocka_unit_test_teardown(a_penalty_without_gradients_is_noted, end_programs),
        cmocka_unit_test_teardown(a_stored_conditional_generator_gives_the_same_samples,
                                  end_programs),
    };
    return cmocka_run_group_tests(tests, train_two_runs, NULL);
}
