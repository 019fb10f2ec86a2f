#include "master/data/table/levels.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/formats/one_hot.h"
#include "master/data/table/column_types.h"
#include "master/data/table/weekly_pattern.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    FEW_VALUES = 20,    /* with no more than these, each number that repeats is a level */
    MOST_LEVELS = 24,   /* of other numbers */
    COMMON_COUNT = 20,  /* such a level has this many rows, */
    COMMON_DIVISOR = 20 /* and this part of the rows that commoner levels leave */
};
/* A value that repeats, but less than a level does, is kept exact by a flat piece of the quantile
 * function. */
enum { FEWEST_REPEATS = 3, MOST_REPEATED = 1000 };
enum { MOST_PIECES = 128, FEWEST_IN_A_PIECE = 25, KNOTS_OF_A_TABLE = 1 << 16 };

void qd_json_append_exact(cJSON *list, double value)
{
    cJSON_AddItemToArray(list, cJSON_CreateRaw(isnan(value) ? "null" : qd_decimal_of(value).text));
}

static size_t run_from(const double *sorted, size_t first, size_t count)
{
    size_t end = first + 1;
    while (end < count && !qd_compare_values(sorted + first, sorted + end))
        end++;
    return end - first;
}

double qd_common_step(double step, const double *values, size_t count, int decimals)
{
    double units = pow(10, decimals), divisor = rint(step * units);
    for (size_t i = 0; decimals >= 0 && divisor != 1 && i < count; i++) {
        double other = isnan(values[i]) ? 0 : fabs(rint(values[i] * units));
        if (other > 0x1p53)
            return 0;
        while (other > 0) {
            double rest = fmod(divisor, other);
            divisor = other;
            other = rest;
        }
    }
    return decimals < 0 ? 0 : divisor / units;
}

/* Sums such as 0.1 + 0.2 are a little off. */
static bool fits(double value, double units)
{
    return fabs(rint(value * units) / units - value) <= 16 * DBL_EPSILON * fabs(value);
}

qd_precision qd_precision_of(const qd_field *field, double *values, size_t count)
{
    qsort(values, count, sizeof *values, qd_compare_values);
    size_t distinct = 0, needing[QD_MAX_DECIMALS + 2] = {0};
    for (size_t i = 0; i < count; i += run_from(values, i, count)) {
        int decimals = 0;
        for (double units = 1; decimals <= QD_MAX_DECIMALS && !fits(values[i], units); decimals++)
            units *= 10;
        needing[decimals] += !isnan(values[i]);
        distinct += !isnan(values[i]);
    }
    int decimals = 0;
    for (size_t left = distinct; field->type != QD_COLUMN_INTEGER && decimals <= QD_MAX_DECIMALS &&
                                 (left -= needing[decimals]) > distinct / 100;)
        decimals++;
    decimals = decimals > QD_MAX_DECIMALS ? -1 : decimals;
    return (qd_precision){decimals, qd_common_step(0, values, count, decimals)};
}

typedef struct {
    double value;
    size_t count;
} tally;

typedef struct {
    cJSON *json;
    qd_column rounding;
    double step;
    size_t rows;
    tally *levels, *rest; /* the latter by rising value */
    size_t level_count, rest_count, rest_rows;
    double min, max;
    qd_bytes knots;
} fitting;

static int commonest_first(const void *left, const void *right)
{
    const tally *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : qd_compare_values(&a->value, &b->value);
}

static void move_to_nearest_level(fitting *f, tally rare)
{
    tally *nearest = f->levels;
    for (tally *level = f->levels; level < f->levels + f->level_count; level++)
        if (isnan(nearest->value) ||
            fabs(level->value - rare.value) < fabs(nearest->value - rare.value))
            nearest = level;
    nearest->count += rare.count;
}

/* Takes the levels from the front of the tallies, and leaves the rest behind them. */
static void choose_levels(fitting *f, tally *tallies, size_t distinct, const qd_field *field)
{
    bool codes = !f->rounding.decimals && qd_names_codes(field->name);
    size_t blanks = isnan(tallies->value) ? 1 : 0, numbers = distinct - blanks;
    size_t left = f->rows - blanks * tallies->count, filled = left, taken = blanks;
    bool few = numbers <= (codes ? QD_MOST_CATEGORIES : FEW_VALUES);
    qsort(tallies + blanks, numbers, sizeof *tallies, commonest_first);
    for (; taken < distinct; left -= tallies[taken++].count) {
        size_t count = tallies[taken].count;
        bool common = taken < MOST_LEVELS && count >= QD_MAX(COMMON_COUNT, left / COMMON_DIVISOR);
        if (!field->categories && !common && (!few || count < 2))
            break;
    }
    f->levels = tallies;
    f->level_count = taken;
    f->rest = tallies + taken;
    f->rest_count = distinct - taken;
    f->rest_rows = left;
    /* Values between a few codes would be invented, and between one value there are none. */
    bool strays = f->rest_count == 1 || (few && left && (codes ? 2 : 10) * left <= filled);
    /* The only number of a column becomes a blank. */
    if (strays && !taken)
        tallies[f->level_count++].value = NAN;
    for (size_t i = 0; strays && taken && i < f->rest_count; i++)
        move_to_nearest_level(f, f->rest[i]);
    if (strays)
        f->rest_count = f->rest_rows = 0;
    qsort(f->rest, f->rest_count, sizeof *f->rest, qd_compare_values);
}

static void widen(fitting *f, double value)
{
    f->min = fmin(f->min, value);
    f->max = fmax(f->max, value);
}

static void add_knot(fitting *f, size_t rows_below, double value)
{
    widen(f, qd_column_round(&f->rounding, f->step ? rint(value / f->step) * f->step : value));
    qd_knot knot = {value, (double)rows_below / (double)f->rest_rows};
    qd_bytes_append(&f->knots, &knot, sizeof knot);
}

static void describe_knots(const fitting *f)
{
    const qd_knot *all = (const qd_knot *)f->knots.data;
    cJSON *knots = cJSON_AddArrayToObject(f->json, "knots");
    cJSON *ranks = cJSON_AddArrayToObject(f->json, "ranks");
    for (size_t i = 0; i < f->knots.size / sizeof *all; i++) {
        qd_json_append_exact(knots, all[i].value);
        qd_json_append_exact(ranks, rint(1e7 * qd_rank_of_share(fmin(all[i].share, 1))) / 1e7);
    }
}

static void follow_the_week(fitting *f, int columns)
{
    enum { WEEKLY_KNOTS_OF_A_TABLE = 1 << 20, MOST_WEEKLY_KNOTS = 40000 };
    qd_weekly_pattern pattern = {0};
    for (const tally *t = f->rest; t < f->rest + f->rest_count; t++)
        qd_weekly_pattern_add(&pattern, t->value, (double)t->count);
    qd_weekly_pattern_apply(
        pattern, f->step, QD_MIN(WEEKLY_KNOTS_OF_A_TABLE / columns, MOST_WEEKLY_KNOTS), &f->knots);
}

/* A level such as -99 for `unknown` need not lie on the step of the other values. */
static void widen_step(fitting *f)
{
    enum { FEWEST_VALUES = 10 };
    double step = 0;
    for (const tally *t = f->rest; t < f->rest + f->rest_count; t++)
        step = qd_common_step(step, &t->value, 1, f->rounding.decimals);
    f->step = f->step && f->rest_count >= FEWEST_VALUES ? step : f->step;
}

/* A piece ends at its last value, unless a single row has that; then halfway to its neighbour. */
static double end_of_piece(const fitting *f, const tally *last, int outwards)
{
    return last->count > 1 ? last->value + outwards * 0.49 * f->step
                           : (last->value + last[-outwards].value) / 2;
}

/* Knots lie halfway between neighbouring values, and closer together towards both ends. */
static void add_piece(fitting *f, const tally *values, size_t count, size_t below, size_t rows,
                      size_t spacing)
{
    add_knot(f, below, end_of_piece(f, values, -1));
    for (size_t i = 1, done = values->count, last = 0; i < count; done += values[i++].count) {
        size_t due = QD_MIN(spacing, QD_MAX(QD_MIN(last, rows - done), FEWEST_REPEATS));
        if ((done - last < due && values[i].count < spacing) || done == 1 || done == rows - 1)
            continue;
        add_knot(f, below + done, (values[i - 1].value + values[i].value) / 2);
        last = done;
    }
    add_knot(f, below + rows, end_of_piece(f, values + count - 1, 1));
}

/* Whether the value repeats more than rounding explains: by far more than those around it, or
 * beside a gap. To keep the others exact would only memorise them. */
static bool stands_out(const fitting *f, const tally *t)
{
    enum { AROUND = 5, SURE_COUNT = 8 };
    const tally *first = t - QD_MIN(AROUND, t - f->rest);
    const tally *last = t + QD_MIN(AROUND, f->rest + f->rest_count - 1 - t);
    double rows = 0, count = (double)t->count;
    for (const tally *other = first; other <= last; other++)
        rows += other == t ? 0 : (double)other->count;
    double usual = rows * f->step / (last->value - first->value);
    double gap = fmax(t > first ? t->value - t[-1].value : 0, t < last ? t[1].value - t->value : 0);
    return count > usual + 3 * sqrt(usual) + 1 || (count >= SURE_COUNT && gap > 1.5 * f->step);
}

/* Where most rows have values that repeat, those are all kept. Elsewhere repeats are chance. */
static size_t fewest_repeats(const fitting *f, size_t most)
{
    size_t repeated = 0, rows = 0;
    for (const tally *t = f->rest; t < f->rest + f->rest_count; t++) {
        repeated += t->count >= FEWEST_REPEATS;
        rows += t->count >= FEWEST_REPEATS ? t->count : 0;
    }
    return repeated <= most && 2 * rows >= f->rest_rows
               ? FEWEST_REPEATS
               : QD_MAX(2 * (size_t)FEWEST_REPEATS, f->rest_rows / QD_MIN(most, 200) + 1);
}

static void add_quantiles(fitting *f, int columns)
{
    size_t share = QD_MAX(KNOTS_OF_A_TABLE / columns, 4), below = 0, added = 0;
    size_t repeats = fewest_repeats(f, QD_MIN(share, MOST_REPEATED));
    size_t spacing = QD_MAX(f->rest_rows / QD_MIN(share, MOST_PIECES), FEWEST_IN_A_PIECE);
    for (const tally *t = f->rest, *end = t + f->rest_count; t < end;) {
        size_t count = 0, rows = 0;
        for (; t + count < end && (t[count].count < repeats || !stands_out(f, t + count)); count++)
            rows += t[count].count;
        if (count > 1) {
            add_piece(f, t, count, below, rows, spacing);
        } else if (t->count > 1) {
            add_knot(f, added, t->value);
            rows = t->count + (t + 2 == end && t[1].count == 1);
            add_knot(f, below + rows, t->value);
        }
        /* A lone value that one row has goes to the next that repeats, or else the last. */
        below += rows;
        added = count > 1 || t->count > 1 ? below : added;
        t += QD_MAX(count, 1);
    }
}

static void add_share(const fitting *f, size_t rows)
{
    char text[32];
    snprintf(text, sizeof text, "%.4g", (double)rows / (double)f->rows);
    cJSON_AddItemToArray(cJSON_GetObjectItem(f->json, "shares"), cJSON_CreateRaw(text));
}

static void add_text(cJSON *json, const char *key, const char *text)
{
    if (*text)
        cJSON_AddStringToObject(json, key, text);
}

static void describe_spelling(const fitting *f, const qd_field *field)
{
    qd_column_type type = field->type;
    if (type == QD_COLUMN_AUTO)
        type = f->rounding.decimals ? QD_COLUMN_REAL : QD_COLUMN_INTEGER;
    cJSON_AddStringToObject(f->json, "name", field->name);
    cJSON_AddStringToObject(f->json, "type", qd_column_type_names[type]);
    if (f->rounding.decimals >= 0)
        cJSON_AddNumberToObject(f->json, "decimals", f->rounding.decimals);
    if (f->step && !field->categories)
        qd_json_add_exact(f->json, "step", f->step);
    add_text(f->json, "format", field->spelling.format);
    add_text(f->json, "prefix", field->spelling.prefix);
    add_text(f->json, "suffix", field->spelling.suffix);
    add_text(f->json, "blank", field->spelling.blank);
}

cJSON *qd_levels_describe(const qd_field *field, qd_precision precision, double *values,
                          size_t count, int columns)
{
    qsort(values, count, sizeof *values, qd_compare_values);
    size_t distinct = 0;
    tally *tallies = calloc(count, sizeof *tallies);
    if (!tallies)
        return NULL;
    for (size_t i = 0; i < count; i += tallies[distinct++].count)
        tallies[distinct] = (tally){values[i], run_from(values, i, count)};
    /* Whole numbers that the user calls real are not rounded. */
    if (field->type == QD_COLUMN_REAL && !precision.decimals)
        precision = (qd_precision){-1, 0, precision.of_difference};
    fitting f = {cJSON_CreateObject(), {.decimals = precision.decimals},
                 precision.step,       count,
                 .min = NAN,           .max = NAN};
    choose_levels(&f, tallies, distinct, field);
    if (!precision.of_difference)
        widen_step(&f);
    describe_spelling(&f, field);
    cJSON *levels = cJSON_AddArrayToObject(f.json, "levels");
    cJSON_AddArrayToObject(f.json, "shares");
    for (const tally *level = f.levels; level < f.levels + f.level_count; level++) {
        qd_json_append_exact(levels, level->value);
        add_share(&f, level->count);
        widen(&f, level->value);
    }
    if (f.rest_count) {
        add_share(&f, f.rest_rows);
        add_quantiles(&f, columns);
        const char *format = field->spelling.format;
        if (*format && qd_date_unit_of(format) == QD_DATE_SECONDS && !precision.of_difference)
            follow_the_week(&f, columns);
        describe_knots(&f);
    }
    int categories = 0;
    while (field->categories && field->categories[categories])
        categories++;
    if (categories)
        cJSON_AddItemToObject(f.json, "categories",
                              cJSON_CreateStringArray(field->categories, categories));
    qd_json_add_exact(f.json, "min", categories || isnan(f.min) ? 0 : f.min);
    qd_json_add_exact(f.json, "max", categories ? categories - 1 : isnan(f.max) ? 0 : f.max);
    free(tallies);
    bool failed = f.knots.failed;
    qd_bytes_release(&f.knots);
    if (failed)
        cJSON_Delete(f.json);
    return failed ? NULL : f.json;
}
