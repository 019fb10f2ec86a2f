/* Reading a file from its start, whether plain or gzipped. */
#pragma once

#include "kernels/error.h"

#include <zlib.h>

/* NULL on failure; else for gzclose. */
gzFile qd_stream_open(const char *path, qd_error *err);
/* Reads up to `size` bytes; fewer means that the file has ended properly. */
bool qd_stream_read(gzFile file, void *buffer, size_t size, size_t *got, qd_error *err);
