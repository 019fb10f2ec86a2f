/* What a picture's pixels hold, which decides the channels and the ranges of a set. */
#pragma once

#include "master/data/image/image_file.h"

/* One end of a channel's values. Those of the low end are negated, so both ends are maxima. */
typedef struct {
    double peak, paired; /* that one pixel reaches, and that two neighbours both do */
    int at;              /* the pixel of the peak */
} qd_extreme;

enum { QD_LOW_END, QD_HIGH_END };

/* Bytes that stay at or below this are a mask or the like. */
enum { QD_NEARLY_BLACK = 16 };

typedef struct {
    qd_image_traits traits; /* its width is 0 until the picture has been decoded */
    qd_number_type type;
    int colours; /* the channels without alpha */
    bool alpha, transparent, tinted;
    /* For each channel, alpha too; for free(). Of bytes, they only tell a peak up to
     * QD_NEARLY_BLACK, and whether it is higher. */
    qd_extreme (*ends)[2];
} qd_survey;

/* Replaces the survey, which starts zeroed. A NaN or an infinity is bad input. */
bool qd_survey_image(qd_survey *survey, const qd_image *image, qd_error *err);

typedef struct {
    double low, high;
    bool clips; /* some hot or dead pixel lies outside it */
} qd_value_range;

/* The range of a channel over one or more pictures; one with fewer gives its last. It leaves out
 * lone pixels that lie further outside the other values than those span, as long as they are rare
 * or always in one place. A spot of two pixels, and lone ones that are the pictures' subject, stay.
 */
qd_value_range qd_survey_range(const qd_survey *const *surveys, int count, int channel);
