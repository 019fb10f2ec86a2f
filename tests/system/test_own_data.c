/* From a user's file, through a run, to generated samples in the file's own terms. */
#include "tests/master/data/samples.h"
#include "tests/support/programs.h"

#include "common/base/rng_keys.h"
#include "master/data/image/image_file.h"

enum { ROWS = 1000, GENERATED = 4000 };

static void train(const char *out, const char *data, const char *more)
{
    char text[PATH_MAX + 512];
    snprintf(
        text, sizeof text,
        "dataloader.%s\ngrid.size: 1\nnetwork.width: 48\nmaster.calculate_score: false\n"
        "trainer.params.score.enabled: false\ntrainer.params.fitness.fitness_sample_size: 100\n%s",
        data, more);
    run_program(0, "master",
                ARGS("--config", scratch_file("run.yml", text), "--device", "cpu", "--threads", "1",
                     "--out", scratch("%s", out)));
}

static const char *at_path(const char *path)
{
    static char text[PATH_MAX + 16];
    snprintf(text, sizeof text, "path: '%s'", path);
    return text;
}

static program generate(int status, const char *run, const char *count, const char *flag,
                        const char *value)
{
    return run_program(status, "master",
                       ARGS("generate", "--mixture-source", scratch("%s", run), "-o",
                            scratch("%s-samples", run), "--sample-size", count, flag, value));
}

static const char *const plans[] = {"basic", "team", "business", "custom"};
static const double shares[] = {0.55, 0.25, 0.15, 0.05};

/* The seats follow the plan, and the fee is skewed. Saved as a German spreadsheet would. */
static const char *write_orders(void)
{
    qd_bytes text = {0};
    qd_bytes_printf(&text, "\xEF\xBB\xBFplan;seats;fee, net;year\r\n");
    for (uint32_t row = 0; row < ROWS; row++) {
        qd_key key = qd_key_derive((qd_key){3, 3}, row, 0, 0);
        int plan = 0, cents = 100 + (int)(1000 * exp(qd_draw_normal(key, 2)));
        for (double left = (row + 0.5) / ROWS; (left -= shares[plan]) > 0;)
            plan++;
        qd_bytes_printf(&text, "%s;%d;%d,%02d;2024\r\n", plans[plan],
                        (plan ? 1 : 11) + qd_draw_below(key, 0, 10), cents / 100, cents % 100);
    }
    const char *path = scratch_file("orders.csv", text.data);
    qd_bytes_release(&text);
    return path;
}

static void a_table_comes_back_with_its_types_frequencies_and_relations(void **state)
{
    train("table", at_path(write_orders()),
          "trainer.n_iterations: 2500\ndataloader.batch_size: 250\n"
          "trainer.params.default_adam_learning_rate: 0.0005\n"
          "trainer.params.discriminator_skip_each_nth_step: 0\n");
    generate(0, "table", "4000", NULL, NULL);
    const char *header = "plan,seats,\"fee, net\",year\n";
    const char *line = file_text(scratch("table-samples/samples.csv"));
    assert_memory_equal(line, header, strlen(header));
    double counts[QD_COUNT(plans)] = {0}, consistent = 0, below_median = 0;
    int rows = 0;
    for (line += strlen(header); *line; line = strchr(line, '\n') + 1, rows++) {
        size_t plan = 0, length = strcspn(line, ",");
        while (plan < QD_COUNT(plans) && strncmp(line, plans[plan], length) != 0)
            plan++;
        check(plan < QD_COUNT(plans), "no plan starts %.40s", line);
        char *end = NULL;
        long seats = strtol(line + length + 1, &end, 10);
        check(*end == ',' && seats >= 1 && seats <= 20, "bad seats in %.40s", line);
        double fee = strtod(end + 1, &end);
        check(end[-3] == '.' && fee >= 1 && !strncmp(end, ",2024\n", 6), "bad end of %.40s", line);
        counts[plan]++;
        consistent += (seats > 10) == (plan == 0);
        below_median += fee < 11;
    }
    assert_int_equal(rows, GENERATED);
    for (size_t plan = 0; plan < QD_COUNT(plans); plan++)
        assert_near(counts[plan] / rows, shares[plan], 0.03 + 0.15 * shares[plan]);
    assert_near(below_median / rows, 0.5, 0.12);
    /* Columns that were drawn each on its own would agree half the time. */
    check(consistent / rows > 0.8, "seats and plan agree in %.2f of the rows", consistent / rows);
    assert_contains(generate(2, "table", "1", "--format", "npy").err, "holds categories");
    assert_contains(generate(2, "table", "1", "--format", "png").err, "no images");
}

static void texts_stay_texts_in_a_spreadsheet(void **state)
{
    train("texts", at_path(scratch_file("texts.csv", "@a,b,c\n=1+1,\"5\"\" disk\",-1\n")),
          "trainer.n_iterations: 1\ndataloader.columns: {c: category}\n");
    generate(0, "texts", "1", NULL, NULL);
    assert_string_equal(file_text(scratch("texts-samples/samples.csv")),
                        "'@a,b,c\n'=1+1,\"5\"\" disk\",-1\n");
}

static void sequences_come_back_as_an_array_or_a_long_table(void **state)
{
    double values[7][3][2];
    for (int i = 0; i < 42; i++)
        values[i / 6][i / 2 % 3][i % 2] = i % 2 ? 1000 + i : -i / 7.0;
    train(
        "steps",
        at_path(write_npy("steps.npy", "'descr': '<f8', 'fortran_order': False, 'shape': (7, 3, 2)",
                          values, sizeof values)),
        "trainer.n_iterations: 2\ndataloader.batch_size: 5\n");
    generate(0, "steps", "7", NULL, NULL);
    qd_mapping file;
    assert_ok(qd_file_map(&file, scratch("steps-samples/samples.npy"), &err));
    assert_int_equal(file.size, 128 + sizeof values);
    assert_contains(file.data + 10, "'<f8', 'fortran_order': False, 'shape': (7, 3, 2)");
    memcpy(values, file.data + 128, sizeof values);
    qd_mapping_release(&file);
    for (int i = 0; i < 21; i++) {
        const double *step = values[i / 3][i % 3];
        assert_near(step[0], -20 / 7.0, 20 / 7.0);
        assert_near(step[1], 1021, 20);
        assert_near(step[1], rint(step[1]), 0);
    }
    generate(0, "steps", "7", "--format", "csv");
    const char *table = file_text(scratch("steps-samples/samples.csv"));
    assert_contains(table, "sequence,step,1,2\n1,1,");
    assert_contains(table, "\n7,3,");
    assert_near(strtod(strstr(table, "\n7,3,") + 5, NULL), values[6][2][0], 0);
    assert_true(qd_is_file(scratch("steps/ensemble/mixture-1.png")));

    /* Generators of another table must not be mixed in. */
    train("other", at_path(scratch_file("other.csv", "1.5,2\n3,4\n")), "trainer.n_iterations: 0\n");
    train("another", at_path(scratch_file("other.csv", "1.5,2\n3,9\n")),
          "trainer.n_iterations: 0\n");
    scratch_file("mixed/mixture.yml", "a: 1\nb: 1\n");
    assert_ok(qd_file_link(scratch("other/cell-0-0/generator-0-0.safetensors"), scratch("mixed/a"),
                           &err));
    assert_ok(qd_file_link(scratch("another/cell-0-0/generator-0-0.safetensors"),
                           scratch("mixed/b"), &err));
    assert_contains(generate(2, "mixed", "2", NULL, NULL).err, "other columns or scales");
    scratch_file("pickled/mixture.yml", "generator-1.pkl: 1\n");
    assert_contains(generate(2, "pickled", "2", NULL, NULL).err, "how to convert");
}

static void an_arrays_categories_come_back_as_its_codes(void **state)
{
    int64_t values[60];
    for (int i = 0; i < 60; i++)
        values[i] = i % 2 ? 500 : -10;
    train("codes",
          at_path(write_npy("codes.npy",
                            "'descr': '<i8', 'fortran_order': False, 'shape': (20, 3, 1)", values,
                            sizeof values)),
          "trainer.n_iterations: 1\ndataloader.columns: {1: category}\n");
    generate(0, "codes", "20", NULL, NULL);
    qd_mapping file;
    assert_ok(qd_file_map(&file, scratch("codes-samples/samples.npy"), &err));
    assert_int_equal(file.size, 128 + sizeof values);
    memcpy(values, file.data + 128, sizeof values);
    qd_mapping_release(&file);
    for (int i = 0; i < 60; i++)
        assert_true(values[i] == 500 || values[i] == -10);
}

typedef struct {
    int blue, orange, green;
} inks;

static qd_image decoded(const char *path)
{
    qd_mapping file;
    qd_image image;
    assert_ok(qd_file_map(&file, path, &err) &&
              qd_image_decode(&image, file, 0, (qd_image_options){.side = 1024}, &err));
    qd_mapping_release(&file);
    return image;
}

/* Above the legend. */
static inks inks_of(const char *path)
{
    qd_image image = decoded(path);
    inks found = {0};
    const uint8_t *end = image.pixels + (image.raster.height - 20) * image.raster.y_step;
    for (const uint8_t *p = image.pixels; p < end; p += 3) {
        found.blue += p[2] > p[1] + 30;
        found.orange += p[0] > p[1] + 30;
        found.green += p[1] > p[0] + 30 && p[1] > p[2] + 30;
    }
    free(image.pixels);
    return found;
}

static void points_are_plotted_over_the_real_ones(void **state)
{
    train("plain", "dataset_name: grid", "trainer.n_iterations: 0\n");
    train("shaded", "dataset_name: grid",
          "trainer.n_iterations: 0\ngeneral.logging.print_discriminator: true\n");
    inks real = inks_of(scratch("plain/real.png"));
    inks plain = inks_of(scratch("plain/cell-0-0/mixture-1.png"));
    assert_near(real.blue, 36 * M_PI * 7.5 * 7.5, 200);
    assert_int_equal(real.orange, 0);
    assert_true(plain.blue > real.blue / 2 && plain.orange > 50);
    assert_int_equal(plain.green, 0);
    assert_true(inks_of(scratch("shaded/cell-0-0/mixture-1.png")).green > 5000);
}

static void lipizzaners_spelling_takes_the_image_format_from_its_config(void **state)
{
    write_cifar("batches/data_batch_1.bin", 0, 3);
    train("images", at_path(scratch("batches")),
          "trainer.n_iterations: 1\ndataloader.image_size: 8\ndataloader.flip: true\n");
    generate(0, "images", "2", "-f", scratch_file("theirs.yml", "trainer: {name: lipizzaner_gan}"));
    qd_image image = decoded(scratch("images-samples/sample-2.jpg"));
    assert_true(image.traits.colour && image.traits.width == 8);
    free(image.pixels);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_comes_back_with_its_types_frequencies_and_relations),
        cmocka_unit_test(texts_stay_texts_in_a_spreadsheet),
        cmocka_unit_test(sequences_come_back_as_an_array_or_a_long_table),
        cmocka_unit_test(an_arrays_categories_come_back_as_its_codes),
        cmocka_unit_test(points_are_plotted_over_the_real_ones),
        cmocka_unit_test(lipizzaners_spelling_takes_the_image_format_from_its_config),
    };
    return cmocka_run_group_tests(tests, isolate, end_programs);
}
