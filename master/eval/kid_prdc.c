#include "master/eval/kid_prdc.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Over the pairs of different points. */
static bool mean_kernel(qd_backend *backend, qd_points a, qd_points b, float *products,
                        double *mean, qd_error *err)
{
    if (!qd_points_multiply(backend, a, b, products, err))
        return false;
    bool same = a.values == b.values;
    double sum = 0, scale = 1.0 / a.size;
    for (int i = 0; i < a.count; i++) {
        for (int j = 0; j < (same ? i : b.count); j++) {
            double base = products[i * b.count + j] * scale + 1;
            sum += base * base * base;
        }
    }
    *mean = sum / a.count / (same ? (a.count - 1) / 2.0 : b.count);
    return true;
}

bool qd_kid_of(qd_backend *backend, qd_points real, qd_points generated, qd_kid *kid, qd_error *err)
{
    int blocks = (real.count + QD_KID_BLOCK - 1) / QD_KID_BLOCK, rows = real.count / blocks;
    float *products = qd_alloc(rows, rows * sizeof *products, err);
    double sum = 0, squares = 0;
    bool ok = products;
    for (int block = 0; ok && block < blocks; block++) {
        qd_points x = qd_points_part(real, block * rows, rows);
        qd_points y = qd_points_part(generated, block * rows, rows);
        double xx = 0, yy = 0, xy = 0;
        ok = mean_kernel(backend, x, x, products, &xx, err) &&
             mean_kernel(backend, y, y, products, &yy, err) &&
             mean_kernel(backend, x, y, products, &xy, err);
        sum += xx + yy - 2 * xy;
        squares += pow(xx + yy - 2 * xy, 2);
    }
    double mean = sum / blocks;
    *kid = (qd_kid){mean, blocks > 1 ? sqrt(fmax(squares / blocks - mean * mean, 0) / (blocks - 1))
                                     : NAN};
    free(products);
    return ok;
}

static int neighbours_among(int count)
{
    return QD_MIN(QD_NEIGHBOURS, count - 1);
}

/* Rising, and with the point itself. */
typedef float shortlist[QD_NEIGHBOURS + 1];

static void note_neighbours(void *lists, int row, int first, const float *squares, int count)
{
    float *nearest = ((shortlist *)lists)[row], *farthest = nearest + QD_NEIGHBOURS;
    for (int place = 0; first == 0 && place <= QD_NEIGHBOURS; place++)
        nearest[place] = INFINITY;
    /* Ties are passed over, as data with many duplicates would stop at each. */
    for (int j = 0; (j = qd_next_within(squares, j, count, nextafterf(*farthest, -1))) < count;
         j++) {
        int place = QD_NEIGHBOURS;
        for (; place > 0 && nearest[place - 1] > squares[j]; place--)
            nearest[place] = nearest[place - 1];
        nearest[place] = squares[j];
    }
}

/* Moving the real mean to the origin keeps distances accurate in floats. */
bool qd_manifold_init(qd_manifold *manifold, qd_backend *backend, qd_points points,
                      const qd_manifold *real, int threads, qd_error *err)
{
    size_t count = points.count, size = points.size;
    float *centre = qd_alloc(size + count + count * size, sizeof *centre, err);
    *manifold = (qd_manifold){.centre = centre};
    if (!centre)
        return false;
    float *radii = centre + size, *values = radii + count;
    *manifold = (qd_manifold){{values, points.count, points.size}, centre, radii};
    if (real)
        memcpy(centre, real->centre, size * sizeof *centre);
    for (size_t i = 0; !real && i < count * size; i++)
        centre[i % size] += points.values[i] / (float)count;
    for (size_t i = 0; i < count * size; i++)
        values[i] = points.values[i] - centre[i % size];

    shortlist *lists = qd_alloc(count, sizeof *lists, err);
    bool ok = lists && qd_distances_visit(backend, manifold->points, manifold->points, threads,
                                          note_neighbours, lists, err);
    for (size_t row = 0; ok && row < count; row++)
        radii[row] = lists[row][neighbours_among(points.count)];
    free(lists);
    return ok;
}

void qd_manifold_release(qd_manifold *manifold)
{
    free(manifold->centre);
    *manifold = (qd_manifold){0};
}

enum { COVERED = 1, RECALLED = 2 };

typedef struct {
    const float *real_radii, *generated_radii;
    int *balls;        /* for each generated point, the real balls that hold it */
    atomic_int *marks; /* for each real point */
} ball_counts;

static void note_overlap(void *context, int row, int first, const float *squares, int count)
{
    const ball_counts *c = context;
    const float *radii = c->real_radii + first;
    float own = c->generated_radii[row];
    for (int j = 0; j < count; j++) {
        if (squares[j] > radii[j] && squares[j] > own)
            continue;
        int mark = (squares[j] <= radii[j] ? COVERED : 0) | (squares[j] <= own ? RECALLED : 0);
        c->balls[row] += mark & COVERED;
        if (mark & ~c->marks[first + j])
            c->marks[first + j] |= mark;
    }
}

bool qd_prdc_of(qd_backend *backend, const qd_manifold *real, qd_points generated, int threads,
                qd_prdc *overlap, qd_error *err)
{
    qd_manifold made;
    int count = real->points.count;
    bool ok = qd_manifold_init(&made, backend, generated, real, threads, err);
    ball_counts c = {real->squared_radii, made.squared_radii,
                     qd_alloc(generated.count, sizeof *c.balls, err),
                     qd_alloc(count, sizeof *c.marks, err)};
    ok = ok && c.balls && c.marks &&
         qd_distances_visit(backend, made.points, real->points, threads, note_overlap, &c, err);
    double inside = 0, balls = 0, covered = 0, recalled = 0;
    for (int row = 0; ok && row < generated.count; row++) {
        inside += c.balls[row] > 0;
        balls += c.balls[row];
    }
    for (int row = 0; ok && row < count; row++) {
        covered += (c.marks[row] & COVERED) != 0;
        recalled += (c.marks[row] & RECALLED) != 0;
    }
    *overlap = (qd_prdc){inside / generated.count, recalled / count,
                         balls / neighbours_among(count) / generated.count, covered / count};
    free(c.balls);
    free(c.marks);
    qd_manifold_release(&made);
    return ok;
}
