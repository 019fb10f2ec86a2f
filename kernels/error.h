/* Errors as values. Every function that can fail returns false or NULL and fills a qd_error. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QD_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define QD_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define QD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define QD_MAX(a, b) ((a) > (b) ? (a) : (b))

/* The values are the programs' exit statuses. */
typedef enum { QD_OK = 0, QD_FAILED = 1, QD_BAD_INPUT = 2, QD_INTERRUPTED = 130 } qd_code;

typedef struct {
    qd_code code;
    char message[2048];
} qd_error;

QD_PRINTF(3) void qd_error_set(qd_error *err, qd_code code, const char *format, ...);
QD_PRINTF(2) void qd_error_prefix(qd_error *err, const char *format, ...);

/* Each is false, as a macro so that the static analyser sees it. qd_wrap puts "context: " in
 * front of the message and keeps the code. */
#define qd_fail(err, ...) (qd_error_set(err, QD_FAILED, __VA_ARGS__), qd_false())
#define qd_reject(err, ...) (qd_error_set(err, QD_BAD_INPUT, __VA_ARGS__), qd_false())
#define qd_wrap(err, ...) (qd_error_prefix(err, __VA_ARGS__), qd_false())

static inline bool qd_false(void)
{
    return false;
}

/* Zeroed memory for free(), or NULL and an error. A count of 0 succeeds. */
void *qd_alloc(size_t count, size_t size, qd_error *err);

#ifdef __cplusplus
}
#endif
