/* What a set of samples boils down to for scoring: its features' sums, and its classes' counts. */
#pragma once

#include "common/formats/safetensors.h"

enum { QD_MAX_FEATURES = 2048, QD_MAX_CLASSES = 4096 };

/* One allocation, for free(). */
typedef struct {
    int features, classes;
    double *count;        /* [1]; the arrays are contiguous, in this order */
    double *sums;         /* [features] */
    double *products;     /* [features, features]; only the lower triangle is filled */
    double *class_counts; /* [classes]: the samples whose highest logit each has */
    double *beliefs;      /* [classes]: the sums of the softmax */
    double *entropy;      /* [1]: the sum of the softmax's entropies */
} qd_moments;

qd_moments *qd_moments_new(int features, int classes, qd_error *err);
qd_moments *qd_moments_copy(const qd_moments *moments, qd_error *err);

/* Adds `rows` samples by the sums[features] and products[features, features] of their x, where a
 * feature is centre + scale * x. */
void qd_moments_add_centred(qd_moments *moments, int rows, const double *centre,
                            const double *scales, const float *sums, const float *products);
/* Adds the classes of the same samples, from logits[rows, classes]. */
void qd_moments_add_classes(qd_moments *moments, const float *logits, int rows);
/* Adds other's sums as if it had `count` samples. */
void qd_moments_merge(qd_moments *moments, const qd_moments *other, double count);
size_t qd_moments_bytes(const qd_moments *moments);
bool qd_moments_finite(const qd_moments *moments);

/* Summed over the features. */
double qd_moments_variance(const qd_moments *moments);
/* Half the L1 distance between the class frequencies; NaN without classes. */
double qd_moments_tvd(const qd_moments *a, const qd_moments *b);
/* exp of the mean divergence of a sample's softmax from the mean one; NaN without classes. */
double qd_moments_inception_score(const qd_moments *moments);

/* As one tensor, whose name is usually this. */
#define QD_MOMENTS "moments"
void qd_moments_write(const qd_moments *moments, const char *name, qd_tensor_writer *writer);
qd_moments *qd_moments_read(const qd_tensors *file, const char *name, int features, int classes,
                            qd_error *err);
