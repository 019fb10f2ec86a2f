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

bool qd_column_profile_add(qd_column_profile *profile, const char *cell, size_t line, qd_error *err)
{
    if (qd_field_is_missing(cell, true))
        return true;
    double with_point = 0, with_comma = 0;
    bool point = qd_field_parse(cell, '.', &with_point);
    bool comma = qd_field_parse(cell, ',', &with_comma);
    if (!point && !comma) {
        /* A message may be passed on, and a remark or an address may be about a person. */
        bool quoted = !profile->texts.count && !strchr(cell, ' ') && !qd_field_identifies(cell);
        count_example(&profile->texts, quoted ? cell : "", line);
        if (qd_field_has_unit(cell))
            count_example(&profile->units, cell, line);
        return qd_categories_add(&profile->values, cell, line, err);
    }
    if (point != comma)
        count_example(point ? &profile->need_point : &profile->need_comma, cell, line);
    else if (with_point != with_comma)
        count_example(&profile->ambiguous, cell, line);
    else if (qd_field_is_code(cell))
        count_example(&profile->codes, cell, line);
    profile->steps_of_one += profile->numbers && with_point == profile->last + 1;
    profile->last = with_point;
    profile->numbers++;
    int known = profile->values.count;
    if (known >= QD_KEPT_NUMBERS)
        return true;
    bool ok = qd_categories_add(&profile->values, cell, line, err);
    profile->repeats |= profile->values.count == known;
    return ok;
}

bool qd_column_profile_counts_rows(const qd_column_profile *profile)
{
    return profile->numbers >= FEWEST_IDS && profile->steps_of_one == (double)profile->numbers - 1;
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

static bool choose_type(const qd_column_profile *profile, qd_field *field, qd_error *err)
{
    if (!may_hold_numbers(field))
        return true;
    if (2 * profile->units.count > profile->texts.count)
        return reject_cell(field, &profile->units,
                           "has a unit. Save the column as plain numbers, or make it a category "
                           "in dataloader.columns",
                           err);
    if (profile->texts.count &&
        (field->type != QD_COLUMN_AUTO || profile->numbers > profile->texts.count))
        return reject_cell(field, &profile->texts,
                           "is not a number. Correct or empty it, or make the column a category "
                           "in dataloader.columns",
                           err);
    if (profile->texts.count || (profile->codes.count && field->type == QD_COLUMN_AUTO))
        field->type = QD_COLUMN_CATEGORY;
    else if (!profile->numbers)
        field->type = QD_COLUMN_IGNORE;
    return true;
}

/* `elsewhere` is the mark that the table's other columns agree on, or 0. */
static bool choose_mark(qd_column_profile *profile, const qd_field *field, int given, int elsewhere,
                        bool semicolons, qd_error *err)
{
    bool point = profile->need_point.count >= profile->need_comma.count;
    int own = profile->need_point.count || profile->need_comma.count ? (point ? '.' : ',') : 0;
    int mark = given ? given : (own ? own : elsewhere);
    const qd_field_example *doubtful = &profile->ambiguous;
    if (!mark && doubtful->count) {
        /* Spreadsheets use semicolons exactly where the decimal mark is the comma. */
        mark = semicolons ? ',' : '.';
        if (!strchr(doubtful->text, mark))
            return reject_cell(field, doubtful,
                               "could hold decimals or thousands; set dataloader.decimal to point "
                               "or comma",
                               err);
    }
    profile->decimal = mark ? mark : '.';
    const qd_field_example *misfit = mark == ',' ? &profile->need_point : &profile->need_comma;
    return !misfit->count ||
           reject_cell(field, misfit,
                       given ? "does not have the mark that dataloader.decimal names"
                             : "does not have the decimal mark of the column's other numbers",
                       err);
}

static bool looks_like_ids(const qd_column_profile *profile, const char *name)
{
    bool named_so = !strcasecmp(name, "id") || !fnmatch("*[ _.-]id", name, FNM_CASEFOLD) ||
                    !fnmatch("*[a-z]I[Dd]", name, 0);
    return (named_so && profile->numbers >= FEWEST_IDS) || qd_column_profile_counts_rows(profile);
}

bool qd_column_profile_conclude(qd_column_profile *profiles, qd_rows *rows, bool semicolons,
                                qd_reader *reader, qd_error *err)
{
    bool points = false, commas = false;
    for (int i = 0; i < rows->count; i++) {
        if (!choose_type(&profiles[i], &rows->fields[i], err))
            return false;
        points |= may_hold_numbers(&rows->fields[i]) && profiles[i].need_point.count;
        commas |= may_hold_numbers(&rows->fields[i]) && profiles[i].need_comma.count;
    }
    int agreed = points == commas ? 0 : (points ? '.' : ',');
    for (int i = 0; i < rows->count; i++) {
        const qd_field *field = &rows->fields[i];
        if (!may_hold_numbers(field))
            continue;
        if (!choose_mark(&profiles[i], field, reader->settings.decimal, agreed, semicolons, err))
            return false;
        if (field->type == QD_COLUMN_AUTO && looks_like_ids(&profiles[i], field->name))
            qd_note(
                reader, QD_LOG_WARNING,
                "column \"%s\" looks like ids, and is learnt as numbers. Set dataloader.columns to "
                "{\"%s\": category} to keep to its real values, or to `identifier` for made-up "
                "ones",
                field->name, field->name);
    }
    return true;
}
