/* Pairs of levels that no real row has, where that is no chance: a husband who never married, or a
 * date of repayment on an open loan. */
#include "master/data/table/rules.h"

#include "common/base/interrupt.h"
#include "common/formats/one_hot.h"
#include "master/data/table/csv_field.h"
#include "master/data/table/one_hot_rows.h"

#include <math.h>
#include <stdlib.h>

enum {
    EXPECTED_ROWS = 10, /* that two independent levels would have in common */
    FEWEST_BLANKS = 5,
    MOST_PLACES = 1 << 14,
    MOST_PAIRS = 20000
};

typedef struct {
    const qd_scaling *scaling;
    size_t rows, words;
    uint64_t *sets; /* [places, words]: a bit for each row that has the level */
    size_t *counts;
    cJSON *list;
    int listed;
} finder;

static bool meet(const finder *f, int a, int b)
{
    for (size_t i = 0; i < f->words; i++)
        if (f->sets[a * f->words + i] & f->sets[b * f->words + i])
            return true;
    return false;
}

static bool is_blank(const qd_column *column, int level)
{
    return level < column->level_count &&
           (column->categories
                ? qd_field_is_missing(column->categories[(int)column->levels[level]], false)
                : isnan(column->levels[level]));
}

/* Whether each level of `key` has either blanks alone in the other column, or none. */
static bool decides_blanks(const finder *f, const qd_column *key, const qd_column *other)
{
    size_t blanks = 0;
    for (int level = 0; level < other->block; level++)
        blanks += is_blank(other, level) ? f->counts[other->first + level] : 0;
    if (QD_MIN(blanks, f->rows - blanks) < FEWEST_BLANKS || 4 * (size_t)key->block > f->rows)
        return false;
    for (int place = key->first; place < key->first + key->block; place++) {
        bool met[2] = {0};
        for (int level = 0; level < other->block; level++) {
            bool *seen = &met[is_blank(other, level)];
            *seen = *seen || meet(f, place, other->first + level);
        }
        if (met[0] && met[1])
            return false;
    }
    return true;
}

static bool has_blanks_with(const finder *f, int place, const qd_column *column)
{
    for (int level = 0; level < column->block; level++)
        if (is_blank(column, level) && meet(f, place, column->first + level))
            return true;
    return false;
}

static void try_columns(finder *f, const qd_column *a, const qd_column *b)
{
    bool by_a = decides_blanks(f, a, b), by_b = decides_blanks(f, b, a);
    for (int i = 0; i < a->block; i++) {
        for (int j = 0; j < b->block && f->listed < MOST_PAIRS; j++) {
            int pair[] = {a->first + i, b->first + j};
            bool expected = (double)f->counts[pair[0]] * (double)f->counts[pair[1]] >=
                            EXPECTED_ROWS * (double)f->rows;
            if (!(expected && !meet(f, pair[0], pair[1])) &&
                !(by_a && has_blanks_with(f, pair[0], b) != is_blank(b, j)) &&
                !(by_b && has_blanks_with(f, pair[1], a) != is_blank(a, i)))
                continue;
            cJSON_AddItemToArray(f->list, cJSON_CreateIntArray(pair, 2));
            f->listed++;
        }
    }
}

static bool fill_sets(finder *f, const qd_table *table, qd_error *err)
{
    double *learnt = qd_alloc(table->columns, sizeof *learnt, err);
    for (size_t row = 0; learnt && row < f->rows; row++) {
        qd_learnt_values(f->scaling, table->values + row * table->columns, learnt);
        for (int i = 0; i < table->columns; i++) {
            const qd_column *column = &f->scaling->columns[i];
            if (!column->block)
                continue;
            int place = column->first + qd_level_of(column, learnt[i]);
            f->sets[place * f->words + row / 64] |= UINT64_C(1) << row % 64;
            f->counts[place]++;
        }
    }
    free(learnt);
    return learnt;
}

bool qd_find_impossible_pairs(const qd_rule_search *search, qd_error *err)
{
    const qd_scaling *scaling = search->scaling;
    int places = qd_one_hot_width(scaling);
    if (search->reader->settings.lookups.exclusive || places > MOST_PLACES ||
        qd_scaling_line_width(scaling) > QD_MOST_RULE_COLUMNS)
        return true;
    finder f = {scaling, search->table->rows, (search->table->rows + 63) / 64};
    f.sets = qd_alloc(places * f.words, sizeof *f.sets, err);
    f.counts = qd_alloc(places, sizeof *f.counts, err);
    f.list = cJSON_AddArrayToObject(search->json, "never");
    bool ok = f.sets && f.counts && fill_sets(&f, search->table, err);
    /* The rules of many steps would together leave few samples, so each step has only its own. */
    for (int a = 0; ok && a < scaling->column_count; a++) {
        for (int b = a + 1;
             b < scaling->column_count && qd_step_of(scaling, a) == qd_step_of(scaling, b); b++)
            try_columns(&f, &scaling->columns[a], &scaling->columns[b]);
        ok = qd_interrupt_check(err);
    }
    if (f.listed)
        qd_note(search->reader, QD_LOG_INFO,
                "%d pair%s of values that no row has together will be in no sample "
                "(dataloader.lookups: none allows them)",
                f.listed, qd_plural(f.listed));
    free(f.sets);
    free(f.counts);
    return ok;
}
