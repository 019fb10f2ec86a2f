#include "master/data/table/dates.h"

#include "tests/support/check.h"

#include <stdio.h>
#include <time.h>

#define CELLS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    qd_date_finding finding;
    qd_day_order shown;
    char format[QD_DATE_FORMAT_SIZE];
} result;

static result conclude(const qd_date_profile *profile, qd_day_order given, bool declared)
{
    result r;
    r.finding = qd_date_profile_conclude(profile, given, declared, r.format, &r.shown);
    return r;
}

static result find(const char *const *cells, qd_day_order given, bool declared)
{
    qd_date_profile profile = {0};
    for (; *cells; cells++)
        qd_date_profile_add(&profile, *cells);
    return conclude(&profile, given, declared);
}

static double parsed(const char *format, const char *text)
{
    double value = NAN;
    check(qd_date_parse(format, text, &value), "%s does not read %s", format, text);
    return value;
}

static void assert_writes(const char *format, double value, const char *text)
{
    qd_date_text written = qd_date_write(format, value);
    assert_string_equal(written.text, text);
}

static const struct {
    const char *format, *cells[6];
} spellings[] = {
    {"%Y-%m-%d", {"2021-03-07", "0001-01-01", "9999-12-31", "1969-12-31", "2000-02-29"}},
    {"%Y-%m-%dT%H:%M", {"2021-03-07T14:05"}},
    {"%Y-%m-%dT%H:%M:%S.%3fZ", {"2021-03-07T14:05:09.120Z", "9999-12-31T23:59:59.999Z"}},
    {"%Y-%m-%d %H:%M:%S.%6f UTC", {"1969-12-31 23:59:59.000001 UTC"}},
    {"%Y-%m-%d %H:%M:%S,%3f", {"2021-03-07 04:05:09,123"}},
    {"%Y-%m-%dT%H:%M:%S-05:00", {"2021-03-07T14:05:09-05:00"}},
    {"%Y-%m-%d %H:%M:%S+01", {"2021-03-07 14:05:09+01"}},
    {"%Y/%m/%d", {"2021/03/07"}},
    {"%-m/%-d/%Y", {"3/17/2021"}},
    {"%-d/%m/%Y", {"7/03/2021", "17/03/2021"}},
    {"%m/%d/%Y %H:%M", {"03/07/2021 14:05", "12/25/2021 00:00"}},
    {"%-m/%-d/%y %-H:%M", {"3/17/21 4:05"}},
    {"%-m/%-d/%Y, %-I:%M:%S %p", {"3/17/2021, 2:05:09 PM", "3/7/2021, 12:00:00 AM"}},
    {"%d.%m.%Y", {"07.03.2021"}},
    {"%-d.%-m.%Y", {"7.3.2021"}},
    {"%d.%m.%y", {"07.03.21"}},
    {"%d-%m-%y", {"07-03-21", "31-12-69"}},
    {"%-d %b %Y", {"7 May 2021", "7 Mar 2021"}},
    {"%d-%^b-%y", {"07-MAR-21"}},
    {"%-d-%b-%y", {"7-Mar-05"}},
    {"%d%^b%Y", {"07MAR2021"}},
    {"%B %-d, %Y", {"May 7, 2021", "March 7, 2021"}},
    {"%A, %B %-d, %Y at %-I:%M%P", {"Wednesday, September 1, 2021 at 2:05pm"}},
    {"%a, %d %b %Y %H:%M:%S +0100", {"Sun, 07 Mar 2021 14:05:09 +0100"}},
    {"%a %d/%m/%Y", {"Sun 07/03/2021", "Wed 17/03/2021"}},
    {"%H:%M", {"14:05", "00:00"}},
    {"%-I:%M:%S %p", {"2:05:09 PM", "12:05:09 PM"}},
    {"%Y-%m", {"2021-03", "2011-12", "1969-12"}},
    {"%m/%Y", {"03/2021"}},
    {"%b %Y", {"Mar 2021"}},
    {"%b-%y", {"Mar-21"}},
    {"%Y%m%d", {"20210307", "20210308", "20210309", "19000101", "21001231"}},
    {"%Y%m%d%H%M",
     {"202103071405", "202103070406", "202103071407", "202103071408", "202103071409"}},
    {"%Y%m%d%H%M%S",
     {"20210307140501", "20210307140502", "20210307140503", "20210307140504", "20210307140505"}},
};

static void spellings_are_found_and_written_back(void **state)
{
    for (size_t i = 0; i < QD_COUNT(spellings); i++) {
        result r = find(spellings[i].cells, QD_DAY_ORDER_UNKNOWN, false);
        assert_string_equal(r.format, spellings[i].format);
        assert_int_equal(r.finding, QD_DATES);
        for (const char *const *cell = spellings[i].cells; *cell; cell++)
            assert_writes(r.format, parsed(r.format, *cell), *cell);
    }
}

static void values_count_from_1970_or_midnight(void **state)
{
    assert_near(parsed("%Y-%m-%d %H:%M:%S", "2021-03-07 14:05:09"), 1615125909, 0);
    assert_near(parsed("%d-%m-%y", "31-12-69"), -86400, 0);
    assert_near(parsed("%d %b %y", "1 sept 68"), parsed("%Y%m%d", "20680901"), 0);
    assert_near(parsed("%I:%M %p", "12:01 am"), 60, 0);
    assert_near(parsed("%H:%MZ", "00:30+01:00"), 84600, 0);
    assert_near(parsed("%b %Y", "Dec 1969"), -1, 0);
    assert_int_equal(qd_date_unit_of("%-d %b %Y"), QD_DATE_SECONDS);
    assert_int_equal(qd_date_unit_of("%H:%M"), QD_DATE_TIME_OF_DAY);
    assert_int_equal(qd_date_unit_of("%^b-%y"), QD_DATE_MONTHS);
}

static void one_format_reads_uneven_times(void **state)
{
    const char *const *cells =
        CELLS("2021-03-07", "2021-07-07T14:05:09.5+02:00", "2021-03-07T14:05+01:00",
              "2021-03-07T14:05:09.125+01:00", "2021-03-07T14:05:09Z", "2021-03-08T14:05:09+01:00");
    const char *written[] = {"2021-03-07T00:00:00.000+01:00", "2021-07-07T13:05:09.500+01:00",
                             "2021-03-07T14:05:00.000+01:00", "2021-03-07T14:05:09.125+01:00",
                             "2021-03-07T15:05:09.000+01:00", "2021-03-08T14:05:09.000+01:00"};
    result r = find(cells, QD_DAY_ORDER_UNKNOWN, false);
    assert_int_equal(r.finding, QD_DATES);
    for (size_t i = 0; cells[i]; i++)
        assert_writes(r.format, parsed(r.format, cells[i]), written[i]);
}

static void proof_of_the_order_wins_over_what_is_given(void **state)
{
    assert_int_equal(find(CELLS("3/7/2021"), QD_DAY_ORDER_UNKNOWN, true).finding,
                     QD_DATES_AMBIGUOUS);
    result r = find(CELLS("3/7/2021"), QD_MONTH_FIRST, false);
    assert_true(r.finding == QD_DATES && r.shown == QD_DAY_ORDER_UNKNOWN);
    assert_string_equal(r.format, "%-m/%-d/%Y");
    r = find(CELLS("3/7/2021", "13/7/2021"), QD_MONTH_FIRST, false);
    assert_true(r.finding == QD_DATES && r.shown == QD_DAY_FIRST);
    assert_string_equal(r.format, "%-d/%-m/%Y");
    r = find(CELLS("03.07.2021"), QD_MONTH_FIRST, false);
    assert_string_equal(r.format, "%d.%m.%Y");
    assert_int_equal(find(CELLS("13/7/2021", "7/13/2021"), QD_DAY_FIRST, false).finding,
                     QD_DATES_MIXED);
}

static void one_cell_in_ten_may_stray(void **state)
{
    qd_date_profile profile = {0};
    const char *const *strays = CELLS("Mar 2021", "14:05", "7 Mar 2021", "2021/03/07", "3/7/21");
    for (; *strays; strays++)
        qd_date_profile_add(&profile, *strays);
    for (int i = 0; i < 45; i++) {
        assert_int_equal(conclude(&profile, QD_DAY_FIRST, false).finding, QD_DATES_MIXED);
        qd_date_profile_add(&profile, "2021-03-07");
    }
    assert_int_equal(conclude(&profile, QD_DAY_FIRST, false).finding, QD_DATES);
}

static void lookalikes_are_no_dates(void **state)
{
    static const struct {
        bool dates_if_declared;
        const char *cells[7];
    } cases[] = {
        {false, {NULL}},
        {false, {"1.2.3", "2.10.1"}},
        {false, {"10-12", "1-5"}},
        {false, {"2019-20"}},
        {false, {"2009-10", "2010-11", "2011-12"}},
        {false, {"3:1", "2:0"}},
        {false, {"3.2021", "2021.03", "12,5"}},
        {false, {"1/2", "3/4", "1 1/2"}},
        {false, {"May", "Monday", "Sun,", "March 7", "Mark 2021"}},
        {false, {"2021", "1999"}},
        {false, {"210307"}},
        {false, {"14:05 sharp"}},
        {false, {"10.1.12.13"}},
        {false, {"2021-02-30"}},
        {false, {"2021-03-07", "2021-03-08", "soon"}},
        {true, {"1.2.10", "3.11.12"}},
        {true, {"6.1.7601"}},
        {true, {"1/1000", "1/2000", "1/4000"}},
        {true, {"202101", "202102", "202103", "202104", "202105"}},
        {true, {"20210307", "20210308", "20210307", "20210308", "20210307"}},
        {true, {"20210301", "20210302", "20210303", "20210304", "20210305", "99991231"}},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        for (int declared = 0; declared < 2; declared++)
            check(find(cases[i].cells, QD_DAY_FIRST, declared).finding ==
                      (declared && cases[i].dates_if_declared ? QD_DATES : QD_NO_DATES),
                  "case %zu, declared %d", i, declared);
}

static void faulty_cells_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"%Y-%m-%d", "1900-02-29"},  {"%Y-%m-%d", "0000-01-01"},
        {"%Y-%m-%d", "2021-03"},     {"%Y-%m-%d", "2021-03-07 14:05"},
        {"%Y%m%d", "2021037"},       {"%d/%m/%Y", "07/03/21"},
        {"%H:%M", "24:00"},          {"%H:%M", ""},
        {"%H:%M:%S.%1f", "14:05.5"}, {"%I:%M %p", "13:05 PM"},
        {"%H:%MZ", "14:05"},         {"%a %Y-%m-%d", "Mon 2021-03-07"},
    };
    double value = 0;
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        check(!qd_date_parse(cases[i][0], cases[i][1], &value), "%s was read", cases[i][1]);
}

static void any_value_can_be_written(void **state)
{
    assert_writes("%Y-%m-%d %H:%M:%S.%2f", INFINITY, "9999-12-31 23:59:59.99");
    assert_writes("%Y-%m-%d", -1e300, "0001-01-01");
    assert_writes("%Y-%m", 1e300, "9999-12");
    assert_writes("%Y-%m", 1.6, "1970-03");
    assert_writes("%H:%M:%S.%1f", 59.96, "00:01:00.0");
    assert_writes("%H:%M", 86400, "23:59");
    assert_writes("%Y", NAN, "");
    assert_writes("%n%s%7f%-", 0, "%n%s%7f%-");
    assert_int_equal(strlen(qd_date_write("%B%B%B%B%B%B%B%B%B%B%B%B", 8).text), 95);
}

static void random_columns_come_back_as_they_were(void **state)
{
    unsigned short seed[3] = {1, 2, 3};
    for (size_t i = 0; i < QD_COUNT(spellings); i++) {
        const char *format = spellings[i].format;
        static const double spans[] = {4e9, 86400, 1500};
        qd_date_unit unit = qd_date_unit_of(format);
        double before = unit == QD_DATE_TIME_OF_DAY || strstr(format, "%y") ? 0 : 0.25;
        qd_date_profile profile = {0};
        for (int row = 0; row < 300; row++) {
            qd_date_text cell =
                qd_date_write(format, (erand48(seed) * 0.75 - before) * spans[unit]);
            assert_writes(format, parsed(format, cell.text), cell.text);
            qd_date_profile_add(&profile, cell.text);
        }
        result r = conclude(&profile, QD_DAY_ORDER_UNKNOWN, false);
        assert_string_equal(r.format, format);
        assert_int_equal(r.finding, QD_DATES);
    }
}

/* A cell that counts must be read by its format; the sanitizers watch the rest. */
static void damaged_cells_and_formats_do_no_harm(void **state)
{
    unsigned short seed[3] = {4, 5, 6};
    static const char marks[] = "0123456789%-^:/., TZ+fdaPM\xE2";
    for (int round = 0; round < 50000; round++) {
        size_t i = nrand48(seed) % QD_COUNT(spellings);
        char *texts[] = {strdup(spellings[i].cells[0]), strdup(spellings[i].format)};
        for (int k = 0; k < 2; k++)
            texts[k][nrand48(seed) % strlen(texts[k])] = marks[nrand48(seed) % sizeof marks];
        result r = find(CELLS(texts[0]), QD_DAY_FIRST, true);
        if (r.finding == QD_DATES)
            parsed(r.format, texts[0]);
        double value = (erand48(seed) - 0.5) * 1e12;
        qd_date_parse(texts[1], texts[0], &value);
        qd_date_write(texts[1], value);
        free(texts[0]);
        free(texts[1]);
    }
}

int main(void)
{
    setenv("TZ", "EST5EDT", 1); /* which must change nothing */
    tzset();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_are_found_and_written_back),
        cmocka_unit_test(values_count_from_1970_or_midnight),
        cmocka_unit_test(one_format_reads_uneven_times),
        cmocka_unit_test(proof_of_the_order_wins_over_what_is_given),
        cmocka_unit_test(one_cell_in_ten_may_stray),
        cmocka_unit_test(lookalikes_are_no_dates),
        cmocka_unit_test(faulty_cells_are_refused),
        cmocka_unit_test(any_value_can_be_written),
        cmocka_unit_test(random_columns_come_back_as_they_were),
        cmocka_unit_test(damaged_cells_and_formats_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
