/* A table from dataloader.path alone to generated rows and their scores. */
#include "tests/support/runs.h"

#include "common/base/rng_keys.h"

#include <unistd.h>

#define HEADER "start,end,status,months,band,amount\n"

enum { ROWS = 1500, GENERATED = 6000 };

static void write_loans(const char *name, uint32_t seed, const char *further_rows)
{
    qd_bytes text = {0};
    qd_bytes_printf(&text, HEADER);
    for (uint32_t row = 0; row < ROWS; row++) {
        qd_key key = qd_key_derive((qd_key){seed, 2}, row, 0, 0);
        int start = qd_draw_below(key, 0, 365), kind = row % 50 ? 1 + (int)row % 2 : 0;
        char months[16] = "";
        if (kind == 1)
            snprintf(months, sizeof months, "%d", 3 + qd_draw_below(key, 2, 57));
        double amount = exp((kind ? 3 : 6) + qd_draw_normal(key, 3) / 2);
        qd_bytes_printf(&text, "%d,%d,%s,%s,%s,%.2f\n", start, start + qd_draw_below(key, 1, 6),
                        (const char *[]){"fraud", "repaid", "open"}[kind], months,
                        qd_draw_below(key, 5, 2) ? "+5 or more" : "0 to 5", amount);
    }
    qd_bytes_printf(&text, "%s", further_rows);
    scratch_file(name, text.data);
    qd_bytes_release(&text);
}

static int train_once(void **state)
{
    if (isolate(state) || chdir(scratch(".")) != 0)
        return 1;
    write_loans("loans.csv", 1, "");
    write_loans("test.csv", 2, "5,6,unheard of,,0 to 5,20.00\n");
    run_program(0, "master",
                ARGS(SET("dataloader={path: loans.csv, test_path: test.csv, target: status}"),
                     "--device", "cpu", "--out", "run"));
    return 0;
}

#define GENERATE(source, count, ...)                                                               \
    ARGS("generate", "--mixture-source", source, "-o", "new.csv", "--overwrite", "--sample-size",  \
         count, __VA_ARGS__)

typedef struct {
    int rows, frauds, guarded;
    double fraud_amounts;
} summary;

/* Fails on a row that breaks a rule. */
static summary read_generated(void)
{
    summary s = {0};
    char *text = (char *)file_text("new.csv"), *line;
    assert_memory_equal(text, HEADER, strlen(HEADER));
    for (text += strlen(HEADER); *(line = strsep(&text, "\n")); s.rows++) {
        const char *cells[6];
        for (size_t i = 0; i < QD_COUNT(cells); i++)
            assert_non_null(cells[i] = strsep(&line, ","));
        assert_in_range(strtol(cells[1], NULL, 10) - strtol(cells[0], NULL, 10), 0, 5);
        assert_int_equal(*cells[3] != '\0', strcmp(cells[2], "repaid") == 0);
        bool fraud = strcmp(cells[2], "fraud") == 0;
        s.frauds += fraud;
        s.fraud_amounts += fraud ? log(strtod(cells[5], NULL)) : 0;
        s.guarded += *cells[4] == '\'';
    }
    return s;
}

static void rows_keep_the_rules_and_a_rare_class_its_share_and_amounts(void **state)
{
    program master =
        run_program(0, "master", GENERATE("run", "6000", "--seed", "1", "--threads", "1"));
    assert_null(strstr(master.err, "warning"));
    summary s = read_generated();
    assert_int_equal(s.rows, GENERATED);
    assert_near((double)s.frauds / GENERATED, 0.02, 0.006);
    assert_near(s.fraud_amounts / s.frauds, 6, 0.7);
    assert_near((double)s.guarded / GENERATED, 0.5, 0.04);

    assert_ok(qd_file_copy("new.csv", "first.csv", &err));
    run_program(0, "master", GENERATE("run", "6000", "--seed", "1", "--threads", "5"));
    assert_true(same_bytes("new.csv", "first.csv"));
    run_program(0, "master", GENERATE("run", "50", "--exact-text"));
    assert_int_equal(read_generated().guarded, 0);
    assert_contains(file_text("new.csv"), ",+5 or more,");
    run_program(0, "master", GENERATE("run", "1", "--seed", "2"));
    assert_int_equal(read_generated().rows, 1);
}

static void where_picks_rows_and_refuses_what_is_too_rare(void **state)
{
    run_program(0, "master",
                GENERATE("run", "40", "--where", "status=fraud", "--where", "band=+5 or more"));
    summary s = read_generated();
    assert_true(s.rows == 40 && s.frauds == 40 && s.guarded == 40);
    run_program(0, "master",
                GENERATE("run", "400", "--where", "months=", "--where", "status=fraud", "--where",
                         "status=open"));
    assert_in_range(read_generated().frauds, 4, 40);
    assert_null(strstr(file_text("new.csv"), "repaid"));

    static const char *const refused[][2] = {{"status=repaid", "too rare"},
                                             {"status=fruad", "did you mean \"fraud\"?"},
                                             {"state=open", "did you mean \"sta"},
                                             {"start=900", "its values are from"},
                                             {"status", "expected COLUMN=VALUE"}};
    assert_ok(qd_file_copy("new.csv", "before.csv", &err));
    for (size_t i = 0; i < QD_COUNT(refused); i++) {
        program master = run_program(
            2, "master", GENERATE("run", "5", "--where", "months=", "--where", refused[i][0]));
        assert_contains(master.err, refused[i][1]);
        assert_true(same_bytes("new.csv", "before.csv"));
    }
}

static void scores_stand_beside_those_of_held_out_rows(void **state)
{
    cJSON *scores = read_json_file("run/scores.json");
    const cJSON *result = qd_json_item(scores, "result"), *floor = qd_json_item(scores, "floor");
    assert_string_equal(qd_json_text(scores, "held_out"), "test");
    static const struct {
        const char *key;
        double tolerance;
    } figures[] = {{"shapes", 0.015}, {"pairs", 0.03},         {"detector", 0.1},
                   {"utility", 0.03}, {"exact_matches", 0.01}, {"closest_row", 0.04}};
    for (size_t i = 0; i < QD_COUNT(figures); i++)
        assert_near(qd_json_number(result, figures[i].key), qd_json_number(floor, figures[i].key),
                    figures[i].tolerance);
    assert_int_equal(cJSON_GetArraySize(qd_json_item(qd_json_item(result, "table"), "shapes")), 6);
    cJSON_Delete(scores);

    program master = run_program(
        0, "master", ARGS("score", "run", SET("dataloader={path: test.csv, test_path: }")));
    assert_contains(master.err, "\"status\": 1 row has a category");
    assert_contains(master.out, "detector's AUC");
    assert_contains(
        run_program(2, "master", ARGS("score", "run", SET("dataloader.target=statu"))).err,
        "dataloader.target: no column \"statu\"");
}

static void a_calibration_counts_only_for_the_generators_that_it_was_made_for(void **state)
{
    copy_tree("run", "extended");
    run_program(0, "master",
                ARGS("--resume", "extended", "--device", "cpu", SET("trainer.n_iterations=151")));
    assert_ok(qd_file_copy("run/ensemble/calibration.safetensors",
                           "extended/ensemble/calibration.safetensors", &err));
    program master = run_program(0, "master", GENERATE("extended/ensemble", "200", "--seed", "1"));
    assert_contains(master.err, "has no calibration");
    assert_int_equal(read_generated().rows, 200);

    run_program(0, "master", ARGS("ensemble", "extended/ensemble", "run/ensemble", "-o", "both"));
    assert_null(
        strstr(run_program(0, "master", GENERATE("both", "9", "--seed", "1")).err, "warning"));
    scratch_file("both/calibration.safetensors", "damaged");
    assert_contains(run_program(2, "master", GENERATE("both", "9", "--seed", "1")).err,
                    "calibration.safetensors");
}

static void a_written_config_still_gets_the_defaults_for_tables(void **state)
{
    program checked = run_program(
        0, "master",
        ARGS(SET("dataloader.path=loans.csv"), "--check", SET("trainer.params.r2_weight=0.5")));
    run_program(0, "master",
                ARGS("--config", scratch_file("checked.yml", checked.out),
                     SET("trainer.n_iterations=0"), "--device", "cpu", "--out", "untrained"));
    const char *recorded = file_text("untrained/config.yml");
    assert_contains(recorded, "loss: relativistic");
    assert_contains(recorded, "r2_weight: 0.5");
    assert_contains(recorded, "name: table_perceptron");
}

static void a_job_asks_for_the_one_cell_that_a_table_gets(void **state)
{
    const char *config =
        scratch_file("job.yml", "dataloader.path: loans.csv\nlauncher.type: slurm\n");
    program master = run_program(0, "master", ARGS("submit", "--config", config, "--dry-run"));
    assert_contains(master.out, "--ntasks=1 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_asks_for_the_one_cell_that_a_table_gets),
        cmocka_unit_test(rows_keep_the_rules_and_a_rare_class_its_share_and_amounts),
        cmocka_unit_test(where_picks_rows_and_refuses_what_is_too_rare),
        cmocka_unit_test(scores_stand_beside_those_of_held_out_rows),
        cmocka_unit_test(a_calibration_counts_only_for_the_generators_that_it_was_made_for),
        cmocka_unit_test(a_written_config_still_gets_the_defaults_for_tables),
    };
    return cmocka_run_group_tests(tests, train_once, end_programs);
}
