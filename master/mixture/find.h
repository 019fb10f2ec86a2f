/* Finding saved generators. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/file.h"

/* Starts as zeros. */
typedef struct {
    int count;
    qd_bytes paths, identities;
    int pickles; /* Lipizzaner's files that were passed over */
} qd_shelf;

/* Adds a generator's file, or by name all those below a folder whose names start with the prefix.
 * A generator that is saved in several places counts once. Hidden files, checkpoints and other
 * kinds of network are passed over, and damaged files too, with a warning. */
bool qd_shelf_add(qd_shelf *shelf, const char *path, const char *prefix, qd_error *err);
/* An empty shelf is bad input. */
bool qd_shelf_check(const qd_shelf *shelf, const char *place, const char *prefix, qd_error *err);
void qd_shelf_release(qd_shelf *shelf);

static inline const qd_path *qd_shelf_paths(const qd_shelf *shelf)
{
    return (const qd_path *)shelf->paths.data;
}
