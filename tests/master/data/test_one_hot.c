/* Tables as one-hot levels and ranks: what is learnt of them, and what any sample decodes to. */
#include "tests/master/data/loading.h"

#include "common/base/rng_keys.h"
#include "common/formats/one_hot.h"
#include "master/data/table/dates.h"
#include "master/export/cell_text.h"

enum { ROWS = 600, MOST_COLUMNS = 256, MOST_WIDTH = 512 };

static qd_key row_key;
static uint32_t draws;

static int below(int count)
{
    return qd_draw_below(row_key, draws++, count);
}

static double unit(void)
{
    return qd_draw_unit(row_key, draws++);
}

typedef void row_writer(qd_bytes *text, int row);

static bool load_rows(const char *header, row_writer *write, const char *settings)
{
    qd_bytes text = {0};
    qd_bytes_printf(&text, "%s\n", header);
    for (int row = 0; row < ROWS; row++) {
        row_key = qd_key_derive((qd_key){3, 4}, row, 0, 0);
        draws = 0;
        write(&text, row);
        qd_bytes_printf(&text, "\n");
    }
    bool ok = load_with(scratch_file("table.csv", text.data), settings);
    qd_bytes_release(&text);
    return ok;
}

static bool load_text(const char *text, const char *settings)
{
    return load_with(scratch_file("table.csv", text), settings);
}

/* Any levels and any ranks, beyond their range too. Says whether the row keeps the rules. */
static bool decode_any(uint32_t number, double values[MOST_COLUMNS])
{
    float sample[MOST_WIDTH] = {0};
    assert_in_range(data.samples.size, 1, MOST_WIDTH);
    row_key = qd_key_derive((qd_key){5, 6}, number, 0, 0);
    draws = 0;
    for (const qd_column *c = scaling.columns; c < scaling.columns + scaling.column_count; c++) {
        if (c->block)
            sample[c->first + below(c->block)] = 1;
        if (c->knot_count)
            sample[qd_column_rank_place(c)] = (float)(4 * unit() - 2);
    }
    qd_one_hot_decode(&scaling, sample, values);
    return qd_one_hot_keeps_rules(&scaling, sample, values);
}

#define FOR_ANY_ROW(values)                                                                        \
    double values[MOST_COLUMNS];                                                                   \
    for (uint32_t number = 0; number < 3000; number++)                                             \
        if (decode_any(number, values))

static int rows_with(int column, double value)
{
    int count = 0;
    for (uint32_t row = 0; row < data.samples.count; row++)
        count += decoded(row, column) == value;
    return count;
}

static const char *text_of(int column, double value)
{
    static qd_cell_buffer buffer;
    return qd_cell_text(&scaling.columns[column], value, &buffer);
}

static void loan(qd_bytes *text, int row)
{
    const char *status = row < 3 ? "lost" : below(2) ? "repaid" : "open";
    qd_bytes_printf(text, "%s,%s,", (const char *[]){"NA", "EU", ""}[below(3)], status);
    qd_bytes_printf(text, *status == 'r' ? "%d" : "?", 3 + below(57));
}

static void blanks_are_values_and_stay_where_they_belong(void **state)
{
    assert_ok(load_rows("region,status,months", loan, ""));
    assert_int_equal(data.samples.count, ROWS);
    assert_near(scaling.columns[0].max, 2, 0);
    assert_string_equal(text_of(2, NAN), "?");
    int kept = 0;
    FOR_ANY_ROW(values)
    {
        assert_int_equal(isnan(values[2]) != 0, strcmp(text_of(1, values[1]), "repaid") != 0);
        kept++;
    }
    assert_in_range(kept, 100, 2900);
    assert_ok(load_rows("region,status,months", loan, "lookups: none"));
    assert_int_equal(scaling.never_count, 0);
    assert_ok(load_text("a,unused\n1,\n2,\n", ""));
    assert_int_equal(scaling.column_count, 2);
}

static void numbers(qd_bytes *text, int row)
{
    static const int statuses[] = {200, 200, 301, 404, 500};
    qd_bytes_printf(text, "%d,%d,", row ? statuses[below(5)] : 418, 10001 + 977 * below(60));
    qd_bytes_printf(text, "%d,%d,", below(4) ? 0 : 1000 + below(90000),
                    7 * (1 + below(40)) * (1 + below(2)) + 1000 * below(2));
    qd_bytes_printf(text, "%.9f,%.17g", exp(3 * qd_draw_normal(row_key, 100)),
                    row ? (1 + below(20000)) / 100.0 : 0.1 + 0.2);
}

static void codes_stay_real_and_no_row_gives_its_own_number_away(void **state)
{
    assert_ok(load_rows("status,zip,gain,size,income,price", numbers, "orders: none"));
    assert_int_equal(scaling.columns[5].decimals, 2);
    assert_near(scaling.columns[2].levels[0], 0, 0);
    int repeated = 0;
    FOR_ANY_ROW(values)
    {
        assert_true(rows_with(0, values[0]) > 1 && rows_with(1, values[1]) > 1);
        assert_int_equal(rows_with(4, values[4]), 0);
        assert_near(values[5], rint(values[5] * 100) / 100, 0);
        repeated += rows_with(3, values[3]) > 2;
    }
    assert_in_range(repeated, 2000, 3000);
    for (uint32_t row = 0; row < ROWS; row++) {
        char own[32];
        snprintf(own, sizeof own, "%.9f", decoded(row, 4));
        assert_null(strstr(data.scaling, own));
    }
}

static void real_rows_decode_to_themselves_with_ranks_of_the_known_spread(void **state)
{
    assert_ok(load_rows("status,zip,gain,size,income,price", numbers, "orders: none"));
    double values[MOST_COLUMNS], sum = 0, squares = 0;
    int exact = 0;
    for (uint32_t row = 0; row < ROWS; row++) {
        const float *sample = (const float *)data.values + (size_t)row * data.samples.size;
        qd_one_hot_decode(&scaling, sample, values);
        assert_true(qd_one_hot_keeps_rules(&scaling, sample, values));
        exact += values[0] == decoded(row, 0) && values[1] == decoded(row, 1) &&
                 values[2] == decoded(row, 2) && values[5] == decoded(row, 5);
        float rank = sample[qd_column_rank_place(&scaling.columns[4])];
        sum += rank;
        squares += rank * rank;
    }
    assert_in_range(exact, ROWS - 10, ROWS); /* all but the extremes, and the one 418 */
    assert_near(sum / ROWS, 0, 0.02);
    assert_near(squares / ROWS, 12 * (0.25 - 2 / (M_PI * M_PI)), 0.03);
}

static const char *day_text(const char *format, int day)
{
    static qd_date_text text;
    text = qd_date_write(format, 86400.0 * (18262 + day));
    return text.text;
}

static void booking(qd_bytes *text, int row)
{
    int day = below(700), workday = 7 * below(8) + 5 + below(5);
    qd_bytes_printf(text, "%s,", day_text("%Y%m%d", day));
    qd_bytes_printf(text, "%s,", day_text("%-d/%-m/%Y", day + 1 + below(6)));
    qd_bytes_printf(text, "%s,-$%d.50,%d %%", day_text("%Y-%m-%d", workday), below(900),
                    below(100));
}

static void dates_and_units_come_back_as_they_were_spelt(void **state)
{
    assert_ok(load_rows("start,end,paid,refund,share", booking, ""));
    assert_string_equal(text_of(0, 86400.0 * 18264), "20200103");
    assert_string_equal(text_of(1, 86400.0 * 18264), "3/1/2020");
    assert_string_equal(text_of(3, -12.5), "-$12.5");
    assert_string_equal(text_of(4, 7), "7 %");
    FOR_ANY_ROW(values)
    {
        assert_near(fmod(values[0], 86400), 0, 0);
        assert_in_range((int)((values[1] - values[0]) / 86400), 1, 6);
        assert_true(qd_date_write("%a", values[2]).text[0] != 'S');
    }
}

static void doubtful_dates_are_settled_by_a_setting_or_by_the_table(void **state)
{
    const char *doubtful = "n,due\n1,03/04/2021\n2,05/06/2021\n";
    assert_rejected(load_text(doubtful, ""), "\"due\" has dates whose day and month");
    assert_contains(err.message, "dataloader.dates");
    assert_ok(load_text(doubtful, "dates: month_first"));
    assert_string_equal(qd_date_write("%Y-%m-%d", decoded(0, 1)).text, "2021-03-04");
    assert_ok(load_text("paid,due\n25/04/2021,03/04/2021\n01/01/2021,05/06/2021\n", ""));
    assert_string_equal(qd_date_write("%Y-%m-%d", decoded(0, 1)).text, "2021-04-03");
    qd_bytes text = {0};
    for (int i = 0; i < 20; i++)
        qd_bytes_printf(&text, "%s%d,2021-02-%d\n", i ? "" : "n,due\n", i % 3,
                        11 + i % 18 + 11 * (i == 8));
    assert_rejected(load_text(text.data, ""), "line 10, column \"due\": the cell is no date");
    qd_bytes_release(&text);
}

static void person(qd_bytes *text, int row)
{
    int age = 10 + below(70), grade = below(5), low = below(100);
    qd_bytes_printf(text, "%d,%s,%c,%d,", age,
                    age < 18   ? "child"
                    : age < 65 ? "adult"
                               : "senior",
                    'a' + grade, row ? 3 * grade : 99);
    qd_bytes_printf(text, "%d,%d,%s", low, low + below(400), row == 7 ? "yes" : "no");
}

#define PERSON "age,band,grade,years,low,high,rare"

static void lookups_and_orders_are_found_declared_and_switched_off(void **state)
{
    assert_ok(load_rows(PERSON, person, ""));
    assert_contains(logged(), "looked up: \"band\" by \"age\", \"grade\" by \"years\" (");
    assert_contains(logged(), "\"high\" >= \"low\"");
    FOR_ANY_ROW(values)
    {
        assert_string_equal(text_of(1, values[1]), values[0] < 18   ? "child"
                                                   : values[0] < 65 ? "adult"
                                                                    : "senior");
        assert_true(values[5] >= values[4]);
    }
    assert_ok(load_rows(PERSON, person, "lookups: [[grade, years]], orders: none"));
    assert_contains(logged(), "in 1 row, \"years\" is not what \"grade\" usually gives");
    assert_false(qd_column_is_looked_up(&scaling.columns[1]));
    assert_int_equal(scaling.order_count, 0);
    for (uint32_t other = 0; other < 100; other++) {
        decode_any(other, values);
        assert_near(values[3], 3 * (*text_of(2, values[2]) - 'a'), 0);
    }
    assert_ok(load_rows(PERSON, person, "lookups: [auto, [grade, years]], orders: [[years, age]]"));
    assert_true(qd_column_is_looked_up(&scaling.columns[1]));
    assert_int_equal(scaling.order_count, 1);
    assert_rejected(load_rows(PERSON, person, "orders: [[high, low]]"), "name the lower one first");
    assert_rejected(load_rows(PERSON, person, "orders: [[band, low]]"), "not both numbers");
    assert_rejected(load_rows(PERSON, person, "lookups: [[agee, band]]"), "did you mean \"age\"?");
    assert_rejected(load_rows(PERSON, person, "lookups: [age, band]"), "a pair of columns");
}

/* Admitted in office hours; discharged on a later day; some die on that day. */
static void stay(qd_bytes *text, int row)
{
    int day = 7 * below(60) + 5 + below(5), end = day + 1 + below(5);
    qd_bytes_printf(text, "%s %02d:%02d,", day_text("%Y-%m-%d", day), 9 + below(8), below(60));
    qd_bytes_printf(text, "%s,", day_text("%Y-%m-%d", end));
    qd_bytes_printf(text, "%s,", row % 15 ? "" : day_text("%Y-%m-%d", end));
    qd_bytes_printf(text, "%s,", day_text("%A", day));
    qd_bytes_printf(text, "%s", day_text("%b", day));
}

static void times_keep_their_hours_weekdays_and_durations(void **state)
{
    assert_ok(load_rows("admitted,discharged,died,weekday,month", stay, ""));
    FOR_ANY_ROW(values)
    {
        assert_in_range((int)fmod(values[0], 86400), 9 * 3600, 17 * 3600 - 1);
        assert_string_equal(text_of(3, values[3]), qd_date_write("%A", values[0]).text);
        assert_string_equal(text_of(4, values[4]), qd_date_write("%b", values[0]).text);
        assert_near(fmod(values[1], 86400), 0, 0);
        assert_in_range((int)(values[1] / 86400) - (int)(values[0] / 86400), 1, 5);
        assert_true(isnan(values[2]) || values[2] == values[1]);
    }
}

static void sale(qd_bytes *text, int row)
{
    double price = row % 3 ? 5 * below(40) + 4.99 : 49.99, salary = 20000 + 9e4 * unit();
    qd_bytes_printf(text, "%.2f,%.2f,%.2f,%s,", price * (0.5 + unit() / 5), price, salary,
                    salary < 45000 ? "low" : "high");
    qd_bytes_printf(text, row % 2 ? "$%d.50," : "($%d.50),", below(500));
    qd_bytes_printf(text, "%d", row % 9 ? 100 * below(5000) : -99);
}

static void rules_spoil_no_list_price_and_store_no_rows_own_number(void **state)
{
    assert_ok(load_rows("cost,price,salary,band,balance,income", sale, ""));
    assert_near(scaling.columns[1].levels[0], 49.99, 0);
    assert_near(scaling.columns[3].keys[1], 45000, 0);
    assert_int_equal(rows_with(2, scaling.columns[3].keys[0]), 0);
    assert_true(decoded(0, 4) < 0 && decoded(1, 4) > 0);
    FOR_ANY_ROW(values)
    assert_true(values[5] == -99 || fmod(values[5], 100) == 0);
}

static void reading(qd_bytes *text, int row)
{
    int device = row / 75;
    qd_bytes_printf(text, "d%d,%d,w%d,%s", device, row % 75 * 9 + below(9) + 40 * device,
                    device % 7,
                    (const char *[]){"1.25", "7.5", "", "3", "88", "19", "0.5", "4"}[device]);
}

static void even_a_few_sequences_keep_their_order_and_their_constants(void **state)
{
    assert_ok(load_rows("device,t,ward,height", reading,
                        "sequence_id: device, sequence_time: t, orders: none, lookups: none"));
    FOR_ANY_ROW(values)
    {
        for (const double *step = values + 4; step < values + scaling.column_count; step += 3) {
            assert_true(step[0] > step[-3] && step[1] == values[2]);
            assert_true(step[2] == values[3] || (isnan(step[2]) && isnan(values[3])));
        }
    }
}

static void only_a_last_row_of_sums_is_a_total(void **state)
{
#define FIRMS "firm,sales,staff\nTotal,5,1\nAcme,7,2\nTotal,9,4\nAcme,1,1\n"
    static const struct {
        const char *text, *settings;
        uint32_t rows;
    } cases[] = {
        {FIRMS, "", 4},
        {FIRMS "Total,3,1\n", "", 5},
        {FIRMS "Total,22,2\nSource: the books,,\n", "", 4},
        {FIRMS "Gesamt,22,8\n", "", 4},
        {FIRMS ",22,8\n", "", 4},
        {FIRMS "Acme,22,1\n", "", 5},
        {FIRMS "Big Oil,,\nAcme,1,1\nBig Oil,,\n", "", 7},
        {FIRMS "Total,22,8\n", "totals: keep", 5},
        {FIRMS ",,\n\nfirm,sales,staff\nAcme,1,1\n", "", 5},
        {FIRMS ",,\n\nAcme,1,1\n", "totals: keep", 6},
        {"0,1\n0,1\n1,1\n0,1\n1,0\n", "header: true", 4},
        {"a,b\na,b\nb,b\na,b\nb,a\n", "header: true, totals: keep", 4},
        {FIRMS, "totals: drop", 2},
        {FIRMS, "sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", 2},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        check(load_text(cases[i].text, cases[i].settings), "case %zu: %s", i, err.message);
        check(data.samples.count == cases[i].rows, "case %zu has %u rows", i, data.samples.count);
    }
}

static void a_table_past_the_limit_of_columns_is_refused(void **state)
{
    qd_bytes text = {0};
    for (int i = 0; i < 3 * 70000; i++)
        qd_bytes_printf(&text, (i + 1) % 70000 ? "1," : "1\n");
    assert_rejected(load_text(text.data, ""), "the limit is 65536 columns");
    qd_bytes_release(&text);
}

/* Four or two visits of each patient, the latest first. */
static void visit(qd_bytes *text, int row)
{
    int patient = row / 6 * 2 + (row % 6 >= 4), left = row % 6 >= 4 ? 5 - row % 6 : 3 - row % 6;
    qd_bytes_printf(text, "%d,%d,%c,%.1f", 3 * patient + 10 * left + below(5), 500 + patient,
                    "FM"[patient % 3 == 0], 50 + patient * 37 % 50 + unit());
}

static void a_long_table_becomes_a_row_for_each_sequence(void **state)
{
    const char *header = "day,patient_id,sex,weight";
    assert_ok(load_rows(header, visit, ""));
    assert_contains(logged(), "set dataloader.sequence_id to \"patient_id\"");
    assert_ok(load_rows(header, visit, "sequence_id: patient_id, sequence_time: day"));
    assert_int_equal(data.samples.count, ROWS / 3);
    assert_int_equal(scaling.steps, 4);
    assert_int_equal(scaling.identifiers[0].place, 1);
    FOR_ANY_ROW(values)
    {
        assert_true(values[0] == 2 || values[0] == 4);
        for (const double *step = values + 4; step < values + 13; step += 3) {
            assert_true(step[0] > step[-3] && step[1] == values[2]);
            assert_near(step[2], step[-1], 1.01);
        }
    }
    assert_rejected(load_rows(header, visit, "sequence_id: patient_id"), "needs both");
    assert_rejected(load_rows(header, visit, "sequence_id: patient_id, sequence_time: sex"),
                    "must hold dates or numbers");
}

static void a_damaged_one_hot_scaling_is_refused(void **state)
{
#define COLUMN "{\"name\":\"a\",\"type\":\"real\",\"min\":0,\"max\":1,"
#define SOUND COLUMN "\"levels\":[0,1],\"shares\":[0.5,0.5]}]"
    static const char *const cases[] = {
        COLUMN "\"levels\":[0,1]}]",
        COLUMN "\"levels\":[0,1,2],\"shares\":[1,1,1]}]",
        COLUMN "\"keys\":[0],\"values\":[0],\"key\":1}]",
        "{\"name\":\"a\",\"type\":\"category\",\"decimals\":0,\"min\":0,\"max\":0,\"categories\":"
        "[\"x\"],\"levels\":[0,1],\"shares\":[1,1]}]",
        SOUND ",\"never\":[[0,2]]",
        SOUND ",\"orders\":[{\"low\":0,\"high\":1}]",
        SOUND ",\"steps\":1",
        SOUND,
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        char text[512];
        snprintf(text, sizeof text, "{\"kind\":\"table\",\"one_hot\":true,\"columns\":[%s}",
                 cases[i]);
        qd_scaling_release(&scaling);
        check(qd_scaling_parse(&scaling, text, (qd_shape){2, 1, 1}, &err) ==
                  (i + 1 == QD_COUNT(cases)),
              "case %zu: %s", i, err.message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blanks_are_values_and_stay_where_they_belong),
        cmocka_unit_test(codes_stay_real_and_no_row_gives_its_own_number_away),
        cmocka_unit_test(real_rows_decode_to_themselves_with_ranks_of_the_known_spread),
        cmocka_unit_test(dates_and_units_come_back_as_they_were_spelt),
        cmocka_unit_test(doubtful_dates_are_settled_by_a_setting_or_by_the_table),
        cmocka_unit_test(lookups_and_orders_are_found_declared_and_switched_off),
        cmocka_unit_test(times_keep_their_hours_weekdays_and_durations),
        cmocka_unit_test(rules_spoil_no_list_price_and_store_no_rows_own_number),
        cmocka_unit_test(even_a_few_sequences_keep_their_order_and_their_constants),
        cmocka_unit_test(only_a_last_row_of_sums_is_a_total),
        cmocka_unit_test(a_table_past_the_limit_of_columns_is_refused),
        cmocka_unit_test(a_long_table_becomes_a_row_for_each_sequence),
        cmocka_unit_test(a_damaged_one_hot_scaling_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up_loading, end_loading);
}
