/* CSV and TSV tables. The file is read several times rather than held: for the columns' types, for
 * their categories, for their scales, and to encode it. */
#include "master/data/source/readers.h"
#include "master/data/table/categories.h"
#include "master/data/table/column_types.h"
#include "master/data/table/csv_dialect.h"
#include "master/data/table/csv_field.h"
#include "master/data/table/csv_notes.h"
#include "master/data/table/identifiers.h"
#include "master/data/table/trained_columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    bool declared; /* a category by the config's word, so NA is one of its values */
    size_t missing;
    qd_categories categories;
} column;

typedef struct table table;
typedef bool row_handler(table *t, const qd_csv_record *row, qd_error *err);

struct table {
    qd_reader *reader;
    qd_csv_dialect layout;
    qd_csv_notes ending;
    qd_rows rows;
    qd_column_profile *profiles; /* these three by field */
    column *columns;
    double *values;

    row_handler *handle; /* of the current pass, as are the rest */
    size_t complete, incomplete, first_incomplete_line, notes, first_note_line;
    size_t empty, empty_at_the_end; /* rows that are left out for having only blanks */
    qd_row_sink *sink;
    void *context;
};

static bool take_record(void *context, const qd_csv_record *row, qd_error *err)
{
    table *t = context;
    if (row->line < t->layout.first_line)
        return true;
    int blanks = 0;
    while (blanks < row->count && !*row->cells[blanks])
        blanks++;
    bool whole = row->count == t->layout.width;
    if (blanks == row->count && !(whole && t->ending.totals == QD_TOTALS_KEEP)) {
        t->empty_at_the_end += whole;
        return true;
    }
    t->empty += t->empty_at_the_end;
    t->empty_at_the_end = 0;
    if (qd_csv_is_note(&t->ending, row)) {
        if (!t->notes++)
            t->first_note_line = row->line;
        return true;
    }
    for (int i = t->layout.width; i < row->count; i++)
        if (*row->cells[i])
            return qd_reject(err,
                             "line %zu has %d cells, but the table has %d columns; a cell that "
                             "holds the delimiter needs quotes",
                             row->line, row->count, t->layout.width);
    return t->handle(t, row, err);
}

static bool pass(table *t, row_handler *handle, qd_error *err)
{
    t->handle = handle;
    t->complete = t->incomplete = t->notes = t->empty = t->empty_at_the_end = 0;
    for (int i = 0; i < t->rows.count; i++)
        t->columns[i].missing = 0;
    qd_csv_file file = t->layout.file;
    file.with_empty = true;
    return qd_csv_read(file, take_record, t, err);
}

static const char *cell_of(const table *t, const qd_csv_record *row, int field)
{
    return qd_csv_field(row, t->rows.fields[field].index);
}

static bool profile_row(table *t, const qd_csv_record *row, qd_error *err)
{
    for (int i = 0; i < t->rows.count; i++)
        if (!qd_column_profile_add(&t->profiles[i], cell_of(t, row, i), row->line, err))
            return false;
    t->complete++;
    return true;
}

static void add_identifier(qd_rows *rows, const qd_field *field, int learnt_before)
{
    if (!rows->identifiers)
        rows->identifiers = cJSON_CreateArray();
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddStringToObject(entry, "name", field->name);
    cJSON_AddNumberToObject(entry, "place", learnt_before + cJSON_GetArraySize(rows->identifiers));
    cJSON_AddStringToObject(entry, "pattern", field->pattern);
    cJSON_AddItemToArray(rows->identifiers, entry);
}

static bool declare_sequences(table *t, qd_error *err)
{
    const qd_dataloader_settings *settings = &t->reader->settings;
    if (!*settings->sequence_id && !*settings->sequence_time)
        return true;
    if (!*settings->sequence_id || !*settings->sequence_time || !t->reader->one_hot)
        return qd_reject(err, "a long table needs both dataloader.sequence_id and sequence_time, "
                              "and dataloader.scaling: one_hot");
    int id = qd_rows_find(&t->rows, settings->sequence_id, err);
    if (id < 0)
        return qd_wrap(err, "dataloader.sequence_id");
    t->rows.fields[id].type = QD_COLUMN_IDENTIFIER;
    int time = qd_rows_find(&t->rows, settings->sequence_time, err);
    t->rows.is_long = true;
    return time >= 0 || qd_wrap(err, "dataloader.sequence_time");
}

/* Rows in runs of one id, beside dates or times, are probably sequences. */
static void suggest_sequences(const table *t)
{
    const qd_field *id = NULL, *time = NULL;
    for (int i = t->rows.count; i--;) {
        const qd_field *field = &t->rows.fields[i];
        size_t runs = t->complete - t->profiles[i].unchanged;
        if ((field->type == QD_COLUMN_IDENTIFIER || qd_names_codes(field->name)) && runs >= 10 &&
            3 * runs <= t->complete)
            id = field;
        else if (field->type == QD_COLUMN_DATE || qd_names_times(field->name))
            time = field;
    }
    if (id && time && !t->rows.is_long)
        qd_note(t->reader, QD_LOG_WARNING,
                "each row is learnt on its own. If the rows of one \"%s\" are a sequence, set "
                "dataloader.sequence_id to \"%s\" and dataloader.sequence_time to \"%s\"",
                id->name, id->name, time->name);
}

static bool profile_columns(table *t, qd_error *err)
{
    for (int i = 0; i < t->rows.count; i++) {
        t->columns[i].declared = t->rows.fields[i].type == QD_COLUMN_CATEGORY;
        t->profiles[i].one_hot = t->reader->one_hot;
    }
    bool semicolons = t->layout.width > 1 && t->layout.file.delimiter == ';';
    bool ok = pass(t, profile_row, err) &&
              qd_identifiers_find(&t->rows, t->profiles, t->reader, err) &&
              (!t->reader->one_hot ||
               qd_column_profile_find_dates(t->profiles, &t->rows, t->reader, err)) &&
              qd_column_profile_conclude(t->profiles, &t->rows, semicolons, t->reader, err);
    for (int i = 0; i < t->rows.count; i++)
        qd_categories_release(&t->profiles[i].values);
    if (ok && t->reader->one_hot)
        suggest_sequences(t);
    return ok;
}

/* The id comes last, where it does not shift the places of the identifiers. */
static bool keep_sequence_id(table *t, qd_field id, qd_error *err)
{
    qd_rows *rows = &t->rows;
    qd_error absent;
    rows->sequence_time = qd_rows_find(rows, t->reader->settings.sequence_time, &absent);
    if (rows->sequence_time < 0 || rows->fields[rows->sequence_time].type == QD_COLUMN_CATEGORY)
        return qd_reject(err, "dataloader.sequence_time: \"%s\" must hold dates or numbers",
                         t->reader->settings.sequence_time);
    rows->sequence_id = rows->count++;
    rows->fields[rows->sequence_id] = id;
    t->columns[rows->sequence_id] = (column){0};
    return true;
}

static bool keep_learnt_columns(table *t, qd_error *err)
{
    int kept = 0;
    qd_field id = {0};
    for (int i = 0; i < t->rows.count; i++) {
        const qd_field *field = &t->rows.fields[i];
        if (field->type == QD_COLUMN_IDENTIFIER) {
            add_identifier(&t->rows, field, kept);
            id = strcmp(field->name, t->reader->settings.sequence_id) == 0 ? *field : id;
        } else if (field->type != QD_COLUMN_IGNORE) {
            t->profiles[kept] = t->profiles[i];
            t->columns[kept] = t->columns[i];
            t->rows.fields[kept++] = *field;
        } else if (t->complete && !qd_field_is_nameless(field)) {
            qd_note(t->reader, QD_LOG_WARNING, "left out column \"%s\", which is empty",
                    field->name);
        }
    }
    t->rows.count = kept;
    if (!kept && t->rows.identifiers)
        return qd_reject(err, "all its columns are identifiers, so there is nothing to learn");
    if (!kept || !t->complete)
        return qd_reject(err, "it has no rows of values");
    return !t->rows.is_long || keep_sequence_id(t, id, err);
}

/* Only a one-hot table can learn blanks. */
static bool is_complete(table *t, const qd_csv_record *row)
{
    bool complete = true;
    for (int i = 0; !t->reader->one_hot && i < t->rows.count; i++) {
        const char *cell = cell_of(t, row, i);
        bool missing =
            t->columns[i].declared
                ? !*cell
                : qd_field_is_missing(cell, t->rows.fields[i].type != QD_COLUMN_CATEGORY);
        t->columns[i].missing += missing;
        complete &= !missing;
    }
    t->complete += complete;
    if (!complete && !t->incomplete++)
        t->first_incomplete_line = row->line;
    return complete;
}

static bool count_row(table *t, const qd_csv_record *row, qd_error *err)
{
    if (!is_complete(t, row))
        return true;
    for (int i = 0; i < t->rows.count; i++)
        if (t->rows.fields[i].type == QD_COLUMN_CATEGORY &&
            !qd_categories_add(&t->columns[i].categories, cell_of(t, row, i), row->line, err))
            return false;
    return true;
}

static void warn_of_twins(const table *t, int field)
{
    const qd_categories *c = &t->columns[field].categories;
    for (int i = 0; i < c->count; i++)
        for (int j = 0; j < i; j++)
            if (qd_fields_look_alike(c->ranked[j], c->ranked[i])) {
                qd_note(t->reader, QD_LOG_WARNING,
                        "column \"%s\": the values at lines %zu and %zu differ only in case, "
                        "spaces or a full stop, and count as different categories",
                        t->rows.fields[field].name, qd_categories_line(c, c->ranked[j]),
                        qd_categories_line(c, c->ranked[i]));
                return;
            }
}

static bool is_too_varied(const column *c, size_t rows)
{
    return c->declared ? c->categories.count > QD_MOST_CATEGORIES
                       : qd_categories_too_varied(&c->categories, rows);
}

static bool refuse_too_varied(const table *t, qd_error *err)
{
    qd_bytes names = {0}, setting = {0};
    int count = 0;
    for (int i = 0; i < t->rows.count; i++) {
        if (!is_too_varied(&t->columns[i], t->complete))
            continue;
        const char *comma = count++ ? ", " : "", *name = t->rows.fields[i].name;
        qd_bytes_printf(&names, "%s\"%s\"", comma, name);
        qd_bytes_printf(&setting, "%s\"%s\": ignore", comma, name);
    }
    if (count)
        qd_error_set(err, QD_BAD_INPUT,
                     "column%s %.600s hold%s texts that are too varied to be "
                     "learnt. Set dataloader.columns to {%.900s}; or to `identifier` for made-up "
                     "values; or to `category` for one with at most %d different values",
                     qd_plural(count), qd_bytes_text(&names), count == 1 ? "s" : "",
                     qd_bytes_text(&setting), QD_MOST_CATEGORIES);
    qd_bytes_release(&names);
    qd_bytes_release(&setting);
    return !count;
}

static bool report_omissions(const table *t, qd_error *err)
{
    int worst = 0;
    for (int i = 1; i < t->rows.count; i++)
        worst = t->columns[i].missing > t->columns[worst].missing ? i : worst;
    const char *name = t->rows.fields[worst].name;
    if (!t->complete)
        return qd_reject(err,
                         "every row has missing values, most in column \"%s\"; dataloader.columns "
                         "can leave it out",
                         name);
    if (t->incomplete)
        qd_note(t->reader, QD_LOG_WARNING,
                "left out %zu row%s with missing values, the first at line %zu; column \"%s\" "
                "lacks the most (%zu). With dataloader.scaling: one_hot, blanks are learnt",
                t->incomplete, qd_plural(t->incomplete), t->first_incomplete_line, name,
                t->columns[worst].missing);
    /* A few only space out a spreadsheet. */
    if (t->empty > 2 + t->complete / 50)
        qd_note(t->reader, QD_LOG_WARNING,
                "left out %zu rows that are blank in every column; if they are data, set "
                "dataloader.totals to keep",
                t->empty);
    if (t->notes)
        qd_note(t->reader, QD_LOG_WARNING,
                "left out %zu line%s of notes, totals or repeated names, the first at line %zu",
                t->notes, qd_plural(t->notes), t->first_note_line);
    return true;
}

static void name_categories(const table *t)
{
    qd_bytes names = {0};
    for (int i = 0; i < t->rows.count; i++)
        if (t->columns[i].categories.count)
            qd_bytes_printf(&names, "%s\"%s\"",
                            names.size ? ", "
                                       : "; these are learnt as categories, with every value: ",
                            t->rows.fields[i].name);
    qd_note(t->reader, QD_LOG_INFO,
            "the networks will hold values of each column that they learn%s. If one identifies "
            "people, set dataloader.columns to {NAME: identifier}",
            qd_bytes_text(&names));
    qd_bytes_release(&names);
}

static bool find_categories(table *t, qd_error *err)
{
    bool adopts = t->reader->one_hot && t->reader->trained;
    if (!pass(t, count_row, err) || !report_omissions(t, err) ||
        (!adopts && !refuse_too_varied(t, err)))
        return false;
    for (int i = 0; i < t->rows.count; i++) {
        qd_categories *categories = &t->columns[i].categories;
        if (!categories->count)
            continue;
        if (!qd_categories_rank(categories, err))
            return false;
        warn_of_twins(t, i);
        if (!qd_trained_categories(categories, t->reader, t->rows.fields[i].name, err))
            return false;
        t->rows.fields[i].categories = categories->ranked;
    }
    if (!adopts)
        name_categories(t);
    return true;
}

static bool convert_cell(const table *t, int index, const char *cell, double *value)
{
    const qd_field *field = &t->rows.fields[index];
    const qd_categories *categories = &t->columns[index].categories;
    *value = NAN;
    if (field->type == QD_COLUMN_IDENTIFIER) {
        *value = (double)qd_text_hash(cell);
        return *cell;
    }
    if (categories->count) {
        int found = qd_categories_find(categories, cell);
        *value = found < 0 ? categories->count : found;
        return found >= 0 || (t->reader->one_hot && t->reader->trained);
    }
    if (qd_field_is_missing(cell, true))
        return true;
    if (field->type == QD_COLUMN_DATE)
        return qd_date_parse(field->spelling.format, cell, value);
    int decimal = t->profiles[index].decimal;
    return qd_field_parse(cell, decimal, value) ||
           qd_field_parse(qd_field_without_unit(cell).text, decimal, value);
}

static bool reject_cell(const qd_field *field, size_t line, qd_error *err)
{
    if (field->type == QD_COLUMN_DATE)
        return qd_reject(err,
                         "line %zu, column \"%s\": the cell is no date that exists and is spelt as "
                         "%s is. Correct or empty it",
                         line, field->name, qd_date_write(field->spelling.format, 1e9).text);
    if (field->type == QD_COLUMN_IDENTIFIER)
        return qd_reject(err, "line %zu, column \"%s\": the row belongs to no sequence", line,
                         field->name);
    return qd_reject(err, "line %zu changed while the file was being read", line);
}

static bool convert_row(table *t, const qd_csv_record *row, qd_error *err)
{
    if (!is_complete(t, row))
        return true;
    for (int i = 0; i < t->rows.count; i++)
        if (!convert_cell(t, i, cell_of(t, row, i), &t->values[i]))
            return reject_cell(&t->rows.fields[i], row->line, err);
    return t->sink(t->context, t->values, err);
}

static bool pass_over_table(void *source, qd_row_sink *sink, void *context, qd_error *err)
{
    table *t = source;
    t->sink = sink;
    t->context = context;
    return pass(t, convert_row, err);
}

bool qd_read_table(qd_reader *reader, qd_error *err)
{
    table t = {.reader = reader};
    bool ok = qd_csv_find_dialect(&t.layout, &t.rows, reader, err) &&
              qd_rows_choose(&t.rows, &reader->settings.columns, err) &&
              qd_trained_fields(&t.rows, reader, err) && declare_sequences(&t, err);
    t.ending = (qd_csv_notes){&t.layout, &t.rows, reader->settings.totals};
    ok = ok && qd_csv_notes_find(&t.ending, reader, err);
    if (ok) {
        t.profiles = qd_alloc(t.rows.count, sizeof *t.profiles, err);
        t.columns = qd_alloc(t.rows.count, sizeof *t.columns, err);
        t.values = qd_alloc(t.rows.count, sizeof *t.values, err);
    }
    ok = ok && t.profiles && t.columns && t.values && profile_columns(&t, err) &&
         keep_learnt_columns(&t, err) && find_categories(&t, err) &&
         qd_rows_write(&t.rows, pass_over_table, &t, reader, err);
    for (int i = 0; t.columns && i < t.rows.count; i++)
        qd_categories_release(&t.columns[i].categories);
    free(t.profiles);
    free(t.columns);
    free(t.values);
    free(t.rows.fields);
    cJSON_Delete(t.rows.identifiers);
    return ok;
}
