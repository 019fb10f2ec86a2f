/* What a cell reports about one iteration: a row of metrics.csv. */
#pragma once

#include "common/score/frechet.h"

#include <cjson/cJSON.h>

/* A figure that comes in pairs has the generator's first, so that a qd_role can be added to it. */
typedef enum {
    QD_LOSS,
    QD_FITNESS = QD_LOSS + 2,
    QD_LEARNING_RATE = QD_FITNESS + 2,
    QD_PARENT = QD_LEARNING_RATE + 2,
    QD_REPLACED = QD_PARENT + 2,
    QD_FID = QD_REPLACED + 2,
    QD_TVD,
    QD_INCEPTION_SCORE,
    QD_DISTANCE,
    QD_SECONDS = QD_DISTANCE + 2,
    QD_FIGURE_COUNT
} qd_figure;

extern const char *const qd_figure_names[QD_FIGURE_COUNT];

typedef struct {
    int iteration, cell;
    double figures[QD_FIGURE_COUNT]; /* NaN where there is none */
} qd_cell_metrics;

static inline qd_score qd_cell_metrics_score(const qd_cell_metrics *record)
{
    const double *figures = record->figures;
    return (qd_score){figures[QD_FID], figures[QD_TVD], figures[QD_INCEPTION_SCORE]};
}

static inline bool qd_cell_metrics_diverged(const qd_cell_metrics *record)
{
    return !isfinite(record->figures[QD_LOSS] + record->figures[QD_LOSS + 1]);
}

cJSON *qd_cell_metrics_to_json(const qd_cell_metrics *record);
bool qd_cell_metrics_from_json(qd_cell_metrics *record, const cJSON *json, int cell_count,
                               qd_error *err);
