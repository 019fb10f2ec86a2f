/* Planning and ranking trials, without running any. */
#include "tests/common/config/loading.h"

#include "common/base/json.h"
#include "master/sweep/ranking.h"

static qd_trials trials;

static bool plan(const char *text)
{
    const qd_job_options job_options = {.given.path = scratch("a.yml"), .pool.device = "cpu"};
    qd_trials_release(&trials);
    return load(text) && qd_trials_plan(&trials, &config, &job_options, &err);
}

static double value_in(int trial, const char *key)
{
    return strtod(qd_json_text(trials.at[trial].setting, key), NULL);
}

static void a_grid_is_every_combination_with_every_seed(void **state)
{
    assert_ok(plan("general: {seed: 7}\nsweep:\n  seeds: 2\n"
                   "  grid: {grid.size: [1, 3], dataloader.batch_size: [10, 20, 30, 3e1]}\n"));
    assert_int_equal(trials.count, 12);
    for (int i = 0; i < 12; i++) {
        assert_ok(load(trials.at[i].config.data));
        assert_int_equal(config.general.seed, 7 + i % 2);
        assert_int_equal(config.dataloader.batch_size, 10 + 10 * (i / 2 % 3));
        assert_int_equal(config.grid.size, i < 6 ? 1 : 3);
        assert_null(config.sweep.grid);
        assert_string_equal(trials.at[i].inputs.text, trials.at[0].inputs.text);
        for (int other = 0; other < i; other++)
            assert_string_not_equal(trials.at[i].name, trials.at[other].name);
    }
    assert_contains(trials.at[1].name, "size-1_batch_size-10_");
}

static void a_name_changes_with_what_shapes_the_result(void **state)
{
    char name[sizeof trials.at->name];
    assert_ok(plan("sweep: {seeds: [5]}"));
    memcpy(name, trials.at->name, sizeof name);
    assert_ok(plan("{sweep: {seeds: [5, 6], parallel: 2}, launcher: {type: slurm, time: 1h}}"));
    assert_string_equal(trials.at->name, name);
    assert_ok(plan("{sweep: {seeds: [5]}, trainer: {n_iterations: 3}}"));
    assert_string_not_equal(trials.at->name, name);
    assert_ok(plan("sweep: {grid: {general.start_from: [a, b]}}"));
    assert_int_equal(trials.count, 2);
    assert_ok(plan("sweep: {grid: {dataloader.path: ['../$(a b)/c']}}"));
    assert_null(strpbrk(trials.at->name, "/$( "));
}

#define DRAWS                                                                                      \
    "  random:\n    trainer.params.alpha: {log_uniform: [1e-6, 1e-2]}\n"                           \
    "    trainer.params.ema_decay: {uniform: [0.5, 0.9]}\n"                                        \
    "    dataloader.batch_size: {uniform: [1, 4]}\n    grid.size: {choice: [1, 5]}\n"

static void draws_follow_their_distributions(void **state)
{
    enum { SAMPLES = 400 };
    int low_alphas = 0, fives = 0, batches[5] = {0};
    double decays = 0;
    assert_ok(plan("sweep:\n  samples: 400\n" DRAWS));
    assert_int_equal(trials.count, SAMPLES);
    for (int i = 0; i < SAMPLES; i++) {
        double batch = value_in(i, "dataloader.batch_size");
        check(batch >= 1 && batch <= 4 && batch == floor(batch), "the batch size is %g", batch);
        assert_near(log10(value_in(i, "trainer.params.alpha")), -4, 2.000001);
        batches[(int)batch]++;
        low_alphas += value_in(i, "trainer.params.alpha") < 1e-4;
        fives += value_in(i, "grid.size") == 5;
        decays += value_in(i, "trainer.params.ema_decay");
    }
    assert_near(low_alphas, 200, 35);
    assert_near(fives, 200, 35);
    assert_near(batches[1], 100, 30);
    assert_near(batches[4], 100, 30);
    assert_near(decays / SAMPLES, 0.7, 0.02);

    double second = value_in(1, "trainer.params.alpha");
    assert_ok(plan("sweep:\n  samples: 2\n" DRAWS));
    assert_near(value_in(1, "trainer.params.alpha"), second, 0);
    assert_ok(plan("sweep:\n  samples: 2\n  random_seed: 2\n" DRAWS));
    assert_true(value_in(1, "trainer.params.alpha") != second);
}

static void a_folder_gives_its_configs_but_not_their_parts(void **state)
{
    char text[PATH_MAX + 64];
    scratch_file("folder/general.yml", "seed: 4\n");
    scratch_file("folder/notes.txt", "no config");
    scratch_file("folder/a.yml", "general: !include general.yml\n");
    scratch_file("folder/b.yaml", "grid: {size: 3}\n");
    snprintf(text, sizeof text, "sweep: {configs: '%s'}", scratch("folder"));
    assert_ok(plan(text));
    assert_int_equal(trials.count, 2);
    assert_int_equal(trials.at[0].seed, 4);
    assert_string_equal(qd_json_text(trials.at[1].setting, QD_CONFIG_COLUMN), "b.yaml");
    scratch_file("folder/c.yml", "grid: {sise: 3}\n");
    assert_refused(plan(text), "c.yml:1: grid.sise");
}

static void a_bad_sweep_is_refused_whole(void **state)
{
    assert_refused(plan("sweep: {grid: {trainer.params.n_replacements: [1, 2]}}"),
                   "population_size");
    assert_refused(plan("sweep: {seeds: 5000, grid: {grid.size: [1, 2, 3]}}"), "10000 trials");
    assert_refused(plan("sweep: {grid: {grid.size: [1]}, random: {grid.size: {choice: [2]}}}"),
                   "both");
    assert_refused(
        plan("{sweep: {seeds: 2, parallel: 2}, general.distribution.client_nodes: [{port: 9}]}"),
        "sweep.parallel");
    assert_refused(plan("sweep: {configs: /no/such/folder}"), "no .yml file");
}

static void settings_are_ranked_by_their_mean(void **state)
{
    const double scores[] = {1, 30, 11, NAN, NAN, NAN, 10, 12, 14, 2, NAN, 4};
    assert_ok(plan("sweep: {seeds: 3, grid: {grid.size: [1, 2, 3, 4]}}"));
    for (int i = 0; i < trials.count; i++) {
        trials.at[i].score = scores[i];
        trials.at[i].state = isnan(scores[i]) ? QD_TRIAL_FAILED : QD_TRIAL_FINISHED;
    }
    int count = 0;
    qd_setting_result *ranked = qd_trials_rank(&trials, &count, &err);
    assert_ok(ranked);
    assert_int_equal(count, 4);
    cJSON *table = qd_ranking_table(ranked, count, false);
    char *text = cJSON_PrintUnformatted(table);
    assert_string_equal(
        text, "[[\"rank\",\"mean\",\"std\",\"min\",\"max\",\"tvd\",\"scored\",\"seeds\",\"size\"],"
              "[\"1\",\"12\",\"2\",\"10\",\"14\",\"\",\"3\",\"3\",\"3\"],"
              "[\"2\",\"14\",\"14.73\",\"1\",\"30\",\"\",\"3\",\"3\",\"1\"],"
              "[\"3\",\"3\",\"1.414\",\"2\",\"4\",\"\",\"2\",\"3\",\"4\"],"
              "[\"\",\"\",\"\",\"\",\"\",\"\",\"0\",\"3\",\"2\"]]");
    cJSON_free(text);
    cJSON_Delete(table);
    free(ranked);

    for (int i = 0; i < trials.count; i++)
        trials.at[i].higher_wins = true;
    ranked = qd_trials_rank(&trials, &count, &err);
    assert_ok(ranked);
    assert_near(ranked->mean, 14, 1e-12);
    free(ranked);
    assert_true(qd_trials_compare(&trials));
    *trials.at[7].features = 'x';
    assert_false(qd_trials_compare(&trials));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grid_is_every_combination_with_every_seed),
        cmocka_unit_test(a_name_changes_with_what_shapes_the_result),
        cmocka_unit_test(draws_follow_their_distributions),
        cmocka_unit_test(a_folder_gives_its_configs_but_not_their_parts),
        cmocka_unit_test(a_bad_sweep_is_refused_whole),
        cmocka_unit_test(settings_are_ranked_by_their_mean),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
