#include "master/data/table/csv_notes.h"

#include "master/data/table/csv_field.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_SUMMED_ROWS = 3 };

static bool repeats_header(const qd_csv_notes *notes, const qd_csv_record *record)
{
    const qd_rows *rows = notes->rows;
    bool has_words = false;
    for (int i = 0; i < rows->count; i++) {
        const char *name = rows->fields[i].name;
        if (strcmp(qd_csv_field(record, rows->fields[i].index), name) != 0)
            return false;
        has_words |= name[strspn(name, "0123456789")] != '\0';
    }
    /* Under names such as 0 and 1, a row may equal the header by chance. */
    return rows->header && (rows->count > 1 || rows->identifiers) &&
           (notes->totals == QD_TOTALS_AUTO ? has_words : notes->totals == QD_TOTALS_DROP);
}

/* Words in the first cell, and nothing else. */
static bool is_remark(const qd_csv_notes *notes, const qd_csv_record *record)
{
    for (int i = 1; i < record->count; i++)
        if (*record->cells[i])
            return false;
    return notes->layout->width > (record->count == 1 ? 1 : 2) && strchr(record->cells[0], ' ') &&
           !qd_field_is_number(record->cells[0]);
}

bool qd_csv_is_note(const qd_csv_notes *notes, const qd_csv_record *record)
{
    if (repeats_header(notes, record))
        return true;
    if (notes->totals == QD_TOTALS_DROP)
        return is_remark(notes, record) || qd_field_names_total(record->cells[0]);
    /* A line without a delimiter is no row, wherever it stands. */
    return notes->totals == QD_TOTALS_AUTO &&
           ((notes->first_line && record->line >= notes->first_line) ||
            (record->count == 1 && is_remark(notes, record)));
}

typedef struct {
    qd_csv_notes *notes;
    size_t rows, named_totals, last_line;
    size_t remarks_line;  /* where the remarks after the last row start, or 0 */
    bool remarks_in_rows; /* so that such a line is a row with blanks */
    bool last_is_labelled, last_names_total;
    double (*sums)[2]; /* of each column, with either decimal mark */
    bool adds_up;
} scan;

static bool find_end(void *context, const qd_csv_record *record, qd_error *err)
{
    (void)err;
    scan *s = context;
    if (record->line < s->notes->layout->first_line || qd_csv_is_note(s->notes, record))
        return true;
    if (is_remark(s->notes, record)) {
        s->remarks_line = s->remarks_line ? s->remarks_line : record->line;
        return true;
    }
    s->remarks_in_rows |= s->remarks_line != 0;
    s->remarks_line = 0;
    s->last_line = record->line;
    s->last_is_labelled = !qd_field_is_number(record->cells[0]);
    s->last_names_total = s->last_is_labelled && qd_field_names_total(record->cells[0]);
    s->named_totals += s->last_names_total;
    s->rows++;
    return true;
}

/* A total may be of the unrounded numbers. */
static bool is_sum(double number, double sum, size_t rows)
{
    return fabs(number - sum) <= fmin(0.005 * (double)rows, 1e-3 * fabs(sum)) + 1e-9 * fabs(sum);
}

/* Under the word `Total` one sum is enough, as other columns may have means. */
static bool add_up(void *context, const qd_csv_record *record, qd_error *err)
{
    (void)err;
    scan *s = context;
    if (record->line < s->notes->layout->first_line || record->line > s->last_line)
        return true;
    int numbers = 0, sums = 0;
    for (int i = 0; i < QD_MIN(record->count, s->notes->layout->width); i++) {
        bool number = false, sum = false;
        for (int mark = 0; mark < 2; mark++) {
            double value = 0;
            qd_field_number bare = qd_field_without_unit(record->cells[i]);
            if (!qd_field_parse(bare.text, ".,"[mark], &value) || !value)
                continue;
            number = true;
            sum |= is_sum(value, s->sums[i][mark], s->rows);
            s->sums[i][mark] += value;
        }
        numbers += number;
        sums += sum;
    }
    s->adds_up = sums && (s->last_names_total || (sums == numbers && s->rows > FEWEST_SUMMED_ROWS));
    return true;
}

bool qd_csv_notes_find(qd_csv_notes *notes, qd_reader *reader, qd_error *err)
{
    if (notes->totals != QD_TOTALS_AUTO)
        return true;
    scan s = {notes, .sums = qd_alloc(notes->layout->width, sizeof *s.sums, err)};
    bool ok = s.sums && qd_csv_read(notes->layout->file, find_end, &s, err) &&
              (!s.last_is_labelled || qd_csv_read(notes->layout->file, add_up, &s, err));
    notes->first_line = s.adds_up ? s.last_line : s.remarks_in_rows ? 0 : s.remarks_line;
    size_t kept = s.named_totals - (s.adds_up && s.last_names_total);
    if (ok && kept)
        qd_note(reader, QD_LOG_WARNING,
                "%zu row%s with a word such as Total, and %s learnt like any other; if they are "
                "totals, set dataloader.totals to drop, and otherwise to keep",
                kept, kept == 1 ? " starts" : "s start", kept == 1 ? "is" : "are");
    free(s.sums);
    return ok;
}
