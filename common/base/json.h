/* Strict reading and exact writing on top of cJSON. */
#pragma once

#include "common/base/bytes.h"

#include <cjson/cJSON.h>
#include <stdint.h>

enum { QD_MAX_JSON_DEPTH = 32 };

/* The whole text as one value. Deep nesting is refused, since server threads have small stacks. */
cJSON *qd_json_parse(const char *text, size_t size, qd_error *err);
/* Of a whole file; an error names it. */
cJSON *qd_json_read_file(const char *path, qd_error *err);
/* Appends the value as one line, and deletes it. NULL counts as having run out of memory. */
void qd_json_emit(cJSON *json, qd_bytes *out);

/* Writes the value as a whole file, and deletes it. */
bool qd_json_write_file(const char *path, cJSON *json, qd_error *err);

/* The readers accept a NULL object. */
const cJSON *qd_json_item(const cJSON *object, const char *key);
/* NULL unless the key holds a string. */
const char *qd_json_text(const cJSON *object, const char *key);
/* NaN unless the key holds a number. */
double qd_json_number(const cJSON *object, const char *key);
bool qd_json_flag(const cJSON *object, const char *key);
/* Whether the item is a whole number from min to max. */
bool qd_json_is_integer(const cJSON *item, double min, double max);
/* A missing or unfit value is bad input. */
bool qd_json_integer(const cJSON *object, const char *key, int min, int max, int *value,
                     qd_error *err);

/* Adds a number that reads back exactly, which cJSON's own do not; null if it is not finite. */
void qd_json_add_exact(cJSON *object, const char *key, double value);
