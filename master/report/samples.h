/* The part of a report that takes computing: samples of the mixtures and of the data. */
#pragma once

#include "common/formats/scaling.h"
#include "master/report/tensorboard.h"
#include "master/rundir/summary.h"

enum { QD_MAX_EXHIBITED_CELLS = 64 };

/* Starts zeroed. */
typedef struct {
    /* {long, view, source, generated, real, nearest, cells, regions, classes, note}, or {long,
     * column_names}
     */
    cJSON *json;
    cJSON *timeline; /* see timeline.h */
    qd_tensorboard_images pictures;
    char made_from[160];
} qd_report_samples;

/* Draws only what is new: a result, a state or a mixture of history/. If that cannot be drawn, the
 * earlier samples stay. Training data that is not in the cache is left out, with a note. Without
 * `real_samples` the data is not opened, and only images have generated samples. */
bool qd_report_samples_update(qd_report_samples *report_samples, const qd_run_summary *run,
                              bool real_samples, qd_error *err);
void qd_report_samples_release(qd_report_samples *report_samples);

/* What the run was trained on, as the generators in that folder of it say. */
bool qd_report_samples_data_kind(const qd_run_summary *run, const char *mixture, qd_data_kind *kind,
                                 qd_error *err);
