/* A page for sharing, and a run that keeps real samples out, searched for the data's own bytes. */
#include "tests/system/report.h"

#include <ftw.h>
#include <unistd.h>

#define EVENTS "%s/tensorboard/events.out.tfevents.0.quadrille"

static bool holds(const char *path, const void *part, size_t size)
{
    qd_mapping file;
    assert_ok(qd_file_map(&file, path, &err));
    bool found = memmem(file.data, file.size, part, size);
    qd_mapping_release(&file);
    return found;
}

static void assert_no_real_samples(const char *out, bool of_images)
{
    cJSON *figures = figures_of(scratch("%s/report.html", out));
    assert_true(qd_json_flag(figures, "shared"));
    assert_int_equal(drawn(figures, "generated") != NULL, of_images);
    assert_null(drawn(figures, "real"));
    assert_null(drawn(figures, "nearest"));
    cJSON_Delete(figures);
    assert_false(qd_is_file(scratch("%s/real.png", out)));
    assert_false(qd_is_file(scratch("%s/nearest.safetensors", out)));
    assert_false(holds(scratch(EVENTS, out), "samples/real", 12));
    assert_int_equal(holds(scratch(EVENTS, out), "samples/generated", 17), of_images);
    static const char *const mixtures[] = {"ensemble", "cell-0-0", "best", "previous"};
    for (size_t i = 0; !of_images && i < QD_COUNT(mixtures); i++)
        assert_false(qd_is_file(scratch("%s/%s/mixture-1.png", out, mixtures[i])));
}

/* Each text of the table begins with "secret", and each of its numbers with 738192. */
static void train_on_table(const char *out, const char *setting)
{
    qd_bytes text = {0}, path = {0};
    qd_bytes_printf(&text, "ward,dose,secret_note\n");
    for (int i = 0; i < 120; i++)
        qd_bytes_printf(&text, "secret%c,738192%02d,x\n", 'A' + i % 3, i * 37 % 100);
    qd_bytes_printf(&path, "dataloader.path='%s'", scratch_file("secret/table.csv", text.data));
    run_master(
        0, out,
        ARGS(QUICK, SET(path.data), SET(setting), SET("grid.size=2"),
             SET("dataloader.columns={ward: category, dose: integer, secret_note: ignore}")));
    qd_bytes_release(&text);
    qd_bytes_release(&path);
}

static void assert_nothing_of_the_table(const char *page)
{
    const char *text = file_text(page);
    assert_null(strstr(text, "secret"));
    assert_null(strstr(text, "127.0.0.1"));
    assert_null(strstr(text, "\"shares\""));
    /* The digits of a score may be anything. */
    for (const char *number = text; (number = strstr(number + 1, "738192"));)
        check(strchr(".0123456789", number[-1]), "the page has %.20s", number);
    assert_null(strstr(text, "e+07"));
    assert_contains(text, "[\"ward\",\"dose\"");
    assert_contains(text, "\"trainer.n_iterations\":");
}

static void a_copy_to_share_has_nothing_of_a_table(void **state)
{
    train_on_table("open", "report.real_samples=true");
    const char *scores_path = scratch("open/scores.json"), *own = scratch("open/report.html");
    assert_contains(file_text(own), "secretB");
    assert_contains(file_text(own), ",738192");

    cJSON *scores = read_json_file(scores_path);
    cJSON_AddItemToArray(cJSON_GetObjectItem(scores, "warnings"),
                         cJSON_CreateString("secretA is rare"));
    cJSON_AddStringToObject(scores, "error", "cannot read secretB");
    cJSON_AddStringToObject(scores, "added_later", "secretC");
    cJSON_AddStringToObject(cJSON_GetObjectItem(scores, "floor"), "added_later", "secretC");
    cJSON_ReplaceItemInObject(scores, "features", cJSON_CreateString("secret.onnx@0123"));
    assert_ok(qd_json_write_file(scores_path, scores, &err));
    run_program(0, "master",
                ARGS("report", scratch("open"), "--no-real-samples", "-o", scratch("copy.html")));
    assert_nothing_of_the_table(scratch("copy.html"));
    assert_contains(file_text(own), "secretB");
    assert_true(qd_is_file(scratch("open/real.png")));
    assert_true(qd_is_file(scratch("open/ensemble/mixture-1.png")));

    run_program(0, "master", ARGS("report", scratch("open"), "--no-real-samples"));
    assert_nothing_of_the_table(own);
    assert_no_real_samples("open", false);
    run_resume(0, "open", ARGS(SET("trainer.n_iterations=4")));
    assert_nothing_of_the_table(own);
    assert_no_real_samples("open", false);
}

static void a_tables_scores_are_shared_without_its_settings(void **state)
{
    static const char *const names[] = {"shapes",  "pairs",         "detector",
                                        "utility", "exact_matches", "closest_row"};
    qd_bytes text = {0}, config = {0};
    qd_bytes_printf(&text, "ward,dose,limit,wing\n");
    for (int i = 0; i < 120; i++)
        qd_bytes_printf(&text, "secret%c,738192%02d,738193%02d,secret%d\n", 'A' + i % 3,
                        i * 37 % 100, i * 41 % 100, i % 3 / 2);
    qd_bytes_printf(&config,
                    "dataloader={path: '%s', test_path: '%s', target: ward, "
                    "lookups: [[ward, wing]], orders: [[dose, limit]]}",
                    scratch_file("secret/train.csv", text.data),
                    scratch_file("secret/test.csv", text.data));
    run_master(0, "scored",
               ARGS(SET(config.data), QUICK, SET("grid.size=1"), SET("dataloader.scaling=one_hot"),
                    SET("network.name=table_perceptron")));
    qd_bytes_release(&text);
    qd_bytes_release(&config);

    cJSON *scores = read_json_file(scratch("scored/scores.json"));
    cJSON *table = cJSON_GetObjectItem(cJSON_GetObjectItem(scores, "result"), "table");
    cJSON *listed = cJSON_Duplicate(table, true);
    assert_non_null(listed);
    cJSON_AddStringToObject(cJSON_GetObjectItem(table, "shapes")->child, "added_later", "secretA");
    cJSON_AddStringToObject(table, "added_later", "secretB");
    assert_ok(qd_json_write_file(scratch("scored/scores.json"), scores, &err));
    run_program(0, "master", ARGS("report", scratch("scored"), "--no-real-samples"));
    assert_nothing_of_the_table(scratch("scored/report.html"));

    cJSON *figures = figures_of(scratch("scored/report.html"));
    const cJSON *shared = qd_json_item(figures, "scores"), *result = qd_json_item(shared, "result");
    for (size_t i = 0; i < QD_COUNT(names); i++) {
        assert_true(qd_json_number(result, names[i]) >= 0);
        assert_true(qd_json_number(qd_json_item(shared, "floor"), names[i]) >= 0);
    }
    assert_true(cJSON_Compare(qd_json_item(result, "table"), listed, true));
    assert_string_equal(qd_json_text(shared, "held_out"), "test");
    assert_string_equal(qd_json_text(shared, "target"), "ward");
    for (const char *const *key = ARGS("dataloader.test_path", "dataloader.target",
                                       "dataloader.lookups", "dataloader.orders");
         *key; key++)
        assert_null(qd_json_item(qd_json_item(figures, "settings"), *key));
    cJSON_Delete(listed);
    cJSON_Delete(figures);
}

static void the_setting_holds_for_a_whole_run(void **state)
{
    train_on_table("closed", "report.real_samples=false");
    assert_nothing_of_the_table(scratch("closed/report.html"));
    assert_no_real_samples("closed", false);
    char *config = (char *)file_text(scratch("closed/config.yml"));
    strstr(config, "real_samples: false")[strlen("real_samples: ")] = 'F';
    scratch_file("closed/config.yml", config);
    run_program(0, "master", ARGS("report", scratch("closed")));
    assert_nothing_of_the_table(scratch("closed/report.html"));
}

static void a_resume_with_the_setting_clears_what_was_shown(void **state)
{
    run_master(0, "later", ARGS(QUICK, SET("grid.size=1")));
    assert_true(holds(scratch(EVENTS, "later"), "samples/real", 12));
    assert_contains(file_text(scratch("later/report.html")), "\"nearest\":");
    run_resume(0, "later",
               ARGS(SET("report.real_samples=false"), SET("report.enabled=false"),
                    SET("trainer.n_iterations=4")));
    assert_false(qd_is_file(scratch("later/report.html")));
    assert_false(qd_is_file(scratch(EVENTS, "later")));
    run_program(0, "master", ARGS("report", scratch("later")));
    assert_no_real_samples("later", true);
    assert_true(qd_is_file(scratch("later/ensemble/mixture-1.png")));
}

#define FIXTURE QD_SOURCE_DIR "/tests/fixtures/run-format-1"

static int copy_entry(const char *path, const struct stat *info, int kind)
{
    const char *copy = scratch("old%s", path + strlen(FIXTURE));
    return !(kind == FTW_D ? qd_folder_make(copy, &err) : qd_file_copy(path, copy, &err));
}

/* From within the copy, since its config's paths are relative. */
static void a_run_of_format_1_keeps_the_choice(void **state)
{
    assert_ok(ftw(FIXTURE, copy_entry, 8) == 0 && chdir(scratch("old")) == 0);
    run_program(0, "master", ARGS("report", "run", "--no-real-samples"));
    assert_no_real_samples("old/run", true);
    run_resume(0, "old/run", ARGS(SET("trainer.n_iterations=3")));
    assert_no_real_samples("old/run", true);
    assert_null(strstr(file_text("run/report.html"), "idx3"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_copy_to_share_has_nothing_of_a_table, end_programs),
        cmocka_unit_test_teardown(a_tables_scores_are_shared_without_its_settings, end_programs),
        cmocka_unit_test_teardown(the_setting_holds_for_a_whole_run, end_programs),
        cmocka_unit_test_teardown(a_resume_with_the_setting_clears_what_was_shown, end_programs),
        cmocka_unit_test_teardown(a_run_of_format_1_keeps_the_choice, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
