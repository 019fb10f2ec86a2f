#include "kernels/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void qd_error_set(qd_error *err, qd_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->code = code;
}

void qd_error_prefix(qd_error *err, const char *format, ...)
{
    qd_error inner = *err;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, ": %s", inner.message);
}

void *qd_alloc(size_t count, size_t size, qd_error *err)
{
    void *memory = calloc(QD_MAX(count, 1), size);
    if (!memory)
        qd_error_set(err, QD_FAILED, "out of memory (%.1f MB)", (double)count * size / 1e6);
    return memory;
}
