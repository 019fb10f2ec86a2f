#include "master/export/chart.h"

#include <math.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-function" /* the font's header defines more than is used  \
                                                    */
#include <stb/stb_easy_font.h>

enum { LONGEST_TEXT = 32, MOST_STROKES = 16 * LONGEST_TEXT, LINE_HEIGHT = 12 };
static const qd_paint INK = {50, 50, 50, 1};

/* The pixels from (left, top) up to, but without, (right, bottom). */
static void fill(qd_canvas *canvas, int left, int top, int right, int bottom, qd_paint paint)
{
    const uint8_t colour[] = {paint.red, paint.green, paint.blue};
    int cover = (int)(256 * paint.opacity);
    for (int y = QD_MAX(top, 0); y < QD_MIN(bottom, (int)canvas->height); y++)
        for (int x = QD_MAX(left, 0); x < QD_MIN(right, (int)canvas->width); x++)
            for (int c = 0; c < 3; c++) {
                uint8_t *value = &canvas->bytes[(y * canvas->width + x) * 3 + c];
                *value = (uint8_t)((*value * (256 - cover) + colour[c] * cover + 128) >> 8);
            }
}

typedef struct {
    char text[LONGEST_TEXT + 1];
} caption;

static caption caption_of(const char *text)
{
    caption c = {""};
    for (size_t i = 0; text[i] && i < LONGEST_TEXT; i++)
        c.text[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
    return c;
}

void qd_canvas_text(qd_canvas *canvas, int left, int top, const char *text, qd_paint paint)
{
    struct {
        float x, y, z;
        uint8_t colour[4];
    } corners[MOST_STROKES][4];
    caption c = caption_of(text);
    int strokes = stb_easy_font_print(0, 0, c.text, NULL, corners, sizeof corners);
    for (int i = 0; i < strokes; i++)
        fill(canvas, left + (int)corners[i][0].x, top + (int)corners[i][0].y,
             left + (int)corners[i][2].x, top + (int)corners[i][2].y, paint);
}

/* `alignment` is 0 for text that starts at x, and 1 for text that ends there. */
static void label(const qd_chart *chart, int x, int y, double alignment, const char *text)
{
    caption c = caption_of(text);
    qd_canvas_text(chart->canvas, x - (int)(alignment * stb_easy_font_width(c.text)), y, text, INK);
}

static caption figure(double value)
{
    caption c;
    snprintf(c.text, sizeof c.text, fabs(value) >= 1e3 && fabs(value) < 1e7 ? "%.0f" : "%.3g",
             value);
    return c;
}

void qd_chart_frame(const qd_chart *chart, const char *title, const char *x_name,
                    const char *y_name)
{
    int left = chart->left, right = left + chart->width;
    int top = chart->top, bottom = top + chart->height;
    fill(chart->canvas, left - 1, top, left, bottom + 1, INK);
    fill(chart->canvas, left, bottom, right, bottom + 1, INK);
    label(chart, left, top - LINE_HEIGHT, 0, title);
    if (x_name) {
        label(chart, left, bottom + 4, 0, figure(chart->x.low).text);
        label(chart, (left + right) / 2, bottom + 4, 0.5, x_name);
        label(chart, right, bottom + 4, 1, figure(chart->x.high).text);
    }
    if (y_name) {
        label(chart, left - 3, top, 1, figure(chart->y.high).text);
        label(chart, left - 3, (top + bottom) / 2, 1, y_name);
        label(chart, left - 3, bottom - LINE_HEIGHT / 2, 1, figure(chart->y.low).text);
    }
}

static int pixels_along(qd_range range, double value, int length)
{
    return (int)lrint(fmin(fmax((value - range.low) / (range.high - range.low), 0), 1) * length);
}

static int across(const qd_chart *chart, double x)
{
    return chart->left + pixels_along(chart->x, x, chart->width);
}

static int down(const qd_chart *chart, double y)
{
    return chart->top + chart->height - pixels_along(chart->y, y, chart->height);
}

void qd_chart_box(const qd_chart *chart, qd_range x, qd_range y, qd_paint paint)
{
    fill(chart->canvas, across(chart, x.low), down(chart, y.high), across(chart, x.high),
         down(chart, y.low), paint);
}

void qd_chart_dot(const qd_chart *chart, double x, double y, int radius, qd_paint paint)
{
    int column = across(chart, x), row = down(chart, y);
    for (int dy = -radius; dy <= radius; dy++) {
        int reach = (int)sqrt(radius * radius + radius - dy * dy);
        fill(chart->canvas, column - reach, row + dy, column + reach + 1, row + dy + 1, paint);
    }
}

void qd_chart_line(const qd_chart *chart, double x0, double y0, double x1, double y1,
                   qd_paint paint)
{
    int left = across(chart, x0), top = down(chart, y0);
    int dx = across(chart, x1) - left, dy = down(chart, y1) - top;
    for (int step = 0, steps = QD_MAX(abs(dx), abs(dy)); step < steps; step++) {
        int x = left + dx * step / steps, y = top + dy * step / steps;
        fill(chart->canvas, x, y, x + 1, y + 1, paint);
    }
}
