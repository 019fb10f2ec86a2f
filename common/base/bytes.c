#include "common/base/bytes.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *qd_bytes_extend(qd_bytes *bytes, size_t size)
{
    if (bytes->failed || size > SIZE_MAX / 4 - bytes->size) {
        bytes->failed = true;
        return NULL;
    }
    size_t needed = bytes->size + size + 1;
    if (!bytes->data || needed > bytes->capacity) {
        size_t capacity = QD_MAX(needed, bytes->capacity * 2);
        char *grown = realloc(bytes->data, capacity);
        if (!grown) {
            bytes->failed = true;
            return NULL;
        }
        bytes->data = grown;
        bytes->capacity = capacity;
    }
    char *added = bytes->data + bytes->size;
    bytes->size += size;
    bytes->data[bytes->size] = '\0';
    return added;
}

void qd_bytes_append(qd_bytes *bytes, const void *data, size_t size)
{
    void *added = qd_bytes_extend(bytes, size);
    if (added && size)
        memcpy(added, data, size);
}

void qd_bytes_printf(qd_bytes *bytes, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0) {
        bytes->failed = true;
        return;
    }
    qd_bytes_append(bytes, text, (size_t)length);
    free(text);
}

bool qd_bytes_check(const qd_bytes *bytes, qd_error *err)
{
    return !bytes->failed || qd_fail(err, "out of memory");
}

const char *qd_bytes_text(const qd_bytes *bytes)
{
    return bytes->data ? bytes->data : "";
}

void qd_bytes_release(qd_bytes *bytes)
{
    free(bytes->data);
    *bytes = (qd_bytes){0};
}
