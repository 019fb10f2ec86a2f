/* history/: the generators that a run on pictures keeps from its earlier iterations. */
#include "master/mixture/find.h"
#include "master/report/timeline.h"
#include "master/rundir/best.h"
#include "master/rundir/milestones.h"
#include "tests/system/report.h"

#include <signal.h>
#include <unistd.h>

/* 60 steps an iteration, so that a milestone can come every second one. */
#define KEEPING TINY, SET("dataloader.batch_size=4")
#define SCORED KEEPING, SET("trainer.params.score.enabled=true")
#define UNTIL(iterations) SET("trainer.n_iterations=" #iterations)

static int make_run(void **state)
{
    if (isolate(state) || chdir(scratch(".")))
        return 1;
    run_master(0, "plain", ARGS(SCORED, UNTIL(29)));
    return 0;
}

/* The earliest first. */
static const char *iterations_kept(const char *run)
{
    static char text[256];
    qd_milestone list[QD_MOST_MILESTONES];
    char *end = text;
    *end = '\0';
    for (int i = qd_milestones_list(run, list); i--;)
        end += sprintf(end, "%d%s", list[i].iteration, i ? " " : "");
    return text;
}

static int entries_in(const char *folder)
{
    qd_listing names;
    assert_ok(qd_listing_init(&names, folder, &err));
    int count = 0;
    for (int i = 0; i < names.count; i++)
        count += *names.entries[i]->d_name != '.';
    qd_listing_release(&names);
    return count;
}

static void assert_same_folder(const char *folder, const char *other)
{
    qd_listing names;
    assert_int_equal(entries_in(folder), entries_in(other));
    assert_ok(qd_listing_init(&names, folder, &err));
    for (int i = 0; i < names.count; i++) {
        const char *name = names.entries[i]->d_name;
        qd_path a, b;
        assert_ok(qd_path_format(&a, &err, "%s/%s", folder, name) &&
                  qd_path_format(&b, &err, "%s/%s", other, name));
        if (*name != '.' && qd_is_folder(a.text))
            assert_same_folder(a.text, b.text);
        else if (*name != '.')
            check(same_bytes(a.text, b.text), "%s differs", b.text);
    }
    qd_listing_release(&names);
}

static const char *samples_of(const char *source)
{
    static int made;
    run_program(0, "master",
                ARGS("generate", "--mixture-source", source, "-o", scratch("samples-%d", made),
                     "--sample-size", "20", "--format", "csv"));
    return file_text(scratch("samples-%d/samples.csv", made++));
}

static void ten_iterations_are_kept_each_with_its_best_cell(void **state)
{
    assert_string_equal(iterations_kept("plain"), "3 6 9 12 15 18 21 24 27 29");
    qd_milestone list[QD_MOST_MILESTONES];
    int count = qd_milestones_list("plain", list);
    assert_string_equal(list->name.text, "history/iteration-29");
    for (const qd_milestone *each = list; each < list + count; each++) {
        enum { FID_COLUMN = 12 };
        char start[32];
        snprintf(start, sizeof start, "\n%d,cell-", each->iteration);
        const char *row = file_text("plain/metrics.csv");
        double lowest = INFINITY, own = NAN; /* cells that share a generator may tie */
        while ((row = strstr(row, start))) {
            const char *name = strchr(row, ',') + 1;
            for (int column = 0; column < FID_COLUMN; column++)
                row = strchr(row, ',') + 1;
            if (strncmp(name, each->origin.text, strlen("cell-0-0")) == 0)
                own = strtod(row, NULL);
            lowest = fmin(lowest, strtod(row, NULL));
        }
        assert_near(own, lowest, 0);
        assert_near(qd_kept_mixture_read("plain", each->name.text).score.fid, lowest,
                    1e-6 * lowest);
        assert_false(qd_is_file(scratch("plain/%s/discriminator-%s.safetensors", each->name.text,
                                        each->origin.text + strlen("cell-"))));
    }
    run_master(0, "shorter", ARGS(SCORED, UNTIL(6)));
    assert_string_equal(samples_of("plain/history/iteration-6"),
                        samples_of(scratch("shorter/%s", list[count - 2].origin.text)));
}

static void short_runs_and_other_data_keep_none(void **state)
{
    run_master(0, "brief", ARGS(TINY, UNTIL(20)));
    run_master(
        0, "points",
        ARGS(KEEPING, UNTIL(4), SET("dataloader.path="), SET("dataloader.dataset_name=grid")));
    assert_false(qd_is_folder("brief/history") || qd_is_folder("points/history"));
}

static void the_bytes_depend_on_no_layout_checkpoint_or_kill(void **state)
{
    program clients[] = {start_client(NULL), start_client(NULL)};
    program master = start_master("shaken", ARGS(SCORED, UNTIL(29), SET(nodes_setting(clients, 2)),
                                                 SET("general.checkpoint_period=7")));
    await_message(&master, "checkpoint of iteration 7,");
    kill(master.pid, SIGKILL);
    await_exit(&master);
    run_resume(0, "shaken", ARGS("--local", SET("general.checkpoint_period=0")));
    assert_same_folder("plain/history", "shaken/history");
}

static void those_after_the_checkpoint_go_when_a_run_goes_back(void **state)
{
    copy_tree("plain", "back");
    assert_ok(qd_path_remove("back/checkpoint/iteration-29", &err));
    scratch_file("back/history/next.part/mixture.yml", "left by a killed master");
    run_resume(0, "back", ARGS(UNTIL(28)));
    assert_string_equal(iterations_kept("back"), "3 6 9 12 15 18 21 24 27 28");
    assert_int_equal(entries_in("back/history"), 10);
}

static void extensions_stay_within_the_limit_and_so_does_the_backup(void **state)
{
    copy_tree("plain", "longer");
    run_resume(0, "longer", ARGS(UNTIL(50), SET("general.backup_dir=safe")));
    assert_string_equal(iterations_kept("longer"), "3 6 9 12 15 18 21 24 27 29 30 35 40 45 50");
    scratch_file("longer/history/iteration-29/notes.txt", "mine");
    run_resume(0, "longer", ARGS(UNTIL(80)));
    const char *kept = "3 6 9 12 15 18 24 30 35 40 45 50 56 64 72 80";
    assert_string_equal(iterations_kept("longer"), kept);
    assert_string_equal(file_text("longer/history/iteration-29/notes.txt"), "mine");
    assert_string_equal(iterations_kept("safe/longer"), kept);
    assert_false(qd_is_folder("safe/longer/history/iteration-21"));
}

static void overwrite_leaves_what_is_a_users(void **state)
{
    copy_tree("plain", "again");
    scratch_file("again/history/iteration-27/notes.txt", "mine");
    copy_tree("plain/best", "again/history/iteration-4");
    assert_contains(run_master(0, "again", ARGS(KEEPING, UNTIL(5), "--overwrite")).err,
                    "iteration 4 are not kept");
    assert_string_equal(iterations_kept("again"), "2 5");
    assert_string_equal(qd_kept_mixture_read("again", "history/iteration-2").origin.text,
                        "cell-0-0");
    assert_same_folder("plain/best", "again/history/iteration-4");
    assert_int_equal(entries_in("again/history/iteration-27"), 1);
    assert_int_equal(entries_in("again/history"), 4);

    run_master(0, "blocked", ARGS(KEEPING, UNTIL(1)));
    scratch_file("blocked/history", "mine");
    assert_contains(run_resume(0, "blocked", ARGS(UNTIL(3))).err, "are not kept");
    assert_string_equal(file_text("blocked/history"), "mine");
}

static int generators_in(const char *folder)
{
    qd_generator_list found = {0};
    assert_ok(qd_generator_list_add(&found, folder, "", &err));
    int count = found.count;
    qd_generator_list_release(&found);
    return count;
}

static void a_runs_generators_do_not_include_them(void **state)
{
    assert_in_range(generators_in("plain"), 4, 7);
    assert_in_range(generators_in("plain/history"), 10, 30);
}

static void name_result(const char *run, const char *name)
{
    cJSON *scores = read_json_file(scratch("%s/scores.json", run));
    cJSON *result = cJSON_GetObjectItem(scores, "result");
    cJSON_ReplaceItemInObject(result, "name", cJSON_CreateString(name));
    cJSON_ReplaceItemInObject(result, "iteration", cJSON_CreateNumber(12));
    assert_ok(qd_json_write_file(scratch("%s/scores.json", run), scores, &err));
}

static void one_of_them_can_be_the_result(void **state)
{
    copy_tree("plain", "early");
    name_result("early", "history/../../plain/history/iteration-12");
    assert_string_equal(samples_of("early"), samples_of("early/ensemble"));
    name_result("early", "history/iteration-12");
    const char *wanted = samples_of("plain/history/iteration-12");
    assert_string_equal(samples_of("early"), wanted);
    run_program(0, "master", ARGS("export", "early", "-o", "run.onnx"));
    run_program(0, "master", ARGS("export", "plain/history/iteration-12", "-o", "12.onnx"));
    assert_true(same_bytes("run.onnx", "12.onnx"));
    run_program(0, "master", ARGS("score", "early"));
    run_program(0, "master", ARGS("report", "early"));
    cJSON *figures = figures_of("early/report.html");
    assert_string_equal(qd_json_text(drawn(figures, "source"), "name"), "history/iteration-12");
    cJSON_Delete(figures);
    assert_contains(run_master(0, "heir", ARGS(TINY, SET("general.start_from=early"))).err,
                    "early/history/iteration-12");
    assert_contains(run_resume(0, "early", NULL).out, "early/history/iteration-12");
    run_resume(0, "early", ARGS(UNTIL(30)));
    assert_string_equal(samples_of("early/previous"), wanted);
    assert_false(qd_kept_mixture_read("early", QD_PREVIOUS).milestone);
}

static const char *sheet_of(const cJSON *timeline, int iteration)
{
    for (const cJSON *sheet = timeline->child; sheet; sheet = sheet->next)
        if (qd_json_number(sheet, "iteration") == iteration)
            return qd_json_text(sheet, "samples");
    return NULL;
}

static bool update_timeline(cJSON **timeline, const char *folder)
{
    qd_run_summary run;
    assert_ok(qd_run_summary_read(&run, folder, &err) && qd_run_summary_read_history(&run, &err));
    bool ok = qd_timeline_update(timeline, &run, &err);
    qd_run_summary_release(&run);
    return ok;
}

static void equal_mixtures_give_equal_sheets_and_each_is_drawn_once(void **state)
{
    cJSON *timeline = NULL;
    copy_tree("plain", "shown");
    assert_ok(qd_path_remove("shown/history/iteration-3", &err));
    copy_tree("plain/history/iteration-9", "shown/history/iteration-3");
    assert_ok(qd_file_copy("plain/history/iteration-3/best.json",
                           "shown/history/iteration-3/best.json", &err));
    assert_ok(update_timeline(&timeline, "shown"));
    assert_string_equal(sheet_of(timeline, 3), sheet_of(timeline, 9));
    assert_string_not_equal(sheet_of(timeline, 6), sheet_of(timeline, 9));

    const char *drawn_before = sheet_of(timeline, 9);
    int count = cJSON_GetArraySize(timeline);
    scratch_file("shown/history/iteration-6/mixture.yml", "absent.safetensors: 1\n");
    assert_fails(update_timeline(&timeline, "shown"), QD_BAD_INPUT, "history/iteration-6");
    assert_ptr_equal(sheet_of(timeline, 9), drawn_before);
    assert_int_equal(cJSON_GetArraySize(timeline), count - 1);
    cJSON_Delete(timeline);
}

static void the_page_shows_them_while_the_run_goes_on(void **state)
{
    /* The first stage is long enough for a milestone, and the second outlasts the test. */
    program master = start_master(
        "live",
        ARGS(TINY, SET("report.enabled=true"), SET("grid.size=1"),
             SET("stages=[{iterations: 1000, batch_size: 240}, {batch_size: 1}]"), UNTIL(10000)));
    await_text(&master, "live/report.html", "\"name\":\"history/iteration-1000\"");
    assert_state("live", "running");
    interrupt(&master, "live");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_iterations_are_kept_each_with_its_best_cell),
        cmocka_unit_test(short_runs_and_other_data_keep_none),
        cmocka_unit_test_teardown(the_bytes_depend_on_no_layout_checkpoint_or_kill, end_programs),
        cmocka_unit_test(those_after_the_checkpoint_go_when_a_run_goes_back),
        cmocka_unit_test(extensions_stay_within_the_limit_and_so_does_the_backup),
        cmocka_unit_test(overwrite_leaves_what_is_a_users),
        cmocka_unit_test(a_runs_generators_do_not_include_them),
        cmocka_unit_test(one_of_them_can_be_the_result),
        cmocka_unit_test(equal_mixtures_give_equal_sheets_and_each_is_drawn_once),
        cmocka_unit_test_teardown(the_page_shows_them_while_the_run_goes_on, end_programs),
    };
    return cmocka_run_group_tests(tests, make_run, NULL);
}
