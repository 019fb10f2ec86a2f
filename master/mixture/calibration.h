/* What corrects the samples of a one-hot table's mixture. It lies beside mixture.yml, and holds no
 * row of the data. master/eval/calibrate.h makes it, and docs/development.md gives the format. */
#pragma once

#include "common/formats/scaling.h"
#include "master/mixture/mixture.h"
#include "master/mixture/trees.h"

enum { QD_RANK_KNOTS = 65 };

/* Starts zeroed, which corrects nothing. */
typedef struct {
    int width, columns;
    float *shift; /* [width]: added to the logits */
    /* [columns, 2, QD_RANK_KNOTS]: quantiles of a column's generated ranks, and of the real ones
     * that they become. */
    float *ranks;
    /* A row is kept with the chance e^(its trees' score + its bins' weights), or else 1. */
    double *edges;  /* [columns, QD_EDGES] */
    float *weights; /* [columns, QD_BINS] */
    qd_trees trees;
} qd_calibration;

/* One that keeps every row as it is. Release it whether or not this succeeds. */
bool qd_calibration_init(qd_calibration *calibration, const qd_scaling *scaling, qd_error *err);
void qd_calibration_release(qd_calibration *calibration);

bool qd_calibration_save(const qd_calibration *calibration, const qd_mixture *mixture,
                         qd_error *err);
/* It stays zeroed if the folder has none that was made for these generators and weights. Release it
 * whether or not this succeeds. */
bool qd_calibration_load(qd_calibration *calibration, const qd_mixture *mixture,
                         const qd_scaling *scaling, qd_error *err);

void qd_calibration_map_ranks(const qd_calibration *calibration, const qd_scaling *scaling,
                              float *sample);
/* The log of each row's chance to be kept, from bins[rows, columns]. */
void qd_calibration_score(const qd_calibration *calibration, const uint8_t *bins, size_t rows,
                          int threads, float *scores);
