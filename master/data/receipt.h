/* The cache holds a receipt for each data set, named for all that decides its samples, with the
 * blob's digest, the names of any classes and the reader's notes. */
#pragma once

#include "master/data/source/reader.h"

#include <time.h>

/* Hashes the reader's files, and gives the place of their receipt. */
bool qd_receipt_find(const qd_reader *reader, qd_path *path, qd_error *err);
/* NULL unless it is there, and its blob is whole. */
cJSON *qd_receipt_read(const char *path, qd_digest *digest);
/* Writes none if a file has changed since `start`, as what was decoded may then not be what was
 * hashed. */
bool qd_receipt_write(const qd_reader *reader, const qd_digest *digest, const char *path,
                      struct timespec start, qd_error *err);
