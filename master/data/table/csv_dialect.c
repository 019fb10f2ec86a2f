#include "master/data/table/csv_dialect.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "master/data/table/csv_field.h"
#include "master/data/table/identifiers.h"

#include <stdlib.h>
#include <string.h>

enum { HEAD_RECORDS = 200, MOST_TITLES = 50 };

typedef struct {
    qd_csv_record records[HEAD_RECORDS];
    int count;
    int width, agreeing; /* the commonest number of cells, and how many records have it */
    bool too_wide;
    int used;             /* columns that hold anything */
    int *numbers, *texts; /* in each column, over the later half of the records */
} head;

static void head_release(head *h)
{
    for (int i = 0; i < h->count; i++)
        free(h->records[i].cells);
    free(h->numbers);
    free(h->texts);
    *h = (head){0};
}

static bool keep_record(void *context, const qd_csv_record *record, qd_error *err)
{
    head *h = context;
    h->too_wide = record->count > QD_MAX_COLUMNS;
    if (h->too_wide)
        return qd_reject(err, "line %zu has %d cells, and the limit is %d columns", record->line,
                         record->count, QD_MAX_COLUMNS);
    size_t size = 0;
    for (int i = 0; i < record->count; i++)
        size += sizeof(char *) + strlen(record->cells[i]) + 1;
    const char **cells = qd_alloc(size, 1, err);
    if (!cells)
        return false;
    char *text = (char *)(cells + record->count);
    for (int i = 0; i < record->count; i++) {
        cells[i] = text;
        text = stpcpy(text, record->cells[i]) + 1;
    }
    h->records[h->count++] = (qd_csv_record){cells, record->count, record->line};
    return true;
}

static bool read_head(head *h, qd_csv_file file, int delimiter, qd_error *err)
{
    head_release(h);
    file.delimiter = delimiter;
    file.most = HEAD_RECORDS;
    bool ok = qd_csv_read(file, keep_record, h, err);
    for (int i = 0; i < h->count; i++) {
        int alike = 0, width = h->records[i].count;
        for (int j = 0; j < h->count; j++)
            alike += h->records[j].count == width;
        if (alike > h->agreeing || (alike == h->agreeing && width > h->width)) {
            h->agreeing = alike;
            h->width = width;
        }
    }
    return ok;
}

static bool is_whole_number(const char *text)
{
    int64_t ignored = 0;
    return qd_parse_integer(text, INT64_MIN, INT64_MAX, &ignored);
}

static bool later_cells_are(const head *h, bool (*test)(const char *))
{
    for (int i = h->count / 2; i < h->count; i++)
        for (int c = 0; c < h->records[i].count; c++)
            if (!test(h->records[i].cells[c]))
                return false;
    return true;
}

/* The one that splits the most records alike. The comma yields, since it may be a decimal mark. */
static bool find_delimiter(head *h, qd_csv_file *file, int decimal, qd_error *err)
{
    int best = 0;
    file->delimiter = ';';
    for (const char *candidate = "\t;|, "; *candidate; candidate++) {
        if (!read_head(h, *file, *candidate, err) &&
            (err->code != QD_BAD_INPUT || (h->too_wide && !best)))
            return false;
        if (h->width < 2 || h->agreeing <= best ||
            (*candidate == ' ' && (best || !later_cells_are(h, qd_field_is_number))))
            continue;
        bool may_be_one_column = *candidate == ',' && h->width == 2 && !best &&
                                 later_cells_are(h, is_whole_number) &&
                                 (decimal == ',' || h->records[0].count == 1);
        if (may_be_one_column && !decimal && is_whole_number(h->records[1].cells[0]))
            return qd_reject(err, "its commas could be decimal marks in one column, or part two "
                                  "columns; set dataloader.decimal to comma or point");
        if (may_be_one_column && decimal == ',')
            continue;
        best = h->agreeing;
        file->delimiter = (unsigned char)*candidate;
    }
    return true;
}

static bool is_text(const char *cell)
{
    return !qd_field_is_missing(cell, true) && !qd_field_is_number(cell);
}

static bool profile_head(head *h, qd_error *err)
{
    h->numbers = qd_alloc(h->width, sizeof *h->numbers, err);
    h->texts = qd_alloc(h->width, sizeof *h->texts, err);
    for (int c = 0; h->numbers && h->texts && c < h->width; c++) {
        for (int i = h->count / 2; i < h->count; i++) {
            h->numbers[c] += qd_field_is_number(qd_csv_field(&h->records[i], c));
            h->texts[c] += is_text(qd_csv_field(&h->records[i], c));
        }
        h->used += h->numbers[c] || h->texts[c];
    }
    return h->numbers && h->texts;
}

typedef struct {
    int filled;
    int numbers, texts; /* in the columns of numbers */
} tally;

static tally tally_of(const head *h, int index)
{
    const qd_csv_record *record = &h->records[index];
    tally t = {0};
    for (int c = 0; c < record->count; c++) {
        bool of_numbers = c < h->width && h->numbers[c] > h->texts[c];
        t.filled += *record->cells[c] != '\0';
        t.numbers += of_numbers && qd_field_is_number(record->cells[c]);
        t.texts += of_numbers && is_text(record->cells[c]);
    }
    return t;
}

static bool is_title(const head *h, int index)
{
    const qd_csv_record *record = &h->records[index];
    int filled = tally_of(h, index).filled;
    return is_text(record->cells[0]) && (2 * filled <= h->used || filled > h->width);
}

/* Whether a text of the record identifies someone, or comes again in a row with numbers. */
static bool holds_values(const head *h, int index)
{
    for (int c = 0; c < h->width; c++) {
        const char *cell = qd_csv_field(&h->records[index], c);
        if (h->texts[c] <= h->numbers[c] || !is_text(cell))
            continue;
        if (qd_field_identifies(cell))
            return true;
        for (int i = index + 1; i < h->count; i++)
            if (strcmp(qd_csv_field(&h->records[i], c), cell) == 0 && tally_of(h, i).numbers &&
                !tally_of(h, i).texts)
                return true;
    }
    return false;
}

/* The header, or else the first row. */
static int skip_titles(const head *h)
{
    int limit = QD_MIN(h->count - 1, MOST_TITLES), start = 0;
    while (start < limit && is_title(h, start))
        start++;
    /* A title may be as wide as the table. Then the header follows, before the first number. */
    if (tally_of(h, start).numbers && h->records[start].count == h->width)
        return start;
    for (int i = start + 1; i < limit; i++) {
        tally t = tally_of(h, i);
        if (t.numbers && !is_title(h, i))
            break;
        if (t.texts && t.filled >= tally_of(h, start).filled && !holds_values(h, i))
            start = i;
    }
    return start;
}

static bool recurs(const head *h, int start, int index, int column)
{
    const char *cell = qd_csv_field(&h->records[index], column);
    for (int i = start + 1; i < h->count; i++)
        if (i != index && strcmp(qd_csv_field(&h->records[i], column), cell) == 0)
            return true;
    return false;
}

/* The names that pandas gives columns that have none. */
static bool counts_from_zero(const head *h, int index)
{
    const qd_csv_record *record = &h->records[index];
    int unnamed_index = !*record->cells[0];
    int64_t number = 0;
    for (int c = unnamed_index; c < record->count; c++)
        if (!qd_parse_integer(record->cells[c], c - unnamed_index, c - unnamed_index, &number))
            return false;
    return record->count > 3 || (record->count > 1 && !later_cells_are(h, is_whole_number));
}

/* `expected` is whether networks were trained on the table with a header. */
static bool is_header(const head *h, int index, bool expected)
{
    tally t = tally_of(h, index);
    if (t.texts || counts_from_zero(h, index))
        return true;
    /* Names may be numbers, such as years. A column of categories then tells: its name is the only
     * cell that occurs once. */
    bool stands_out = !t.numbers && is_text(h->records[index].cells[0]);
    for (int c = 0; c < h->width; c++) {
        if (h->texts[c] <= h->numbers[c])
            continue;
        if (recurs(h, index, index, c) ||
            (!expected && qd_field_identifies(qd_csv_field(&h->records[index], c))))
            return false;
        int i = index + 1;
        while (i < h->count && recurs(h, index, i, c))
            i++;
        stands_out |= i == h->count;
    }
    return stands_out;
}

static bool name_fields(const head *h, const qd_csv_record *header, qd_rows *rows, qd_error *err)
{
    for (int c = header->count; c < h->width; c++)
        if (h->numbers[c] || h->texts[c])
            return qd_reject(err,
                             "the header at line %zu has %d names, but the rows have %d cells; "
                             "give every column a name",
                             header->line, header->count, h->width);
    for (int c = 0; c < header->count; c++) {
        qd_field *field = &rows->fields[c];
        if (strlen(header->cells[c]) >= sizeof field->name)
            return qd_reject(err, "the name of column %d is over %zu bytes", c + 1,
                             sizeof field->name - 1);
        if (*header->cells[c])
            snprintf(field->name, sizeof field->name, "%s", header->cells[c]);
    }
    return true;
}

static bool find_layout(head *h, qd_csv_dialect *layout, qd_rows *rows, qd_reader *reader,
                        qd_error *err)
{
    const qd_dataloader_settings *settings = &reader->settings;
    qd_csv_file *file = &layout->file;
    if ((!file->delimiter && !find_delimiter(h, file, settings->decimal, err)) ||
        !read_head(h, *file, file->delimiter, err))
        return false;
    if (!h->count)
        return qd_reject(err, "the file is empty");
    if (!profile_head(h, err))
        return false;
    int start = skip_titles(h);
    const qd_csv_record *first = &h->records[start];
    bool header = settings->header == QD_HEADER_AUTO
                      ? is_header(h, start, qd_json_flag(reader->trained, "header"))
                      : settings->header == QD_HEADER_PRESENT;
    layout->width = QD_MAX(h->width, first->count);
    layout->first_line = first->line + header;
    if (!qd_rows_init(rows, layout->width, err))
        return false;
    rows->header = header;
    if (start)
        qd_note(reader, QD_LOG_INFO, "passed over the title above line %zu", first->line);
    tally t = tally_of(h, start);
    if (settings->header == QD_HEADER_AUTO && (!header || t.numbers || !t.texts))
        qd_note(reader, QD_LOG_INFO, "taking line %zu for %s; dataloader.header can say otherwise",
                first->line, header ? "the header" : "a row, not a header");
    return !header || name_fields(h, first, rows, err);
}

bool qd_csv_find_dialect(qd_csv_dialect *layout, qd_rows *rows, qd_reader *reader, qd_error *err)
{
    *layout = (qd_csv_dialect){{qd_data_files_file(&reader->source, 0), reader->settings.encoding,
                                reader->settings.delimiter, reader->one_hot}};
    *rows = (qd_rows){0};
    head h = {0};
    bool ok = find_layout(&h, layout, rows, reader, err);
    head_release(&h);
    return ok;
}
