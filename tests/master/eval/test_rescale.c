#include "master/eval/rescale.h"
#include "tests/support/check.h"

#define TABLE(x, plan)                                                                             \
    "{\"kind\":\"table\",\"header\":true,\"columns\":["                                            \
    "{\"name\":\"x\",\"type\":\"integer\",\"decimals\":0," x "},"                                  \
    "{\"name\":\"plan\",\"type\":\"category\",\"decimals\":0,\"min\":0," plan "}]}"

static void rescaled_samples_stand_for_the_same_values(void **state)
{
    enum { COUNT = 400 };
    cJSON *made = cJSON_Parse(TABLE("\"min\":0,\"max\":20,\"knots\":[-0.5,3,20.5]",
                                    "\"max\":1,\"knots\":[-0.5,1.5],\"categories\":[\"c\",\"b\"]"));
    char real[] = TABLE("\"min\":2,\"max\":90,\"knots\":[1.5,10,11,90.5]",
                        "\"max\":2,\"knots\":[-0.5,2.5],\"categories\":[\"a\",\"b\",\"c\"]");
    qd_dataset data = {.shape = {2, 1, 1}, .scaling = real};
    qd_rescaler r;
    assert_ok(qd_rescaler_init(&r, made, &data, &err));
    float before[COUNT], after[COUNT];
    for (int i = 0; i < COUNT; i++)
        before[i] = after[i] = i ? 2.0F * (float)i / COUNT - 1 : NAN;
    qd_rescale(&r, after, COUNT, (qd_key){1, 2});
    assert_true(isnan(after[0]));
    for (int i = 1; i < COUNT; i++) {
        double value = qd_column_decode(&r.from.columns[i % 2], before[i]);
        assert_near(qd_column_decode(&r.to.columns[i % 2], after[i]),
                    i % 2 ? 2 - value : fmax(value, 2), 0);
    }
    qd_rescaler_release(&r);
    cJSON_Delete(made);
}

#define PICTURES(dtype, low, high)                                                                 \
    "{\"kind\":\"pictures\",\"dtype\":\"" dtype "\",\"low\":" low ",\"high\":" high "}"

static void rescaled_pictures_keep_their_units(void **state)
{
    cJSON *made = cJSON_Parse(PICTURES("int16", "[-1000,0]", "[1000,4]"));
    char real[] = PICTURES("int16", "[-500,0]", "[1500,8]"), bytes[] = QD_SCALING_OF_BYTES;
    qd_dataset data = {.shape = {2, 1, 2}, .scaling = real};
    qd_rescaler r;
    assert_ok(qd_rescaler_init(&r, made, &data, &err));
    float values[] = {-1, 1, 0, 1};
    const float expected[] = {-1, 0.5F, -0.5F, 0};
    qd_rescale(&r, values, 4, (qd_key){0});
    assert_memory_equal(values, expected, sizeof expected);
    qd_rescaler_release(&r);
    data.scaling = bytes;
    assert_fails(qd_rescaler_init(&r, made, &data, &err), QD_BAD_INPUT,
                 "pictures of int16, and the data's are of uint8");
    qd_rescaler_release(&r);
    cJSON_Delete(made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rescaled_samples_stand_for_the_same_values),
                                       cmocka_unit_test(rescaled_pictures_keep_their_units)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
