#include "master/export/plot.h"

#include "common/formats/one_hot.h"
#include "master/data/table/one_hot_rows.h"
#include "master/data/table/quantile.h"
#include "master/export/cell_text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LEFT_MARGIN = 56, RIGHT_MARGIN = 16, TOP_MARGIN = 22, BOTTOM_MARGIN = 22, LEGEND = 16 };
enum { SCATTER_SIDE = 280, SMALL_WIDTH = 240, SMALL_HEIGHT = 130, MOST_CHARTS = 16 };
enum { MOST_BINS = 30, MOST_LINES = 12 };

/* Blue and orange stay apart for most kinds of colour blindness. */
static const qd_paint paints[] = {{70, 130, 200, 0.5F}, {230, 100, 10, 0.6F}};
static const qd_paint SHADE = {60, 170, 90, 0.5F};

typedef enum { REAL, GENERATED } side;

static int count_of(const qd_plot *plot, side s)
{
    return s == REAL ? plot->real_count : plot->generated_count;
}

/* NaN for a blank. */
static double value_of(const qd_plot *plot, side s, int sample, int step, int column)
{
    size_t size = qd_scaling_value_count(plot->scaling, plot->shape);
    return plot->decoded[((s == REAL ? 0 : plot->real_count) + sample) * size +
                         (size_t)step * plot->scaling->column_count + column];
}

static double *decode(const qd_plot *plot, qd_error *err)
{
    size_t size = qd_scaling_value_count(plot->scaling, plot->shape);
    double *all = qd_alloc(plot->real_count + plot->generated_count, size * sizeof *all, err);
    double *next = all;
    for (side s = REAL; all && s <= GENERATED; s++)
        for (size_t i = 0; i < (size_t)count_of(plot, s); i++, next += size)
            qd_scaling_decode(
                plot->scaling, plot->shape,
                (s == REAL ? plot->real : plot->generated) + i * qd_shape_size(plot->shape), next);
    return all;
}

static qd_range range_of(const qd_column *column)
{
    double margin = column->min == column->max ? 0.5 : 0;
    return (qd_range){column->min - margin, column->max + margin};
}

static qd_range part_of(qd_range range, int index, int parts)
{
    double width = (range.high - range.low) / parts;
    return (qd_range){range.low + index * width, range.low + (index + 1) * width};
}

bool qd_plot_is_scatter(const qd_scaling *scaling)
{
    return scaling->kind == QD_DATA_TABLE && scaling->column_count == 2 &&
           scaling->columns[0].type < QD_COLUMN_CATEGORY &&
           scaling->columns[1].type < QD_COLUMN_CATEGORY && !scaling->steps;
}

void qd_shade_points(const qd_scaling *scaling, float *points)
{
    for (int i = 0; i < QD_SHADE_SIDE * QD_SHADE_SIDE; i++) {
        double row[2], learnt[2];
        for (int axis = 0; axis < 2; axis++) {
            const qd_column *column = &scaling->columns[axis];
            qd_range cell = part_of(range_of(column), axis ? i / QD_SHADE_SIDE : i % QD_SHADE_SIDE,
                                    QD_SHADE_SIDE);
            row[axis] = (cell.low + cell.high) / 2;
            if (!scaling->one_hot)
                *points++ = qd_column_encode(column, row[axis], 0.5);
        }
        if (scaling->one_hot) {
            qd_learnt_values(scaling, row, learnt);
            qd_one_hot_encode(scaling, learnt, (qd_key){0}, points);
            points += qd_one_hot_width(scaling);
        }
    }
}

static void draw_scatter(const qd_plot *plot, qd_chart chart)
{
    const qd_column *columns = plot->scaling->columns;
    chart.x = range_of(&columns[0]);
    chart.y = range_of(&columns[1]);
    for (int i = 0; plot->shades && i < QD_SHADE_SIDE * QD_SHADE_SIDE; i++) {
        qd_paint paint = SHADE;
        paint.opacity *= fmaxf(plot->shades[i], 0);
        qd_chart_box(&chart, part_of(chart.x, i % QD_SHADE_SIDE, QD_SHADE_SIDE),
                     part_of(chart.y, i / QD_SHADE_SIDE, QD_SHADE_SIDE), paint);
    }
    /* A toy set's points must show from under the samples that hit them. */
    int radii[] = {plot->scaling->mode_count ? chart.width / 80 : 2, 1};
    for (side s = REAL; s <= GENERATED; s++)
        for (int i = 0; i < count_of(plot, s); i++)
            if (!isnan(value_of(plot, s, i, 0, 0) + value_of(plot, s, i, 0, 1)))
                qd_chart_dot(&chart, value_of(plot, s, i, 0, 0), value_of(plot, s, i, 0, 1),
                             radii[s], paints[s]);
    qd_chart_frame(&chart, columns[1].name, columns[0].name, "");
}

static void draw_histogram(const qd_plot *plot, int index, qd_chart chart)
{
    const qd_column *column = &plot->scaling->columns[index];
    chart.x = range_of(column);
    /* Each bin spans equally many of the possible values. */
    double quantum = column->decimals < 0 ? 0 : fmax(column->step, pow(10, -column->decimals));
    double span = column->max - column->min + quantum, width = span / MOST_BINS;
    width = quantum ? ceil(width / quantum) * quantum : width;
    int bins = span > 0 ? QD_MIN((int)ceil(span / width - 1e-9), MOST_BINS) : 1;
    double shares[2][MOST_BINS] = {0};
    for (side s = REAL; s <= GENERATED; s++)
        for (int i = 0; i < count_of(plot, s); i++) {
            double place = (value_of(plot, s, i, 0, index) - column->min + quantum / 2) / width;
            if (isnan(place))
                continue;
            double *share = &shares[s][(int)fmax(fmin(place, bins - 1), 0)];
            *share += 1.0 / count_of(plot, s);
            chart.y.high = fmax(chart.y.high, *share);
        }
    for (side s = REAL; s <= GENERATED; s++)
        for (int bin = 0; bin < bins; bin++) {
            qd_range both = part_of(chart.x, bin, bins);
            both.high = part_of(both, 4, 5).low; /* a gap sets off each pair of bars */
            qd_chart_box(&chart, part_of(both, (int)s, 2), (qd_range){0, shares[s][bin]},
                         paints[s]);
        }
    qd_chart_frame(&chart, column->name, column->categories || column->format ? NULL : "", "");
    for (int end = 0; column->format && end < 2; end++) {
        qd_cell_buffer buffer;
        const char *date = qd_cell_text(column, end ? column->max : column->min, &buffer);
        qd_canvas_text(chart.canvas, chart.left + end * (chart.width - 6 * (int)strlen(date)),
                       chart.top + chart.height + 4, date, (qd_paint){50, 50, 50, 1});
    }
    for (int bin = 0; column->categories && bins == column->max + 1 && bin < bins; bin++) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", chart.width / bins / 7, column->categories[bin]);
        qd_canvas_text(chart.canvas, chart.left + bin * chart.width / bins,
                       chart.top + chart.height + 4, name, (qd_paint){50, 50, 50, 1});
    }
}

static void draw_lines(const qd_plot *plot, int index, qd_chart chart)
{
    const qd_column *column = &plot->scaling->columns[index];
    chart.x = (qd_range){1, plot->shape.height};
    chart.y = range_of(column);
    for (side s = REAL; s <= GENERATED; s++)
        for (int i = 0; i < QD_MIN(count_of(plot, s), MOST_LINES); i++)
            for (int step = 1; step < plot->shape.height; step++)
                qd_chart_line(&chart, step, value_of(plot, s, i, step - 1, index), step + 1,
                              value_of(plot, s, i, step, index), paints[s]);
    qd_chart_frame(&chart, column->name, "step", "");
}

static void draw_legend(const qd_plot *plot, qd_canvas *canvas)
{
    const char *const texts[] = {"real", plot->generated_count ? "generated" : "",
                                 plot->shades ? "discriminators say real" : ""};
    const int lefts[] = {0, 40, 110};
    for (int i = 0; i < 3; i++) {
        qd_paint paint = i < 2 ? paints[i] : SHADE;
        paint.opacity = 1;
        qd_canvas_text(canvas, LEFT_MARGIN + lefts[i], (int)canvas->height - LEGEND, texts[i],
                       paint);
    }
}

static bool draw_all(const qd_plot *plot, const char *path, qd_image_format format, qd_error *err)
{
    bool scatter = qd_plot_is_scatter(plot->scaling);
    int charts = scatter ? 1 : QD_MIN(plot->scaling->column_count, MOST_CHARTS);
    int columns = (int)ceil(sqrt(charts)), rows = (charts + columns - 1) / columns;
    int zoom = charts <= 4 && !plot->small ? 2 : 1;
    int width = zoom * (scatter ? SCATTER_SIDE : SMALL_WIDTH);
    int height = zoom * (scatter ? SCATTER_SIDE : SMALL_HEIGHT);
    int across = LEFT_MARGIN + width + RIGHT_MARGIN, down = TOP_MARGIN + height + BOTTOM_MARGIN;
    qd_canvas canvas = {NULL, rows * down + LEGEND, columns * across, 3, .flat_colours = true};
    canvas.bytes = qd_alloc(canvas.height * canvas.width, canvas.channels, err);
    if (!canvas.bytes)
        return false;
    memset(canvas.bytes, UINT8_MAX, canvas.height * canvas.width * canvas.channels);
    for (int i = 0; i < charts; i++) {
        qd_chart chart = {&canvas, i % columns * across + LEFT_MARGIN,
                          i / columns * down + TOP_MARGIN, width, height};
        if (scatter)
            draw_scatter(plot, chart);
        else
            (plot->scaling->kind == QD_DATA_TABLE ? draw_histogram : draw_lines)(plot, i, chart);
    }
    draw_legend(plot, &canvas);
    bool ok = qd_canvas_save(&canvas, path, format, err);
    free(canvas.bytes);
    return ok;
}

bool qd_plot_write(const qd_plot *plot, const char *path, qd_image_format format, qd_error *err)
{
    qd_plot own = *plot;
    own.decoded = decode(plot, err);
    bool ok = own.decoded && draw_all(&own, path, format, err);
    free(own.decoded);
    return ok;
}
