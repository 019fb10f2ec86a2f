/* The lines that the cases of speed print. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

typedef enum { QD_AT_LEAST, QD_AT_MOST } qd_bound;

/* For both, NaN is a comparison that was skipped, and has said so. */
static inline void qd_print_figure(const char *name, double value, const char *unit)
{
    if (!isnan(value))
        printf("  %-50s %9.4g %s\n", name, value, unit);
}

static inline void qd_print_target(const char *name, double value, const char *unit, qd_bound kind,
                                   double target)
{
    bool met = kind == QD_AT_LEAST ? value >= target : value <= target;
    if (!isnan(value))
        printf("  %-50s %9.3g %-4s at %s %g: %s\n", name, value, unit,
               kind == QD_AT_LEAST ? "least" : "most", target, met ? "met" : "MISSED");
}
