#include "common/score/objective.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE = QD_FIT_COMPONENTS, LONGEST_OUTLINE = QD_MAX(SIZE * (SIZE + 1), QD_MAX_CLASSES + 1) };

static const double RIDGE = 1e-6;  /* of the mean real variance */
static const double CORNER = 1e-4; /* over which the TVD's corners are rounded, to have a slope */

bool qd_objective_init(qd_objective *objective, const qd_reference *reference,
                       qd_criterion criterion, int count, qd_error *err)
{
    *objective =
        (qd_objective){reference,      criterion,        count, reference->moments->classes + 1,
                       .ridge = 1e-12, .tolerance = 1e-5};
    if (criterion == QD_BY_FID) {
        objective->size = (size_t)reference->size * (reference->size + 1);
        for (int a = 0; a < reference->size; a++)
            objective->ridge += RIDGE * reference->variances[a] / reference->size;
        objective->tolerance = 10 * objective->ridge * reference->size;
    } else if (!reference->moments->classes) {
        return qd_reject(err,
                         "%s needs features that predict classes, as those of labelled images "
                         "do; use fid",
                         criterion == QD_BY_TVD ? "tvd" : "inception_score");
    }
    objective->usable = qd_alloc(count, sizeof *objective->usable, err);
    objective->outlines = qd_alloc(count, objective->size * sizeof(double), err);
    return objective->usable && objective->outlines;
}

void qd_objective_release(qd_objective *objective)
{
    free(objective->usable);
    free(objective->outlines);
    *objective = (qd_objective){0};
}

bool qd_objective_enter(qd_objective *objective, int candidate, const qd_moments *moments,
                        qd_error *err)
{
    double *outline = objective->outlines + candidate * objective->size;
    objective->usable[candidate] = qd_moments_finite(moments);
    if (objective->criterion == QD_BY_FID)
        return qd_reference_project(objective->reference, moments, outline,
                                    outline + objective->reference->size, err);
    const double *sums =
        objective->criterion == QD_BY_TVD ? moments->class_counts : moments->beliefs;
    for (int c = 0; c < moments->classes; c++)
        outline[c] = sums[c] / *moments->count;
    outline[moments->classes] = *moments->entropy / *moments->count;
    return true;
}

/* With T = sqrt(R) (sqrt(R) C sqrt(R))^(-1/2) sqrt(R), from that matrix's eigenvectors, the slope
 * is 2 T m along the mean, and 1 - T along the second moment. */
static void frechet_slope(int size, const double *vectors, const double *values,
                          const double *roots, double ridge, const double *mean, double *slope)
{
    double *transport = slope + size;
    for (int k = 0; k < size; k++) {
        double scaled[SIZE], inverse_root = 1 / sqrt(fmax(values[k], ridge * ridge));
        for (int a = 0; a < size; a++)
            scaled[a] = vectors[k * size + a] * roots[a];
        for (int a = 0; a < size; a++)
            for (int b = 0; b < size; b++)
                transport[a * size + b] += inverse_root * scaled[a] * scaled[b];
    }
    for (int a = 0; a < size; a++) {
        for (int b = 0; b < size; b++) {
            slope[a] += 2 * transport[a * size + b] * mean[b];
            transport[a * size + b] = (a == b) - transport[a * size + b];
        }
    }
}

/* tr R + tr S - 2 tr sqrt(sqrt(R) C sqrt(R)), where the outline is m and S, and C = S - m m^T. */
static bool frechet_cost(const qd_objective *objective, const double *mean, double *cost,
                         double *slope, qd_error *err)
{
    int size = objective->reference->size;
    const double *second = mean + size;
    double ridge = objective->ridge, roots[SIZE], values[SIZE], matrix[SIZE * SIZE];
    for (int a = 0; a < size; a++)
        roots[a] = sqrt(objective->reference->variances[a] + ridge);
    for (int a = 0; a < size; a++)
        for (int b = 0; b < size; b++)
            matrix[a * size + b] =
                (second[a * size + b] - mean[a] * mean[b] + (a == b ? ridge : 0)) * roots[a] *
                roots[b];
    if (!qd_eigen(matrix, size, values, slope, err))
        return false;
    for (int a = 0; a < size; a++)
        *cost += roots[a] * roots[a] + second[a * size + a] + ridge - 2 * sqrt(fmax(values[a], 0));
    if (slope)
        frechet_slope(size, matrix, values, roots, ridge, mean, slope);
    return true;
}

static double tvd_cost(const qd_moments *real, const double *frequencies, double *slope)
{
    double cost = 0;
    for (int c = 0; c < real->classes; c++) {
        double excess = frequencies[c] - real->class_counts[c] / *real->count;
        cost += (hypot(excess, CORNER) - CORNER) / 2;
        slope[c] = excess / hypot(excess, CORNER) / 2;
    }
    return cost;
}

/* The outline is the mean softmax, and then the mean entropy. */
static double inception_cost(int classes, const double *outline, double *slope)
{
    double cost = outline[classes];
    slope[classes] = 1;
    for (int c = 0; c < classes; c++) {
        slope[c] = log(outline[c] + 1e-12);
        cost += outline[c] * slope[c];
    }
    return cost;
}

bool qd_objective_cost(const qd_objective *objective, const int *members, const double *weights,
                       int count, double *cost, double *gradient, qd_error *err)
{
    if (objective->may_continue && !objective->may_continue(objective->context, err))
        return false;
    size_t size = objective->size;
    const qd_moments *real = objective->reference->moments;
    double mixed[LONGEST_OUTLINE] = {0}, slope[LONGEST_OUTLINE] = {0};
    for (int i = 0; i < count; i++) {
        const double *outline = objective->outlines + members[i] * size;
        for (size_t a = 0; weights[i] > 0 && a < size; a++)
            mixed[a] += weights[i] * outline[a];
    }
    *cost = objective->criterion == QD_BY_FID   ? 0
            : objective->criterion == QD_BY_TVD ? tvd_cost(real, mixed, slope)
                                                : inception_cost(real->classes, mixed, slope);
    if (objective->criterion == QD_BY_FID &&
        !frechet_cost(objective, mixed, cost, gradient ? slope : NULL, err))
        return false;
    for (int i = 0; gradient && i < count; i++)
        gradient[i] = qd_dot(slope, objective->outlines + members[i] * size, size);
    return true;
}

qd_cost_text qd_objective_describe(const qd_objective *objective, double cost)
{
    qd_cost_text out;
    if (objective->criterion == QD_BY_INCEPTION_SCORE)
        snprintf(out.text, sizeof out.text, "IS %.4g", exp(-cost));
    else
        snprintf(out.text, sizeof out.text, "%s %.4g",
                 objective->criterion == QD_BY_FID ? "FID" : "TVD", cost);
    return out;
}
