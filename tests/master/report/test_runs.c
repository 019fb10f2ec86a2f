/* `master runs`, on folders that are written by hand. */
#include "tests/master/report/fixture.h"
#include "tests/support/programs.h"

#include <unistd.h>

#define RUNS(status, ...)                                                                          \
    run_program(status, "master", ARGS("runs", "--output-dir", scratch("out"), __VA_ARGS__))
#define CONFIG(seed, path)                                                                         \
    RING "general: {seed: " seed "}\ndataloader: {path: \"" path "\"}\nmaster: {size: 1}\n"

static int write_runs(void **state)
{
    write_run("out/a", CONFIG("9007199254740993", "one"), FINISHED_WITH("12"), HEADER FIRST SECOND);
    write_run("out/b/deep", CONFIG("2", "=2+3, 'x'); DROP TABLE runs; \\e[1m"), FINISHED_WITH("9"),
              HEADER FIRST SECOND);
    write_run("out/c", CONFIG("9007199254740992", "two"), "{\"format\": 1, \"state\": \"running\"}",
              HEADER FIRST SECOND);
    write_run("out/d", CONFIG("4", "two"), INTERRUPTED, HEADER FIRST);
    unlink(scratch("out/runs.sqlite"));
    return 0;
}

/* The first character of each row below the header. */
static const char *ids(program p)
{
    static char found[16];
    char *end = found;
    for (const char *line = strchr(p.out, '\n'); line && line[1]; line = strchr(line + 1, '\n'))
        *end++ = line[1];
    *end = '\0';
    return found;
}

static void runs_are_filtered_and_sorted(void **state)
{
    assert_string_equal(ids(RUNS(0, "--sort", "fid")), "2314");
    assert_string_equal(ids(RUNS(0, "--sort", "-fid", "--limit", "2")), "13");
    assert_string_equal(ids(RUNS(0, "--where", "fid<10")), "2");
    assert_string_equal(ids(RUNS(0, "--where", "fid <= 10", "--where", "state!=finished")), "3");
    assert_string_equal(ids(RUNS(0, "--where", "fid>=1.2e1")), "1");
    assert_string_equal(ids(RUNS(0, "--where", "seed=9007199254740993")), "1");
    assert_string_equal(ids(RUNS(0, "--where", "recall>0", "--where", "data~DROP TABLE")), "2");
    assert_string_equal(ids(RUNS(0, "--where", "state=killed")), "3");
    assert_string_equal(ids(RUNS(0, "4", scratch("out/a/."))), "41");
}

static void an_unfinished_run_is_listed_by_its_result(void **state)
{
    write_run("halted/run", RING,
              "{\"format\": 1, \"state\": \"interrupted\", \"result\": {\"name\": \"previous\"}}",
              HEADER FIRST SECOND);
    scratch_file("halted/run/previous/best.json",
                 "{\"chosen_at\": 1, \"iteration\": 1, \"cell\": \"ensemble\", \"fid\": 4.5}");
    program p = RUNS(0, "--output-dir", scratch("halted"), "--csv", "--show", "best", "--show",
                     "iteration");
    assert_contains(p.out, ",2,4.5,,\"previous\",1,");
}

static void a_comparison_has_only_what_differs(void **state)
{
    program p = RUNS(0, "--compare", "--csv", "1", "4");
    assert_contains(p.out, "\"id\",1,4\n");
    assert_contains(p.out, "\"general.seed\",9007199254740993,4\n");
    assert_contains(p.out, "\"recall\",0.5,\n");
    assert_null(strstr(p.out, "grid"));
}

static void users_text_stays_text(void **state)
{
    assert_contains(RUNS(0, "--csv").out, ",\"'=2+3, 'x'); DROP TABLE runs; \x1b[1m\",");
    assert_contains(RUNS(0, "2").out, "DROP TABLE runs; ?[1m");
}

static void mistakes_are_named(void **state)
{
    assert_contains(RUNS(2, "--where", "fid").err, "no condition");
    assert_contains(RUNS(2, "--where", "sead=1").err, "did you mean general.seed?");
    assert_contains(RUNS(2, "--show", "size").err, "may mean grid.size or master.size");
    assert_contains(RUNS(2, "7").err, "'7' is not the id or folder of a run");
    assert_contains(RUNS(2, "--output-dir", scratch("nowhere")).err, "is not a folder");
}

static void a_rebuild_follows_the_folders_and_keeps_ids(void **state)
{
    RUNS(0, "--csv");
    unlink(scratch("out/a/scores.json"));
    write_run("out/d", CONFIG("4", "two"), FINISHED_WITH("1"), HEADER FIRST SECOND);
    write_run("out/e", RING, "{", HEADER);
    program p = RUNS(0, "--rebuild", "--sort", "fid");
    assert_string_equal(ids(p), "423");
    assert_contains(p.err, "e/scores.json");
}

static void a_damaged_index_is_replaced_on_request(void **state)
{
    scratch_file("out/runs.sqlite", "This text is long enough to be taken for a file's header.");
    assert_contains(RUNS(2, "--csv").err, "--rebuild");
    assert_string_equal(ids(RUNS(0, "--rebuild", "--sort", "id")), "1234");
    assert_contains(file_text(scratch("out/runs.sqlite.old")), "This text");
}

static void another_database_is_left_alone(void **state)
{
    enum { USER_VERSION_AT = 63 };
    RUNS(0, "--csv");
    const char *path = scratch("out/runs.sqlite"), *before = scratch("before.sqlite");
    FILE *file = fopen(path, "r+");
    check(file && fseek(file, USER_VERSION_AT, SEEK_SET) == 0, "cannot edit %s", path);
    fputc(0, file);
    fclose(file);
    assert_ok(qd_file_copy(path, before, &err));
    assert_contains(RUNS(1, "--rebuild").err, "no index of runs");
    assert_true(same_bytes(path, before));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(runs_are_filtered_and_sorted, write_runs),
        cmocka_unit_test(an_unfinished_run_is_listed_by_its_result),
        cmocka_unit_test_setup(a_comparison_has_only_what_differs, write_runs),
        cmocka_unit_test_setup(users_text_stays_text, write_runs),
        cmocka_unit_test_setup(mistakes_are_named, write_runs),
        cmocka_unit_test_setup(a_rebuild_follows_the_folders_and_keeps_ids, write_runs),
        cmocka_unit_test_setup(a_damaged_index_is_replaced_on_request, write_runs),
        cmocka_unit_test_setup(another_database_is_left_alone, write_runs),
    };
    return cmocka_run_group_tests(tests, isolate, end_programs);
}
