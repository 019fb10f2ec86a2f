/* CSV and TSV tables, as people save them. */
#include "tests/master/data/loading.h"

#include "common/base/rng_keys.h"

#include <zlib.h>

#define CLEAN                                                                                      \
    "age,price,city\n31,1200.5,Oslo\n45,0.25,\"Lima, Peru\"\n-7,3,Oslo\n52,18,Z\u00FCrich\n"

static bool load_text(const char *text, const char *settings)
{
    return load_with(scratch_file("table.csv", text), settings);
}

static const char *category_at(size_t row, int column)
{
    return scaling.columns[column].categories[(int)decoded(row, column)];
}

static void columns_get_their_types_and_rows_decode_to_what_was_read(void **state)
{
    static const double numbers[][2] = {{31, 1200.5}, {45, 0.25}, {-7, 3}, {52, 18}};
    static const char *const cities[] = {"Oslo", "Lima, Peru", "Oslo", "Z\u00FCrich"};
    static const char *const methods[] = {"scaling: quantile", "scaling: linear"};
    for (size_t method = 0; method < QD_COUNT(methods); method++) {
        assert_ok(load_text(CLEAN, methods[method]));
        assert_shape(3, 1, 1);
        assert_int_equal(data.samples.count, 4);
        assert_true(scaling.header);
        assert_string_equal(scaling.columns[1].name, "price");
        assert_int_equal(scaling.columns[0].type, QD_COLUMN_INTEGER);
        assert_int_equal(scaling.columns[1].type, QD_COLUMN_REAL);
        assert_int_equal(scaling.columns[1].decimals, 2);
        for (int row = 0; row < 4; row++) {
            assert_near(decoded(row, 0), numbers[row][0], 0);
            assert_near(decoded(row, 1), numbers[row][1], 0);
            assert_string_equal(category_at(row, 2), cities[row]);
        }
    }
    assert_near(qd_column_decode(&scaling.columns[0], 5), 52, 0);
    assert_near(qd_column_decode(&scaling.columns[0], -5), -7, 0);
    assert_near(qd_column_decode(&scaling.columns[0], NAN), -7, 0);
}

static void every_way_of_saving_gives_the_same_samples(void **state)
{
    static const char *const ways[][2] = {
        {"\xEF\xBB\xBF\"age\",\"price\",\"city\"\r\n\"31\",\"1,200.50\",\"Oslo\"\r\n45,.25,\"Lima, "
         "Peru\"\r\n-7,3e0,Oslo\r\n+52,18.0,Z\u00FCrich"},
        {"age;price;city\n31;1.200,5;Oslo\n45;0,25;Lima, "
         "Peru\n\u22127;3;Oslo\n52;18;Z\u00FCrich\n"},
        {"age\tprice\tcity\r31\t1 200.5\tOslo\r45\t0.25\tLima, "
         "Peru\r-7\t3\tOslo\r52\t18\tZ\u00FCrich\r"},
        {"age | price | city\n31 | 1200.5 | Oslo\u00A0\n45 | 0.25 | Lima, Peru\n-7 | 3 | Oslo\n52 "
         "| "
         "18 | Z\u00FCrich\n"},
        {"Sales by city\nExported, 2024\n\n" CLEAN "\n,,\nSource: our own books\n"},
        {"Sales,,,\n,,,\nage,price,city,\n31,1200.5,Oslo,\n\n45,0.25,\"Lima, "
         "Peru\",\n-7,3,Oslo,\n52,"
         "18,Z\u00FCrich,\nTotal,1221.75,,\n"},
        {CLEAN "Totals:,1221.75,Oslo\n"},
        {"sep=,\n" CLEAN "age,price,city\n"},
        {"age,price,city\n31,1200.5,Oslo\n45,0.25,\"Lima, Peru\"\n-7,3,Oslo\n52,18,Zu\u0308rich\n"},
        {"age,price,city\n31,1200.5,Oslo\n45,0.25,\"Lima, Peru\"\n-7,3,Oslo\n52,18,Z\xFCrich\n",
         "encoding: windows-1252"},
    };
    assert_ok(load_text(CLEAN, ""));
    qd_digest clean = digest;
    for (size_t i = 0; i < QD_COUNT(ways); i++) {
        assert_ok(load_text(ways[i][0], ways[i][1] ? ways[i][1] : ""));
        check(strcmp(digest.text, clean.text) == 0, "way %zu differs: %s", i, logged());
    }
    gzFile packed = gzopen(scratch("table.csv.gz"), "wb");
    gzputs(packed, CLEAN);
    gzclose(packed);
    assert_ok(load(scratch("table.csv.gz")));
    assert_string_equal(digest.text, clean.text);
}

static void utf_16_is_read_once_it_is_named(void **state)
{
    const char *path = scratch_bytes("wide.txt", "\xFF\xFEx\0\t\0y\0\n\0001\0\t\0002\0\n\0", 18);
    assert_rejected(load(path), "dataloader.encoding");
    assert_ok(load_with(path, "encoding: UTF-16"));
    assert_string_equal(scaling.columns[0].name, "x");
    assert_near(decoded(0, 1), 2, 0);
}

static void headers_are_told_from_rows(void **state)
{
    static const struct {
        const char *text, *settings, *first_name;
        uint32_t rows;
        int columns;
    } cases[] = {
        {"1.5,2\n3,4\n5,6\n", "", "1", 3, 2},
        {"1,5;2,5\n3,5;4,25\n", "", "1", 2, 2},
        {"1.0e+00 2.0e+00\n3.0e+00  4.5e+00\n", "", "1", 2, 2},
        {"A title\n1,2,3\n4,5,6\n7,8,9\n", "", "1", 3, 3},
        {"red,1\nblue,2\nred,3\n", "", "1", 3, 2},
        {"0,1\n0.5,2.5\n1.5,3.5\n", "", "0", 2, 2},
        {"kind,2019\na,1\nb,2\na,3\nb,4\n", "", "kind", 4, 2},
        {"2019,2020\n1,2\n", "header: true", "2019", 1, 2},
        {"colour,size\nred,big\nred,small\n", "", "colour", 2, 2},
        {"colour,size\nred,big\nred,small\n", "header: false", "1", 3, 2},
        {"Heights of pupils\nheight\n1.5\n1.7\n1.6\n", "", "height", 3, 1},
        {"city\nNew York\nOslo\nNew York\n", "", "city", 3, 1},
        {"x\n1,5\n2,25\n3,5\n", "decimal: comma", "x", 3, 1},
        {"# x y\n1.5 2.5\n3.5 4.5\n", "", "x", 2, 2},
        {"a,b\n1,\"two\n\"\"lines\"\"\"\n2,5\" disk\n", "", "a", 2, 2},
        {",x\n0,1.5\n1,2.5\n", "", "1", 2, 2},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        check(load_text(cases[i].text, cases[i].settings), "case %zu: %s", i, err.message);
        check(!strcmp(scaling.columns[0].name, cases[i].first_name) &&
                  data.samples.count == cases[i].rows && scaling.column_count == cases[i].columns,
              "case %zu has %u rows of %d, from \"%s\"", i, data.samples.count,
              scaling.column_count, scaling.columns[0].name);
    }
    assert_ok(load_text("red,big\nblue,small\nblue,small\n", ""));
    assert_contains(logged(), "taking line 1 for the header");
}

static void a_doubtful_mark_follows_the_rest_of_the_table(void **state)
{
    static const struct {
        const char *text, *settings;
        double first;
    } cases[] = {
        {"a,b\n1.234,1\n", "", 1.234},
        {"a\n1.234\n2.345\n", "", 1.234},
        {"a;b\n1,234;1\n", "", 1.234},
        {"a;b\n1.234;0,5\n", "", 1234},
        {"a;b\n1.234;0.5\n", "", 1.234},
        {"a,b\n\"1,234\",0.5\n", "", 1234},
        {"a;b\n1.234;1\n", "decimal: comma", 1234},
        {"a,b\n\"1,234\",1\n\"1,234,567\",2\n", "", 1234},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        assert_ok(load_text(cases[i].text, cases[i].settings));
        assert_near(decoded(0, 0), cases[i].first, 0);
    }
}

static void what_could_be_misread_is_refused_with_its_cause(void **state)
{
    static const char *const cases[][3] = {
        {"a;b\n1.234;1\n", "", "line 2, column \"a\": \"1.234\" could hold decimals or thousands"},
        {"a,b\n\"1,234\",1\n", "", "dataloader.decimal"},
        {"x\n1,5\n2,25\n3,5\n", "", "dataloader.decimal"},
        {"a;b\n1,5;1\n2,5;1\n3.5;1\n", "",
         "line 4, column \"a\": \"3.5\" does not have the decimal"},
        {"a,b\n1,1\n2,1\n\n3o,1\n4,1\n5,1\n", "", "line 5, column \"a\": \"3o\" is not a number"},
        {"a,b\r\n1,1\r\n2,1\r\n3,1,9\r\n4,1\r\n", "", "line 4 has 3 cells"},
        {"a,b\n$5,1\n\u20AC6,1\n$5,2\n", "", "\"\u20AC6\" has a unit"},
        {"a,b\n$5,1\n$6,1\n$5,2\n", "scaling: quantile", "\"$5\" has a unit"},
        {"a,b\n1,x\n2,\"y\n3,x\n", "", "line 3 is never closed"},
        {"a,b\n1,x\n2,\"y\n3,x\n4,\"y\"\n5,x\n6,x\n", "", "line 3 is never closed"},
        {"a\n\"1,234\"\n900\n", "", "could hold decimals or thousands"},
        {"a,b\n1,Z\xFCrich\n", "", "line 2 is not text in UTF-8"},
        {"a,b,c\nr,1,2,3\ns,4,5,6\nr,7,8,9\n", "", "has 3 names, but the rows have 4"},
        {"n,at\n1,9:01\n2,9:02\n1,9:03\n2,9:04\n1,9:05\n", "scaling: quantile",
         "dataloader.columns to {\"at\": ignore}"},
        {"a,b\n1,\n,2\n", "scaling: quantile", "every row has missing values"},
        {"a,b\n", "", "no rows"},
        {"\n\n", "", "the file is empty"},
        {"a\n1e200\n", "", "the limit is"},
        {CLEAN, "columns: [agee]", "no column \"agee\"; did you mean \"age\"?"},
        {CLEAN, "columns: {city: integer}", "\"Oslo\" is not a number"},
        {CLEAN, "columns: {city: categroy}", "did you mean category?"},
        {CLEAN, "columns: [age: ignore]", "leaves no column"},
        {CLEAN, "columns: age", "a list such as"},
        {CLEAN, "encoding: klingon", "klingon is unknown"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_rejected(load_text(cases[i][0], cases[i][1]), cases[i][2]);
}

static void omissions_and_oddities_are_reported_again_from_the_cache(void **state)
{
    qd_bytes text = {0};
    qd_bytes_printf(&text, "store_id,size,kind,unused\n");
    for (int i = 0; i < 20; i++)
        qd_bytes_printf(&text, "%d,%s,%s,\n", 7 * i, i % 7 == 1 ? "N/A" : "2", i ? "big" : "Big.");
    for (int round = 0; round < 2; round++) {
        assert_ok(load_text(text.data, "scaling: quantile"));
        assert_int_equal(strstr(logged(), "decoded earlier") != NULL, round);
        assert_int_equal(data.samples.count, 17);
        assert_contains(logged(), "left out 3 rows with missing values, the first at line 3");
        assert_contains(logged(), "column \"store_id\" looks like ids");
        assert_contains(logged(), "left out column \"unused\"");
        assert_contains(logged(), "column \"kind\": the values at lines 4 and 2 differ only");
        assert_null(strstr(logged(), "Big."));
    }
    qd_bytes_release(&text);
}

static void columns_selects_and_overrides(void **state)
{
    const char *text = "note,zip,region,n\na,02134,NA,1\nb,90210,EU,2\nc,02134,NA,3\n,90210,EU,4\n";
    assert_ok(load_text(text, "columns: [n: real, zip]"));
    assert_int_equal(data.samples.count, 4);
    assert_int_equal(scaling.column_count, 2);
    assert_string_equal(category_at(0, 0), "02134");
    assert_int_equal(scaling.columns[1].type, QD_COLUMN_REAL);
    assert_int_equal(scaling.columns[1].decimals, -1);

    assert_ok(load_text(text, "columns: {note: ignore, region: category, n: category}"));
    assert_int_equal(scaling.column_count, 3);
    assert_string_equal(category_at(2, 1), "NA");
    assert_string_equal(category_at(2, 2), "3");
}

static void columns_survives_the_resolved_config(void **state)
{
    static const char *const values[] = {"dataloader.columns=['a: b', 2: category, 'no']",
                                         "dataloader.columns={'a: b': , 2: category, 'no': }"};
    for (size_t i = 0; i < QD_COUNT(values); i++) {
        qd_config config;
        qd_bytes text = {0};
        assert_ok(qd_config_load(&config, NULL, &values[i], 1, &err));
        qd_config_write_yaml(&config, &text);
        qd_config_release(&config);
        assert_ok(qd_config_load(&config, scratch_file("resolved.yml", text.data), NULL, 0, &err));
        const qd_column_choices *columns = &config.dataloader.columns;
        assert_int_equal(columns->count, 3);
        assert_int_equal(columns->exclusive, i == 0);
        assert_string_equal(columns->choices[0].name, "a: b");
        assert_int_equal(columns->choices[1].type, QD_COLUMN_CATEGORY);
        qd_config_release(&config);
        qd_bytes_release(&text);
    }
}

enum { MANY_ROWS = 110000, KINDS = 5 };

/* Skewed, mostly zero, constant, rare categories, and a drift that a sample of the start misses. */
static void draw_row(uint32_t row, double values[KINDS])
{
    qd_key key = qd_key_derive((qd_key){7, 7}, row, 0, 0);
    values[0] = exp(2 * qd_draw_normal(key, 0));
    values[1] = qd_draw_unit(key, 2) < 0.7 ? 0 : qd_draw_unit(key, 3) / 3;
    values[2] = 1.0 / 3;
    values[3] = floor(-log(qd_draw_unit(key, 4)));
    values[4] = floor(row / 100.0);
}

static void any_column_becomes_normal_and_comes_back(void **state)
{
    FILE *file = fopen(scratch("many.csv"), "w");
    assert_non_null(file);
    double values[KINDS], sums[KINDS] = {0}, squares[KINDS] = {0}, inner[KINDS] = {0};
    for (uint32_t row = 0; row < MANY_ROWS; row++) {
        draw_row(row, values);
        fprintf(file, "%.12g,%.12g,%.12g,k%.0f,%.0f\n", values[0], values[1], values[2], values[3],
                values[4]);
    }
    fclose(file);
    assert_ok(load_with(scratch("many.csv"), "scaling: quantile"));
    assert_int_equal(data.samples.count, MANY_ROWS);
    for (uint32_t row = 0; row < MANY_ROWS; row++) {
        float sample[KINDS];
        draw_row(row, values);
        qd_dataset_sample(&data, row, sample);
        for (int i = 0; i < KINDS; i++) {
            double back = i == 3 ? strtod(category_at(row, i) + 1, NULL) : decoded(row, i);
            assert_near(back, values[i], i < 3 ? 1e-3 * values[i] + 1e-7 : 0);
            assert_near(sample[i], 0, QD_REACH + 1e-6);
            sums[i] += sample[i];
            squares[i] += sample[i] * sample[i];
            inner[i] += fabsf(sample[i]) < 0.25F;
        }
    }
    for (int i = 0; i < KINDS; i++) {
        assert_near(sums[i] / MANY_ROWS, 0, 0.005);
        assert_near(sqrt(squares[i] / MANY_ROWS), 0.25, 0.005);
        assert_near(inner[i] / MANY_ROWS, 0.683, 0.01);
    }
}

static void a_damaged_scaling_is_refused(void **state)
{
    static const char *const columns[] = {
        "",
        "{\"name\":\"a\",\"type\":\"real\",\"min\":0,\"max\":1,\"knots\":[0]}",
        "{\"name\":\"a\",\"type\":\"real\",\"min\":0,\"knots\":[0,1]}",
        ("{\"name\":\"a\",\"type\":\"category\",\"decimals\":0,\"min\":0,\"max\":1,\"knots\":[0,1],"
         "\"categories\":[\"x\"]}"),
    };
    for (size_t i = 0; i < QD_COUNT(columns); i++) {
        char text[256];
        snprintf(text, sizeof text, "{\"kind\":\"table\",\"columns\":[%s]}", columns[i]);
        qd_scaling_release(&scaling);
        assert_rejected(qd_scaling_parse(&scaling, text, (qd_shape){1, 1, 1}, &err), "the scaling");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_get_their_types_and_rows_decode_to_what_was_read),
        cmocka_unit_test(every_way_of_saving_gives_the_same_samples),
        cmocka_unit_test(utf_16_is_read_once_it_is_named),
        cmocka_unit_test(headers_are_told_from_rows),
        cmocka_unit_test(a_doubtful_mark_follows_the_rest_of_the_table),
        cmocka_unit_test(what_could_be_misread_is_refused_with_its_cause),
        cmocka_unit_test(omissions_and_oddities_are_reported_again_from_the_cache),
        cmocka_unit_test(columns_selects_and_overrides),
        cmocka_unit_test(columns_survives_the_resolved_config),
        cmocka_unit_test(any_column_becomes_normal_and_comes_back),
        cmocka_unit_test(a_damaged_scaling_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
