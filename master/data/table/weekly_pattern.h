/* The weekdays and hours that a column's dates fall on. Quantiles alone would fill the nights and
 * weekends between them. */
#pragma once

#include "common/base/bytes.h"

enum { QD_DAY_SECONDS = 86400, QD_WEEKDAYS = 7, QD_HOURS = 24 };

typedef struct {
    double value, share; /* of the rows that are below it */
} qd_knot;

/* Starts zeroed. */
typedef struct {
    double weekdays[QD_WEEKDAYS], hours[QD_HOURS];
} qd_weekly_pattern;

/* Of seconds since 1970, from 0 to 6. */
int qd_weekday_of(double seconds);
void qd_weekly_pattern_add(qd_weekly_pattern *pattern, double seconds, double rows);

/* Adds knots between the given ones, so that dates which are rounded to `step` follow the pattern.
 * Does nothing if that is even, as far as its rows tell, or would take over `most` knots. */
void qd_weekly_pattern_apply(qd_weekly_pattern pattern, double step, size_t most, qd_bytes *knots);
