/* Pictures of samples that are no images: a scatter plot of two numeric columns, histograms of
 * other tables, and lines of sequences. Generated samples lie over real ones, in the data's units.
 */
#pragma once

#include "common/formats/scaling.h"
#include "master/export/chart.h"

enum { QD_SHADE_SIDE = 64 };

typedef struct {
    const qd_scaling *scaling; /* of a table or of sequences */
    qd_shape shape;
    const float *real, *generated; /* as the networks have them */
    int real_count, generated_count;
    /* Optional, for a scatter plot: how real a discriminator finds each of qd_shade_points, from 0
     * to 1. */
    const float *shades;
    bool small;      /* a few charts are otherwise drawn at twice the size */
    double *decoded; /* for qd_plot_write's own use */
} qd_plot;

bool qd_plot_is_scatter(const qd_scaling *scaling);
/* Fills points[QD_SHADE_SIDE * QD_SHADE_SIDE, a sample's size], in the networks' values. */
void qd_shade_points(const qd_scaling *scaling, float *points);

bool qd_plot_write(const qd_plot *plot, const char *path, qd_image_format format, qd_error *err);
