/* No file of a run holds a value that identifies a person, and stored runs that do still open. */
#include "tests/support/programs.h"

#include <fnmatch.h>
#include <ftw.h>
#include <unistd.h>

#define FIXTURES QD_SOURCE_DIR "/tests/fixtures/"

enum { ROWS = 120, GENERATED = 1500 };

/* The last two names differ only in case, which in a category would bring a warning. */
static const char *const people[][6] = {
    {"7301945", "Quillon Zarbeck", "qz@clinic.test", "4158302917", "900-00-6001",
     "fell off a roof"},
    {"7301946", "Ysolde Wrenfrew", "yw@clinic.test", "4158302918", "900-00-6002", "left her keys"},
    {"7309999", "YSOLDE WRENFREW", "yw2@clinic.test", "4158309999", "900-00-6003", "owes us money"},
};

static int set_up(void **state)
{
    return isolate(state) || chdir(scratch("."));
}

static int files_searched;

static int search_file(const char *path, const struct stat *info, int type)
{
    qd_mapping contents;
    if (type != FTW_F || !info->st_size)
        return 0;
    assert_ok(qd_file_map(&contents, path, &err));
    for (size_t i = 0; i < QD_COUNT(people); i++)
        for (size_t j = 0; j < QD_COUNT(*people); j++)
            check(!memmem(contents.data, contents.size, people[i][j], strlen(people[i][j])),
                  "%s holds %s", path, people[i][j]);
    qd_mapping_release(&contents);
    files_searched++;
    return 0;
}

static void train(const char *data, const char *out)
{
    const char *config =
        scratch_file("run.yml", "general.output_dir: shared\ngrid.size: 2\nnetwork.width: 8\n"
                                "trainer.n_iterations: 2\ndataloader.batch_size: 20\n"
                                "master.score_sample_size: 50\n"
                                "trainer.params.score.score_sample_size: 50\n");
    run_program(
        0, "master",
        ARGS("--config", config, "--device", "cpu", "--threads", "1", "--set", data, "--out", out));
}

static const char *generate(const char *source, const char *file, const char *count,
                            const char *seed)
{
    run_program(0, "master",
                ARGS("generate", "--mixture-source", source, "-o", file, "--sample-size", count,
                     "--seed", seed));
    return file_text(file);
}

/* Checks the header and each row's form, and returns the number of rows. */
static int rows_of(const char *table, const char *header, const char *form)
{
    int rows = 0;
    assert_memory_equal(table, header, strlen(header));
    for (table += strlen(header); *table; table = strchr(table, '\n') + 1, rows++) {
        char row[256];
        snprintf(row, sizeof row, "%.*s", (int)strcspn(table, "\n"), table);
        check(fnmatch(form, row, FNM_EXTMATCH) == 0, "%s is not of the form %s", row, form);
    }
    return rows;
}

static void no_file_of_a_run_holds_a_real_identifier(void **state)
{
    const char *header = "PatientID,Full Name,ward,contact,phone_no,ssn,cost,notes\n";
    qd_bytes text = {0};
    qd_bytes_printf(&text, "%s", header);
    for (int row = 0; row < ROWS; row++) {
        const char *const *p = people[row % QD_COUNT(people)];
        qd_bytes_printf(&text, "%s,%s,%c,%s,%s,%s,%d,%s\n", p[0], p[1], "ab"[row % 2], p[2], p[3],
                        p[4], 50 + row % 41, row % 4 ? "" : p[5]);
    }
    scratch_file("visits.csv", text.data);
    qd_bytes_release(&text);

    train("dataloader.path=visits.csv", "shared/run");
    run_program(
        0, "master",
        ARGS("--resume", "shared/run", "--device", "cpu", "--set", "trainer.n_iterations=3"));
    run_program(0, "master", ARGS("score", "shared/run"));
    run_program(0, "master", ARGS("export", "shared/run", "-o", "shared/model.onnx"));
    const char *table = generate("shared/run", "shared/new.csv", "1500", "1");
    assert_true(qd_is_file("shared/run/report.html") &&
                qd_is_file("shared/run/nearest.safetensors"));
    assert_contains(file_text("shared/run/logs/master.log"), "iteration 3/3");
    assert_contains(file_text("shared/run/logs/master.log"), "{\"PatientID\": integer}");
    assert_contains(file_text("shared/run/scores.json"), "(phone numbers, by its name)");
    assert_contains(file_text("shared/run/report.html"), "@example.com");
    assert_int_equal(ftw("shared", search_file, 8), 0);
    assert_in_range(files_searched, 50, 1000);

    assert_int_equal(rows_of(table, header,
                             "9+([0-9]),[A-Z]+([a-z]) [A-Z]+([a-z]),[ab],+([a-z0-9.])@example.com,"
                             "555+([0-9]),000-+([0-9-]),[5-9][0-9],[A-Z]+([a-z ])."),
                     GENERATED);
    /* Rows are drawn a thousand at a time, and ids must not start over. */
    for (const char *row = strchr(table, '\n'); row[1]; row = strchr(row + 1, '\n'))
        assert_null(memmem(row + 1, strlen(row + 1), row, strcspn(row, ",")));
    assert_string_equal(generate("shared/run", "again.csv", "1500", "1"), table);
    assert_memory_not_equal(generate("shared/run", "other.csv", "1500", "2"), table,
                            strlen(header) + 9);
    program refused = run_program(
        2, "master",
        ARGS("generate", "--mixture-source", "shared/run", "-o", "new.npy", "--sample-size", "1"));
    assert_contains(refused.err, "write them as csv");
}

static void an_array_keeps_the_place_of_a_numeric_id(void **state)
{
    scratch_file("numbers.csv", "a,user_id,b\n1,11,5\n2,12,6\n3,13,7\n");
    train("dataloader.path=numbers.csv", "numbers");
    const char *array = generate("numbers", "numbers.npy", "2", "1");
    assert_contains(array + 10, "'<i8', 'fortran_order': False, 'shape': (2, 3)");
    int64_t rows[2][3];
    memcpy(rows, array + 128, sizeof rows);
    for (int i = 0; i < 2; i++) {
        assert_in_range(rows[i][0], 1, 3);
        assert_in_range(rows[i][1], 900000000, 999999999);
        assert_in_range(rows[i][2], 5, 7);
    }

    /* Other rows are read as the networks' were, though no rule would tell their ids. */
    scratch_file("flags.csv", "a,user_id,b\n1,0,5\n2,1,6\n3,0,7\n");
    run_program(0, "master", ARGS("score", "numbers", "--set", "dataloader.path=flags.csv"));
}

static void generate_spares_the_data_of_a_run_that_was_started_elsewhere(void **state)
{
    static const char *const settings[] = {"dataloader.path=samples.csv",
                                           "dataloader.path=../project/samples.csv"};
    const char *rows = "a,b\n1,5\n2,6\n3,7\n";
    assert_ok(qd_folder_make("project", &err));
    scratch_file("project/samples.csv", rows);
    for (size_t i = 0; i < QD_COUNT(settings); i++) {
        const char *run = scratch("runs/far/%zu", i);
        assert_int_equal(chdir("project"), 0);
        train(settings[i], run);
        assert_int_equal(chdir(".."), 0);
        for (int folder = 0; folder < 2; folder++) {
            program refused = run_program(2, "master",
                                          ARGS("generate", "--mixture-source", run, "-o",
                                               folder ? "project" : "project/samples.csv",
                                               "--sample-size", "1", "--overwrite"));
            assert_contains(refused.err, "is training data");
        }
        assert_string_equal(file_text("project/samples.csv"), rows);
    }
}

static void start_from_never_confuses_columns_in_another_order(void **state)
{
    scratch_file("first.csv", "a,b\n1,50\n2,60\n4,70\n");
    scratch_file("swapped.csv", "b,a\n50,1\n60,2\n70,4\n");
#define SWAPPED(source, out)                                                                       \
    ARGS("--config", (source "/config.yml"), "--device", "cpu", "--out", out, "--set",             \
         ("general.start_from=" source), "--set", "dataloader.path=swapped.csv")
    train("dataloader.path=first.csv", "first");
    run_program(0, "master", SWAPPED("first", "by-name"));
    assert_int_equal(rows_of(generate("by-name", "by-name.csv", "9", "1"), "a,b\n", "[1-4],[5-7]0"),
                     9);
    train("dataloader={path: first.csv, scaling: quantile}", "by-place");
    assert_contains(run_program(2, "master", SWAPPED("by-place", "refused")).err,
                    "in the order \"a\", \"b\"; they are now \"b\", \"a\"");
}

static int copy_entry(const char *path, const struct stat *info, int type)
{
    const char *copy = scratch("%s", path + strlen(FIXTURES));
    return !(type == FTW_D ? qd_folder_make(copy, &err) : qd_file_copy(path, copy, &err));
}

/* Never remake the fixtures. */
static void a_run_of_format_1_keeps_the_identifiers_that_it_learnt(void **state)
{
    const char *header = "patient_id,email,ward,cost\n";
    const char *form = "41[01][0-9],@(ada|bo|cy)@example.org,[ab],+([0-9])";
    assert_int_equal(ftw(FIXTURES "table-format-1", copy_entry, 8), 0);
    assert_int_equal(chdir("table-format-1"), 0);
    assert_int_equal(rows_of(generate("run", "before.csv", "5", "1"), header, form), 5);
    program master = run_program(0, "master", ARGS("score", "run"));
    assert_null(strstr(master.err, "sha256"));
    assert_contains(master.err, "these networks have learnt");
    assert_contains(master.err, "\"email\" (email addresses");
    const char *const *commands[] = {
        ARGS("generate", "--mixture-source", "run", "-o", "warned.csv", "--sample-size", "1"),
        ARGS("export", "run", "-o", "warned.onnx"), ARGS("report", "run", "-o", "warned.html")};
    for (size_t i = 0; i < QD_COUNT(commands); i++) {
        master = run_program(0, "master", commands[i]);
        assert_contains(master.err, "real values of \"email\" (email addresses, by its values). A");
        assert_null(strstr(master.err, "@example.org"));
    }
    run_program(0, "master",
                ARGS("--resume", "run", "--device", "cpu", "--set", "trainer.n_iterations=3"));
    assert_contains(file_text("run/metrics.csv"), "\n3,cell-0-0,");
    assert_int_equal(rows_of(generate("run", "after.csv", "5", "1"), header, form), 5);
    assert_contains(file_text("run/ensemble/generator-0-0.safetensors") + 8,
                    "\"quadrille_format\":\"1\"");

    /* A new run from its config does not. */
    run_program(0, "master", ARGS("--config", "run/config.yml", "--device", "cpu", "--out", "new"));
    const char *network = file_text("new/ensemble/generator-0-0.safetensors") + 8;
    assert_contains(network, "\"quadrille_format\":\"2\"");
    assert_null(strstr(network, "@example.org"));

    /* One that starts from its networks is told how to. */
#define COLUMNS "{\"patient_id\": integer, \"email\": category}"
    master = run_program(2, "master",
                         ARGS("--config", "run/config.yml", "--device", "cpu", "--out", "heir",
                              "--set", "general.start_from=run"));
    assert_contains(master.err, "set dataloader.columns to " COLUMNS);
    run_program(0, "master",
                ARGS("--config", "run/config.yml", "--device", "cpu", "--out", "heir", "--set",
                     "general.start_from=run", "--set", ("dataloader.columns=" COLUMNS)));
}

static void a_generator_of_format_2_gives_the_same_made_up_values(void **state)
{
    const char *table = generate(FIXTURES "generator-format-2", "stored.csv", "1", "1");
    assert_int_equal(rows_of(table, "patient_id,email,ward,cost\n",
                             "960279428,nuloda.8046@example.com,[ab],+([0-9])"),
                     1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_file_of_a_run_holds_a_real_identifier),
        cmocka_unit_test(an_array_keeps_the_place_of_a_numeric_id),
        cmocka_unit_test(generate_spares_the_data_of_a_run_that_was_started_elsewhere),
        cmocka_unit_test(start_from_never_confuses_columns_in_another_order),
        cmocka_unit_test(a_generator_of_format_2_gives_the_same_made_up_values),
        cmocka_unit_test(a_run_of_format_1_keeps_the_identifiers_that_it_learnt),
    };
    return cmocka_run_group_tests(tests, set_up, end_programs);
}
