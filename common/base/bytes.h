/* A growing buffer. Appends do not fail one by one: check once, at the end. */
#pragma once

#include "kernels/error.h"

typedef struct {
    char *data; /* NULL while empty; else followed by a NUL, so that it also serves as text */
    size_t size, capacity;
    bool failed;
} qd_bytes;

/* Adds `size` unset bytes and returns them, or NULL if memory ran out. */
void *qd_bytes_extend(qd_bytes *bytes, size_t size);
void qd_bytes_append(qd_bytes *bytes, const void *data, size_t size);
QD_PRINTF(2) void qd_bytes_printf(qd_bytes *bytes, const char *format, ...);
/* Fails if any append ran out of memory. */
bool qd_bytes_check(const qd_bytes *bytes, qd_error *err);
/* Never NULL. */
const char *qd_bytes_text(const qd_bytes *bytes);
void qd_bytes_release(qd_bytes *bytes);
