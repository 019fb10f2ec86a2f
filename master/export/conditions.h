/* The rows that `generate --where` asks for. */
#pragma once

#include "common/formats/scaling.h"

enum { QD_MOST_CONDITIONS = 64 };

typedef struct {
    int count;
    int columns[QD_MOST_CONDITIONS];
    double values[QD_MOST_CONDITIONS];
} qd_conditions;

/* From texts of the form COLUMN=VALUE. */
bool qd_conditions_read(qd_conditions *conditions, const char *const *texts, int count,
                        const qd_scaling *scaling, qd_error *err);
/* Whether each column that is named has one of the values that are given for it. It takes a
 * qd_conditions, untyped so that it serves as a callback. */
bool qd_conditions_hold(const void *untyped, const double *values);
