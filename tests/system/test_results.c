/* What a run leaves behind, and what `generate` makes of it. */
#include "tests/support/programs.h"

#include <sys/stat.h>

static double ensemble_score(const char *out, const char *key)
{
    cJSON *scores = read_json_file(scratch("%s/scores.json", out));
    double value = qd_json_number(qd_json_item(scores, "ensemble"), key);
    cJSON_Delete(scores);
    return value;
}

static int count_of(const char *text, char letter)
{
    int count = 0;
    for (; *text; text++)
        count += *text == letter;
    return count;
}

static program generate(int status, const char *source, const char *out, const char *count,
                        const char *format, const char *seed)
{
    return run_program(status, "master",
                       ARGS("generate", "--mixture-source", scratch("%s", source), "-o",
                            scratch("%s", out), "--sample-size", count, "--format", format,
                            "--seed", seed));
}

static void a_grid_learns_every_kind_of_bar(void **state)
{
    run_master(0, "untrained", ARGS("--set", "trainer.n_iterations=0"));
    run_master(0, "trained",
               ARGS("--set", "trainer.n_iterations=50", "--set", "trainer.params.score.period=50",
                    "--set", "dataloader.batch_size=8", "--set",
                    "trainer.params.selection_period=auto"));
    double before = ensemble_score("untrained", "fid"), after = ensemble_score("trained", "fid");
    check(after < before / 5, "FID went from %g to %g", before, after);

    /* Judged from the pixels too, so that a fault in the score cannot hide one in the training. */
    generate(0, "trained", "bars-out", "200", "csv", "1");
    char *text = (char *)file_text(scratch("bars-out/samples.csv"));
    int found[4] = {0};
    for (int sample = 0; sample < 200; sample++) {
        long bands[4] = {0};
        for (int pixel = 0; pixel < 64; pixel++, text++)
            bands[pixel / 16] += strtol(text, &text, 10);
        for (int band = 0; band < 4; band++)
            found[band] += 2 * bands[band] > bands[0] + bands[1] + bands[2] + bands[3];
    }
    for (int band = 0; band < 4; band++)
        check(found[band] >= 10, "bar %d came %d times", band, found[band]);
}

static void the_run_folder_is_complete(void **state)
{
    program master = run_master(0, "run", ARGS("--set", "trainer.calculate_net_weights_dist=true"));
    cJSON *scores = read_json_file(scratch("run/scores.json"));
    assert_near(qd_json_number(scores, "format"), 1, 0);
    assert_near(qd_json_number(scores, "iterations"), 3, 0);
    assert_string_equal(qd_json_text(scores, "state"), "finished");
    assert_contains(qd_json_text(scores, "features"), "classifier@");
    assert_int_equal(cJSON_GetArraySize(qd_json_item(scores, "cells")), 4);
    double lowest = INFINITY;
    const char *best = "";
    for (const cJSON *cell = qd_json_item(scores, "cells")->child; cell; cell = cell->next) {
        const char *name = qd_json_text(cell, "name");
        double sum = 0;
        assert_int_equal(cJSON_GetArraySize(qd_json_item(cell, "weights")), 3);
        for (const cJSON *w = qd_json_item(cell, "weights")->child; w; w = w->next) {
            sum += w->valuedouble;
            assert_contains(file_text(scratch("run/%s/mixture.yml", name)), w->string);
            assert_true(qd_is_file(scratch("run/%s/%s", name, w->string)));
        }
        assert_near(sum, 1, 1e-9);
        assert_near(qd_json_number(cell, "tvd"), 0.5, 0.5);
        assert_memory_equal(file_text(scratch("run/%s/mixture-10.png", name)), "\x89PNG", 4);
        if (qd_json_number(cell, "fid") < lowest) {
            lowest = qd_json_number(cell, "fid");
            best = name;
        }
    }
    assert_string_equal(qd_json_text(scores, "best"), best);
    assert_contains(strstr(master.out, "best cell:"), best);
    cJSON_Delete(scores);

    struct stat info;
    assert_int_equal(stat(scratch("run/cell-0-0/discriminator-0-1.safetensors"), &info), 0);
    assert_true(info.st_nlink >= 3);
    const char *metrics = file_text(scratch("run/metrics.csv"));
    assert_int_equal(count_of(metrics, '\n'), 1 + 3 * 4);
    assert_null(strstr(strstr(metrics, "\n3,cell-0-0,"), ",,"));
    assert_contains(file_text(scratch("run/config.yml")), "features: classifier");
    assert_contains(file_text(scratch("run/logs/master.log")), "iteration 3/3");
    assert_true(qd_is_file(scratch("run/real.png")));
    assert_null(strchr(master.err, '\r'));
}

static void generate_writes_each_format_and_follows_its_seed(void **state)
{
    run_master(0, "source", ARGS("--set", "general.logging.image_format=jpg"));
    assert_memory_equal(file_text(scratch("source/ensemble/mixture-1.jpg")), "\xFF\xD8", 2);
    generate(0, "source/cell-1-1", "pictures", "12", "png", "1");
    assert_true(qd_is_file(scratch("pictures/sample-01.png")));
    assert_true(qd_is_file(scratch("pictures/sample-12.png")));
    assert_false(qd_is_file(scratch("pictures/sample-13.png")));

    generate(0, "source", "a", "1003", "npy", "5");
    generate(0, "source", "b", "1003", "npy", "5");
    generate(0, "source", "c", "1003", "npy", "6");
    assert_true(same_bytes(scratch("a/samples.npy"), scratch("b/samples.npy")));
    assert_false(same_bytes(scratch("a/samples.npy"), scratch("c/samples.npy")));
    qd_mapping array;
    assert_ok(qd_file_map(&array, scratch("a/samples.npy"), &err));
    assert_int_equal(array.size, 128 + 1003 * 64);
    assert_contains(array.data + 10, "'shape': (1003, 1, 8, 8)");
    assert_memory_not_equal(array.data + 128, array.data + 128 + 1000 * 64, 64);
    qd_mapping_release(&array);

    scratch_file("source/cell-0-0/mixture.yml", "generator-9-9.safetensors: 1\n");
    assert_contains(generate(2, "source/cell-0-0", "d", "1", "png", "1").err, "generator-9-9");
    scratch_file("source/cell-0-0/mixture.yml", "discriminator-0-0.safetensors: 1\n");
    assert_contains(generate(2, "source/cell-0-0", "d", "1", "png", "1").err, "not a generator");
    assert_false(qd_is_folder(scratch("d")));
}

static void every_kind_of_features_scores_and_none_is_allowed(void **state)
{
    run_master(0, "raw",
               ARGS("--set", "trainer.params.score.features=raw", "--set", "grid.size=1"));
    run_master(0, "random",
               ARGS("--set", "trainer.params.score.features=random", "--set",
                    "trainer.params.score.enabled=false", "--set", "grid.radius=0"));
    assert_true(ensemble_score("raw", "fid") > 0 && ensemble_score("random", "fid") > 0);
    assert_true(isnan(ensemble_score("random", "tvd")));
    run_master(0, "unscored",
               ARGS("--set", "trainer.params.score.enabled=false", "--set",
                    "master.calculate_score=false", "--set", "dataloader.use_batch=false"));
    assert_true(isnan(ensemble_score("unscored", "fid")));
    assert_contains(generate(0, "unscored", "plain", "1", "jpg", "1").out, "ensemble");
}

static void networks_that_diverge_are_never_saved(void **state)
{
    program master = run_master(
        1, "wild",
        ARGS("--set", "trainer.params={replacement: always, default_adam_learning_rate: 1e30}",
             "--set", "general.checkpoint_period=1"));
    assert_contains(master.err, "ended in NaN");
    assert_false(qd_is_file(scratch("wild/ensemble/mixture.yml")));
    /* Loading refuses weights that are not finite. */
    generate(0, "wild/best", "tame", "10", "csv", "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_grid_learns_every_kind_of_bar, end_programs),
        cmocka_unit_test_teardown(the_run_folder_is_complete, end_programs),
        cmocka_unit_test_teardown(generate_writes_each_format_and_follows_its_seed, end_programs),
        cmocka_unit_test_teardown(every_kind_of_features_scores_and_none_is_allowed, end_programs),
        cmocka_unit_test_teardown(networks_that_diverge_are_never_saved, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
