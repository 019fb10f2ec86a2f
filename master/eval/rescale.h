/* Each table, and each set of pictures that are not plain bytes, has scales of its own. This takes
 * a generator's samples into those of another set with the same columns or type, such as one that
 * was held out. */
#pragma once

#include "common/formats/dataset.h"

typedef struct {
    qd_scaling from, to;
    int **categories;  /* for a column of them, each one's index in `to`; NULL if nothing differs */
    qd_shape pictures; /* whose ranges differ; else zero */
} qd_rescaler;

/* `scaling` is the generator's. Other columns than the data's, and a category that the data lacks,
 * are bad input. Release the rescaler whether or not this succeeds. */
bool qd_rescaler_init(qd_rescaler *rescaler, const cJSON *scaling, const qd_dataset *data,
                      qd_error *err);
void qd_rescaler_release(qd_rescaler *rescaler);

static inline bool qd_rescaler_changes(const qd_rescaler *rescaler)
{
    return rescaler->categories || rescaler->pictures.channels;
}

/* `count` values of whole samples, in place. Those beyond the data's range stop at its ends. */
void qd_rescale(const qd_rescaler *rescaler, float *values, size_t count, qd_key key);
