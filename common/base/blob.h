/* Large, immutable files, named by their SHA-256, in a cache that a host's processes share. Each
 * new one pushes out the least recently used, until the cache is within its limit. Those that are
 * mapped, or were used in the last ten minutes, stay. */
#pragma once

#include "common/base/crypto.h"
#include "common/base/file.h"

#define QD_CACHE_LIMIT_VARIABLE "QUADRILLE_CACHE_LIMIT_MB"

/* A file in a subfolder of the cache, which is $QUADRILLE_CACHE, $XDG_CACHE_HOME/quadrille or
 * ~/.cache/quadrille. Makes the subfolder. */
bool qd_cache_path(qd_path *path, const char *subfolder, const char *name, qd_error *err);

/* Reads the whole blob, so that a damaged one counts as absent. */
bool qd_blob_present(const qd_digest *digest);
bool qd_blob_map(qd_mapping *mapping, const qd_digest *digest, qd_error *err);
/* Whether a mapping still has the bytes that it was named for. A file that was cut short is safe to
 * ask about. */
bool qd_blob_is_intact(const qd_mapping *mapping, const qd_digest *digest);
bool qd_blob_store(const void *data, size_t size, qd_digest *digest, qd_error *err);
/* The same, for bytes whose digest is known. */
bool qd_blob_put(const void *data, size_t size, const qd_digest *digest, qd_error *err);

/* For a blob that is too large for memory: write to the draft, then finish or discard it. */
bool qd_blob_begin(qd_atomic_file *draft, qd_error *err);
/* Closes the draft either way. */
bool qd_blob_finish(qd_atomic_file *draft, qd_digest *digest, qd_error *err);

/* Fills up to `capacity` bytes and returns their number; 0 or less if there are no more. */
typedef int qd_blob_reader(void *context, void *buffer, size_t capacity);
/* Stores `size` bytes from a stream. Too few, or another digest, is bad input. More than the disk
 * has room for is refused unread. */
bool qd_blob_receive(const qd_digest *digest, size_t size, qd_blob_reader *read, void *context,
                     qd_error *err);
