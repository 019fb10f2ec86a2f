/* Where a setting was given, and errors that say so. */
#pragma once

#include "kernels/error.h"

typedef struct {
    const char *origin; /* a path, or a name such as "--set" */
    int line;           /* from 1; 0 outside files */
} qd_place;

/* "FILE:LINE", or the origin alone. */
typedef struct {
    char text[768];
} qd_place_label;
qd_place_label qd_place_label_of(qd_place place);

/* Puts "FILE:LINE: key: " in front of the error; the key may be "". */
void qd_place_prefix(qd_error *err, qd_place place, const char *key);
#define qd_wrap_at(err, place, key) (qd_place_prefix(err, place, key), qd_false())
#define qd_reject_at(err, place, key, ...)                                                         \
    (qd_error_set(err, QD_BAD_INPUT, __VA_ARGS__), qd_wrap_at(err, place, key))
