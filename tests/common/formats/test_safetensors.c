#include "common/base/json.h"
#include "common/base/rng_keys.h"
#include "common/formats/safetensors.h"
#include "tests/support/check.h"

static const qd_tensor pair = {"pair", QD_F32, 2, {1, 2}};

static qd_bytes small_file(void)
{
    qd_tensor_writer writer;
    qd_bytes out = {0};
    qd_writer_init(&writer, "sample");
    qd_writer_text(&writer, "note", "a \"quoted\" [[[ word");
    const float values[] = {1.5F, -2};
    qd_writer_host(&writer, &pair, values);
    assert_ok(qd_writer_finish(&writer, &out, &err));
    return out;
}

static void a_file_reads_back(void **state)
{
    qd_bytes bytes = small_file();
    qd_tensors file;
    assert_ok(qd_tensors_parse(&file, bytes.data, bytes.size, &err));
    assert_int_equal((file.data - bytes.data) % 8, 0);
    assert_ok(qd_tensors_check_kind(&file, "sample", &err));
    assert_string_equal(qd_tensors_text(&file, "note"), "a \"quoted\" [[[ word");
    assert_memory_equal(qd_tensors_need(&file, &pair, &err), ((float[]){1.5F, -2}), 8);
    assert_fails(qd_tensors_need(&file, &(qd_tensor){"pair", QD_F32, 1, {2}}, &err), QD_BAD_INPUT,
                 "is F32[1, 2], not F32[2]");
    assert_fails(qd_tensors_check_kind(&file, "generator", &err), QD_BAD_INPUT, "holds a sample");
    qd_tensors_release(&file);

    strstr(bytes.data + 8, "format\":\"1")[9] = '1' + QD_NEWEST_TENSORS_FORMAT;
    assert_ok(qd_tensors_parse(&file, bytes.data, bytes.size, &err));
    assert_fails(qd_tensors_check_kind(&file, "sample", &err), QD_BAD_INPUT, "newer");
    qd_tensors_release(&file);
    qd_bytes_release(&bytes);
}

static void every_cut_and_any_extra_byte_is_refused(void **state)
{
    qd_bytes bytes = small_file();
    qd_tensors file;
    for (size_t size = 0; size <= bytes.size + 1; size++)
        assert_int_equal(qd_tensors_parse(&file, bytes.data, size, &err), size == bytes.size),
            qd_tensors_release(&file);
    qd_bytes_release(&bytes);
}

static void a_damaged_header_never_points_outside_the_file(void **state)
{
    static const char letters[] = "0123456789-e.,:[]{}\"";
    qd_bytes bytes = small_file();
    int found = 0;
    for (uint32_t round = 0; round < 20000; round++) {
        qd_key key = {round, 0};
        char *at = bytes.data + qd_draw_below(key, 0, (int)bytes.size), before = *at;
        *at = letters[qd_draw_below(key, 1, sizeof letters - 1)];
        qd_tensors file;
        qd_tensor tensor;
        const char *data = qd_tensors_parse(&file, bytes.data, bytes.size, &err)
                               ? qd_tensors_find(&file, "pair", &tensor, &err)
                               : NULL;
        found += data != NULL;
        assert_true(!data || data + qd_tensor_bytes(&tensor) <= bytes.data + bytes.size);
        qd_tensors_release(&file);
        *at = before;
    }
    assert_in_range(found, 1, 19999);
    qd_bytes_release(&bytes);
}

static void json_numbers_travel_exactly(void **state)
{
    for (uint32_t i = 0; i < 2000; i++) {
        double value = qd_draw_normal((qd_key){i, 1}, 0) * pow(10, (int)(i % 40) - 20);
        cJSON *json = cJSON_CreateObject();
        qd_bytes text = {0};
        qd_json_add_exact(json, "x", value);
        qd_json_emit(json, &text);
        json = qd_json_parse(text.data, text.size, &err);
        assert_near(qd_json_number(json, "x"), value, 0);
        cJSON_Delete(json);
        qd_bytes_release(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_reads_back),
        cmocka_unit_test(every_cut_and_any_extra_byte_is_refused),
        cmocka_unit_test(a_damaged_header_never_points_outside_the_file),
        cmocka_unit_test(json_numbers_travel_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
