/* The scores of a table that train a model: the detector and `utility`. */
#include "master/eval/table_metrics.h"

#include "master/data/table/table_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TREES = 100, STOPS_EARLY_FROM = 10000, MOST_CELLS = 1 << 21, MOST_CLASSES = 10 };
static const float LEARNING_RATE = 0.1F;

/* Rows to learn from, and then rows to test on. */
typedef struct {
    const qd_scaling *scaling;
    size_t learnt, tested;
    double *edges;
    uint8_t *bins;
    float *targets, *scores;
} problem;

static bool problem_init(problem *p, const qd_scaling *scaling, qd_table_part like, size_t learnt,
                         size_t tested, qd_error *err)
{
    *p = (problem){scaling,
                   learnt,
                   tested,
                   qd_alloc(like.columns, QD_EDGES * sizeof *p->edges, err),
                   qd_alloc(learnt + tested, like.columns, err),
                   qd_alloc(learnt + tested, sizeof *p->targets, err),
                   qd_alloc(tested, sizeof *p->scores, err)};
    return p->edges && p->bins && p->targets && p->scores &&
           qd_find_edges(p->edges, scaling, like, QD_BINS, err);
}

static void problem_release(problem *p)
{
    free(p->edges);
    free(p->bins);
    free(p->targets);
    free(p->scores);
}

static void set_row(const problem *p, size_t place, qd_table_part rows, size_t row)
{
    qd_bin_rows(p->edges, qd_table_slice(rows, row, 1), p->bins + place * rows.columns);
}

static bool predict(const problem *p, bool squared, qd_error *err)
{
    int columns = p->scaling->column_count;
    size_t checks = p->learnt > STOPS_EARLY_FROM ? p->learnt / 10 : 0;
    qd_boosting task = {p->scaling, p->bins, p->targets, p->learnt,
                        checks,     squared, MOST_TREES, LEARNING_RATE};
    qd_trees trees;
    bool ok = qd_boost(&trees, &task, err);
    memset(p->scores, 0, p->tested * sizeof *p->scores);
    qd_trees_add(&trees, 0, p->bins + p->learnt * columns, p->tested, columns, p->scores);
    qd_trees_release(&trees);
    return ok;
}

/* The chance that a row with the target 1 outscores one with 0, where a tie counts half. NaN if one
 * kind is missing. */
static bool classify(const problem *p, double *auc, qd_error *err)
{
    double(*ranked)[2] = predict(p, false, err) ? qd_alloc(p->tested, sizeof *ranked, err) : NULL;
    if (!ranked)
        return false;
    for (size_t row = 0; row < p->tested; row++) {
        ranked[row][0] = p->scores[row];
        ranked[row][1] = p->targets[p->learnt + row];
    }
    qsort(ranked, p->tested, sizeof *ranked, qd_compare_values);
    double wins = 0, counts[2] = {0};
    for (size_t row = 0; row < p->tested;) {
        double tied[2] = {0}, score = ranked[row][0];
        do
            tied[ranked[row][1] > 0]++;
        while (++row < p->tested && ranked[row][0] == score);
        wins += tied[1] * (counts[0] + tied[0] / 2);
        counts[0] += tied[0];
        counts[1] += tied[1];
    }
    *auc = counts[0] && counts[1] ? wins / (counts[0] * counts[1]) : NAN;
    free(ranked);
    return true;
}

bool qd_detector_auc(const qd_scaling *scaling, qd_table_part a, qd_table_part b, double *auc,
                     qd_error *err)
{
    size_t each = QD_MIN(QD_MIN(a.count, b.count), (size_t)MOST_CELLS / 2 / a.columns);
    size_t tested = each / 4 * 2;
    problem p;
    bool ok = problem_init(&p, scaling, b, 2 * each - tested, tested, err);
    for (size_t row = 0; ok && row < 2 * each; row++) {
        set_row(&p, row, row % 2 ? a : b, row / 2);
        p.targets[row] = (float)(row % 2);
    }
    ok = ok && classify(&p, auc, err);
    problem_release(&p);
    return ok;
}

static size_t count_filled(qd_table_part rows, int target)
{
    size_t count = 0;
    for (size_t row = 0; row < rows.count; row++)
        count += !isnan(rows.values[row * rows.columns + target]);
    return QD_MIN(count, (size_t)MOST_CELLS / rows.columns);
}

/* Whether a lookup makes the column a function of the target, which it would then give away. */
static bool restates(const qd_column *columns, int column, int target)
{
    const qd_column *own = &columns[column], *wanted = &columns[target];
    if (wanted->key_count == 2 && wanted->key == column && isnan(wanted->keys[0]))
        return true; /* by its blanks */
    if (!wanted->key_count || wanted->key != column || own->knot_count)
        return column == target || (own->key_count && own->key == target);
    for (int i = 0; i < wanted->key_count; i++)
        for (int j = 0; j < i; j++)
            if (wanted->values[i] == wanted->values[j])
                return false;
    return wanted->key_count >= own->level_count;
}

static void add_rows(const problem *p, size_t first, size_t count, qd_table_part rows, int target,
                     double *truths)
{
    for (size_t row = 0, place = first; place < first + count; row++)
        if (!isnan(truths[place] = rows.values[row * rows.columns + target]))
            set_row(p, place++, rows, row);
    for (int i = 0; i < rows.columns; i++) {
        bool hidden = restates(p->scaling->columns, i, target);
        for (size_t place = first; hidden && place < first + count; place++)
            p->bins[place * rows.columns + i] = 0;
    }
}

static bool regress(const problem *p, const double *truths, double *r2, qd_error *err)
{
    const double *tested = truths + p->learnt;
    double mean = 0, spread = 0, error = 0;
    for (size_t row = 0; row < p->tested; row++)
        mean += tested[row] / (double)p->tested;
    for (size_t row = 0; row < p->tested; row++)
        spread += (tested[row] - mean) * (tested[row] - mean) / (double)p->tested;
    for (size_t row = 0; row < p->learnt + p->tested; row++)
        p->targets[row] = spread > 0 ? (float)((truths[row] - mean) / sqrt(spread)) : 0;
    if (!predict(p, true, err))
        return false;
    for (size_t row = 0; row < p->tested; row++)
        error += pow(p->scores[row] - p->targets[p->learnt + row], 2) / (double)p->tested;
    *r2 = spread > 0 ? 1 - error : NAN;
    return true;
}

bool qd_utility_is_auc(const qd_column *target)
{
    return target->categories ||
           (!target->knot_count && target->level_count + target->key_count <= MOST_CLASSES);
}

/* A category's commonest values have the lowest indexes. */
static int list_classes(const qd_column *column, const double *truths, size_t count,
                        double classes[MOST_CLASSES])
{
    int found = 0;
    for (size_t row = 0; row < count && found < MOST_CLASSES; row++) {
        int known = 0;
        while (known < found && classes[known] != truths[row])
            known++;
        if (known == found && !(column->categories && truths[row] >= MOST_CLASSES))
            classes[found++] = truths[row];
    }
    return found;
}

bool qd_utility(const qd_scaling *scaling, int target, qd_table_part learnt, qd_table_part tested,
                double *utility, qd_error *err)
{
    problem p;
    size_t first = count_filled(learnt, target), second = count_filled(tested, target);
    double *truths = qd_alloc(first + second, sizeof *truths, err), classes[MOST_CLASSES];
    bool ok = problem_init(&p, scaling, learnt, first, second, err) && truths;
    *utility = NAN;
    if (ok && first && second) {
        add_rows(&p, 0, first, learnt, target, truths);
        add_rows(&p, first, second, tested, target, truths);
        const qd_column *column = &scaling->columns[target];
        bool by_auc = qd_utility_is_auc(column);
        int count = by_auc ? list_classes(column, truths + first, second, classes) : 0;
        count -= count == 2; /* the second class would give the same AUC */
        *utility = count ? 0 : NAN;
        ok = by_auc || regress(&p, truths, utility, err);
        for (int i = 0; ok && i < count; i++) {
            double auc = NAN;
            for (size_t row = 0; row < first + second; row++)
                p.targets[row] = truths[row] == classes[i];
            ok = classify(&p, &auc, err);
            *utility += auc / count;
        }
    }
    problem_release(&p);
    free(truths);
    return ok;
}
