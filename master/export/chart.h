/* Charts drawn on a canvas. */
#pragma once

#include "master/export/image.h"

typedef struct {
    double low, high;
} qd_range;

typedef struct {
    uint8_t red, green, blue;
    float opacity;
} qd_paint;

/* A chart's inner area, in pixels and in the data's units. */
typedef struct {
    qd_canvas *canvas;
    int left, top, width, height;
    qd_range x, y;
} qd_chart;

/* Writes ASCII with its top left corner there; other bytes become question marks. */
void qd_canvas_text(qd_canvas *canvas, int left, int top, const char *text, qd_paint paint);

/* Draws the frame and the names, and the ends of the axes whose name is not NULL. */
void qd_chart_frame(const qd_chart *chart, const char *title, const char *x_name,
                    const char *y_name);

/* These take the data's units, and stay within the chart. */
void qd_chart_box(const qd_chart *chart, qd_range x, qd_range y, qd_paint paint);
void qd_chart_dot(const qd_chart *chart, double x, double y, int radius, qd_paint paint);
void qd_chart_line(const qd_chart *chart, double x0, double y0, double x1, double y1,
                   qd_paint paint);
