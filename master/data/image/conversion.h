/* What a set's pictures become: the samples' size, channels and scaling. */
#pragma once

#include "master/data/image/survey.h"
#include "master/data/source/reader.h"

enum { QD_ANY_CHANNELS, QD_GREY_OR_RGB };

/* Starts zeroed. */
typedef struct {
    qd_shape shape;
    qd_bytes text; /* the scaling's JSON */
    qd_scaling scaling;
    qd_sample_type stored;
    int required; /* the channels that a picture must have: one of those two, or their number */
    /* Where samples are uint8, these turn other values into bytes; with `narrows_bytes`, bytes too.
     */
    double black, white;
    bool narrows_bytes;
    bool clips; /* hot pixels */
} qd_conversion;

/* From the reader's settings, or its shape and trained scaling, and from one or more surveys, which
 * it reorders. With `keeps_size`, as for arrays, an automatic size is the first picture's. Release
 * it whether or not this succeeds. */
bool qd_conversion_choose(qd_conversion *conversion, const qd_reader *reader,
                          const qd_survey **surveys, int count, bool keeps_size, qd_error *err);
void qd_conversion_release(qd_conversion *conversion);
bool qd_conversion_equal(const qd_conversion *a, const qd_conversion *b);

/* False for a picture whose channels cannot become the samples'. */
bool qd_conversion_takes(const qd_conversion *conversion, const qd_survey *survey);
/* Of a picture that it takes, into bytes or floats as they are stored. */
bool qd_conversion_apply(const qd_conversion *conversion, qd_raster raster, void *sample,
                         qd_error *err);
