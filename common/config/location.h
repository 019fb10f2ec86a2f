/* Where a setting was given, and errors that say so. */
#pragma once

#include "kernels/error.h"

typedef struct {
    const char *origin; /* a path, or a name such as "--set" */
    int line;           /* from 1; 0 outside files */
} qd_config_location;

/* "FILE:LINE", or the origin alone. */
typedef struct {
    char text[768];
} qd_config_location_label;
qd_config_location_label qd_config_location_label_of(qd_config_location place);

/* Puts "FILE:LINE: key: " in front of the error; the key may be "". */
void qd_config_location_prefix(qd_error *err, qd_config_location place, const char *key);
#define qd_wrap_at(err, place, key) (qd_config_location_prefix(err, place, key), qd_false())
#define qd_reject_at(err, place, key, ...)                                                         \
    (qd_error_set(err, QD_BAD_INPUT, __VA_ARGS__), qd_wrap_at(err, place, key))
