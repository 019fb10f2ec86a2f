/* Scores for rows of numbers: their correlations, and for points in the plane their modes. */
#pragma once

#include "master/eval/pairwise_distances.h"

/* The mean absolute difference in Pearson's correlation, over the pairs of two or more columns. A
 * constant column correlates with none. */
bool qd_correlation_error(qd_backend *backend, qd_points real, qd_points generated, double *error,
                          qd_error *err);

enum { QD_MODE_POINTS = 2000 };

/* The dense clusters of real points in the plane. */
typedef struct {
    int count, points;
    float low[2], scale[2]; /* to the unit square */
    float places[QD_MODE_POINTS][2];
    int modes[QD_MODE_POINTS]; /* each point's; negative where the points are sparse */
} qd_modes;

/* From the first QD_MODE_POINTS. */
void qd_modes_find(qd_modes *modes, qd_points real);

typedef struct {
    int covered;       /* modes that got a tenth of their due share, or more */
    double near_share; /* of the points */
} qd_mode_score;

qd_mode_score qd_modes_score(const qd_modes *modes, qd_points generated);
