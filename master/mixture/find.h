/* Finding saved generators. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/file.h"

/* Starts as zeros. */
typedef struct {
    int count;
    qd_bytes paths, identities;
    int pickles; /* Lipizzaner's files that were passed over */
} qd_generator_list;

/* Adds a generator's file, or by name all those below a folder whose names start with the prefix.
 * A generator that is saved in several places counts once. Hidden files, checkpoints, a run's
 * history/ and other kinds of network are passed over, and damaged files too, with a warning. */
bool qd_generator_list_add(qd_generator_list *generators, const char *path, const char *prefix,
                           qd_error *err);
/* An empty list is bad input. */
bool qd_generator_list_check(const qd_generator_list *generators, const char *place,
                             const char *prefix, qd_error *err);
void qd_generator_list_release(qd_generator_list *generators);

static inline const qd_path *qd_generator_list_paths(const qd_generator_list *generators)
{
    return (const qd_path *)generators->paths.data;
}
