#include "master/eval/boosting.h"

#include "common/base/interrupt.h"
#include "master/data/table/table_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_IN_A_LEAF = 20, PATIENCE = 15, MOST_EDGE_ROWS = 50000 };
/* Added to the curvature of a leaf, and of a category where those are sorted. */
static const double RIDGE = 1, CATEGORY_RIDGE = 5;

/* A value with a whole bin's rows leaves its neighbours the bins that it does not need. */
static void place_edges(double *edges, const double *sorted, size_t count, int bins)
{
    size_t distinct = 1, start = 0;
    for (size_t i = 1; i < count; i++)
        distinct += sorted[i] != sorted[i - 1];
    for (size_t i = 1; i < count && bins > 1; i++) {
        if (sorted[i] == sorted[i - 1])
            continue;
        if (distinct-- > (size_t)bins && (i - start) * bins < count - start)
            continue;
        *edges++ = (sorted[i - 1] + sorted[i]) / 2;
        start = i;
        bins--;
    }
}

bool qd_find_edges(double *edges, const qd_scaling *scaling, qd_table_part rows, int bins,
                   qd_error *err)
{
    size_t stride = rows.count / MOST_EDGE_ROWS + 1;
    double *values = qd_alloc(rows.count / stride + 1, sizeof *values, err);
    for (int i = 0; values && i < rows.columns; i++, edges += QD_EDGES) {
        const qd_column *column = &scaling->columns[i];
        for (int edge = 0; edge < QD_EDGES; edge++)
            edges[edge] = column->categories && edge <= column->max ? edge + 0.5 : INFINITY;
        size_t count = 0;
        for (size_t row = 0; !column->categories && row < rows.count; row += stride)
            count += !isnan(values[count] = rows.values[row * rows.columns + i]);
        qsort(values, count, sizeof *values, qd_compare_values);
        place_edges(edges, values, count, QD_MIN(bins, QD_EDGES + 1));
    }
    free(values);
    return values;
}

void qd_bin_rows(const double *edges, qd_table_part rows, uint8_t *bins)
{
    for (size_t at = 0; at < rows.count * rows.columns; at += rows.columns)
        qd_bin_row(edges, rows.columns, rows.values + at, bins + at);
}

typedef struct {
    float slope, curvature, rows, targets;
} sums;

static void add_sums(sums *to, sums more, float sign)
{
    to->slope += sign * more.slope;
    to->curvature += sign * more.curvature;
    to->rows += sign * more.rows;
    to->targets += sign * more.targets;
}

typedef struct {
    const qd_boosting *task;
    int columns;
    qd_trees *trees;
    float *scores;
    sums *gradients;    /* of each row */
    uint32_t *order[2]; /* the rows, node after node; and room to part them in */
    sums *histograms;   /* [QD_TREE_DEPTH + 1, columns, QD_BINS] */
    bool rare;          /* the tree at hand is a rare category's */
} grower;

static void fill_histogram(const grower *g, const uint32_t *rows, size_t count, sums *histogram)
{
    memset(histogram, 0, (size_t)g->columns * QD_BINS * sizeof *histogram);
    for (const uint32_t *row = rows; row < rows + count; row++) {
        const uint8_t *bins = g->task->bins + (size_t)*row * g->columns;
        sums gradient = g->gradients[*row];
        for (int i = 0; i < g->columns; i++)
            add_sums(&histogram[i * QD_BINS + bins[i]], gradient, 1);
    }
}

typedef struct {
    double gain;
    int column;
    uint8_t bits[QD_BINS / 8];
    sums right;
} split;

/* A rare category's trees take the likelihood ratio. Unlike its quadratic approximation, that gives
 * full weight to a part that lacks real rows, and less to a few real rows that lie together. */
static double worth(const grower *g, sums s)
{
    if (!g->rare)
        return (double)s.slope * s.slope / (fmaxf(s.curvature, 0) + RIDGE);
    double found = s.targets, expected = fmax(found + s.slope, 1e-6);
    return 2 * ((found > 0.5 ? found * log(found / expected) : 0) + expected - found);
}

/* A gain is a chi-squared statistic, and noise seldom reaches this one in any of the columns. */
static double significant_gain(int columns)
{
    return 8 + 2 * log(columns);
}

/* Tries sending each front part of the bins, which are in order, to the right. */
static void try_fronts(const grower *g, split *best, int column, const sums *histogram,
                       const int *bins, int count, sums all)
{
    sums right = {0};
    int length = 0;
    for (int i = 0; i + 1 < count; i++) {
        add_sums(&right, histogram[bins[i]], 1);
        sums left = all;
        add_sums(&left, right, -1);
        double gain = worth(g, left) + worth(g, right) - worth(g, all);
        if (fminf(left.rows, right.rows) >= FEWEST_IN_A_LEAF && gain > best->gain) {
            *best = (split){gain, column, .right = right};
            length = i + 1;
        }
    }
    for (int i = 0; i < length; i++)
        best->bits[bins[i] / 8] |= 1 << bins[i] % 8;
}

static int by_pull(const void *left, const void *right, void *context)
{
    const sums *histogram = context, *a = histogram + *(const int *)left,
               *b = histogram + *(const int *)right;
    double first = a->slope / (a->curvature + CATEGORY_RIDGE);
    double second = b->slope / (b->curvature + CATEGORY_RIDGE);
    return first != second ? (first > second) - (first < second) : (a > b) - (a < b);
}

static void try_column(const grower *g, split *best, int column, sums *histogram, sums all)
{
    int bins[QD_BINS + 1] = {QD_BLANK_BIN}, count = 0, *filled = bins + 1;
    for (int bin = 0; bin < QD_BINS; bin++)
        if (histogram[bin].rows > 0)
            filled[count++] = bin;
    bool category = g->task->scaling->columns[column].categories;
    if (category)
        qsort_r(filled, count, sizeof *filled, by_pull, histogram);
    double before = best->gain;
    try_fronts(g, best, column, histogram, filled, count, all);
    if (!category && histogram[QD_BLANK_BIN].rows > 0)
        try_fronts(g, best, column, histogram, bins, count, all);
    /* A number that no row here has goes with its neighbours. */
    bool below = false;
    for (int bin = QD_BLANK_BIN - 1; !category && best->gain > before && bin >= 0; bin--) {
        below |= best->bits[bin / 8] >> bin % 8 & 1;
        best->bits[bin / 8] |= below << bin % 8;
    }
}

static void end_in_leaves(const grower *g, int node, const uint32_t *rows, size_t count, sums all)
{
    float value = (float)(-g->task->rate * all.slope / (fmaxf(all.curvature, 0) + RIDGE));
    if (g->rare)
        value = logf((all.targets + 0.5F) / (fmaxf(all.targets + all.slope, 0) + 0.5F));
    while (node < QD_FORKS) /* a fork without bits leads left */
        node = 2 * node + 1;
    g->trees->leaves[(size_t)g->trees->count * QD_LEAVES + node - QD_FORKS] = value;
    for (size_t i = 0; i < count; i++)
        g->scores[rows[i]] += value;
}

/* Puts the rows that go left first, and returns their number. */
static size_t part_rows(const grower *g, const split *s, uint32_t *rows, size_t count)
{
    size_t left = 0, right = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = rows[i];
        unsigned bin = g->task->bins[(size_t)row * g->columns + s->column];
        unsigned goes_right = s->bits[bin / 8] >> bin % 8 & 1;
        rows[left] = g->order[1][right] = row;
        left += !goes_right;
        right += goes_right;
    }
    memcpy(rows + left, g->order[1], right * sizeof *rows);
    return left;
}

/* Its right side has no rows if there is none. */
static split best_split(const grower *g, sums *histogram, sums all)
{
    split best = {g->rare ? significant_gain(g->columns) : 1e-6};
    for (int i = 0; all.rows >= 2 * FEWEST_IN_A_LEAF && i < g->columns; i++)
        try_column(g, &best, i, histogram + (size_t)i * QD_BINS, all);
    return best;
}

/* The node's histogram becomes its larger child's, by taking off the smaller child's. */
static void grow(const grower *g, int node, uint32_t *rows, size_t count, sums all, sums *histogram)
{
    size_t size = (size_t)g->columns * QD_BINS;
    split best = node < QD_FORKS ? best_split(g, histogram, all) : (split){0};
    if (!best.right.rows) {
        end_in_leaves(g, node, rows, count, all);
        return;
    }
    size_t fork = (size_t)g->trees->count * QD_FORKS + node;
    g->trees->columns[fork] = best.column;
    memcpy(g->trees->bits + fork * sizeof best.bits, best.bits, sizeof best.bits);
    size_t left = part_rows(g, &best, rows, count), counts[] = {left, count - left};
    uint32_t *parts[] = {rows, rows + left};
    add_sums(&all, best.right, -1);
    const sums totals[] = {all, best.right};
    int small = counts[1] < counts[0];
    if (2 * node + 1 < QD_FORKS) {
        fill_histogram(g, parts[small], counts[small], histogram + size);
        for (size_t i = 0; i < size; i++)
            add_sums(&histogram[i], histogram[size + i], -1);
    }
    grow(g, 2 * node + 1 + small, parts[small], counts[small], totals[small], histogram + size);
    grow(g, 2 * node + 1 + !small, parts[!small], counts[!small], totals[!small], histogram);
}

/* Of the first `count` rows in the order. Returns their sums. */
static sums find_gradients(const grower *g, size_t count)
{
    const qd_boosting *task = g->task;
    double slope = 0, curvature = 0, targets = 0;
    for (const uint32_t *row = g->order[0]; row < g->order[0] + count; row++) {
        float score = g->scores[*row], target = task->targets[*row];
        float guess = task->squared ? score : 1 / (1 + expf(-score));
        g->gradients[*row] =
            (sums){guess - target, task->squared ? 1 : guess * (1 - guess), 1, target};
        slope += g->gradients[*row].slope;
        curvature += g->gradients[*row].curvature;
        targets += target;
    }
    fill_histogram(g, g->order[0], count, g->histograms);
    return (sums){(float)slope, (float)curvature, (float)count, (float)targets};
}

static void try_rare_category(const grower *g, int column, int bin)
{
    size_t count = 0, fork = (size_t)g->trees->count * QD_FORKS;
    for (size_t row = 0; row < g->task->rows; row++)
        if (g->task->bins[row * g->columns + column] == bin)
            g->order[0][count++] = (uint32_t)row;
    sums all = find_gradients(g, count);
    if (!best_split(g, g->histograms, all).right.rows)
        return;
    g->trees->columns[fork] = column;
    g->trees->bits[fork * (QD_BINS / 8) + bin / 8] = 1 << bin % 8;
    grow(g, 2, g->order[0], count, all, g->histograms);
    g->trees->count++;
}

/* A greedy tree never splits off a category whose share is right, whatever is wrong within it. Nor
 * do enough of its rows fall among the checks, so these trees stop by significance. */
static bool add_rare_trees(grower *g, qd_error *err)
{
    enum { RARE_DIVISOR = 8, MOST_TRIED = 300 };
    const qd_boosting *task = g->task;
    g->rare = true;
    for (int column = 0, tried = 0; task->rare_trees && column < g->columns; column++) {
        size_t counts[QD_BINS] = {0};
        for (size_t row = 0; task->scaling->columns[column].categories && row < task->rows; row++)
            counts[task->bins[row * g->columns + column]]++;
        for (int bin = 0; bin < QD_BINS && g->trees->count <= task->rare_trees; bin++)
            if (counts[bin] >= 2 * FEWEST_IN_A_LEAF && counts[bin] <= task->rows / RARE_DIVISOR &&
                tried++ < MOST_TRIED)
                try_rare_category(g, column, bin);
    }
    g->rare = false;
    return qd_interrupt_check(err);
}

static void add_tree(const grower *g)
{
    const qd_boosting *task = g->task;
    size_t rows = task->rows - task->checks;
    for (size_t row = 0; row < rows; row++)
        g->order[0][row] = (uint32_t)row;
    grow(g, 0, g->order[0], rows, find_gradients(g, rows), g->histograms);
    g->trees->count++;
    qd_trees_add(g->trees, g->trees->count - 1, task->bins + rows * g->columns, task->checks,
                 g->columns, g->scores + rows);
}

static double loss_of_checks(const grower *g)
{
    double loss = 0;
    for (size_t row = g->task->rows - g->task->checks; row < g->task->rows; row++) {
        float score = g->scores[row], target = g->task->targets[row];
        loss += g->task->squared ? (score - target) * (score - target)
                                 : log1pf(expf(score)) - target * score;
    }
    return loss;
}

/* The first tree has no forks, and gives every row the mean. */
static void start_at_mean(const grower *g)
{
    const qd_boosting *task = g->task;
    size_t rows = task->rows - task->checks;
    double mean = 0;
    for (size_t row = 0; row < rows; row++)
        mean += task->targets[row] / (double)rows;
    double share = fmin(fmax(mean, 1e-6), 1 - 1e-6);
    g->trees->leaves[0] = (float)(task->squared ? mean : log(share / (1 - share)));
    g->trees->count = 1;
    for (size_t row = 0; row < task->rows; row++)
        g->scores[row] = g->trees->leaves[0];
}

bool qd_boost(qd_trees *trees, const qd_boosting *task, qd_error *err)
{
    int columns = task->scaling->column_count, most = task->most_trees + task->rare_trees;
    grower g = {
        task,
        columns,
        trees,
        qd_alloc(task->rows, sizeof *g.scores, err),
        qd_alloc(task->rows, sizeof *g.gradients, err),
        {qd_alloc(task->rows, sizeof **g.order, err), qd_alloc(task->rows, sizeof **g.order, err)},
        qd_alloc((QD_TREE_DEPTH + 1) * (size_t)columns, QD_BINS * sizeof(sums), err)};
    bool ok = qd_trees_init(trees, most + 1, err) && g.scores && g.gradients && g.order[0] &&
              g.order[1] && g.histograms;
    if (ok)
        start_at_mean(&g);
    ok = ok && add_rare_trees(&g, err);
    int best = trees->count;
    for (double least = ok ? loss_of_checks(&g) : 0;
         ok && trees->count <= most && trees->count < best + PATIENCE;) {
        add_tree(&g);
        double loss = loss_of_checks(&g);
        best = loss < least || !task->checks ? trees->count : best;
        least = fmin(least, loss);
        ok = qd_interrupt_check(err);
    }
    trees->count = ok ? best : 0;
    free(g.scores);
    free(g.gradients);
    free(g.order[0]);
    free(g.order[1]);
    free(g.histograms);
    return ok;
}
