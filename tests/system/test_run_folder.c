/* A run removes only its own files, and never trains again over its results. */
#include "tests/support/runs.h"

#include <unistd.h>

#define SCORED TINY, SET("trainer.params.score.enabled=true"), SET("master.calculate_score=true")

static const char *const users_files[] = {
    "cell-0-1-at-20/generator-0-1.safetensors",
    "cell-7-7/mixture.yml",
    "cell-0-0/notes.txt",
    "data.zip.part",
    "notes.0123456789ab.part",
    "ensemble/model.onnx",
    "ensemble/mixture-11.png",
    "ensemble/mixture-1.jpg",
    "ensemble/generator-7-7.safetensors",
    "best/generator-0-2.safetensors",
    "ensemble/samples/1.png",
    "best/model.onnx",
    "previous/model.onnx",
    "checkpoint/notes.txt",
    "checkpoint/iteration-2/notes.txt",
    "checkpoint/iteration-3/notes.txt",
    "checkpoint/iteration-03/SHA256SUMS",
    "checkpoint/iteration-3-copy/SHA256SUMS",
    "tensorboard/events.out.tfevents.1.mine",
};

static void assert_users_files_stay(void)
{
    for (size_t i = 0; i < QD_COUNT(users_files); i++)
        assert_string_equal(file_text(scratch("mixed/%s", users_files[i])), "mine");
}

static void a_users_files_outlast_a_resume_and_an_overwrite(void **state)
{
    run_master(0, "mixed", ARGS(SCORED, SET("general.checkpoint_period=1")));
    for (size_t i = 0; i < QD_COUNT(users_files); i++) {
        char name[128];
        snprintf(name, sizeof name, "mixed/%s", users_files[i]);
        scratch_file(name, "mine");
    }
    const char *draft = scratch_file("mixed/report.html.0123456789ab.part", "ours");
    run_resume(0, "mixed", ARGS(SET("trainer.n_iterations=30")));
    assert_users_files_stay();
    assert_false(qd_is_file(draft));
    assert_false(qd_is_file(scratch("mixed/checkpoint/iteration-3/SHA256SUMS")));

    const char *const *smaller =
        ARGS(SCORED, SET("grid.size=1"), SET("trainer.n_iterations=2"), "--overwrite");
    run_master(0, "mixed", smaller);
    assert_users_files_stay();
    assert_false(qd_is_folder(scratch("mixed/cell-1-1")));
    assert_false(qd_is_file(scratch("mixed/ensemble/generator-1-1.safetensors")));
    assert_false(qd_is_file(scratch("mixed/previous/mixture.yml")));
    /* What is left of the old checkpoints is not taken for one. */
    program master = run_resume(0, "mixed", ARGS(SET("trainer.n_iterations=4")));
    assert_contains(master.err, "from iteration 2");
    assert_null(strstr(master.err, "damaged"));
    assert_users_files_stay();
}

static void a_users_mixture_in_previous_is_never_replaced(void **state)
{
    run_master(0, "kept", ARGS(SCORED));
    assert_int_equal(rename(scratch("kept/best"), scratch("kept/previous")), 0);
    const char *mixture = file_text(scratch("kept/previous/mixture.yml"));
    assert_contains(run_resume(2, "kept", ARGS(SET("trainer.n_iterations=4"))).err,
                    "rename that folder");
    run_master(0, "kept", ARGS(SCORED, "--overwrite"));
    assert_string_equal(file_text(scratch("kept/previous/mixture.yml")), mixture);
    assert_null(strstr(file_text(scratch("kept/scores.json")), "previous"));
}

static void results_without_a_checkpoint_are_not_trained_over(void **state)
{
    run_master(0, "light", ARGS(SCORED));
    const char *scores = file_text(scratch("light/scores.json"));
    const char *metrics = file_text(scratch("light/metrics.csv"));
    assert_ok(qd_path_remove(scratch("light/checkpoint"), &err));
    assert_contains(run_resume(0, "light", NULL).err, "has finished");
    assert_contains(run_resume(2, "light", ARGS(SET("trainer.n_iterations=5"))).err,
                    "general.start_from");
    assert_string_equal(file_text(scratch("light/scores.json")), scores);
    assert_string_equal(file_text(scratch("light/metrics.csv")), metrics);

    program master = start_master("unfinished", ARGS(ENDLESS));
    await_progress(&master, "unfinished");
    interrupt(&master, "unfinished");
    assert_ok(qd_path_remove(scratch("unfinished/checkpoint"), &err));
    assert_contains(run_resume(2, "unfinished", ARGS(SET("trainer.n_iterations=1"))).err,
                    "no checkpoint");
}

static const char *start_from(const char *source)
{
    const char *folder = scratch("%s", "");
    return scratch("general.start_from=%s", scratch("%s", source)) + strlen(folder);
}

/* A new run that names no network, and trains nothing, has the source's networks. */
static void assert_adopts(const char *source, const char *out, const char *in_config)
{
    run_master(0, out,
               ARGS(SET(start_from(source)), SET("grid.size=1"), SET("trainer.n_iterations=0"),
                    SET("trainer.params.score.features=raw"), SET("master.calculate_score=false")));
    assert_true(same_bytes(scratch("%s/cell-0-0/generator-0-0.safetensors", out),
                           scratch("%.5s/cell-0-0/generator-0-0.safetensors", source)));
    assert_contains(file_text(scratch("%s/config.yml", out)), in_config);
    run_resume(0, out, ARGS(SET("trainer.n_iterations=1")));
}

static void start_from_adopts_the_sources_network(void **state)
{
    run_master(0, "named",
               ARGS(TINY, SET("grid.size=1"), SET("network.name=convolutional"),
                    SET("dataloader.image_size=16")));
    assert_adopts("named", "from-named", "name: convolutional");
    run_master(
        0, "owned",
        ARGS(TINY, SET("grid.size=1"),
             SET("network.generator=[{type: linear, outputs: 7}, {type: elu}, {type: linear}]"),
             SET("network.discriminator=[{type: linear, outputs: 5}, {type: linear}]")));
    assert_adopts("owned/ensemble", "from-owned", "name: custom");
    assert_int_equal(unlink(scratch("owned/ensemble/discriminator-0-0.safetensors")), 0);
    assert_adopts("owned/ensemble", "from-generator", "name: custom");
    assert_contains(
        run_master(2, "misfit", ARGS(SET(start_from("named")), SET("dataloader.image_size=8"))).err,
        "its samples are 1x16x16, and this run's data is 1x8x8");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, end_programs)
    const struct CMUnitTest tests[] = {
        TEST(a_users_files_outlast_a_resume_and_an_overwrite),
        TEST(a_users_mixture_in_previous_is_never_replaced),
        TEST(results_without_a_checkpoint_are_not_trained_over),
        TEST(start_from_adopts_the_sources_network),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
