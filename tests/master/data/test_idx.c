#include "tests/master/data/loading.h"

#include <arpa/inet.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define IMAGES "train-images-idx3-ubyte"
#define LABELS "train-labels-idx1-ubyte"

typedef struct {
    uint8_t type, rank;
    uint32_t sizes[5];
    size_t values; /* that are written, whatever the sizes claim */
} idx_file;

static const idx_file three_images = {8, 3, {3, 2, 4}, 24}, three_labels = {8, 1, {3}, 3};

static uint8_t value_at(size_t index)
{
    return (uint8_t)(200 - index * 7 % 251);
}

/* Compressed if the name ends in .gz. */
static const char *write_idx(const char *name, idx_file idx)
{
    const char *path = scratch_file(name, "");
    gzFile file = gzopen(path, strstr(name, ".gz") ? "wb1" : "wbT");
    gzwrite(file, (uint8_t[]){0, 0, idx.type, idx.rank}, 4);
    for (int i = 0; i < idx.rank; i++)
        gzwrite(file, &(uint32_t){htonl(idx.sizes[i])}, 4);
    for (size_t i = 0; i < idx.values; i++)
        gzputc(file, value_at(i));
    assert_int_equal(gzclose(file), Z_OK);
    return path;
}

static void assert_holds(uint32_t count, qd_shape shape)
{
    assert_int_equal(data.samples.count, count);
    assert_true(qd_shape_equal(data.shape, shape));
    for (size_t i = 0; i < (size_t)count * qd_shape_size(shape); i++)
        check(byte_at(i) == value_at(i), "value %zu differs", i);
}

static void assert_refused(const char *path, const char *cause)
{
    assert_fails(load(path), QD_BAD_INPUT, cause);
    assert_contains(err.message, path);
    assert_null(data.values);
}

static void every_usual_layout_is_found(void **state)
{
    static const char *const layouts[][3] = {
        {"a", "a/" IMAGES, "a/" LABELS},
        {"b/", "b/" IMAGES ".gz", "b/" LABELS},
        {"c", "c/train-images.idx3-ubyte", "c/train-labels.idx1-ubyte.gz"},
        {"d", "d/emnist-digits-" IMAGES ".gz", "d/emnist-digits-" LABELS ".gz"},
        {"e", "e/raw/" IMAGES, "e/raw/" LABELS},
        {"f", "f/MNIST/raw/" IMAGES, "f/MNIST/raw/" LABELS},
        {"g [1]*", "g [1]*/[x]Train_Images.idx3-ubyte", "g [1]*/[x]Train_Labels.idx1-ubyte"},
    };
    for (size_t i = 0; i < QD_COUNT(layouts); i++) {
        const char *file = write_idx(layouts[i][1], three_images);
        write_idx(layouts[i][2], three_labels);
        const char *const paths[] = {scratch("%s", layouts[i][0]), file};
        for (size_t way = 0; way < QD_COUNT(paths); way++) {
            assert_ok(load(paths[way]));
            assert_holds(3, (qd_shape){1, 2, 4});
            assert_contains(logged(), file);
            assert_int_equal(data.classes, 3);
            assert_string_equal(qd_classes_label_of(qd_dataset_classes(&data), 0).text,
                                "3 classes: \"186\", \"193\", \"200\"");
        }
    }
}

static void copies_count_once_but_rival_sets_are_named(void **state)
{
    const char *plain = write_idx("copies/" IMAGES, three_images);
    write_idx("copies/" IMAGES ".gz", three_images);
    write_idx("copies/t10k-images-idx3-ubyte", three_images);
    scratch_file("copies/._" IMAGES, "metadata");
    scratch_file("copies/old-" IMAGES "/a-folder", "");
    assert_ok(load(scratch("copies")));
    assert_contains(logged(), plain);
    assert_int_equal(data.classes, 0);

    write_idx("copies/emnist-letters-" IMAGES, three_images);
    assert_refused(scratch("copies"), "emnist-letters-");
    assert_contains(err.message, plain);
    write_idx("root/MNIST/raw/" IMAGES, three_images);
    write_idx("root/KMNIST/raw/" IMAGES, three_images);
    assert_refused(scratch("root"), "set dataloader.path to one file");
}

static void named_sets_are_found_below_the_output_folder(void **state)
{
    const char *fashion = write_idx("output/data/FashionMNIST/raw/" IMAGES, three_images);
    assert_ok(load_with(NULL, "dataset_name: fashion_mnist"));
    assert_contains(logged(), fashion);

    assert_rejected(load_with(NULL, "dataset_name: mnist"), IMAGES ".gz and " LABELS);
    assert_contains(err.message, scratch("output/data/MNIST/raw"));
    const char *mnist = write_idx("output/data/MNIST/raw/" IMAGES ".gz", three_images);
    assert_ok(load_with(NULL, "dataset_name: mnist"));
    assert_contains(logged(), mnist);
}

static void ranks_give_shapes(void **state)
{
    assert_ok(load(write_idx("rows", (idx_file){8, 2, {2, 5}, 10})));
    assert_holds(2, (qd_shape){5, 1, 1});
    assert_ok(load(write_idx("first", (idx_file){8, 4, {2, 3, 2, 4}, 48})));
    assert_holds(2, (qd_shape){3, 2, 4});
    assert_ok(load(write_idx("grey-last", (idx_file){8, 4, {2, 2, 4, 1}, 16})));
    assert_holds(2, (qd_shape){1, 2, 4});

    assert_ok(load(write_idx("last", (idx_file){8, 4, {2, 2, 4, 3}, 48})));
    assert_true(qd_shape_equal(data.shape, (qd_shape){3, 2, 4}));
    for (size_t i = 0; i < 48; i++)
        assert_int_equal(byte_at(i), value_at(i / 24 * 24 + i % 8 * 3 + i / 8 % 3));
}

static void a_file_of_several_blocks_arrives_whole(void **state)
{
    assert_ok(load(write_idx("large.gz", (idx_file){8, 3, {1100, 20, 20}, 440000})));
    assert_holds(1100, (qd_shape){1, 20, 20});
}

static void labels_are_renumbered_in_order(void **state)
{
    write_idx("numbers/t10k-labels-idx1-ubyte", three_labels); /* 200, 193, 186 */
    assert_ok(load(write_idx("numbers/t10k-images-idx3-ubyte", three_images)));
    for (int i = 0; i < 3; i++)
        assert_int_equal(qd_dataset_label(&data, i), 2 - i);
    assert_ok(load_with(scratch("numbers/t10k-images-idx3-ubyte"), "labels: none"));
    assert_int_equal(data.classes, 0);
}

static void faulty_labels_are_named(void **state)
{
    write_idx("faulty/" IMAGES, three_images);
    write_idx("faulty/" LABELS, (idx_file){8, 1, {2}, 2});
    assert_refused(scratch("faulty"), LABELS ": it holds 2 labels for the 3 images");
    write_idx("faulty/" LABELS, three_images);
    assert_refused(scratch("faulty"), LABELS ": its rank is 3");
    write_idx("faulty/" LABELS, (idx_file){8, 1, {3}, 2});
    assert_refused(scratch("faulty"), LABELS ": truncated");
}

static void faulty_contents_are_named(void **state)
{
    static const struct {
        idx_file idx;
        const char *cause;
    } cases[] = {
        {{8, 3, {3, 2, 4}, 23}, "truncated: its header claims 3 samples, but it holds 2"},
        {{8, 3, {3, 2, 4}, 25}, "trailing bytes"},
        {{8, 3, {UINT32_MAX, 2048, 2048}, 10}, "claims 4294967295 samples, but it holds 0"},
        {{8, 4, {1, UINT32_MAX, UINT32_MAX, UINT32_MAX}, 0}, "1 to 4194304 are supported"},
        {{8, 3, {3, 0, 4}, 0}, "a sample 0 values"},
        {{8, 3, {0, 2, 4}, 0}, "no samples"},
        {{13, 3, {3, 2, 4}, 96}, "32-bit floats"},
        {{8, 1, {3}, 3}, "labels (rank 1), not images"},
        {{8, 5, {1, 1, 1, 1, 1}, 1}, "its rank is 5"},
        {{8, 0, {0}, 1}, "its rank is 0"},
        {{8, 4, {1, 2, 2, 5}, 20}, "neither 1, 3 nor 4 channels"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        assert_refused(write_idx("bad", cases[i].idx), cases[i].cause);
        assert_refused(write_idx("bad.gz", cases[i].idx), cases[i].cause);
    }
}

static off_t size_of(const char *path)
{
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    return info.st_size;
}

static void a_cut_anywhere_is_noticed(void **state)
{
    /* zlib inflates large reads straight into the caller's buffer, and small ones into its own. */
    const idx_file large = {8, 3, {100, 28, 28}, 78400};
    const char *const paths[] = {write_idx("cut", three_images), write_idx("cut.gz", three_images),
                                 write_idx("cut-large.gz", large)};
    for (size_t i = 0; i < QD_COUNT(paths); i++)
        for (off_t size = size_of(paths[i]) - 1; size > 1; size -= 1 + size / 200) {
            assert_int_equal(truncate(paths[i], size), 0);
            assert_refused(paths[i], "truncated");
        }
}

static void a_wrong_checksum_is_noticed(void **state)
{
    const char *path = write_idx("flipped.gz", three_images);
    FILE *file = fopen(path, "r+b");
    check(file && fseek(file, -8, SEEK_END) == 0, "cannot open %s", path);
    fputs("oops", file);
    fclose(file);
    assert_refused(path, "corrupt gzip data");
}

static void other_things_are_not_data(void **state)
{
    assert_refused(scratch_file("cat.png", "\x89PNG\r\n"), "give the folder");
    assert_refused(scratch_file("book.xlsx", "PK\x03\x04"), "save a workbook as CSV");
    scratch_file("tables/a.csv", "1\n");
    assert_refused(scratch("tables"), "only these files: 1 .csv");
    assert_refused(scratch_file("empty", ""), "the file is empty");
    assert_refused(scratch("absent"), "No such file");
    assert_int_equal(mkfifo(scratch("pipe"), 0600), 0);
    assert_refused(scratch("pipe"), "not a file or folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_usual_layout_is_found),
        cmocka_unit_test(copies_count_once_but_rival_sets_are_named),
        cmocka_unit_test(named_sets_are_found_below_the_output_folder),
        cmocka_unit_test(ranks_give_shapes),
        cmocka_unit_test(a_file_of_several_blocks_arrives_whole),
        cmocka_unit_test(labels_are_renumbered_in_order),
        cmocka_unit_test(faulty_labels_are_named),
        cmocka_unit_test(faulty_contents_are_named),
        cmocka_unit_test(a_cut_anywhere_is_noticed),
        cmocka_unit_test(a_wrong_checksum_is_noticed),
        cmocka_unit_test(other_things_are_not_data),
    };
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
