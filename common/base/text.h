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
/* Whether two or more typed letters are the name's first; or its first, and others in order. */
bool qd_name_starts_with(const char *name, const char *typed);
bool qd_name_is_abbreviated(const char *name, const char *typed);
/* The most edits by which the typed text passes for a slip. */
int qd_name_tolerance(const char *typed);
/* The likeliest meant of a NULL-terminated, non-empty list; the first among equals. */
const char *qd_name_nearest(const char *const *names, const char *typed);
/* The same, or NULL if even that is unlike the typed text. */
const char *qd_name_near(const char *const *names, const char *typed);

/* The shortest decimal that reads back as the same double. */
typedef struct {
    char text[32];
} qd_decimal;
qd_decimal qd_decimal_of(double value);
