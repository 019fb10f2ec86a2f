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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rescaled_samples_stand_for_the_same_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
