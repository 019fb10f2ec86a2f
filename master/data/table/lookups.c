/* Columns that another determines. */
#include "master/data/table/rules.h"

#include "common/base/interrupt.h"
#include "master/data/table/levels.h"
#include "master/data/table/weekly_pattern.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { FREE = -1, CONSTANT = INT32_MAX };
enum { MOST_KEYS = 5000, FEWEST_ROWS_A_KEY = 4 };
/* The log of the odds against a column fitting another by chance. */
static const double EVIDENCE = 20;

typedef struct {
    double key, value;
    size_t count;
    double before; /* the key below it */
} entry;

typedef struct {
    const qd_rule_search *search;
    size_t *distinct;
    double *entropies; /* of each column's values */
    int *keys;         /* of each column; FREE, CONSTANT, or itself for one that is a key */
    size_t *order;     /* the rows, by the key at hand */
    entry *entries;
    qd_bytes found;
} finder;

bool qd_for_declared_pairs(const qd_scaling *scaling, const qd_column_pairs *pairs,
                           qd_pair_taker *declare, void *context, qd_error *err)
{
    for (int i = 0; i < pairs->count; i++) {
        int first = qd_scaling_find_column(scaling, pairs->pairs[i][0], err);
        int second = first < 0 ? -1 : qd_scaling_find_column(scaling, pairs->pairs[i][1], err);
        for (int step = 0; step < QD_MAX(scaling->steps, 1); step++) {
            int shift = step * qd_scaling_line_width(scaling);
            if (second < 0 || QD_MAX(first, second) + shift >= scaling->column_count ||
                !declare(context, first + shift, second + shift, err))
                return false;
        }
    }
    return true;
}

void qd_note_rules(const qd_rule_search *search, qd_bytes *list, const char *what, const char *key)
{
    enum { LONGEST = 600 };
    if (list->size)
        qd_note(search->reader, QD_LOG_INFO, "%s: %.*s%s (dataloader.%s can say otherwise)", what,
                LONGEST, list->data, list->size > LONGEST ? "..." : "", key);
    qd_bytes_release(list);
}

static int by_key_and_value(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    int order = qd_compare_values(&a->key, &b->key);
    return order ? order : qd_compare_values(&a->value, &b->value);
}

static bool same(double a, double b)
{
    return !qd_compare_values(&a, &b);
}

static int first_step_of(const qd_scaling *scaling, int column)
{
    return (column - 1) % qd_scaling_line_width(scaling) + 1;
}

bool qd_column_is_constant(const qd_rule_search *search, int column)
{
    const qd_table *table = search->table;
    if (qd_step_of(search->scaling, column) < 2)
        return false;
    int first = first_step_of(search->scaling, column),
        width = qd_scaling_line_width(search->scaling);
    for (size_t row = 0; row < table->rows; row++)
        for (int later = first + width; later < table->columns; later += width)
            if (!same(qd_table_at(table, row, first), qd_table_at(table, row, later)))
                return false;
    return true;
}

/* Fills the entries with the different pairs of values, in order, and returns their number. */
static size_t count_pairs(const finder *f, int key, int column)
{
    const qd_table *table = f->search->table;
    size_t count = 0;
    for (size_t row = 0; row < table->rows; row++)
        f->entries[row] = (entry){qd_table_at(table, row, key), qd_table_at(table, row, column), 1};
    qsort(f->entries, table->rows, sizeof *f->entries, by_key_and_value);
    for (const entry *e = f->entries; e < f->entries + table->rows; e++) {
        if (count && !by_key_and_value(e, &f->entries[count - 1]))
            f->entries[count - 1].count++;
        else
            f->entries[count++] = *e;
    }
    return count;
}

/* Leaves each key's commonest value, and then only the keys at which the value changes. */
static size_t condense(entry *entries, size_t count, size_t *exceptions)
{
    size_t kept = 0;
    double previous = NAN;
    for (size_t i = 0; i < count;) {
        entry best = entries[i];
        double before = previous;
        previous = best.key;
        for (i++; i < count && same(entries[i].key, best.key); i++) {
            *exceptions += QD_MIN(best.count, entries[i].count);
            best = entries[i].count > best.count ? entries[i] : best;
        }
        best.before = before;
        if (kept && same(entries[kept - 1].value, best.value) && !isnan(entries[kept - 1].key))
            entries[kept - 1].count += best.count;
        else
            entries[kept++] = best;
    }
    return kept;
}

/* The entry's own number, unless a single row has it; then the nearest that others have. */
static double shared_value(const entry *entries, size_t count, const entry *own)
{
    double nearest = NAN;
    for (const entry *e = entries; own->count == 1 && e < entries + count; e++)
        if ((e->count > 1 || (e != own && e->value == own->value)) &&
            !(fabs(nearest - own->value) <= fabs(e->value - own->value)) && !isnan(e->value))
            nearest = e->value;
    return own->count == 1 && !isnan(own->value) ? nearest : own->value;
}

/* The start of the year, quarter, month or day, whichever is the first to be above `before`. */
static double roundest_date(double before, double key)
{
    static const int months[] = {12, 3, 1};
    for (size_t i = 0; i < QD_COUNT(months); i++) {
        struct tm date = {0};
        gmtime_r(&(time_t){(time_t)key}, &date);
        double start = (double)timegm(&(struct tm){
            .tm_year = date.tm_year, .tm_mon = date.tm_mon / months[i] * months[i], .tm_mday = 1});
        if (start > before)
            return start;
    }
    double day = floor(key / QD_DAY_SECONDS) * QD_DAY_SECONDS;
    return day > before ? day : (before + key) / 2;
}

static bool holds_days(const qd_column *column)
{
    return column->format && qd_date_unit_of(column->format) == QD_DATE_SECONDS;
}

/* Where a column changes between two of a number's values. People draw such lines at round numbers,
 * and the real value may be one row's own. */
static double boundary(const qd_column *key, const entry *e)
{
    if (!key->knot_count || isnan(e->key))
        return e->key;
    if (isnan(e->before))
        return key->min;
    if (holds_days(key))
        return roundest_date(e->before, e->key);
    for (int power = (int)log10(fabs(e->key) + 1) + 1; power >= -QD_MAX_DECIMALS; power--) {
        for (int parts = 1; parts <= 2; parts++) {
            double unit = pow(10, power) / parts;
            double round = qd_column_round(key, floor(e->key / unit) * unit);
            if (round > e->before && round <= e->key)
                return round;
        }
    }
    return (e->before + e->key) / 2;
}

/* From the first `count` entries. */
static bool look_up(finder *f, int key, int column, size_t count, qd_error *err)
{
    const qd_column *columns = f->search->scaling->columns;
    size_t exceptions = 0;
    count = condense(f->entries, count, &exceptions);
    if (count > MOST_KEYS)
        return qd_reject(err, "\"%s\" by \"%s\" takes %zu entries, and the limit is %d",
                         columns[column].name, columns[key].name, count, MOST_KEYS);
    if (exceptions)
        qd_note(
            f->search->reader, QD_LOG_WARNING,
            "in %zu row%s, \"%s\" is not what \"%s\" usually gives; samples get the usual value",
            exceptions, qd_plural(exceptions), columns[column].name, columns[key].name);
    cJSON *json = cJSON_GetArrayItem(cJSON_GetObjectItem(f->search->json, "columns"), column);
    static const char *const learnt[] = {"levels", "shares", "knots", "ranks"};
    for (size_t i = 0; i < QD_COUNT(learnt); i++)
        cJSON_DeleteItemFromObject(json, learnt[i]);
    cJSON_AddNumberToObject(json, "key", key);
    cJSON *keys = cJSON_AddArrayToObject(json, "keys");
    cJSON *values = cJSON_AddArrayToObject(json, "values");
    for (const entry *e = f->entries; e < f->entries + count; e++) {
        qd_json_append_exact(keys, boundary(&columns[key], e));
        qd_json_append_exact(
            values, columns[column].categories ? e->value : shared_value(f->entries, count, e));
    }
    f->keys[column] = f->keys[key] = key;
    if (qd_step_of(f->search->scaling, column) <= 2)
        qd_bytes_printf(&f->found, "%s\"%s\" by \"%s\"", f->found.size ? ", " : "",
                        columns[column].name, columns[key].name);
    return true;
}

static bool declare(void *context, int key, int column, qd_error *err)
{
    finder *f = context;
    if (f->keys[column] == CONSTANT)
        return true;
    if (f->keys[key] == CONSTANT)
        key = first_step_of(f->search->scaling, key);
    if (f->keys[column] >= 0 || (f->keys[key] >= 0 && f->keys[key] != key))
        return qd_reject(err, "\"%s\" is looked up, and so can be in no other pair",
                         f->search->scaling->columns[f->keys[column] >= 0 ? column : key].name);
    return look_up(f, key, column, count_pairs(f, key, column), err);
}

/* A key of levels costs a row for each level, as any column fits that. Between a number's values
 * the column may stay as it is, and each place where it changes must be paid for. */
static bool determines(const finder *f, int key, int column)
{
    const qd_table *table = f->search->table;
    size_t most = QD_MIN(MOST_KEYS, table->rows / FEWEST_ROWS_A_KEY), pieces = 1;
    bool numbers = f->search->scaling->columns[key].knot_count;
    if (f->distinct[column] < 2 || f->distinct[column] > QD_MIN(most, f->distinct[key]))
        return false;
    for (const size_t *row = f->order + 1; row < f->order + table->rows; row++) {
        bool new_key = !same(qd_table_at(table, *row, key), qd_table_at(table, row[-1], key));
        bool new_value =
            !same(qd_table_at(table, *row, column), qd_table_at(table, row[-1], column));
        pieces += numbers ? new_value : new_key;
        if ((new_value && !new_key) || pieces > most)
            return false;
    }
    double rows = (double)table->rows, entropy = f->entropies[column];
    return rows * entropy - (double)pieces * (numbers ? log(rows) + entropy : entropy) >= EVIDENCE;
}

/* If a date's weekday determines the column: an entry for every day, also those that no row has. */
static size_t list_by_weekday(const finder *f, int key, int column)
{
    const qd_table *table = f->search->table;
    const qd_column *dates = &f->search->scaling->columns[key];
    double first = floor(dates->min / QD_DAY_SECONDS),
           days = dates->max / QD_DAY_SECONDS - first + 1;
    if (!holds_days(dates) || !dates->knot_count || days >= MOST_KEYS || f->distinct[column] < 2 ||
        (double)table->rows * f->entropies[column] < 2 * EVIDENCE)
        return 0;
    entry weekdays[QD_WEEKDAYS + 1] = {0}; /* the last is for blanks */
    for (size_t row = 0; row < table->rows; row++) {
        double date = qd_table_at(table, row, key), value = qd_table_at(table, row, column);
        entry *e = &weekdays[isnan(date) ? QD_WEEKDAYS : qd_weekday_of(date)];
        if (e->count && !same(e->value, value))
            return 0;
        *e = (entry){NAN, value, e->count + 1};
    }
    size_t count = 0;
    if (weekdays[QD_WEEKDAYS].count)
        f->entries[count++] = weekdays[QD_WEEKDAYS];
    for (int day = 0; day < (int)days; day++) {
        double date = (first + day) * QD_DAY_SECONDS;
        f->entries[count] = weekdays[qd_weekday_of(date)];
        f->entries[count].key = date;
        count += f->entries[count].count > 0;
    }
    return count;
}

typedef struct {
    const qd_table *table;
    int column;
} sorting;

static int by_cell(const void *left, const void *right, void *context)
{
    const sorting *s = context;
    return qd_compare_values(&(double){qd_table_at(s->table, *(const size_t *)left, s->column)},
                             &(double){qd_table_at(s->table, *(const size_t *)right, s->column)});
}

static bool try_key(finder *f, int key, qd_error *err)
{
    const qd_table *table = f->search->table;
    for (size_t row = 0; row < table->rows; row++)
        f->order[row] = row;
    qsort_r(f->order, table->rows, sizeof *f->order, by_cell, &(sorting){table, key});
    for (int column = 0; column < table->columns; column++) {
        if (f->keys[column] >= 0 || !qd_columns_are_related(f->search->scaling, key, column))
            continue;
        size_t count = list_by_weekday(f, key, column);
        if (!count && determines(f, key, column))
            count = count_pairs(f, key, column);
        if (count && !look_up(f, key, column, count, err))
            return false;
    }
    return qd_interrupt_check(err);
}

/* Keys with more values come first, since only they can determine the others. */
static bool search_all(finder *f, qd_error *err)
{
    const qd_table *table = f->search->table;
    for (int column = 0; column < table->columns; column++) {
        f->distinct[column] = count_pairs(f, column, column);
        for (const entry *e = f->entries; e < f->entries + f->distinct[column]; e++) {
            double share = (double)e->count / (double)table->rows;
            f->entropies[column] -= share * log(share);
        }
    }
    for (size_t most = SIZE_MAX, next = 0; most > 1; most = next, next = 0) {
        for (int key = 0; key < table->columns; key++) {
            next = f->distinct[key] < most ? QD_MAX(next, f->distinct[key]) : next;
            if (f->distinct[key] == most && (f->keys[key] < 0 || f->keys[key] == key) &&
                !try_key(f, key, err))
                return false;
        }
    }
    return true;
}

/* The later steps follow the first, or its key. A number with knots follows it as a difference. */
static bool look_up_constants(finder *f, qd_error *err)
{
    const qd_scaling *scaling = f->search->scaling;
    for (int column = 0; column < scaling->column_count; column++) {
        if (f->keys[column] != CONSTANT)
            continue;
        int first = first_step_of(scaling, column),
            key = f->keys[first] < 0 ? first : f->keys[first];
        if ((key != first || !scaling->columns[first].knot_count) &&
            !look_up(f, key, column, count_pairs(f, key, column), err))
            return false;
    }
    return true;
}

bool qd_find_lookups(const qd_rule_search *search, qd_error *err)
{
    const qd_table *table = search->table;
    const qd_column_pairs *declared = &search->reader->settings.lookups;
    finder f = {search,
                qd_alloc(table->columns, sizeof *f.distinct, err),
                qd_alloc(table->columns, sizeof *f.entropies, err),
                qd_alloc(table->columns, sizeof *f.keys, err),
                qd_alloc(table->rows, sizeof *f.order, err),
                qd_alloc(table->rows + MOST_KEYS + 1, sizeof *f.entries, err)};
    bool ok = f.distinct && f.entropies && f.keys && f.order && f.entries;
    for (int i = 0; ok && i < table->columns; i++)
        f.keys[i] = qd_column_is_constant(search, i) ? CONSTANT : FREE;
    ok = ok &&
         (qd_for_declared_pairs(search->scaling, declared, declare, &f, err) ||
          qd_wrap(err, "dataloader.lookups")) &&
         (declared->exclusive || qd_scaling_line_width(search->scaling) > QD_MOST_RULE_COLUMNS ||
          search_all(&f, err)) &&
         look_up_constants(&f, err);
    qd_note_rules(search, &f.found, "looked up", "lookups");
    free(f.distinct);
    free(f.entropies);
    free(f.keys);
    free(f.order);
    free(f.entries);
    return ok;
}
