#include "master/data/table/column_types.h"

#include "master/data/table/csv_field.h"
#include "master/data/table/identifiers.h"

#include <fnmatch.h>
#include <string.h>

enum { FEWEST_IDS = 10 };

static void count_example(qd_field_example *example, const char *cell, size_t line)
{
    if (example->count++)
        return;
    example->line = line;
    snprintf(example->text, sizeof example->text, "%s", cell);
}

bool qd_column_profile_add(qd_column_profile *survey, const char *cell, size_t line, qd_error *err)
{
    if (qd_field_is_missing(cell, true))
        return true;
    double with_point = 0, with_comma = 0;
    bool point = qd_field_parse(cell, '.', &with_point);
    bool comma = qd_field_parse(cell, ',', &with_comma);
    if (!point && !comma) {
        /* A message may be passed on, and a remark or an address may be about a person. */
        bool quoted = !survey->texts.count && !strchr(cell, ' ') && !qd_field_identifies(cell);
        count_example(&survey->texts, quoted ? cell : "", line);
        if (qd_field_has_unit(cell))
            count_example(&survey->units, cell, line);
        return qd_categories_add(&survey->values, cell, line, err);
    }
    if (point != comma)
        count_example(point ? &survey->need_point : &survey->need_comma, cell, line);
    else if (with_point != with_comma)
        count_example(&survey->ambiguous, cell, line);
    else if (qd_field_is_code(cell))
        count_example(&survey->codes, cell, line);
    survey->steps_of_one += survey->numbers && with_point == survey->last + 1;
    survey->last = with_point;
    survey->numbers++;
    int known = survey->values.count;
    if (known >= QD_KEPT_NUMBERS)
        return true;
    bool ok = qd_categories_add(&survey->values, cell, line, err);
    survey->repeats |= survey->values.count == known;
    return ok;
}

bool qd_column_profile_counts_rows(const qd_column_profile *survey)
{
    return survey->numbers >= FEWEST_IDS && survey->steps_of_one == (double)survey->numbers - 1;
}

static bool may_hold_numbers(const qd_field *field)
{
    return field->type != QD_COLUMN_CATEGORY && field->type != QD_COLUMN_IDENTIFIER;
}

static bool reject_cell(const qd_field *field, const qd_field_example *cell, const char *problem,
                        qd_error *err)
{
    if (!*cell->text)
        return qd_reject(err, "line %zu, column \"%s\": the cell %s", cell->line, field->name,
                         problem);
    return qd_reject(err, "line %zu, column \"%s\": \"%s\" %s", cell->line, field->name, cell->text,
                     problem);
}

static bool choose_type(const qd_column_profile *survey, qd_field *field, qd_error *err)
{
    if (!may_hold_numbers(field))
        return true;
    if (2 * survey->units.count > survey->texts.count)
        return reject_cell(field, &survey->units,
                           "has a unit. Save the column as plain numbers, or make it a category "
                           "in dataloader.columns",
                           err);
    if (survey->texts.count &&
        (field->type != QD_COLUMN_AUTO || survey->numbers > survey->texts.count))
        return reject_cell(field, &survey->texts,
                           "is not a number. Correct or empty it, or make the column a category "
                           "in dataloader.columns",
                           err);
    if (survey->texts.count || (survey->codes.count && field->type == QD_COLUMN_AUTO))
        field->type = QD_COLUMN_CATEGORY;
    else if (!survey->numbers)
        field->type = QD_COLUMN_IGNORE;
    return true;
}

/* `elsewhere` is the mark that the table's other columns agree on, or 0. */
static bool choose_mark(qd_column_profile *survey, const qd_field *field, int given, int elsewhere,
                        bool semicolons, qd_error *err)
{
    bool point = survey->need_point.count >= survey->need_comma.count;
    int own = survey->need_point.count || survey->need_comma.count ? (point ? '.' : ',') : 0;
    int mark = given ? given : (own ? own : elsewhere);
    const qd_field_example *doubtful = &survey->ambiguous;
    if (!mark && doubtful->count) {
        /* Spreadsheets use semicolons exactly where the decimal mark is the comma. */
        mark = semicolons ? ',' : '.';
        if (!strchr(doubtful->text, mark))
            return reject_cell(field, doubtful,
                               "could hold decimals or thousands; set dataloader.decimal to point "
                               "or comma",
                               err);
    }
    survey->decimal = mark ? mark : '.';
    const qd_field_example *misfit = mark == ',' ? &survey->need_point : &survey->need_comma;
    return !misfit->count ||
           reject_cell(field, misfit,
                       given ? "does not have the mark that dataloader.decimal names"
                             : "does not have the decimal mark of the column's other numbers",
                       err);
}

static bool looks_like_ids(const qd_column_profile *survey, const char *name)
{
    bool named_so = !strcasecmp(name, "id") || !fnmatch("*[ _.-]id", name, FNM_CASEFOLD) ||
                    !fnmatch("*[a-z]I[Dd]", name, 0);
    return (named_so && survey->numbers >= FEWEST_IDS) || qd_column_profile_counts_rows(survey);
}

bool qd_column_profile_conclude(qd_column_profile *surveys, qd_rows *rows, bool semicolons,
                                qd_reader *reader, qd_error *err)
{
    bool points = false, commas = false;
    for (int i = 0; i < rows->count; i++) {
        if (!choose_type(&surveys[i], &rows->fields[i], err))
            return false;
        points |= may_hold_numbers(&rows->fields[i]) && surveys[i].need_point.count;
        commas |= may_hold_numbers(&rows->fields[i]) && surveys[i].need_comma.count;
    }
    int agreed = points == commas ? 0 : (points ? '.' : ',');
    for (int i = 0; i < rows->count; i++) {
        const qd_field *field = &rows->fields[i];
        if (!may_hold_numbers(field))
            continue;
        if (!choose_mark(&surveys[i], field, reader->settings.decimal, agreed, semicolons, err))
            return false;
        if (field->type == QD_COLUMN_AUTO && looks_like_ids(&surveys[i], field->name))
            qd_note(
                reader, QD_LOG_WARNING,
                "column \"%s\" looks like ids, and is learnt as numbers. Set dataloader.columns to "
                "{\"%s\": category} to keep to its real values, or to `identifier` for made-up "
                "ones",
                field->name, field->name);
    }
    return true;
}
