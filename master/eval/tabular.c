#include "master/eval/tabular.h"

#include <math.h>
#include <stdlib.h>

/* With each column centred and of length 1, correlations are dot products. */
static bool correlate(qd_backend *backend, qd_points rows, float *correlations, qd_error *err)
{
    size_t count = rows.count, size = rows.size;
    float *columns = qd_alloc(count, size * sizeof *columns, err);
    for (size_t c = 0; columns && c < size; c++) {
        float *column = columns + c * count;
        double sum = 0, squares = 0;
        for (size_t row = 0; row < count; row++)
            sum += column[row] = rows.values[row * size + c];
        double mean = sum / rows.count;
        for (size_t row = 0; row < count; row++)
            squares += (column[row] - mean) * (column[row] - mean);
        for (size_t row = 0; row < count; row++)
            column[row] = squares == 0 ? 0 : (float)((column[row] - mean) / sqrt(squares));
    }
    qd_points points = {columns, rows.size, rows.count};
    bool ok = columns && qd_points_multiply(backend, points, points, correlations, err);
    free(columns);
    return ok;
}

bool qd_correlation_error(qd_backend *backend, qd_points real, qd_points generated, double *error,
                          qd_error *err)
{
    size_t size = real.size;
    float *wanted = qd_alloc(size * size, 2 * sizeof *wanted, err);
    if (!wanted)
        return false;
    float *found = wanted + size * size;
    bool ok = correlate(backend, real, wanted, err) && correlate(backend, generated, found, err);
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < i; j++)
            sum += fabsf(found[i * size + j] - wanted[i * size + j]);
    *error = sum / real.size / (real.size - 1) * 2;
    free(wanted);
    return ok;
}

static const float REACH = 0.025F; /* of the real points' range */
enum { SPARSE = -1, UNCLAIMED = -2, DENSE_SHARE = 250 };

static bool within_reach(const float *a, const float *b)
{
    return (a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1]) <= REACH * REACH;
}

static void place(const qd_modes *modes, const float *point, float *placed)
{
    for (int axis = 0; axis < 2; axis++)
        placed[axis] = (point[axis] - modes->low[axis]) * modes->scale[axis];
}

static void find_range(qd_modes *modes, qd_points real)
{
    for (int axis = 0; axis < 2; axis++) {
        float low = INFINITY, high = -INFINITY;
        for (int i = 0; i < modes->points; i++) {
            low = fminf(low, real.values[2 * i + axis]);
            high = fmaxf(high, real.values[2 * i + axis]);
        }
        modes->low[axis] = low;
        modes->scale[axis] = high > low ? 1 / (high - low) : 1;
    }
}

/* Gives the next mode every dense point that a chain of such points links to the first. */
static void claim(qd_modes *modes, int first)
{
    int queue[QD_MODE_POINTS] = {first};
    modes->modes[first] = modes->count;
    for (int head = 0, tail = 1; head < tail; head++) {
        for (int i = 0; i < modes->points; i++) {
            if (modes->modes[i] == UNCLAIMED &&
                within_reach(modes->places[i], modes->places[queue[head]])) {
                modes->modes[i] = modes->count;
                queue[tail++] = i;
            }
        }
    }
    modes->count++;
}

/* DBSCAN's core points. */
void qd_modes_find(qd_modes *modes, qd_points real)
{
    int points = QD_MIN(real.count, QD_MODE_POINTS);
    *modes = (qd_modes){.points = points};
    find_range(modes, real);
    for (int i = 0; i < points; i++)
        place(modes, real.values + 2 * i, modes->places[i]);
    for (int i = 0; i < points; i++) {
        int near = 0;
        for (int j = 0; j < points; j++)
            near += within_reach(modes->places[i], modes->places[j]);
        modes->modes[i] = near >= QD_MAX(3, points / DENSE_SHARE) ? UNCLAIMED : SPARSE;
    }
    for (int i = 0; i < points; i++)
        if (modes->modes[i] == UNCLAIMED)
            claim(modes, i);
}

qd_mode_score qd_modes_score(const qd_modes *modes, qd_points generated)
{
    int hits[QD_MODE_POINTS] = {0}, due[QD_MODE_POINTS] = {0}, near = 0, covered = 0;
    for (int row = 0; row < generated.count; row++) {
        float placed[2];
        place(modes, generated.values + 2 * row, placed);
        for (int i = 0; i < modes->points; i++) {
            if (modes->modes[i] >= 0 && within_reach(placed, modes->places[i])) {
                hits[modes->modes[i]]++;
                near++;
                break;
            }
        }
    }
    for (int i = 0; i < modes->points; i++)
        if (modes->modes[i] >= 0)
            due[modes->modes[i]]++;
    for (int mode = 0; mode < modes->count; mode++)
        covered += 10.0 * hits[mode] / generated.count >= (double)due[mode] / modes->points;
    return (qd_mode_score){covered, (double)near / generated.count};
}
