/* metrics.csv, as a run writes it and as people save it meanwhile. */
#include "master/rundir/metrics.h"
#include "tests/support/check.h"

#include <unistd.h>

#define TABLE scratch("run/metrics.csv")
#define JOURNAL scratch("run/logs/metrics.journal")
#define KEPT scratch("run/metrics.csv.old")

static const qd_grid pair = {1, 2, 2, 1};

static void metrics_come_out_in_order_whatever_order_they_come_in(void **state)
{
    static const int arrivals[][2] = {{1, 1}, {2, 1}, {1, 0}, {2, 0}};
    qd_metrics metrics;
    qd_cell_metrics record;
    assert_ok(qd_metrics_init(&metrics, scratch("."), pair, &err));
    assert_ok(qd_metrics_rewind(&metrics, 0, &err));
    for (int i = 0; i < 4; i++) {
        record = (qd_cell_metrics){arrivals[i][0], arrivals[i][1], {0.5, NAN, [QD_PARENT] = 1}};
        assert_ok(qd_metrics_add(&metrics, &record, &err));
        assert_int_equal(qd_metrics_complete(&metrics) != NULL, i >= 2);
        assert_ok(i < 2 || qd_metrics_flush(&metrics, &err));
        assert_fails(qd_metrics_add(&metrics, &record, &err), QD_BAD_INPUT, "twice");
    }
    qd_metrics_release(&metrics);
    const char *line = file_text(scratch("metrics.csv"));
    for (int i = 0; i < 4; i++) {
        char start[96];
        int length = snprintf(start, sizeof start, "%d,cell-0-%d,0.5,,0,0,0,0,cell-0-1,cell-0-0,0,",
                              1 + i / 2, i % 2);
        line = strchr(line, '\n') + 1;
        assert_memory_equal(line, start, length);
    }
    assert_string_equal(strchr(line, '\n') - 2, ",1\n");
}

static void resume(qd_metrics *metrics, int from)
{
    assert_ok(qd_metrics_init(metrics, scratch("run"), pair, &err));
    assert_ok(qd_metrics_rewind(metrics, from, &err));
}

static const char *write_to(qd_metrics *metrics, int last)
{
    while (metrics->written < last) {
        for (int cell = 0; cell < 2; cell++) {
            /* A float would not keep the second figure's seven digits. */
            qd_cell_metrics record = {
                metrics->written + 1,
                cell,
                {metrics->written + cell / 3.0, 9.999999e9, NAN, [QD_PARENT] = 1}};
            assert_ok(qd_metrics_add(metrics, &record, &err));
        }
        assert_ok(qd_metrics_flush(metrics, &err));
    }
    return file_text(TABLE);
}

/* The file of a new run that is left at that iteration. */
static const char *begin(qd_metrics *metrics, int iterations)
{
    assert_ok(qd_path_remove(scratch("run"), &err));
    resume(metrics, 0);
    return write_to(metrics, iterations);
}

static const char *undisturbed(int iterations)
{
    qd_metrics metrics;
    const char *text = begin(&metrics, iterations);
    qd_metrics_release(&metrics);
    return text;
}

/* With a byte order mark, CRLF and an empty row, but no end to the last line. */
static const char *as_spreadsheet(const char *text)
{
    static char saved[4096];
    char *end = stpcpy(saved, "\xEF\xBB\xBF");
    for (int lines = 0; text[1]; text++)
        if (*text == '\n')
            end = stpcpy(end, ++lines == 2 ? "\r\n,,,\r\n" : "\r\n");
        else
            *end++ = *text;
    *end = '\0';
    return saved;
}

static void save(const char *text, bool in_place)
{
    if (!in_place)
        unlink(TABLE);
    FILE *file = fopen(TABLE, "w");
    check(file, "cannot write the table");
    fputs(text, file);
    fclose(file);
}

static void saving_a_stale_copy_loses_no_row(void **state)
{
    enum { IN_PLACE = 1, REFORMATTED = 2, MID_RUN = 0, AT_THE_END = 1, BEFORE_A_RESUME = 2 };
    const char *whole = undisturbed(5), *stale = undisturbed(2);
    for (int when = MID_RUN; when <= BEFORE_A_RESUME; when++)
        for (int how = 0; how <= (IN_PLACE | REFORMATTED); how++) {
            qd_metrics metrics;
            const char *saved = how & REFORMATTED ? as_spreadsheet(stale) : stale;
            begin(&metrics, when == AT_THE_END ? 5 : 4);
            save(saved, how & IN_PLACE);
            if (when == AT_THE_END)
                assert_ok(qd_metrics_restore(scratch("run"), &err));
            if (when == BEFORE_A_RESUME) {
                qd_metrics_release(&metrics);
                resume(&metrics, 3);
            }
            assert_string_equal(write_to(&metrics, 5), whole);
            qd_metrics_release(&metrics);
            assert_string_equal(qd_is_file(KEPT) ? file_text(KEPT) : stale, saved);
        }
}

static void every_edit_is_kept(void **state)
{
    qd_metrics metrics;
    const char *whole = undisturbed(4);
    begin(&metrics, 1);
    save("first note", true);
    write_to(&metrics, 2);
    save("second note", false);
    write_to(&metrics, 3);
    unlink(TABLE);
    assert_string_equal(write_to(&metrics, 4), whole);
    qd_metrics_release(&metrics);
    assert_string_equal(file_text(KEPT), "first note");
    assert_string_equal(file_text(scratch("run/metrics.csv.old.2")), "second note");
}

static void the_logs_may_be_removed_meanwhile(void **state)
{
    qd_metrics metrics;
    const char *whole = undisturbed(3);
    begin(&metrics, 2);
    assert_ok(qd_path_remove(scratch("run/logs"), &err));
    assert_string_equal(write_to(&metrics, 3), whole);
    assert_string_equal(file_text(metrics.path.text), whole);
    qd_metrics_release(&metrics);
}

static void a_rewind_leaves_whole_iterations(void **state)
{
    const char *two = undisturbed(2);
    for (int journal = 0; journal < 2; journal++) {
        qd_metrics metrics;
        off_t cut_short = (off_t)strlen(undisturbed(4)) - 9;
        assert_int_equal(truncate(TABLE, cut_short), 0);
        if (!journal)
            unlink(JOURNAL);
        resume(&metrics, 2);
        assert_string_equal(file_text(TABLE), two);
        qd_metrics_release(&metrics);
        assert_false(qd_is_file(KEPT));
    }
}

static void without_a_journal_every_readable_row_stays(void **state)
{
    qd_metrics metrics;
    char gapped[4096];
    const char *whole = undisturbed(4), *one = undisturbed(1);
    const char *third = strstr(whole, "\n3,") + 1;
    snprintf(gapped, sizeof gapped, "%smy note\n%s", one, third);
    save(as_spreadsheet(gapped), true);
    unlink(JOURNAL);
    snprintf(gapped, sizeof gapped, "%s%s", one, third);
    for (int from = 4; from >= 3; from--) {
        resume(&metrics, from);
        assert_string_equal(write_to(&metrics, 4), gapped);
        qd_metrics_release(&metrics);
    }
    assert_contains(file_text(KEPT), "my note");
    assert_false(qd_is_file(scratch("run/metrics.csv.old.2")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(metrics_come_out_in_order_whatever_order_they_come_in),
        cmocka_unit_test(saving_a_stale_copy_loses_no_row),
        cmocka_unit_test(every_edit_is_kept),
        cmocka_unit_test(the_logs_may_be_removed_meanwhile),
        cmocka_unit_test(a_rewind_leaves_whole_iterations),
        cmocka_unit_test(without_a_journal_every_readable_row_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
