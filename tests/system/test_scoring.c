/* A run's final scores and mixture weights, and the commands `score` and `ensemble`. */
#include "common/base/rng_keys.h"
#include "tests/support/runs.h"

#include <png.h>

#define PARAMS "trainer.params."

static cJSON *held[16];

/* `score` would take this machine's GPU, whose figures match the CPU's only to rounding. */
static int hide_gpus(void)
{
    return setenv("QUADRILLE_CUDA_PLUGIN", scratch("absent.so"), 1);
}

static int set_up(void **state)
{
    return isolate(state) || hide_gpus();
}

static int clean_up(void **state)
{
    for (size_t i = 0; i < QD_COUNT(held); i++) {
        cJSON_Delete(held[i]);
        held[i] = NULL;
    }
    hide_gpus();
    unsetenv("QUADRILLE_DOUBLE_MEMORY");
    return end_programs(state);
}

/* Until the test ends. */
static const cJSON *hold(cJSON *json)
{
    size_t i = 0;
    while (held[i])
        i++;
    assert_non_null(json);
    return held[i] = json;
}

static const cJSON *scores_of(const char *out, const char *const *args)
{
    if (!qd_is_folder(scratch("%s", out)))
        run_master(0, out, args);
    return hold(read_json_file(scratch("%s/scores.json", out)));
}

static const cJSON *command(const char *const *args)
{
    return hold(cJSON_Parse(run_program(0, "master", args).out));
}

static const cJSON *first_of(const cJSON *json, const char *list)
{
    const cJSON *first = cJSON_GetArrayItem(qd_json_item(json, list), 0);
    assert_non_null(first);
    return first;
}

static const char *warnings_of(const cJSON *json)
{
    static char text[4096];
    assert_true(
        cJSON_PrintPreallocated((cJSON *)qd_json_item(json, "warnings"), text, sizeof text, false));
    return text;
}

/* Summed over the cells. Without `other`, from equal weights. */
static double weights_apart(const cJSON *scores, const cJSON *other)
{
    double sum = 0;
    for (int cell = 0; cell < 4; cell++) {
        const cJSON *own = cJSON_GetArrayItem(qd_json_item(scores, "cells"), cell);
        const cJSON *theirs =
            qd_json_item(cJSON_GetArrayItem(qd_json_item(other, "cells"), cell), "weights");
        for (const cJSON *weight = first_of(own, "weights"); weight; weight = weight->next)
            sum += fabs(weight->valuedouble -
                        (other ? qd_json_number(theirs, weight->string) : 1.0 / 3));
    }
    return sum;
}

static void the_best_mixtures_get_every_score_beside_the_floor(void **state)
{
    static const char *const keys[] = {"fid",    "tvd",     "inception_score", "kid",   "precision",
                                       "recall", "density", "coverage",        "copies"};
    const cJSON *scores = scores_of("run", NULL), *ensemble = qd_json_item(scores, "ensemble");
    const cJSON *floor = qd_json_item(scores, "floor");
    const cJSON *again = first_of(
        command(ARGS("score", scratch("run/ensemble"), "--json", "--threads", "3")), "results");
    for (size_t i = 0; i < QD_COUNT(keys); i++) {
        assert_true(isfinite(qd_json_number(floor, keys[i])));
        assert_near(qd_json_number(again, keys[i]), qd_json_number(ensemble, keys[i]), 0);
    }
    assert_true(qd_json_number(floor, "fid") < qd_json_number(ensemble, "fid") / 10);
    assert_true(qd_json_number(floor, "coverage") > 0.8 &&
                qd_json_number(ensemble, "coverage") < 0.5);
    assert_near(qd_json_number(floor, "inception_score"), 4, 0.2);
    assert_near(first_of(floor, "class_frequencies")->valuedouble, 0.25, 0.01);
    assert_string_equal(warnings_of(scores), "[]");
    for (const cJSON *cell = first_of(scores, "cells"); cell; cell = cell->next)
        assert_int_equal(isfinite(qd_json_number(cell, "recall")) != 0,
                         strcmp(qd_json_text(cell, "name"), qd_json_text(scores, "best")) == 0);
    assert_true(qd_is_file(scratch("run/nearest.safetensors")));

    const cJSON *drawn =
        command(ARGS("score", "--mixture-source", scratch("run/cell-0-0"), "--json", "--set",
                     "trainer.mixture_generator_samples_mode=independent_probability"));
    double exact = qd_json_number(first_of(scores, "cells"), "fid");
    assert_near(qd_json_number(first_of(drawn, "results"), "fid"), exact, exact / 5);
}

static const cJSON *fitted(const char *out, const char *optimizer, const char *setting)
{
    char choice[64];
    snprintf(choice, sizeof choice, PARAMS "mixture_optimizer=%s", optimizer);
    return scores_of(
        out, ARGS("--set", "master.calculate_score=false", "--set", choice, "--set", setting));
}

static void weights_follow_the_optimizer_and_the_type_of_score(void **state)
{
    double evolved = weights_apart(fitted("es", "es", PARAMS "mixture_sigma=0.01"), NULL);
    check(evolved > 0.001 && evolved < 0.5, "three small steps moved the weights by %g", evolved);
    assert_near(weights_apart(fitted("still", "es", PARAMS "mixture_sigma=0"), NULL), 0, 1e-12);
    assert_near(weights_apart(fitted("constant", "exact", PARAMS "score.type=constant"), NULL), 0,
                1e-12);

    /* On the same samples, enough steps at the end come near the exact weights. */
    const cJSON *exact = fitted("exact", "exact", PARAMS "score.score_sample_size=300");
    const cJSON *at_end =
        fitted("at-end", "es",
               PARAMS "optimize_mixture={es_generations: 200, es_score_sample_size: 300, "
                      "es_random_init: true, mixture_sigma: 0.05}");
    assert_near(weights_apart(at_end, exact), 0, weights_apart(exact, NULL) / 5);
}

/* Iterations 3 and 5 are scored, so the checkpoint of 4 has weights that are owed a step. */
static void evolved_weights_are_the_same_after_a_resume(void **state)
{
    const cJSON *whole = scores_of(
        "resumed", ARGS(TINY, SET(PARAMS "score={enabled: true, period: 3}"),
                        SET(PARAMS "mixture_optimizer=es"), SET(PARAMS "mixture_sigma=0.05"),
                        SET("trainer.n_iterations=5"), SET("general.checkpoint_period=1")));
    assert_true(weights_apart(whole, NULL) > 0.05);
    assert_ok(qd_path_remove(scratch("resumed/checkpoint/iteration-5"), &err));
    assert_contains(run_resume(0, "resumed", NULL).err, "from iteration 4");
    assert_near(weights_apart(scores_of("resumed", NULL), whole), 0, 0);
}

/* The GPU is the test double. */
static void a_gpu_measures_generators_and_the_cpu_stands_in_if_it_fails(void **state)
{
    double fid = qd_json_number(qd_json_item(scores_of("run", NULL), "ensemble"), "fid");
    const char *const *args =
        ARGS("score", scratch("run/ensemble"), "--json", "--device", "cuda", "--threads", "3");
    assert_contains(run_program(1, "master", args).err, "cannot use device cuda");
    setenv("QUADRILLE_CUDA_PLUGIN", DOUBLE_PLUGIN, 1);
    assert_contains(run_master(0, "on-gpu",
                               ARGS(TINY, SET("master.calculate_score=true"),
                                    SET("trainer.n_iterations=0"), "--device", "cuda"))
                        .err,
                    "measuring generators on cuda:0");
    for (int cramped = 0; cramped < 2; cramped++) {
        setenv("QUADRILLE_DOUBLE_REPORT", scratch("double-%d.json", cramped), 1);
        setenv("QUADRILLE_DOUBLE_MEMORY", cramped ? "6000000" : "1000000000", 1);
        program master = run_program(0, "master", args);
        assert_int_equal(strstr(master.err, "on the CPU") != NULL, cramped);
        assert_near(qd_json_number(first_of(hold(cJSON_Parse(master.out)), "results"), "fid"), fid,
                    cramped ? 0 : fid / 1000);
        const cJSON *counts = hold(read_json_file(scratch("double-%d.json", cramped)));
        assert_true(cramped || qd_json_number(counts, "launches") > 0);
        assert_near(qd_json_number(counts, "intrusions") + qd_json_number(counts, "objects"), 0, 0);
    }
}

static void the_inception_score_can_rank_but_needs_classes(void **state)
{
    const cJSON *scores =
        scores_of("inception", ARGS("--set", PARAMS "score.type=inception_score"));
    assert_string_equal(qd_json_text(scores, "ranked_by"), "inception_score");
    const cJSON *best = first_of(scores, "cells");
    for (const cJSON *cell = best; cell; cell = cell->next)
        best = qd_json_number(cell, "inception_score") > qd_json_number(best, "inception_score")
                   ? cell
                   : best;
    assert_string_equal(qd_json_text(scores, "best"), qd_json_text(best, "name"));
    assert_true(weights_apart(scores, scores_of("run", NULL)) > 0.01);
    assert_contains(run_master(2, "classless",
                               ARGS("--set", PARAMS "score={type: inception_score, features: raw}"))
                        .err,
                    "predict classes");
}

/* Pictures of noise, of which there are `kinds` different ones. */
static const char *pictures(const char *folder, int count, int kinds, uint32_t seed)
{
    assert_ok(qd_folder_make(scratch("%s", folder), &err));
    for (int i = 0; i < count; i++) {
        uint8_t pixels[64];
        for (int p = 0; p < 64; p++)
            pixels[p] = (uint8_t)qd_draw_below((qd_key){seed, i % kinds}, p, 256);
        png_image image = {.version = PNG_IMAGE_VERSION, 8, 8, PNG_FORMAT_GRAY};
        assert_true(
            png_image_write_to_file(&image, scratch("%s/%d.png", folder, i), 0, pixels, 0, NULL));
    }
    return scratch("%s", folder);
}

static const cJSON *score_pictures(const char *real, const char *folder)
{
    char setting[PATH_MAX + 80];
    snprintf(setting, sizeof setting, "dataloader={path: %s, image_size: 8}", real);
    return command(ARGS("score", folder, "--json", "--set", setting, "--set",
                        "trainer.params.score.features=raw"));
}

static void copies_and_degenerate_samples_earn_a_warning_and_finite_scores(void **state)
{
    const char *real = pictures("real", 220, 220, 1);
    assert_string_equal(warnings_of(score_pictures(real, pictures("fresh", 110, 110, 2))), "[]");
    const cJSON *copied = score_pictures(real, pictures("copied", 110, 110, 1));
    assert_contains(warnings_of(copied), "100% of the samples");
    assert_near(qd_json_number(qd_json_item(copied, "floor"), "copies"), 0, 0);

    const char *one = pictures("one", 1, 1, 3), *same = pictures("same", 110, 1, 4);
    const struct {
        const char *real, *scored, *warning;
    } cases[] = {{real, same, "are all the same"},
                 {real, one, "1 scored samples are too few"},
                 {same, real, "real samples all have the same"},
                 {one, real, "1 real samples are too few"}};
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        const cJSON *json = score_pictures(cases[i].real, cases[i].scored),
                    *result = first_of(json, "results");
        assert_contains(warnings_of(json), cases[i].warning);
        assert_true(isfinite(qd_json_number(result, "fid") + qd_json_number(result, "kid") +
                             qd_json_number(result, "density") + qd_json_number(result, "recall")));
    }
}

static void points_in_the_plane_are_scored_by_modes_and_correlations(void **state)
{
    const cJSON *scores =
        scores_of("plane", ARGS("--set", "dataloader={dataset_name: grid, path: }", "--set",
                                "trainer.n_iterations=0", "--set", "grid.size=1", "--set",
                                "master.score_sample_size=1000"));
    const cJSON *floor = qd_json_item(scores, "floor"),
                *ensemble = qd_json_item(scores, "ensemble");
    assert_near(qd_json_number(scores, "modes"), 36, 0);
    assert_near(qd_json_number(floor, "modes_covered"), 36, 0);
    assert_near(qd_json_number(floor, "near_mode"), 1, 0);
    assert_near(qd_json_number(floor, "correlation_error"), 0, 0.15);
    assert_true(qd_json_number(ensemble, "modes_covered") < 18 &&
                qd_json_number(ensemble, "near_mode") < 0.5);
    scores_of("run", NULL);
    assert_contains(
        run_program(2, "master", ARGS("score", scratch("plane"), "-f", scratch("run/config.yml")))
            .err,
        "but the data's are 1x8x8");
}

/* One for each cell, and those of best/ if that is from an earlier iteration. */
static int generators_in(const char *out)
{
    const cJSON *scores = scores_of(out, NULL);
    int count = cJSON_GetArraySize(qd_json_item(scores, "cells"));
    if (cJSON_GetArraySize(qd_json_item(scores, "candidates")) > 2)
        for (const char *at = file_text(scratch("%s/best/mixture.yml", out));
             (at = strstr(at + 1, "generator"));)
            count++;
    return count;
}

static void a_folder_is_ranked_with_each_generator_once(void **state)
{
    scores_of("run", NULL);
    scratch_file("run/notes/._generator.safetensors", "resource fork");
    scratch_file("run/notes/cut short.safetensors", "12345");
    program master =
        run_program(0, "master", ARGS("score", "--generator", scratch("run"), "--json"));
    assert_contains(master.err, "cut short");
    assert_null(strstr(master.err, "._generator"));
    const cJSON *results = qd_json_item(hold(cJSON_Parse(master.out)), "results");
    assert_int_equal(cJSON_GetArraySize(results), generators_in("run"));
    for (int i = 1; i < cJSON_GetArraySize(results); i++)
        assert_true(qd_json_number(cJSON_GetArrayItem(results, i - 1), "fid") <
                    qd_json_number(cJSON_GetArrayItem(results, i), "fid"));
    const cJSON *last = cJSON_GetArrayItem(results, 3);
    const cJSON *alone = command(ARGS("score", "--generator", qd_json_text(last, "name"), "-f",
                                      scratch("run/config.yml"), "--json"));
    assert_near(qd_json_number(first_of(alone, "results"), "fid"), qd_json_number(last, "fid"), 0);
}

static void an_ensemble_takes_generators_of_different_runs_and_networks(void **state)
{
    scores_of("run", NULL);
    scores_of("narrow", ARGS("--set", "network.width=24", "--set", "grid.size=1", "--set",
                             "trainer.n_iterations=30", "--set", "dataloader.batch_size=8"));
    const cJSON *built =
        command(ARGS("ensemble", scratch("run"), scratch("narrow"), scratch("run/ensemble"), "-o",
                     scratch("built"), "--max-size", "2", "--json"));
    const cJSON *ensemble = qd_json_item(built, "ensemble"),
                *origins = qd_json_item(ensemble, "origins");
    assert_near(qd_json_number(built, "candidates"), generators_in("run") + generators_in("narrow"),
                0);
    assert_contains(file_text(scratch("built/config.yml")), "max_ensemble_size: 0");
    assert_in_range(cJSON_GetArraySize(origins), 1, 2);
    const cJSON *last = cJSON_GetArrayItem(origins, cJSON_GetArraySize(origins) - 1);
    assert_contains(last->valuestring, "narrow/");
    assert_true(same_bytes(last->valuestring, scratch("built/%s", last->string)));
    assert_true(qd_json_number(ensemble, "fid") <
                qd_json_number(qd_json_item(scores_of("run", NULL), "ensemble"), "fid"));
    assert_near(qd_json_number(
                    first_of(command(ARGS("score", scratch("built"), "--json")), "results"), "fid"),
                qd_json_number(ensemble, "fid"), 0);
    run_program(0, "master",
                ARGS("generate", "--mixture-source", scratch("built"), "-o", scratch("drawn"),
                     "--sample-size", "3"));

    const char *genetic = "ensemble_optimization={algorithm: ga, params: {mode: reo-gen, "
                          "fitness_metric: tvd, max_ensemble_size: 8}}";
    run_program(0, "master",
                ARGS("ensemble-generator", "--generators", scratch("run/cell-1-0"),
                     "--generators_prefix", "generator-1", "-o", scratch("log.txt"),
                     "--configuration-file", scratch("run/config.yml"), "--set", genetic));
    assert_contains(file_text(scratch("log.txt")), "2 of 2 generators");
    assert_true(qd_is_file(scratch("log.txt.mixture/mixture.yml")));
}

/* With `dataloader.path=` in front. The plans come in turn, and x is from `low` to `low` + 100. */
static const char *table(const char *name, const char *header, const char *plans, int low)
{
    static char setting[PATH_MAX + 32];
    qd_bytes text = {0};
    qd_bytes_printf(&text, "%s\n", header);
    for (int i = 0; i < 400; i++)
        qd_bytes_printf(&text, "%.2f,%c\n", low + 100 * qd_draw_unit((qd_key){low, 1}, i),
                        plans[i % strlen(plans)]);
    snprintf(setting, sizeof setting, "dataloader.path=%s", scratch_file(name, text.data));
    qd_bytes_release(&text);
    return setting;
}

static double fid_against(const char *setting)
{
    return qd_json_number(
        first_of(command(ARGS("score", scratch("table"), "--json", SET(setting))), "results"),
        "fid");
}

static void a_table_is_scored_against_another_in_the_columns_own_units(void **state)
{
    scores_of("table", ARGS(SET(table("train.csv", "x,plan", "bc", 0)), SET("network.width=8"),
                            SET("grid.size=1"), SET("trainer.n_iterations=0"),
                            SET("dataloader.scaling=quantile")));
    /* To the networks these two tables look alike. */
    double held_out = fid_against(table("held-out.csv", "x,plan", "bc", 1));
    double shifted = fid_against(table("shifted.csv", "x,plan", "bc", 1000));
    check(shifted > held_out + 5, "FID %g for other values, and %g for like ones", shifted,
          held_out);
    assert_true(fid_against(table("lacking.csv", "x,plan", "ab", 1)) > held_out);

    const char *const cases[][4] = {{"ensemble", "x,plan", "bc", "other scales"},
                                    {"score", "y,plan", "bc", "'x' where the data has 'y'"},
                                    {"score", "x,plan", "12", "of the type category"}};
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        const char *setting = table("other.csv", cases[i][1], cases[i][2], 1);
        program master = run_program(2, "master",
                                     ARGS(cases[i][0], scratch("table"), SET(setting),
                                          i ? NULL : "-o", scratch("unwritten")));
        assert_contains(master.err, cases[i][3]);
    }
}

static void bad_requests_are_named_and_write_nothing(void **state)
{
    scores_of("run", NULL);
    const char *run = scratch("run"), *out = scratch("unwritten");
    const char *pickle = scratch_file("old/generator-0.pkl", "\x80\x02");
    const struct {
        const char *message, *args[8];
    } cases[] = {
        {"say what to score", {"score"}},
        {"no file or folder", {"score", out}},
        {"one file or folder", {"score", run, run}},
        {"not a generator", {"score", scratch("run/cell-0-0/discriminator-0-0.safetensors")}},
        {"how to convert", {"score", "--generator", pickle}},
        {"how to convert", {"ensemble", scratch("old"), "-o", out}},
        {"neither a mixture.yml", {"score", "--mixture-source", scratch("old")}},
        {"name the real data", {"score", "--images", scratch("old")}},
        {"ga takes",
         {"--check", SET("ensemble_optimization={algorithm: ga, params: {mode: random}}")}},
        {"needs -o", {"ensemble", run}},
        {"is in use", {"ensemble", run, "-o", scratch("run/ensemble")}},
        {"named x*.safetensors", {"ensemble", run, "-o", out, "--prefix", "x"}},
        {"greedy takes",
         {"ensemble", run, "-o", out, "--set",
          "ensemble_optimization={algorithm: greedy, params: {mode: reo-gen}}"}},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_contains(run_program(2, "master", cases[i].args).err, cases[i].message);
    assert_false(qd_is_folder(out));

    char setting[PATH_MAX + 40];
    snprintf(setting, sizeof setting, PARAMS "score.features=%s", scratch_file("model.onnx", "x"));
    setenv("QUADRILLE_ONNX_PLUGIN", out, true);
    assert_contains(run_master(2, "unwritten", ARGS("--set", setting)).err, "ONNX Runtime plug-in");
    assert_false(qd_is_folder(out));
}

static void a_large_grid_shares_out_its_samples_but_the_result_gets_all(void **state)
{
    run_master(0, "large",
               ARGS("--grid", "7", "--iterations", "1", "--set", "network.width=8", "--set",
                    "master.score_sample_size=980", "--set", "trainer.params.score.features=raw"));
    cJSON *scores = read_json_file(scratch("large/scores.json"));
    const cJSON *result = qd_json_item(scores, "result");
    assert_near(qd_json_number(scores, "cell_samples"), 980.0 * 25 / 49, 1);
    assert_true(qd_is_file(scratch("large/%s/mixture-10.png", qd_json_text(result, "name"))));
    int whole = 0;
    for (int cell = 0; cell < 49; cell++) {
        assert_true(qd_is_file(scratch("large/cell-%d-%d/mixture-5.png", cell / 7, cell % 7)));
        whole += qd_is_file(scratch("large/cell-%d-%d/mixture-6.png", cell / 7, cell % 7));
    }
    assert_in_range(whole, 0, 1);
    cJSON *again =
        cJSON_Parse(run_program(0, "master", ARGS("score", scratch("large"), "--json")).out);
    assert_near(qd_json_number(cJSON_GetArrayItem(qd_json_item(again, "results"), 0), "fid"),
                qd_json_number(result, "fid"), 1e-6);
    cJSON_Delete(again);
    cJSON_Delete(scores);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_best_mixtures_get_every_score_beside_the_floor, clean_up),
        cmocka_unit_test_teardown(weights_follow_the_optimizer_and_the_type_of_score, clean_up),
        cmocka_unit_test_teardown(evolved_weights_are_the_same_after_a_resume, clean_up),
        cmocka_unit_test_teardown(a_gpu_measures_generators_and_the_cpu_stands_in_if_it_fails,
                                  clean_up),
        cmocka_unit_test_teardown(the_inception_score_can_rank_but_needs_classes, clean_up),
        cmocka_unit_test_teardown(copies_and_degenerate_samples_earn_a_warning_and_finite_scores,
                                  clean_up),
        cmocka_unit_test_teardown(points_in_the_plane_are_scored_by_modes_and_correlations,
                                  clean_up),
        cmocka_unit_test_teardown(a_folder_is_ranked_with_each_generator_once, clean_up),
        cmocka_unit_test_teardown(an_ensemble_takes_generators_of_different_runs_and_networks,
                                  clean_up),
        cmocka_unit_test_teardown(a_table_is_scored_against_another_in_the_columns_own_units,
                                  clean_up),
        cmocka_unit_test_teardown(a_large_grid_shares_out_its_samples_but_the_result_gets_all,
                                  clean_up),
        cmocka_unit_test_teardown(bad_requests_are_named_and_write_nothing, clean_up),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
