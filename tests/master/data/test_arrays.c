/* NPY arrays and CIFAR-10's batches. */
#include "tests/master/data/loading.h"
#include "tests/master/data/samples.h"

static void every_type_and_order_gives_the_same_rows(void **state)
{
    const double doubles[] = {1, -2, 3, 4, 5, 60};
    const float floats[] = {1, -2, 3, 4, 5, 60};
    const int64_t by_column[] = {1, 3, 5, -2, 4, 60};
    const int8_t small[] = {1, -2, 3, 4, 5, 60};
    const uint8_t big_endian[] = {0, 1, 0xFF, 0xFE, 0, 3, 0, 4, 0, 5, 0, 60};
    const uint16_t halves[] = {0x3C00, 0xC000, 0x4200, 0x4400, 0x4500, 0x5380};
    assert_ok(load(NPY("<f8", "False", "3, 2", doubles)));
    assert_shape(2, 1, 1);
    assert_false(scaling.header);
    for (int i = 0; i < 6; i++)
        assert_near(decoded(i / 2, i % 2), doubles[i], 0);
    qd_digest first = digest;
#define assert_same(path) check(load(path) && !strcmp(digest.text, first.text), "%s differs", #path)
    assert_same(NPY("<f4", "False", "3, 2", floats));
    assert_same(NPY("<i8", "True", "3L, 2L", by_column));
    assert_same(NPY("|i1", "False", "3, 2", small));
    assert_same(NPY(">i2", "False", "3, 2", big_endian));
    assert_same(NPY("<f2", "False", "3, 2", halves));

    assert_ok(load(NPY("<f8", "False", "6,", doubles)));
    assert_shape(1, 1, 1);
    assert_ok(load_with(NPY("<f8", "False", "3, 2", doubles), "columns: [2]"));
    assert_near(decoded(2, 0), 60, 0);
}

static void a_declared_category_has_only_its_codes(void **state)
{
    const double values[] = {10, 1, 500, 2, 7, NAN, 500, 3, 0.5, 4};
    assert_ok(load_with(NPY("<f8", "False", "5, 2", values), "columns: {1: category}"));
    assert_string_equal(scaling.columns[0].categories[(int)decoded(2, 0)], "7");
    assert_true(isnan(decoded(2, 1)));
    assert_ok(load_with(NPY("<f8", "False", "5, 2", values),
                        "columns: {1: category}, scaling: quantile"));
    assert_near(scaling.columns[0].max, 2, 0);
    static const char *const codes[] = {"10", "500", "500", "0.5"};
    for (int row = 0; row < 4; row++)
        assert_string_equal(scaling.columns[0].categories[(int)decoded(row, 0)], codes[row]);
    int32_t many[1001];
    for (int i = 0; i < 1001; i++)
        many[i] = i;
    assert_rejected(load_with(NPY("<i4", "False", "1001,", many), "columns: [1: category]"),
                    "over 1000 different");
}

static void sequences_keep_their_steps_and_lose_those_with_gaps(void **state)
{
    float values[3][4][2];
    for (int i = 0; i < 24; i++)
        values[i / 8][i / 2 % 4][i % 2] = i % 2 ? 1000.0F * i : i / 7.0F;
    values[1][2][0] = NAN;
    assert_ok(load(NPY("<f4", "False", "3, 4, 2", values)));
    assert_shape(1, 4, 2, true);
    assert_int_equal(data.samples.count, 2);
    assert_contains(logged(), "left out 1 sequence with missing values");
    assert_int_equal(scaling.columns[1].type, QD_COLUMN_INTEGER);
    for (int i = 0; i < 8; i++)
        assert_near(decoded(1, i), values[2][i / 2][i % 2], 1e-5);
    assert_ok(load_with(NPY("<f4", "False", "3, 8", values), "kind: sequences"));
    assert_shape(1, 8, 1, true);
}

static void images_in_every_usual_range_give_the_same_bytes(void **state)
{
    uint8_t bytes[256];
    uint16_t words[256];
    float unit[256], signed_unit[256], whole[256], twelve_bits[256];
    for (int i = 0; i < 256; i++) {
        whole[i] = bytes[i] = (uint8_t)i;
        words[i] = (uint16_t)(257 * i);
        unit[i] = i / 255.0F;
        signed_unit[i] = i / 127.5F - 1;
        twelve_bits[i] = i * 4095 / 255.0F;
    }
    assert_ok(load(NPY("|u1", "False", "4, 8, 8", bytes)));
    assert_shape(1, 8, 8);
    assert_memory_equal(data.values, bytes, sizeof bytes);
    qd_digest first = digest;
#define assert_same_bytes(path)                                                                    \
    check(load_with(path, "precision: bytes") && !strcmp(digest.text, first.text), "%s differs",   \
          #path)
    assert_same_bytes(NPY("<u2", "False", "4, 8, 8", words));
    assert_same_bytes(NPY("<f4", "False", "4, 8, 8, 1", unit));
    assert_same_bytes(NPY("<f4", "False", "4, 1, 8, 8", signed_unit));
    assert_same_bytes(NPY("<f4", "False", "4, 8, 8", whole));
    assert_same_bytes(NPY("<f4", "False", "4, 8, 8", twelve_bits));

    assert_ok(load(NPY("|u1", "False", "2, 4, 5, 3", bytes)));
    assert_shape(3, 4, 5);
    assert_int_equal(byte_at(20 + 1), 4);
    assert_ok(load_with(NPY("|u1", "False", "2, 4, 5, 3", bytes), "image_size: 2, channels: 1"));
    assert_shape(1, 2, 2);

    const uint8_t mask[] = {0, 1, 1, 0}, shown[] = {0, 255, 255, 0};
    assert_ok(load_with(NPY("|u1", "False", "1, 2, 2", mask), "precision: bytes"));
    assert_memory_equal(data.values, shown, sizeof shown);
}

static void faulty_arrays_are_named(void **state)
{
    const float values[6] = {NAN, NAN, NAN, NAN, NAN, NAN};
    assert_rejected(load(NPY("<f4", "False", "4, 2", values)), "claims 4 samples, but it holds 3");
    assert_rejected(load(NPY("<f4", "False", "3, 2", values)), "all have missing values");
    assert_rejected(load(NPY("<f4", "False", "1, 1, 2, 3", values)), "image 1 holds a NaN");
    assert_rejected(load(NPY("|O", "False", "3,", values)), "not plain numbers");
    assert_rejected(load(NPY("<c8", "False", "3,", values)), "not plain numbers");
    assert_rejected(load(NPY("<f4", "False", "0, 2", values)), "no samples");
    assert_rejected(load(NPY("<f4", "False", "1, 1, 1, 1, 1", values)), "over 4 axes");
    assert_rejected(load(NPY("<f4", "False", "1, 99999, 99999", values)), "the limit is");
    assert_rejected(load(NPY("<f4", "False", "1, x", values)), "header is damaged");
    const char *path = NPY("<f4", "False", "3, 2", values);
    for (off_t size = 140; size >= 6; size -= 2) {
        assert_int_equal(truncate(path, size), 0);
        assert_rejected(load(path), "truncated");
    }
}

#define APPEND(bytes, text) qd_bytes_append(bytes, text, sizeof(text) - 1)

/* As Python 2 pickled them, for two images. */
static const char *write_pickle(const char *name, int first)
{
    qd_bytes p = {0};
    APPEND(&p, "\x80\x02}q\x01(U\x0b"
               "batch_labelq\x02U\x03K.Kq\x03U\x06labelsq\x04]q\x05(");
    qd_bytes_printf(&p, "K%cK%c", first, first + 1);
    APPEND(&p, "eU\x04"
               "dataq\x06"
               "cnumpy.core.multiarray\n_reconstruct\nq\x07"
               "cnumpy\nndarray\nq\x08K\x00\x85U\x01"
               "b\x87Rq\x09(K\x01K\x02M\x00\x0c\x86"
               "cnumpy\ndtype\nq\x0aU\x02u1K\x00K\x01\x87Rq\x0b(K\x03U\x01|NNNJ\xff\xff\xff\xff"
               "J\xff\xff\xff\xffK\x00tb\x89T\x00\x18\x00\x00");
    append_cifar_image(&p, first);
    append_cifar_image(&p, first + 1);
    APPEND(&p, "tbU\x09"
               "filenamesq\x0c]q\x0d(U\x05"
               "a.pngr\x00\x01\x00\x00"
               "eu.");
    const char *path = scratch_bytes(name, p.data, p.size);
    qd_bytes_release(&p);
    return path;
}

static void cifar_reads_alike_binary_or_pickled(void **state)
{
    write_cifar("bin/data_batch_1.bin", 0, 3);
    const char *second = write_cifar("bin/data_batch_2.bin", 3, 1);
    write_cifar("bin/test_batch.bin", 4, 1);
    assert_ok(load(scratch("bin")));
    assert_shape(3, 32, 32);
    assert_int_equal(data.samples.count, 4);
    assert_int_equal(qd_dataset_label(&data, 3), 3);
    assert_int_equal(byte_at(3 * CIFAR_IMAGE_BYTES), 30);
    assert_int_equal(byte_at(4 * CIFAR_IMAGE_BYTES - 1), 200);
    qd_digest first = digest;

    write_pickle("output/data/cifar-10-batches-py/data_batch_1", 0);
    const char *pickle = write_pickle("output/data/cifar-10-batches-py/data_batch_2", 2);
    assert_same(scratch("output/data"));
    assert_ok(load_with(NULL, "dataset_name: cifar"));
    assert_shape(3, 64, 64);
    assert_int_equal(byte_at(64 * 64), 100);

    assert_int_equal(truncate(second, 3000), 0);
    assert_rejected(load(scratch("bin")), "data_batch_2.bin: it is truncated");
    for (off_t size = 6000; size > 0; size = size > 200 ? 200 : size - 1) {
        assert_int_equal(truncate(pickle, size), 0);
        assert_rejected(load(pickle), "truncated");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_order_gives_the_same_rows),
        cmocka_unit_test(a_declared_category_has_only_its_codes),
        cmocka_unit_test(sequences_keep_their_steps_and_lose_those_with_gaps),
        cmocka_unit_test(images_in_every_usual_range_give_the_same_bytes),
        cmocka_unit_test(faulty_arrays_are_named),
        cmocka_unit_test(cifar_reads_alike_binary_or_pickled),
    };
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
