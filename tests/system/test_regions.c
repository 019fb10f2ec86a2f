/* Grids whose cells each have a region of the data, in whole runs. */
#include "master/mixture/mixture.h"
#include "master/rundir/best_of_regions.h"
#include "master/rundir/folder.h"
#include "tests/support/runs.h"

#include <signal.h>
#include <unistd.h>

#define UNTIL(iterations) SET("trainer.n_iterations=" #iterations)
#define SCORED TINY, SET("trainer.params.score.enabled=true")
#define DIVIDED SCORED, SET("grid.regions=clusters"), SET("grid.shared_iterations=2")

static void assert_whole_grid(const char *folder)
{
    qd_mixture mixture;
    assert_ok(qd_mixture_load(&mixture, folder, &err));
    assert_int_equal(mixture.count, 4);
    for (int i = 0; i < 4; i++)
        assert_near(mixture.weights[i], 0.25, 1e-9);
    qd_mixture_release(&mixture);
}

/* The bars are in four places, so each cell should end with one of them. */
static void each_cell_learns_its_region_and_the_result_is_all_of_them(void **state)
{
    program master = run_master(
        0, "four",
        ARGS(DIVIDED, UNTIL(20), SET("network.width=32"), SET("trainer.passes_per_iteration=10"),
             SET("master.calculate_score=true"), SET("report.enabled=true")));
    cJSON *scores = read_json_file(scratch("four/scores.json")), *cell = NULL;
    const cJSON *result = qd_json_item(scores, "result");
    assert_string_equal(qd_json_text(scores, "best"), "ensemble");
    assert_string_equal(qd_json_text(result, "origin"), "ensemble");
    assert_whole_grid(scratch("four/%s", qd_json_text(result, "name")));
    assert_whole_grid(scratch("four/best"));
    assert_whole_grid(scratch("four/history/iteration-20"));
    cJSON_ArrayForEach(cell, qd_json_item(scores, "cells"))
    {
        const char *name = qd_json_text(cell, "name");
        program scorer =
            run_program(0, "master", ARGS("score", scratch("four/%s", name), "--json"));
        assert_contains(scorer.err, "makes only its region");
        cJSON *on_all = cJSON_Parse(scorer.out);
        double whole =
            qd_json_number(cJSON_GetArrayItem(qd_json_item(on_all, "results"), 0), "fid");
        check(qd_json_number(cell, "fid") < whole / 4 && qd_json_number(result, "fid") < whole / 4,
              "%s scores %g on all the data: %s", name, whole, master.out);
        assert_near(qd_json_number(cell, "region_coverage"), 0.5, 0.5);
        cJSON_Delete(on_all);
    }
    cJSON_Delete(scores);
    assert_contains(file_text(scratch("four/report.html")), "\"regions\":{\"cell-0-0\":\"data:");
    run_program(0, "master",
                ARGS("report", scratch("four"), "--no-real-samples", "-o", scratch("shared.html")));
    assert_null(strstr(file_text(scratch("shared.html")), "\"regions\":{"));
}

static void assert_same_best(const char *out, const char *other)
{
    assert_true(same_bytes(scratch("%s/best/best.json", out), scratch("%s/best/best.json", other)));
    assert_whole_grid(scratch("%s/best", out));
    for (int cell = 0; cell < 4; cell++)
        assert_true(
            same_bytes(scratch("%s/best/generator-%d-%d.safetensors", out, cell / 2, cell % 2),
                       scratch("%s/best/generator-%d-%d.safetensors", other, cell / 2, cell % 2)));
}

/* At this rate cells get worse again, and start from their neighbours. */
#define WILD DIVIDED, SET("trainer.params.default_adam_learning_rate=0.05")

static void layouts_checkpoints_and_resumes_change_nothing(void **state)
{
    program clients[] = {start_client(NULL), start_client(NULL), start_client(NULL)};
    run_master(0, "whole", ARGS(WILD, UNTIL(30)));
    run_master(0, "parts", ARGS(WILD, UNTIL(2), SET("general.checkpoint_period=1")));
    run_resume(0, "parts", ARGS(UNTIL(11), SET(nodes_setting(clients, 3))));
    assert_int_equal(unlink(scratch("parts/" QD_REGIONS_FILE)), 0);
    run_resume(0, "parts", ARGS(UNTIL(30), SET(nodes_setting(clients, 2))));
    assert_true(same_networks("parts", "whole", 2));
    assert_same_history("parts", "whole");
    assert_same_best("parts", "whole");
    int earlier = 0;
    for (int cell = 0; cell < 4; cell++)
        earlier +=
            !same_bytes(scratch("whole/best/generator-%d-%d.safetensors", cell / 2, cell % 2),
                        scratch("whole/ensemble/generator-%d-%d.safetensors", cell / 2, cell % 2));
    assert_true(earlier > 0);
}

static void a_lost_client_changes_nothing(void **state)
{
    program clients[] = {start_client(NULL), start_client(NULL)};
    program master =
        start_master("healed", ARGS(WILD, UNTIL(1000000), SET("general.checkpoint_period=10"),
                                    SET(nodes_setting(clients, 2))));
    await_message(&master, "checkpoint of iteration 10");
    kill(clients[1].pid, SIGKILL);
    await_message(&master, "with 1 client\n");
    await_progress(&master, "healed");
    const char *length = number_setting("trainer.n_iterations", interrupt(&master, "healed") + 1);
    run_resume(0, "healed", ARGS("--local", SET(length)));
    run_master(0, "calm", ARGS(WILD, SET(length)));
    assert_true(same_networks("healed", "calm", 2));
    assert_same_best("healed", "calm");
}

#define ONE_GAN WILD, SET("grid.shared_start=one_gan"), SET("grid.shared_iterations=4")

static void assert_cells_have(const char *out, const char *generator)
{
    for (int cell = 0; cell < 4; cell++)
        assert_true(
            same_bytes(scratch("%s/ensemble/generator-%d-%d.safetensors", out, cell / 2, cell % 2),
                       generator));
}

static void regions_can_follow_the_very_gan_that_one_cell_would_train(void **state)
{
    program clients[] = {start_client(NULL), start_client(NULL), start_client(NULL)};
    run_master(0, "alone", ARGS(WILD, UNTIL(3), SET("grid.size=1")));
    run_master(0, "spread", ARGS(ONE_GAN, UNTIL(3), SET(nodes_setting(clients, 3))));
    assert_cells_have("spread", scratch("alone/ensemble/generator-0-0.safetensors"));

    run_resume(0, "spread", ARGS(UNTIL(9), SET(nodes_setting(clients, 2))));
    run_master(0, "together", ARGS(ONE_GAN, UNTIL(9), "--threads", "3"));
    assert_true(same_networks("spread", "together", 2));
    assert_same_history("spread", "together");
    assert_same_best("spread", "together");
    assert_false(same_bytes(scratch("together/ensemble/generator-0-0.safetensors"),
                            scratch("together/ensemble/generator-1-1.safetensors")));
}

static void start_from(const char *out, const char *source, const char *layout)
{
    char setting[sizeof(qd_path) + 32];
    snprintf(setting, sizeof setting, "general.start_from=%s", scratch("%s", source));
    run_master(0, out, ARGS(ONE_GAN, UNTIL(1), SET(setting), SET(layout)));
}

static void a_new_run_starts_from_the_one_gan_and_not_from_a_region(void **state)
{
    program clients[] = {start_client(NULL), start_client(NULL)};
    run_master(0, "source", ARGS(ONE_GAN, UNTIL(9)));
    start_from("of-gan", "source/" QD_BEFORE_REGIONS, "grid.size=1");
    start_from("of-run", "source", "grid.size=2");
    assert_cells_have("of-run", scratch("of-gan/ensemble/generator-0-0.safetensors"));
    start_from("of-regions", "source/ensemble", nodes_setting(clients, 2));
    assert_cells_have("of-regions", scratch("of-regions/ensemble/generator-0-0.safetensors"));
}

/* A rate of 1 wrecks the generators on their regions. */
static void regions_must_beat_the_shared_iterations(void **state)
{
    run_master(0, "short", ARGS(DIVIDED, UNTIL(2), SET("master.calculate_score=true")));
    run_master(0, "undivided", ARGS(SCORED, UNTIL(2), SET("master.calculate_score=true")));
    assert_true(same_networks("short", "undivided", 2));
    assert_true(same_bytes(scratch("short/ensemble/mixture.yml"),
                           scratch("undivided/ensemble/mixture.yml")));
    run_master(0, "wrecked",
               ARGS(DIVIDED, UNTIL(6), SET("stages=[{iterations: 2}, {learning_rate: 1}]")));
    for (const char *const *name = ARGS(QD_BEST, QD_BEFORE_REGIONS); *name; name++)
        assert_true(same_bytes(scratch("wrecked/%s/best.json", *name),
                               scratch("undivided/best/best.json")));
    run_master(0, "wrecked", ARGS(SCORED, "--overwrite"));
    assert_false(qd_is_folder(scratch("wrecked/" QD_BEFORE_REGIONS)));
}

static void regions_are_fixed_for_a_run(void **state)
{
    run_master(0, "plain", ARGS(SCORED));
    assert_contains(file_text(scratch("plain/config.yml")), "regions: auto");
    assert_contains(run_resume(2, "plain", ARGS(UNTIL(5), SET("grid.regions=clusters"))).err,
                    "grid.regions cannot change");
    run_master(0, "divided", ARGS(DIVIDED));
    scratch_file("divided/" QD_REGIONS_FILE, "torn");
    assert_contains(run_resume(2, "divided", ARGS(UNTIL(5))).err, "is damaged; remove it");
    run_master(0, "divided", ARGS(SCORED, "--overwrite"));
    assert_false(qd_is_file(scratch("divided/" QD_REGIONS_FILE)));
}

static void what_rules_regions_out_is_named_before_the_run(void **state)
{
    static const char *const cases[][2] = {
        {"trainer.name=lipizzaner_gan", "needs trainer.name: quadrille"},
        {"trainer.params.score.enabled=false", "needs trainer.params.score.enabled"},
        {"trainer.params.population_size=2", "needs trainer.params.population_size: 1"},
        {"grid.size=5", "240 samples are too few for 25 regions"}};
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        assert_contains(run_master(2, "refused", ARGS(DIVIDED, SET(cases[i][0]))).err, cases[i][1]);
        assert_false(qd_is_folder(scratch("refused")));
    }
}

static void tables_classes_and_loose_grids_can_be_divided(void **state)
{
    const char *table = "dataloader.path=" QD_SOURCE_DIR "/tests/fixtures/release-0.1.0/table.csv";
    run_master(0, "table",
               ARGS(DIVIDED, UNTIL(4), SET(table), SET("master.calculate_score=true"),
                    SET("report.enabled=true")));
    run_program(0, "master",
                ARGS("generate", "--mixture-source", scratch("table"), "-o", scratch("rows.csv"),
                     "--sample-size", "20"));
    assert_contains(
        run_master(2, "none", ARGS(DIVIDED, SET(table), SET("grid.regions=labels"))).err,
        "labels needs data in classes");
    run_master(0, "loose",
               ARGS(DIVIDED, UNTIL(6), SET("grid.regions=labels"), SET("grid.synchronous=false"),
                    SET("trainer.params.selection_period=0"),
                    SET("trainer.params.score.period=2")));
    assert_whole_grid(scratch("table/ensemble"));
    assert_whole_grid(scratch("loose/ensemble"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_cell_learns_its_region_and_the_result_is_all_of_them,
                                  end_programs),
        cmocka_unit_test_teardown(layouts_checkpoints_and_resumes_change_nothing, end_programs),
        cmocka_unit_test_teardown(a_lost_client_changes_nothing, end_programs),
        cmocka_unit_test_teardown(regions_can_follow_the_very_gan_that_one_cell_would_train,
                                  end_programs),
        cmocka_unit_test_teardown(a_new_run_starts_from_the_one_gan_and_not_from_a_region,
                                  end_programs),
        cmocka_unit_test_teardown(regions_must_beat_the_shared_iterations, end_programs),
        cmocka_unit_test_teardown(regions_are_fixed_for_a_run, end_programs),
        cmocka_unit_test_teardown(what_rules_regions_out_is_named_before_the_run, end_programs),
        cmocka_unit_test_teardown(tables_classes_and_loose_grids_can_be_divided, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
