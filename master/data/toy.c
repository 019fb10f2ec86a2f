/* Lipizzaner's generated sets. They are the same for every seed, so that runs compare. */
#include "common/base/rng_keys.h"
#include "master/data/source/readers.h"
#include "master/data/table/rows.h"

#include <stdlib.h>
#include <string.h>

enum { GRID_SIDE = 6, CIRCLE_POINTS = 11, GAUSSIAN_COLUMNS = 1000 };

typedef struct {
    qd_dataset_name name;
    uint32_t count;
    double modes[GRID_SIDE * GRID_SIDE][2];
    qd_rows rows;
} toy;

static void draw_row(const toy *t, qd_key key, double *row)
{
    if (t->name == QD_DATASET_GAUSSIAN) {
        for (int i = 0; i < GAUSSIAN_COLUMNS; i++)
            row[i] = qd_draw_normal(key, 2 * i);
    } else if (t->name == QD_DATASET_MOOC) {
        /* By the Cholesky factor of the covariance 10 [[2, -1, 0], [-1, 2, 1], [0, 1, 2]]. */
        double a = qd_draw_normal(key, 0), b = qd_draw_normal(key, 2), c = qd_draw_normal(key, 4);
        row[0] = fmin(90 + sqrt(20) * a, 100);
        row[1] = 500 - sqrt(5) * a + sqrt(15) * b;
        row[2] = 70 + sqrt(20.0 / 3) * b + sqrt(40.0 / 3) * c;
    } else {
        /* The circle has twelve angles, of which the first and the last coincide. */
        int places = t->rows.mode_count + (t->name == QD_DATASET_CIRCULAR);
        memcpy(row, t->modes[qd_draw_below(key, 0, places) % t->rows.mode_count], sizeof *t->modes);
    }
}

static bool pass_over_toy(void *source, qd_row_sink *sink, void *context, qd_error *err)
{
    const toy *t = source;
    double row[GAUSSIAN_COLUMNS];
    for (uint32_t i = 0; i < t->count; i++) {
        draw_row(t, qd_key_derive((qd_key){1, 1}, i, 0, 0), row);
        if (!sink(context, row, err))
            return false;
    }
    return true;
}

static void place_modes(toy *t)
{
    bool circle = t->name == QD_DATASET_CIRCULAR;
    t->rows.mode_count = circle ? CIRCLE_POINTS : GRID_SIDE * GRID_SIDE;
    for (int i = 0; i < t->rows.mode_count; i++) {
        double angle = 2 * M_PI * i / CIRCLE_POINTS, spacing = 4.0 / (GRID_SIDE - 1);
        int column = i / GRID_SIDE, row = i % GRID_SIDE;
        t->modes[i][0] = circle ? 4 * cos(angle) : column * spacing - 2;
        t->modes[i][1] = circle ? 4 * sin(angle) : row * spacing - 2;
    }
    t->rows.modes = (const double(*)[2])t->modes;
    t->rows.header = true;
    t->rows.fields[0] = (qd_field){0, "x", QD_COLUMN_REAL};
    t->rows.fields[1] = (qd_field){1, "y", QD_COLUMN_REAL};
}

bool qd_read_toy(qd_reader *reader, qd_error *err)
{
    static const struct {
        uint32_t rows, columns;
    } sizes[] = {[QD_DATASET_CIRCULAR] = {50000, 2},
                 [QD_DATASET_GRID] = {50000, 2},
                 [QD_DATASET_GAUSSIAN] = {10000, GAUSSIAN_COLUMNS},
                 [QD_DATASET_MOOC] = {200, 3}};
    qd_dataset_name name = reader->settings.dataset_name;
    toy t = {name, sizes[name].rows};
    bool ok = qd_rows_init(&t.rows, sizes[name].columns, err);
    if (ok && t.rows.count == 2)
        place_modes(&t);
    ok = ok && qd_rows_write(&t.rows, pass_over_toy, &t, reader, err);
    free(t.rows.fields);
    return ok;
}
