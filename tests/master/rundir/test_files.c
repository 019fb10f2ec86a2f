/* mixture.yml. */
#include "master/mixture/mixture.h"
#include "tests/support/check.h"

static bool loads(const char *text, double *first_weight)
{
    qd_mixture mixture;
    scratch_file("mixture/mixture.yml", text);
    bool ok = qd_mixture_load(&mixture, scratch("mixture"), &err);
    if (ok)
        *first_weight = mixture.weights[0];
    qd_mixture_release(&mixture);
    return ok;
}

static void a_mixture_reads_the_same_however_it_is_typed(void **state)
{
    static const char *const texts[] = {
        "# format: 1\na: 0.25\nb: 0.75\n",
        "\xEF\xBB\xBF# format: 1\r\n\"a\": 25e-2\r\n\r\nb: .75",
        "---\n{a: 1, b: 3}\n",
    };
    for (size_t i = 0; i < QD_COUNT(texts); i++) {
        double weight = NAN;
        assert_ok(loads(texts[i], &weight));
        assert_near(weight, 0.25, 1e-15);
    }
}

static void a_bad_mixture_is_named_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"a: 1\nb: 0,5\n", "mixture.yml:2: the weight '0,5'"},
        {"a: -1\n", "from 0 up"},
        {"a: nan\n", "from 0 up"},
        {"a: 1\na: 2\n", "given twice"},
        {"../a: 1\n", "in this folder"},
        {"- a\n", "expected lines"},
        {"a: 0\n", "no generator"},
        {"", "no generator"},
        {"# format: 2\na: 1\n", "newer"},
    };
    double weight;
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_fails(loads(cases[i][0], &weight), QD_BAD_INPUT, cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mixture_reads_the_same_however_it_is_typed),
        cmocka_unit_test(a_bad_mixture_is_named_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
