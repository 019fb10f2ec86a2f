#include "master/data/table/quantile.h"

#include <math.h>
#include <stdlib.h>

/* Standard deviations from the middle knot to the last. */
static const double DEVIATIONS = 3.6;

/* The share of a normal distribution that lies below a place, from 0 to 1, along the knots. */
static double share_below(double place)
{
    return erfc((1 - 2 * place) * DEVIATIONS * M_SQRT1_2) / 2;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void spread_equal_values(double *sorted, size_t count, double quantum)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && sorted[end] == sorted[first])
            end++;
        for (size_t i = first; i < end; i++)
            sorted[i] += quantum * (((double)(i - first) + 0.5) / (double)(end - first) - 0.5);
    }
}

void qd_quantile_knots(double knots[QD_QUANTILE_KNOTS], double *values, size_t count, double low,
                       double high, double quantum)
{
    const int last = QD_QUANTILE_KNOTS - 1;
    qsort(values, count, sizeof *values, ascending);
    spread_equal_values(values, count, quantum);
    knots[0] = low;
    knots[last] = high;
    for (int k = 1; k < last; k++) {
        double rank = share_below((double)k / last) * (double)(count + 1);
        size_t above = (size_t)rank;
        double from = above ? values[above - 1] : low, to = above < count ? values[above] : high;
        knots[k] = fmin(fmax(from + (rank - (double)above) * (to - from), knots[k - 1]), high);
    }
}

static int count_below(const qd_column *column, double value)
{
    int low = 0, high = column->knot_count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (column->knots[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* As a normal distribution is spread between the two places. */
static double place_between(double low, double high, double draw)
{
    double share = share_below(low) + draw * (share_below(high) - share_below(low));
    for (int halvings = 0; halvings < 16; halvings++) {
        double middle = (low + high) / 2;
        *(share_below(middle) < share ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

float qd_column_encode(const qd_column *column, double value, double draw)
{
    const double *knots = column->knots;
    int last = column->knot_count - 1;
    value = fmin(fmax(value, knots[0]), knots[last]);
    int first = count_below(column, value), end = first;
    while (end < last && knots[end + 1] == value)
        end++;
    double place = first;
    if (end > first && knots[first] == value)
        place = place_between((double)first / last, (double)end / last, draw) * last;
    else if (first)
        place -= (knots[first] - value) / (knots[first] - knots[first - 1]);
    return (float)((2 * place / last - 1) * QD_REACH);
}
