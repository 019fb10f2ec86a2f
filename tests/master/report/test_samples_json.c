#include "common/base/json.h"
#include "master/report/samples_json.h"
#include "tests/support/check.h"

#define SCALING                                                                                    \
    "{\"kind\": \"table\", \"columns\": ["                                                         \
    "{\"name\": \"n\", \"type\": \"integer\", \"decimals\": 0, \"min\": 1, \"max\": 4,"            \
    " \"knots\": [0.5, 4.5]},"                                                                     \
    "{\"name\": \"c\", \"type\": \"category\", \"decimals\": 0, \"min\": 0, \"max\": 1,"           \
    " \"knots\": [-0.5, 1.5], \"categories\": [\"no\", \"yes\"]},"                                 \
    "{\"name\": \"k\", \"type\": \"real\", \"min\": 7, \"max\": 7, \"knots\": [7, 7]}]}"

static void assert_json(cJSON *json, const char *part)
{
    qd_bytes text = {0};
    qd_json_emit(json, &text);
    assert_contains(qd_bytes_text(&text), part);
    qd_bytes_release(&text);
}

static void rows_and_bins_are_in_the_datas_units(void **state)
{
    const float rows[][3] = {{-1, -1, 0}, {-0.2F, 1, 0}, {-0.3F, 1, 1}, {NAN, 0.1F, -1}};
    qd_sample_format view = {.shape = {3, 1, 1}};
    assert_ok(qd_scaling_parse(&view.scaling, SCALING, view.shape, &err));
    qd_sample_format_settle(&view);
    assert_int_equal(view.showing, QD_SHOW_ROWS);
    assert_json(qd_samples_json(&view, (const float *)rows, 2, NULL, &err), "[[1,0,7],[2,1,7]]");
    assert_json(qd_histograms(&view, (const float *)rows, 4),
                "[{\"shares\":[0.5,0.5,0,0],\"low\":0.5,\"high\":4.5,\"tails\":false},"
                "{\"shares\":[0.25,0.75],\"low\":-0.5,\"high\":1.5,\"tails\":false},"
                "{\"shares\":[1],\"low\":6.5,\"high\":7.5,");
    qd_scaling_release(&view.scaling);
}

static void true_rows_may_have_a_category_that_the_view_lacks(void **state)
{
    const double rows[] = {1, 0, 7, 4, 2, 7};
    qd_sample_format view = {.shape = {3, 1, 1}};
    assert_ok(qd_scaling_parse(&view.scaling, SCALING, view.shape, &err));
    qd_sample_format_settle(&view);
    assert_json(qd_rows_json(&view, rows, 2), "[[1,0,7],[4,2,7]]");
    assert_json(qd_row_histograms(&view, rows, 2),
                "{\"shares\":[0.5,0],\"low\":-0.5,\"high\":1.5,\"tails\":false,\"unknown\":0.5}");
    qd_scaling_release(&view.scaling);
}

static void sheets_of_large_images_have_fewer(void **state)
{
    qd_sample_format view = {.shape = {1, 28, 28}};
    qd_sample_format_settle(&view);
    assert_int_equal(qd_sample_format_count(&view, true), 100);
    assert_int_equal(qd_sample_format_count(&view, false), 36);
    view.shape = (qd_shape){3, 128, 128};
    assert_int_equal(qd_sample_format_count(&view, true), 25);
    assert_int_equal(qd_sample_format_count(&view, false), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_and_bins_are_in_the_datas_units),
        cmocka_unit_test(true_rows_may_have_a_category_that_the_view_lacks),
        cmocka_unit_test(sheets_of_large_images_have_fewer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
