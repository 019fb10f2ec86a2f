/* Reading numbers and names from short texts. */
#pragma once

#include "kernels/error.h"

#include <stdint.h>

/* The whole text as a decimal integer from min to max. Accepts NULL, which is false. */
bool qd_parse_integer(const char *text, int64_t min, int64_t max, int64_t *value);

/* The index of name in a NULL-terminated list, or -1. Accepts a NULL name. */
int qd_name_index(const char *const *names, const char *name);

/* The number of single-letter edits and swaps between two names, ignoring case. */
int qd_name_distance(const char *a, const char *b);
/* The closest of a NULL-terminated, non-empty list; the first among equals. */
const char *qd_name_nearest(const char *const *names, const char *name);

/* The shortest decimal that reads back as the same double. */
typedef struct {
    char text[32];
} qd_decimal;
qd_decimal qd_decimal_of(double value);
