/* Samples in the forms that the report's page draws. */
#pragma once

#include "common/base/bytes.h"
#include "common/formats/scaling.h"

typedef enum { QD_SHOW_PICTURES, QD_SHOW_POINTS, QD_SHOW_ROWS, QD_SHOW_SEQUENCES } qd_showing;

typedef struct {
    qd_shape shape;
    qd_scaling scaling;
    qd_showing showing;
    int shown_columns, shown_steps; /* of all but pictures */
} qd_sample_format;

/* Chooses the form, once shape and scaling are set. */
void qd_sample_format_settle(qd_sample_format *view);
/* How many samples make a large display, or a cell's small one. */
int qd_sample_format_count(const qd_sample_format *view, bool large);
/* {showing, columns: [{name, categories}], identifiers: [{name, place, values}], column_count,
 * shown_columns, step_count, line_width}. The identifiers' values are made up. */
cJSON *qd_sample_format_describe(const qd_sample_format *view);

/* A sheet as a data: URL, or a list of decoded samples. The PNG is appended to `png` too, unless
 * that is NULL. */
cJSON *qd_samples_json(const qd_sample_format *view, const float *samples, int count, qd_bytes *png,
                       qd_error *err);

/* For each of the first columns, {low, high, tails, shares: [...]}; with `blank` for the share of
 * blanks, `unknown` for that of categories that the view lacks, and for dates the texts `first` and
 * `last`. Equal views give equal bins. */
cJSON *qd_histograms(const qd_sample_format *view, const float *samples, int count);

/* The same two for values in the data's own units, such as qd_dataset.rows. */
cJSON *qd_rows_json(const qd_sample_format *view, const double *rows, int count);
cJSON *qd_row_histograms(const qd_sample_format *view, const double *rows, int count);

/* A JSON number of at most that many digits; null if it is not finite. */
cJSON *qd_short_number(double value, int digits);
