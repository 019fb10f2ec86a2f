#include "master/data/table/column_types.h"

#include "master/data/table/csv_field.h"
#include "master/data/table/identifiers.h"

#include <fnmatch.h>
#include <string.h>

enum { FEWEST_IDS = 10, FEW_VALUES = 20, FEWEST_REPEATED_TEXTS = 5, LONGEST_LABEL = 12 };

static void count_example(qd_field_example *example, const char *cell, size_t line)
{
    if (example->count++)
        return;
    example->line = line;
    snprintf(example->text, sizeof example->text, "%s", cell);
}

/* FNV-1a. */
uint64_t qd_text_hash(const char *text)
{
    uint64_t hash = 0xCBF29CE484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001B3;
    return (hash ^ hash >> 53) & ((UINT64_C(1) << 53) - 1);
}

/* Samples get the column's mark for a blank, if it has only one. */
static void count_blank(qd_column_profile *profile, const char *cell)
{
    char *mark = profile->spelling.blank;
    if (!profile->blanks++)
        snprintf(mark, sizeof profile->spelling.blank, "%s", cell);
    if (strcmp(mark, cell) != 0)
        *mark = '\0';
}

/* The first number with a unit gives the column's. One with another unit stays a text. */
static bool take_unit(qd_spelling *own, const qd_field_number *number)
{
    if (!(*number->prefix || *number->suffix) || !qd_field_is_number(number->text))
        return false;
    if (!*own->prefix && !*own->suffix) {
        memcpy(own->prefix, number->prefix, sizeof own->prefix);
        memcpy(own->suffix, number->suffix, sizeof own->suffix);
    }
    return strcmp(own->prefix, number->prefix) == 0 && strcmp(own->suffix, number->suffix) == 0;
}

bool qd_column_profile_add(qd_column_profile *profile, const char *cell, size_t line, qd_error *err)
{
    if (qd_field_is_missing(cell, true)) {
        count_blank(profile, cell);
        return true;
    }
    qd_field_number bare;
    if (profile->one_hot) {
        uint64_t hash = qd_text_hash(cell);
        profile->unchanged += hash == profile->previous;
        profile->previous = hash;
        qd_date_profile_add(&profile->dates, cell);
    }
    if (profile->one_hot && qd_field_has_unit(cell)) {
        bare = qd_field_without_unit(cell);
        cell = take_unit(&profile->spelling, &bare) ? bare.text : cell;
    }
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
    return field->type != QD_COLUMN_CATEGORY && field->type != QD_COLUMN_IDENTIFIER &&
           field->type != QD_COLUMN_DATE;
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

static bool name_matches(const char *name, const char *pattern)
{
    return !fnmatch(pattern, name, FNM_CASEFOLD | FNM_EXTMATCH);
}

static qd_date_finding date_finding(const qd_column_profile *profile, const qd_field *field,
                                    qd_day_order order, char *format, qd_day_order *shown)
{
    bool declared = field->type == QD_COLUMN_DATE ||
                    name_matches(field->name, "*@(date|datum|month|period|yyyy|timestamp)*");
    *shown = QD_DAY_ORDER_UNKNOWN;
    return declared || (field->type == QD_COLUMN_AUTO && !field->is_text)
               ? qd_date_profile_conclude(&profile->dates, order, declared, format, shown)
               : QD_NO_DATES;
}

/* A column whose own cells do not tell follows the setting, or else the table's other dates. */
bool qd_column_profile_find_dates(const qd_column_profile *profiles, qd_rows *rows,
                                  const qd_reader *reader, qd_error *err)
{
    bool proven[QD_MONTH_FIRST + 1] = {0};
    char format[QD_DATE_FORMAT_SIZE];
    qd_day_order shown, order = reader->settings.dates;
    for (int i = 0; i < rows->count; i++)
        if (date_finding(&profiles[i], &rows->fields[i], order, format, &shown) == QD_DATES)
            proven[shown] = true;
    if (!order && proven[QD_DAY_FIRST] != proven[QD_MONTH_FIRST])
        order = proven[QD_DAY_FIRST] ? QD_DAY_FIRST : QD_MONTH_FIRST;
    for (int i = 0; i < rows->count; i++) {
        qd_field *field = &rows->fields[i];
        bool declared = field->type == QD_COLUMN_DATE;
        if (*field->spelling.format || (!declared && field->type != QD_COLUMN_AUTO))
            continue;
        qd_date_finding finding = date_finding(&profiles[i], field, order, format, &shown);
        if (finding == QD_DATES_AMBIGUOUS)
            return qd_reject(
                err,
                "column \"%s\" has dates whose day and month cannot be told apart; set "
                "dataloader.dates to day_first or month_first",
                field->name);
        bool few = !declared && profiles[i].values.count <= FEW_VALUES;
        if ((finding == QD_DATES_MIXED && !few) || (declared && finding == QD_NO_DATES))
            return qd_reject(
                err,
                "column \"%s\" has %s. Save it as dates such as 2021-03-07, or make it "
                "a category in dataloader.columns",
                field->name,
                finding == QD_NO_DATES ? "no dates of a known spelling"
                                       : "dates in several spellings");
        if (finding == QD_DATES) {
            field->type = QD_COLUMN_DATE;
            memcpy(field->spelling.format, format, sizeof format);
        }
    }
    return true;
}

bool qd_names_codes(const char *name)
{
    return name_matches(name, "?(*[ _.-])@(id|code|zip|zipcode|postcode|plz|fips)") ||
           !fnmatch("*[a-z]@(Id|ID|Code)", name, FNM_EXTMATCH);
}

bool qd_names_times(const char *name)
{
    return name_matches(name, "?(*[ _.-])@(t|time|step|day|days|week|month|year|visit|wave|hour)");
}

static void take_spelling(const qd_column_profile *profile, qd_field *field)
{
    qd_spelling spelling = profile->spelling;
    memcpy(spelling.format, field->spelling.format, sizeof spelling.format);
    field->spelling = field->type == QD_COLUMN_CATEGORY ? (qd_spelling){""} : spelling;
}

/* As 0, 1, 2 and 3+ are. A longer text among numbers is a remark, and may be about a person. */
static bool is_a_scale(const qd_column_profile *profile)
{
    const qd_categories *values = &profile->values;
    if (!profile->one_hot || values->count > FEW_VALUES || profile->units.count ||
        profile->texts.count < FEWEST_REPEATED_TEXTS)
        return false;
    for (int i = 0; i < values->count; i++)
        if (strlen(qd_categories_name(values, i)) > LONGEST_LABEL ||
            qd_field_identifies(qd_categories_name(values, i)))
            return false;
    return true;
}

static bool choose_type(const qd_column_profile *profile, qd_field *field, bool named,
                        qd_error *err)
{
    if (!may_hold_numbers(field))
        return true;
    if (field->type == QD_COLUMN_AUTO && (field->is_text || is_a_scale(profile))) {
        field->type = QD_COLUMN_CATEGORY;
        return true;
    }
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
    else if (!profile->numbers && !(profile->one_hot && named))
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
    return (qd_names_codes(name) && profile->numbers >= FEWEST_IDS) ||
           qd_column_profile_counts_rows(profile);
}

bool qd_column_profile_conclude(qd_column_profile *profiles, qd_rows *rows, bool semicolons,
                                qd_reader *reader, qd_error *err)
{
    bool points = false, commas = false;
    for (int i = 0; i < rows->count; i++) {
        if (!choose_type(&profiles[i], &rows->fields[i],
                         rows->header && !qd_field_is_nameless(&rows->fields[i]), err))
            return false;
        take_spelling(&profiles[i], &rows->fields[i]);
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
        if (!profiles[i].one_hot && field->type == QD_COLUMN_AUTO &&
            looks_like_ids(&profiles[i], field->name))
            qd_note(
                reader, QD_LOG_WARNING,
                "column \"%s\" looks like ids, and is learnt as numbers. Set dataloader.columns to "
                "{\"%s\": category} to keep to its real values, or to `identifier` for made-up "
                "ones",
                field->name, field->name);
    }
    return true;
}
