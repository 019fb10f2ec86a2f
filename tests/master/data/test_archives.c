/* Zip and NPZ files, and the pictures that they and folders hold out. */
#include "tests/master/data/painting.h"
#include "tests/master/data/samples.h"

#include <zip.h>

/* `members` has a name and a path for each, and then NULL. */
static const char *write_zip(const char *name, const char *const *members)
{
    zip_t *archive = zip_open(scratch("%s", name), ZIP_CREATE | ZIP_TRUNCATE, NULL);
    for (; *members; members += 2)
        assert_true(
            zip_file_add(archive, members[0], zip_source_file(archive, members[1], 0, -1), 0) >= 0);
    assert_int_equal(zip_close(archive), 0);
    return scratch("%s", name);
}

/* Overwrites four bytes, at an offset from the first place that has the mark. */
static const char *patch(const char *path, const char *mark, size_t offset, uint32_t value)
{
    qd_mapping file;
    qd_bytes bytes = {0};
    assert_ok(qd_file_map(&file, path, &err));
    qd_bytes_append(&bytes, file.data, file.size);
    qd_mapping_release(&file);
    memcpy((char *)memmem(bytes.data, bytes.size, mark, strlen(mark)) + offset, &value, 4);
    assert_ok(qd_file_write(path, bytes.data, bytes.size, &err));
    qd_bytes_release(&bytes);
    return path;
}

static int shade;

static int plain(int x, int y, int channel)
{
    return shade;
}

static const char *write_shade(const char *name, int value)
{
    shade = value;
    return write_image(name, (picture){8, 8, plain, GREY});
}

/* The samples are plain, and have these shades. */
static void assert_shades(const char *shades)
{
    assert_int_equal(data.samples.count, strlen(shades));
    for (size_t i = 0; shades[i]; i++)
        assert_int_equal(byte_at(i * data.samples.size), shades[i]);
}

static void a_zip_file_reads_as_its_folder_does(void **state)
{
    const char *zip = write_zip(
        "set.zip",
        ARGS("set/dog/b.tif", write_shade("set/dog/b.tif", 'c'), "set/cat 2/a.png",
             write_shade("set/cat 2/a.png", 'b'), "set\\cat\\a.png",
             write_shade("set/cat/a.png", 'a'), "set/val/cat/a.png",
             write_shade("set/val/cat/a.png", 'v'), "__MACOSX/set/cat/a.png",
             scratch("set/cat/a.png"), "set/cat/._a.png", scratch("set/cat/a.png"), "../notes.png",
             scratch("set/cat/a.png"), "notes.txt", scratch_file("notes", "a")));
    assert_ok(load(scratch("set")));
    qd_digest of_folder = digest;
    for (int cached = 0; cached < 2; cached++) {
        assert_ok(load(zip));
        assert_shades("abc");
        assert_string_equal(digest.text, of_folder.text);
        assert_string_equal(qd_classes_label_of(qd_dataset_classes(&data), 0).text,
                            "3 classes: \"cat\", \"cat 2\", \"dog\"");
        assert_contains(logged(), "not read: 1 .txt");
        assert_ok(load_to_compare(NULL));
        assert_shades("v");
    }
}

static void a_manifest_gives_the_classes_in_place_of_the_folders(void **state)
{
    const char *a = write_shade("shards/00000/a.png", 'a'),
               *b = write_shade("shards/00001/b.png", 'b');
    const char *manifest = scratch_file("shards/dataset.json", "{\"labels\": null}");
    assert_ok(load(scratch("shards")));
    assert_int_equal(data.classes, 0);
    scratch_file("shards/dataset.json",
                 "{\"labels\": [[\"00001/b.png\", 3], [\"00000/a.png\", 7]]}");
    assert_ok(load(scratch("shards")));
    assert_int_equal(qd_dataset_label(&data, 0), 1);
    assert_ok(load(write_zip("shards.zip",
                             ARGS("00000/a.png", a, "00001/b.png", b, "dataset.json", manifest))));
    assert_shades("ab");
    assert_int_equal(qd_dataset_label(&data, 0), 1);
    assert_string_equal(qd_classes_label_of(qd_dataset_classes(&data), 0).text,
                        "2 classes: \"3\", \"7\"");
    scratch_file("shards/dataset.json", "{\"labels\": [[\"00001/b.png\", 3]]}");
    assert_ok(load(scratch("shards")));
    assert_int_equal(data.classes, 0);
    assert_contains(logged(), "dataset.json gives none for 00000/a.png");
    scratch_file("shards/dataset.json", "{\"labels\": [,]}");
    assert_ok(load(scratch("shards")));
    assert_contains(logged(), "dataset.json gives no labels");
    scratch_file("shards/dataset.json", "{\"name\": \"something else\"}");
    assert_ok(load(scratch("shards")));
    assert_string_equal(cJSON_GetArrayItem(data.class_names, 1)->valuestring, "00001");
}

static void faulty_archives_are_refused(void **state)
{
    const char *const *one = ARGS("a.tif", write_shade("a.tif", 'a'));
    const char *entry = "PK\1\2"; /* whose checksum is at 16, and size at 24 */
    assert_rejected(load(patch(write_zip("bad.zip", one), entry, 24, 4000000000U)),
                    "times its size, and the limit is 1100");
    assert_rejected(load(patch(write_zip("bad.zip", one), entry, 24, 10)),
                    "a.tif: it does not have the 10 bytes");
    assert_rejected(load(patch(write_zip("bad.zip", one), entry, 16, 1)),
                    "a.tif: it is damaged (CRC error)");
    assert_int_equal(truncate(scratch("bad.zip"), 60), 0);
    assert_rejected(load(scratch("bad.zip")), "truncated or damaged zip file");
    assert_rejected(load(write_zip("table.zip", ARGS("a.csv", scratch_file("a.csv", "a\n1\n")))),
                    "only these files: 1 .csv");
}

/* A plain 8 x 8 picture for each letter. */
static const char *images(const char *shades)
{
    char values[8][64], name[32], layout[96];
    size_t count = strlen(shades);
    for (size_t i = 0; i < count; i++)
        memset(values[i], shades[i], sizeof values[i]);
    snprintf(name, sizeof name, "%s.npy", shades);
    snprintf(layout, sizeof layout, LAYOUT("|u1", "False", "%zu, 8, 8"), count);
    return write_npy(name, layout, values, count * sizeof *values);
}

#define BYTES(name, shape, values)                                                                 \
    write_npy(name, LAYOUT("|u1", "False", shape), values, sizeof(values))

static void an_npz_file_gives_pictures_labels_and_what_is_held_out(void **state)
{
    const char *three = BYTES("three.npy", "3, 1", "\5\2\5"), *one = BYTES("one.npy", "1,", "\2");
    const char *path =
        write_zip("medical.npz", ARGS("train_images.npy", images("abc"), "train_labels.npy", three,
                                      "val_images.npy", images("v"), "val_labels.npy", one,
                                      "test_images.npy", images("t"), "test_labels.npy", one));
    assert_ok(load(path));
    assert_shades("abc");
    assert_string_equal(qd_classes_label_of(qd_dataset_classes(&data), 0).text,
                        "2 classes: \"2\", \"5\"");
    assert_int_equal(qd_dataset_label(&data, 1), 0);
    assert_contains(logged(), "held out from training: test_images, val_images (2 arrays)");
    assert_ok(load_to_compare(NULL));
    assert_shades("tv");
    assert_ok(load_with(path, "hold_out: none"));
    assert_shades("tabcv");
    assert_int_equal(qd_dataset_label(&data, 3), 1);

    const char *one_hot = BYTES("one-hot.npy", "3, 2", "\0\1\1\0\1\0");
    assert_ok(load(write_zip("keras.npz", ARGS("X_train.npy", images("abc"), "y_train.npy", one_hot,
                                               "X_test.npy", images("t"), "ids.npy", three))));
    assert_shades("abc");
    assert_int_equal(qd_dataset_label(&data, 0), 1);
    assert_ok(load(write_zip("unnamed.npz", ARGS("arr_0.npy", images("abc"), "arr_1.npy", three))));
    assert_int_equal(data.classes, 2);
    assert_ok(load(write_zip("lone.npz", ARGS("scans.npy", images("abc")))));
    assert_shades("abc");
    assert_ok(load_to_compare(NULL));
    assert_string_equal(digest.text, "");
    assert_ok(load(write_zip("rows.npz", ARGS("arr_0.npy", one_hot))));
    assert_int_equal(scaling.column_count, 2);
}

static void an_unclear_npz_file_is_explained(void **state)
{
    assert_rejected(load(write_zip("two.npz", ARGS("ct.npy", images("a"), "mri.npy", images("b")))),
                    "its arrays (ct, mri) do not tell which holds the samples");
    assert_rejected(load(write_zip("few.npz", ARGS("x.npy", images("abc"), "y.npy",
                                                   BYTES("y.npy", "2,", "\0\1")))),
                    "y.npy holds 2 labels for 3 images");
    assert_ok(load(write_zip(
        "many.npz", ARGS("x.npy", images("ab"), "y.npy", BYTES("y.npy", "2, 2", "\0\1\1\1")))));
    assert_int_equal(data.classes, 0);
    assert_contains(logged(), "the pictures have no classes, since y.npy");
}

static void folders_for_testing_are_held_out(void **state)
{
    write_shade("split/train/cat/a.png", 'a');
    write_shade("split/train/contest/a.png", 'b');
    write_shade("split/Valid/cat/a.png", 'v');
    shade = 't';
    write_image("split/test/cow/a.png", (picture){20, 12, plain, RGB});
    assert_ok(load(scratch("split")));
    assert_shades("ab");
    assert_int_equal(data.classes, 2);
    assert_contains(logged(), "held out from training: Valid/, test/ (2 files)");
    assert_ok(load_to_compare(NULL));
    assert_shape(1, 8, 8);
    assert_shades("vt");

    assert_ok(load_with(scratch("split"), "hold_out: none, image_size: 8"));
    assert_shades("vtab");
    assert_ok(load_to_compare(NULL));
    assert_string_equal(digest.text, "");

    write_shade("words/seg_train/test_tube/a.png", 'a');
    write_shade("words/seg_train/vase/a.png", 'b');
    write_shade("words/seg_test/vase/a.png", 't');
    write_shade("words/valB/vase/a.png", 'v');
    assert_ok(load(scratch("words")));
    assert_shades("ab");
    assert_ok(load_to_compare(NULL));
    assert_shades("tv");

    write_shade("only/test/a.png", 'a');
    assert_ok(load(scratch("only")));
    assert_shades("a");
    assert_ok(load_to_compare(NULL));
    assert_string_equal(digest.text, "");
}

static bool load_with_test_path(const char *path, const char *test_path)
{
    char setting[PATH_MAX];
    snprintf(setting, sizeof setting, "test_path: '%s'", test_path);
    return load_with(path, setting);
}

static void the_test_path_is_held_out_wherever_it_lies(void **state)
{
    write_shade("own/later/a.png", 'l');
    write_shade("own/later-still/a.png", 'a');
    assert_ok(load_with_test_path(scratch("own"), scratch("own/later/")));
    assert_shades("a");
    assert_ok(load_to_compare(NULL));
    assert_shades("l");
    assert_ok(load_with_test_path(scratch("own"), images("tu")));
    assert_ok(load_to_compare(NULL));
    assert_shades("tu");
    assert_ok(load_with_test_path(scratch("own"), scratch_file("rows.csv", "a\n1\n")));
    assert_rejected(load_to_compare(NULL), "rows.csv holds no pictures");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_zip_file_reads_as_its_folder_does),
        cmocka_unit_test(a_manifest_gives_the_classes_in_place_of_the_folders),
        cmocka_unit_test(faulty_archives_are_refused),
        cmocka_unit_test(an_npz_file_gives_pictures_labels_and_what_is_held_out),
        cmocka_unit_test(an_unclear_npz_file_is_explained),
        cmocka_unit_test(folders_for_testing_are_held_out),
        cmocka_unit_test(the_test_path_is_held_out_wherever_it_lies),
    };
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
