/* `generate` with classes, checkpoints and interpolations: where samples go, and what stays. */
#include "common/model/serialize.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/commands/mixture_argument.h"
#include "master/export/image.h"
#include "master/rundir/checkpoint.h"
#include "tests/support/runs.h"

#include <fts.h>
#include <unistd.h>

/* Its noise is too faint to show, so a picture tells its class. */
#define BY_CLASS_ALONE                                                                             \
    "[{type: linear, outputs: 4, init_std: 1e-12}, {type: embedding, outputs: 4}, "                \
    "{type: add, from: [0, 1]}, linear]"
#define JUDGE "[{type: embedding, outputs: 2}, {type: concat, from: [input, 0]}, linear]"
#define CONDITIONAL                                                                                \
    TINY, SET("grid.size=1"), SET("trainer.n_iterations=0"),                                       \
        SET("network.generator=" BY_CLASS_ALONE), SET("network.discriminator=" JUDGE)
#define GENERATOR "/cell-0-0/generator-0-0.safetensors"
#define GENERATE(status, source, output, count, ...)                                               \
    run_program(status, "master",                                                                  \
                ARGS("generate", "--mixture-source", source, "-o", output, "--sample-size", count, \
                     __VA_ARGS__))

static int train_three(void **state)
{
    static const char *const folders[] = {"", "=a,\"b\"", "caf\xe9", "cat", "dog"};
    if (isolate(state) || chdir(scratch(".")))
        return 1;
    for (int i = 0; i < 60; i++) {
        uint8_t pixels[16] = {(uint8_t)i};
        const char *folder = folders[i % QD_COUNT(folders)];
        assert_ok(qd_folder_make(scratch("pets/%s", folder), &err) &&
                  qd_canvas_save(&(qd_canvas){pixels, 4, 4, 1},
                                 scratch("pets/%s/%d.png", folder, i), QD_IMAGE_PNG, &err));
    }
    run_master(0, "run", ARGS(CONDITIONAL, SET("dataloader.path=pets")));
    run_master(0, "grid",
               ARGS(TINY, SET("grid.size=3"), SET("trainer.n_iterations=2"),
                    SET("general.checkpoint_period=1"), SET("dataloader.labels=none")));
    scratch_file("table.csv", "a,b\n1,2\n3,5\n4,4\n");
    run_master(0, "rows",
               ARGS(TINY, SET("trainer.n_iterations=0"), SET("dataloader.path=table.csv")));
    return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Its files at any depth, and its empty folders. */
static void assert_tree(const char *folder, const char *paths)
{
    qd_bytes found = {0};
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    assert_non_null(walk);
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_level && entry->fts_info != FTS_DP &&
            (entry->fts_info != FTS_D || !fts_children(walk, 0)))
            qd_bytes_printf(&found, "%s%s", found.size ? " " : "",
                            entry->fts_path + strlen(folder) + 1);
    fts_close(walk);
    assert_string_equal(qd_bytes_text(&found), paths);
    qd_bytes_release(&found);
}

static cJSON *names_in(const char *path)
{
    qd_model model;
    assert_ok(qd_model_load_description(&model, path, &err));
    cJSON *names = cJSON_Duplicate(model.class_names, true);
    qd_model_release(&model);
    return names;
}

static void balanced_pictures_are_training_data_again(void **state)
{
    GENERATE(0, "run", "even", "6", "--balanced");
    assert_tree("even",
                "=a,\"b\"/sample-1.png caf\\xe9/sample-1.png cat/sample-1.png dog/sample-1.png "
                "labels.csv sample-1.png sample-2.png");
    assert_string_equal(
        file_text("even/labels.csv"),
        "file,class\nsample-1.png,\n\"./=a,\"\"b\"\"/sample-1.png\",\"'=a,\"\"b\"\"\"\n"
        "caf\\xe9/sample-1.png,caf\\xe9\ncat/sample-1.png,cat\ndog/"
        "sample-1.png,dog\nsample-2.png,\n");
    assert_true(same_bytes("even/sample-1.png", "even/sample-2.png"));
    assert_false(same_bytes("even/cat/sample-1.png", "even/dog/sample-1.png"));
    assert_contains(GENERATE(0, "run", "dog.png", "1", "--class=dog").out, "its class: dog\n");
    assert_true(same_bytes("dog.png", "even/dog/sample-1.png"));

    GENERATE(0, "run", "even", "60", "--balanced", "--overwrite");
    run_master(0, "again", ARGS(CONDITIONAL, SET("dataloader.path=even")));
    cJSON *first = names_in("run" GENERATOR), *second = names_in("again" GENERATOR);
    assert_int_equal(cJSON_GetArraySize(first), 5);
    assert_true(cJSON_Compare(first, second, true));
    cJSON_Delete(first);
    cJSON_Delete(second);
}

static void without_flags_the_layout_is_flat(void **state)
{
    GENERATE(0, "run", "flat", "2", NULL);
    assert_tree("flat", "sample-1.png sample-2.png");
    GENERATE(0, "run", "listed", "2", "--labels");
    assert_tree("listed", "labels.csv sample-1.png sample-2.png");
    assert_true(same_bytes("flat/sample-2.png", "listed/sample-2.png"));
    GENERATE(0, "run", "arrays", "2", "--format=npy");
    assert_tree("arrays", "samples.npy");
}

static void arrays_and_tables_get_labels(void **state)
{
    scratch_file("array/samples-labels.npy", "mine");
    assert_contains(GENERATE(2, "run", "array", "2", "--class=cat", "--format=npy").err,
                    "samples-labels.npy");
    assert_contains(GENERATE(0, "run", "array", "2", "--format=npy").err, "is left as it is");
    assert_string_equal(file_text("array/samples-labels.npy"), "mine");
    GENERATE(0, "run", "array", "2", "--class=cat", "--format=npy", "--overwrite");
    assert_tree("array", "samples-classes.csv samples-labels.npy samples.npy");
    assert_memory_equal(file_text("array/samples-labels.npy") + 128, ((int64_t[]){3, 3}), 16);

    GENERATE(0, "run", "two.csv", "2", "--class=dog", "--class", "=a,\"b\"", "--format=csv");
    assert_memory_equal(file_text("two.csv"), "dog,", 4);
    assert_contains(file_text("two.csv"), "\n\"'=a,\"\"b\"\"\",");
}

static void a_class_that_is_not_there_is_explained(void **state)
{
    const char *message = GENERATE(2, "run", "none", "2", "--class=cat", "--class=dgo").err;
    assert_contains(message, "no class \"dgo\"; did you mean \"dog\"?");
    assert_contains(message, "\"caf\\xe9\", \"cat\", \"dog\"");
    assert_contains(GENERATE(2, "grid", "none", "2", "--balanced").err, "data had no labels");
    assert_contains(GENERATE(2, "rows", "none", "2", "--class=a").err, "--where");
    assert_contains(
        run_program(2, "master", ARGS("export", "grid", "-o", "none.onnx", "--class-input")).err,
        "data had no labels");
    assert_false(qd_is_folder("none"));
    assert_contains(GENERATE(0, "run", "few", "1", "--balanced").err, "leaves out 4 of the 5");
    assert_tree("few", "labels.csv sample-1.png");
}

static void overwrite_removes_the_earlier_batch_alone(void **state)
{
    GENERATE(0, "run", "out", "5", "--balanced");
    GENERATE(0, "run", "out/other", "1", NULL);
    scratch_file("out/dog/mine.png", "mine");
    assert_ok(qd_path_remove("out/sample-1.png", &err));
    assert_contains(GENERATE(2, "run", "out", "1", NULL).err, "holds earlier pictures");
    scratch_file("out/dog/sample-7.png", "mine");
    assert_contains(GENERATE(2, "run", "out", "2", "--class=cat", "--overwrite").err,
                    "sample-7.png is not");
    assert_true(qd_is_file("out/cat/sample-1.png") && qd_is_file("out/dog/sample-1.png"));
    assert_ok(qd_path_remove("out/dog/sample-7.png", &err));

    GENERATE(0, "run", "out", "2", "--class=cat", "--overwrite");
    assert_tree("out",
                "cat/sample-1.png cat/sample-2.png dog/mine.png labels.csv other/sample-1.png");
    GENERATE(0, "run", "out", "1", "--overwrite");
    assert_tree("out", "dog/mine.png other/sample-1.png sample-1.png");

    scratch_file("out/labels.csv", "file,class\ndog/mine.png,dog\n");
    assert_contains(GENERATE(2, "run", "out", "1", "--class=dog", "--overwrite").err,
                    "not a list that Quadrille wrote");
    GENERATE(0, "run", "out", "1", "--overwrite");
    assert_string_equal(file_text("out/labels.csv"), "file,class\ndog/mine.png,dog\n");
}

/* A copy of the run's generator with other names for its classes. */
static void rename_classes(const char *path, const char *const *names)
{
    qd_backend *backend = qd_cpu_open(&err);
    qd_model model;
    qd_bytes file = {0};
    assert_ok(backend && qd_model_load_generator(&model, backend, "run" GENERATOR, &err));
    cJSON *json = names ? cJSON_CreateStringArray(names, model.net.classes.count) : NULL;
    model.net.classes.names = json;
    assert_ok(qd_network_encode(&file, "generator", &model.net, model.sample, QD_SCALING_OF_BYTES,
                                backend, model.parameters, &err) &&
              qd_file_write(path, file.data, file.size, &err));
    cJSON_Delete(json);
    qd_bytes_release(&file);
    qd_model_release(&model);
    qd_device_close(backend);
}

static void no_name_leads_out_of_the_folder(void **state)
{
    rename_classes("odd", ARGS("..", "a/../../b", "labels.csv", "twin", "twin"));
    assert_contains(GENERATE(0, "odd", "pen/in", "5", "--balanced").err, "cannot give its name");
    assert_tree("pen", "in/\\x2e./sample-1.png in/a\\x2f..\\x2f..\\x2fb/sample-1.png in/labels.csv "
                       "in/labels.csv~2/sample-1.png in/twin/sample-1.png in/twin~4/sample-1.png");
    char endless[400] = "";
    memset(endless, 'x', sizeof endless - 1);
    rename_classes("odd", ARGS(endless, "b", "c", "d", "e"));
    GENERATE(0, "odd", "pen/in", "1", "--class", endless, "--overwrite");
    assert_true(qd_is_file(scratch("pen/in/%.231s~0/sample-1.png", endless)));
    assert_false(qd_is_folder("pen/in/twin"));

    rename_classes("odd", NULL);
    assert_contains(GENERATE(2, "odd", "numbers", "1", "--class=cat").err, "numbers from 0 to 4");
    GENERATE(0, "odd", "numbers", "1", "--class=3");
    assert_tree("numbers", "3/sample-1.png labels.csv");

    assert_ok(qd_folder_make("linked", &err));
    assert_int_equal(symlink("../numbers/3", "linked/cat"), 0);
    assert_contains(GENERATE(2, "run", "linked", "1", "--class=cat", "--overwrite").err,
                    "a file or a link");
}

static void nothing_is_added_to_the_training_data(void **state)
{
    static const char *const sources[] = {"run", ("run" GENERATOR), "run/checkpoint",
                                          "run/checkpoint/iteration-1/generator-0-0.safetensors"};
    run_resume(0, "run", ARGS(SET("trainer.n_iterations=1")));
    for (size_t i = 0; i < QD_COUNT(sources); i++)
        assert_contains(GENERATE(2, sources[i], "pets", "1", "--class=cat").err,
                        "become part of it");
    assert_contains(GENERATE(2, "run", "pets/new.npy", "1", NULL).err, "become part of it");
    rename_classes("run/odd", ARGS("pets", "b", "c", "d", "e"));
    assert_contains(GENERATE(2, "run/odd", ".", "1", "--class=pets").err, "become part of it");
}

static void a_checkpoint_is_the_average_of_its_cells_mixtures(void **state)
{
    qd_checkpoint checkpoint = {0};
    qd_mixture mixture;
    assert_ok(qd_checkpoint_find(&checkpoint, "grid", &err) &&
              qd_mixture_of_argument(&mixture, "grid/checkpoint", &err));
    assert_int_equal(mixture.count, 9);
    assert_string_equal(mixture.files[0], "generator-0-0.safetensors");
    double sum = 0; /* cell 0 comes first in each neighbourhood that has it */
    for (const int *cell = (const int[]){0, 1, 2, 3, 6, -1}; *cell >= 0; cell++)
        sum += checkpoint.weights[*cell][0];
    assert_near(mixture.weights[0], sum / 9, 1e-9);
    qd_mixture_release(&mixture);
    qd_checkpoint_release(&checkpoint);

    assert_contains(GENERATE(0, "grid/checkpoint", "newest.npy", "20", NULL).out, "iteration-2");
    copy_tree("grid/checkpoint/iteration-2", "kept");
    GENERATE(0, "kept", "kept.npy", "20", NULL);
    GENERATE(0, "grid/checkpoint/iteration-1/", "earlier.npy", "20", NULL);
    assert_true(same_bytes("newest.npy", "kept.npy"));
    assert_false(same_bytes("newest.npy", "earlier.npy"));

    scratch_file("grid/checkpoint/iteration-2/generator-1-1.safetensors", "damaged");
    assert_contains(GENERATE(2, "grid/checkpoint/iteration-2", "no.npy", "1", NULL).err,
                    "checksum");
    assert_contains(GENERATE(0, "grid/checkpoint", "sound.npy", "20", NULL).err, "passed over");
    assert_true(same_bytes("sound.npy", "earlier.npy"));
    assert_contains(GENERATE(2, "pets", "no.npy", "1", NULL).err, "and no checkpoint");
    assert_contains(GENERATE(2, "kept/state-0-0.safetensors", "no.npy", "1", NULL).err,
                    "generator");
}

static void interpolations_are_frames_or_a_sheet(void **state)
{
    run_program(0, "master",
                ARGS("generate", "--mixture-source=grid", "-o", "film", "--interpolate=3"));
    assert_tree("film", "sample-1.png sample-2.png sample-3.png");
    GENERATE(0, "run", "films", "3", "--interpolate=2", "--class=dog", "--class=cat");
    assert_tree("films", "cat/sample-1.png cat/sample-2.png dog/sample-1.png dog/sample-2.png "
                         "dog/sample-3.png dog/sample-4.png labels.csv");
    assert_contains(
        GENERATE(0, "run", "sheet.png", "3", "--interpolate=4", "--class=dog", "--class=cat").out,
        "classes:\ndog\ncat\ndog\n");
    assert_contains(GENERATE(2, "run", "sheet.png", "1", "--interpolate=4").err, "--overwrite");
    assert_contains(GENERATE(2, "run", "no.png", "9000", "--interpolate=9000").err, "at most");
    assert_contains(GENERATE(2, "run", "no", "99999", "--interpolate=99999").err, "are over");
    assert_contains(GENERATE(2, "run", "no", "1", "--interpolate=1").err, "from 2");
    assert_contains(GENERATE(2, "rows", "no", "1", "--interpolate=2").err, "is for pictures");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(balanced_pictures_are_training_data_again),
        cmocka_unit_test(without_flags_the_layout_is_flat),
        cmocka_unit_test(arrays_and_tables_get_labels),
        cmocka_unit_test(a_class_that_is_not_there_is_explained),
        cmocka_unit_test(overwrite_removes_the_earlier_batch_alone),
        cmocka_unit_test(no_name_leads_out_of_the_folder),
        cmocka_unit_test(nothing_is_added_to_the_training_data),
        cmocka_unit_test(a_checkpoint_is_the_average_of_its_cells_mixtures),
        cmocka_unit_test(interpolations_are_frames_or_a_sheet),
    };
    return cmocka_run_group_tests(tests, train_three, end_programs);
}
