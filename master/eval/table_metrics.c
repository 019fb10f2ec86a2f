#include "master/eval/table_metrics.h"

#include "common/base/interrupt.h"
#include "master/data/table/table_rows.h"

#include <math.h>
#include <stdlib.h>

enum { PAIR_BINS = 10, MOST_QUERIES = 2000, BLOCK = 128 };
/* Differences that a search for the closest rows may take, about a second's. */
static const double SEARCH_BUDGET = 2e9;

static double cell(qd_table_part rows, size_t row, int column)
{
    return rows.values[row * rows.columns + column];
}

static void sort_column(qd_table_part rows, int column, double *values)
{
    for (size_t row = 0; row < rows.count; row++)
        values[row] = cell(rows, row, column);
    qsort(values, rows.count, sizeof *values, qd_compare_values);
}

bool qd_column_shapes(const qd_scaling *scaling, qd_table_part a, qd_table_part b, double *shapes,
                      qd_error *err)
{
    double *x = qd_alloc(a.count + b.count, sizeof *x, err), *y = x + a.count;
    for (int column = 0; x && column < a.columns; column++) {
        sort_column(a, column, x);
        sort_column(b, column, y);
        double lead = 0, widest = 0, variation = 0;
        for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
            double value =
                j == b.count || (i < a.count && qd_compare_values(x + i, y + j) < 0) ? x[i] : y[j];
            while (i < a.count && !qd_compare_values(x + i, &value))
                i++;
            while (j < b.count && !qd_compare_values(y + j, &value))
                j++;
            double now = (double)i / (double)a.count - (double)j / (double)b.count;
            variation += fabs(now - lead) / 2;
            widest = fmax(widest, fabs(lead = now));
        }
        shapes[column] = 1 - (scaling->columns[column].categories ? variation : widest);
    }
    free(x);
    return x;
}

/* Edges at the deciles, as far as those differ. */
static void find_deciles(double *edges, double *values, qd_table_part rows, int column)
{
    sort_column(rows, column, values);
    size_t blanks = 0;
    while (blanks < rows.count && isnan(values[blanks]))
        blanks++;
    for (int i = 0; i < QD_EDGES; i++)
        edges[i] = i + 1 < PAIR_BINS && blanks < rows.count
                       ? values[blanks + (rows.count - blanks) * (i + 1) / PAIR_BINS]
                       : INFINITY;
}

static double overlap(const uint8_t *bins, size_t first_count, size_t count, int columns, int i,
                      int j, float *table)
{
    for (size_t row = 0; row < count; row++)
        table[bins[row * columns + i] * QD_BINS + bins[row * columns + j]] +=
            row < first_count ? 1 / (float)first_count : -1 / (float)(count - first_count);
    double variation = 0;
    for (size_t row = 0; row < count; row++) {
        float *entry = &table[bins[row * columns + i] * QD_BINS + bins[row * columns + j]];
        variation += fabsf(*entry) / 2;
        *entry = 0;
    }
    return 1 - variation;
}

bool qd_column_pairs_overlap(const qd_scaling *scaling, qd_table_part a, qd_table_part b,
                             double *pairs, qd_error *err)
{
    int columns = QD_MIN(a.columns, QD_MOST_PAIRED_COLUMNS);
    size_t count = a.count + b.count;
    double *edges = qd_alloc(columns, QD_EDGES * sizeof *edges, err);
    double *values = qd_alloc(b.count, sizeof *values, err);
    uint8_t *bins = qd_alloc(count, columns, err);
    float *table = qd_alloc(QD_BINS, QD_BINS * sizeof *table, err);
    bool ok = edges && values && bins && table;
    for (int i = 0; ok && i < columns; i++) {
        for (int edge = 0; edge < QD_EDGES; edge++)
            edges[i * QD_EDGES + edge] = edge + 0.5;
        if (!scaling->columns[i].categories)
            find_deciles(edges + (size_t)i * QD_EDGES, values, b, i);
    }
    for (size_t row = 0; ok && row < count; row++)
        qd_bin_row(edges, columns,
                   row < a.count ? a.values + row * a.columns
                                 : b.values + (row - a.count) * a.columns,
                   bins + row * columns);
    for (int i = 0; ok && i < columns; i++)
        for (int j = 0; j < i; j++)
            pairs[i * QD_MOST_PAIRED_COLUMNS + j] =
                overlap(bins, a.count, count, columns, i, j, table);
    free(edges);
    free(values);
    free(bins);
    free(table);
    return ok;
}

static int compare_rows(const void *left, const void *right, void *columns)
{
    const double *a = *(const double *const *)left, *b = *(const double *const *)right;
    int order = 0;
    for (int i = 0; !order && i < *(const int *)columns; i++)
        order = qd_compare_values(a + i, b + i);
    return order;
}

bool qd_exact_matches(qd_row_search search, double *share, qd_error *err)
{
    size_t count = search.training.count, matches = 0;
    int columns = search.training.columns;
    const double **sorted = qd_alloc(count, sizeof *sorted, err);
    if (!sorted)
        return false;
    for (size_t row = 0; row < count; row++)
        sorted[row] = search.training.values + row * columns;
    qsort_r(sorted, count, sizeof *sorted, compare_rows, &columns);
    for (size_t row = 0; row < search.rows.count; row++) {
        const double *own = search.rows.values + row * columns;
        size_t first = 0;
        for (size_t end = count; first < end;) {
            size_t middle = (first + end) / 2;
            if (compare_rows(&sorted[middle], &own, &columns) < 0)
                first = middle + 1;
            else
                end = middle;
        }
        first += search.among;
        matches += first < count && !compare_rows(&sorted[first], &own, &columns);
    }
    *share = (double)matches / (double)search.rows.count;
    free(sorted);
    return true;
}

typedef struct {
    double mean, scale;
} standardiser;

static standardiser standardiser_of(qd_table_part rows, int column)
{
    double count = 0, mean = 0, squares = 0;
    for (size_t row = 0; row < rows.count; row++) {
        double off = cell(rows, row, column) - mean;
        if (isnan(off))
            continue;
        mean += off / ++count;
        squares += off * (cell(rows, row, column) - mean);
    }
    return (standardiser){mean, squares > 0 ? sqrt(count / squares) : 1};
}

/* Training rows lie in blocks, column by column, so that these loops become vector instructions. A
 * blank is as far from a number as one category is from another. */
static void add_squares(float *restrict squares, const float *restrict values, float own,
                        bool category)
{
    if (category)
        for (int row = 0; row < BLOCK; row++)
            squares[row] += values[row] == own ? 0.0F : 2.0F;
    else if (isnan(own))
        for (int row = 0; row < BLOCK; row++)
            squares[row] += isnan(values[row]) ? 0.0F : 2.0F;
    else
        for (int row = 0; row < BLOCK; row++) {
            float square = (values[row] - own) * (values[row] - own);
            squares[row] += isnan(square) ? 2.0F : square;
        }
}

static float distance_to(const qd_scaling *scaling, qd_row_search search, const float *points,
                         const float *own)
{
    float least = INFINITY, second = INFINITY;
    for (size_t first = 0; first < search.training.count; first += BLOCK) {
        float squares[BLOCK] = {0};
        for (int i = 0; i < search.training.columns; i++, points += BLOCK)
            add_squares(squares, points, own[i], scaling->columns[i].categories);
        for (size_t row = 0; row < QD_MIN(BLOCK, search.training.count - first); row++) {
            if (squares[row] >= second)
                continue;
            second = QD_MAX(least, squares[row]);
            least = QD_MIN(least, squares[row]);
        }
    }
    return sqrtf(search.among ? second : least);
}

bool qd_closest_row_distance(const qd_scaling *scaling, qd_row_search search, double *median,
                             qd_error *err)
{
    size_t count = search.training.count, columns = search.training.columns;
    size_t queries =
        (size_t)fmin(fmax(SEARCH_BUDGET / (double)(count * columns), 100), MOST_QUERIES);
    queries = QD_MIN(queries, search.rows.count);
    standardiser *units = qd_alloc(columns, sizeof *units, err);
    float *points = qd_alloc(columns, (count + BLOCK) * sizeof *points, err);
    float *own = qd_alloc(columns, sizeof *own, err);
    double distances[MOST_QUERIES];
    bool ok = units && points && own;
    for (int i = 0; ok && i < (int)columns; i++) {
        units[i] = scaling->columns[i].categories ? (standardiser){0, 1}
                                                  : standardiser_of(search.training, i);
        for (size_t row = 0; row < count; row++)
            points[(row / BLOCK * columns + i) * BLOCK + row % BLOCK] =
                (float)((cell(search.training, row, i) - units[i].mean) * units[i].scale);
    }
    for (size_t query = 0; ok && query < queries; query++) {
        for (int i = 0; i < (int)columns; i++)
            own[i] = (float)((cell(search.rows, query, i) - units[i].mean) * units[i].scale);
        distances[query] = distance_to(scaling, search, points, own);
        ok = qd_interrupt_check(err);
    }
    if (ok) {
        qsort(distances, queries, sizeof *distances, qd_compare_values);
        *median = (distances[(queries - 1) / 2] + distances[queries / 2]) / 2;
    }
    free(units);
    free(points);
    free(own);
    return ok;
}
