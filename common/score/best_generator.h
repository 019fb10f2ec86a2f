/* The generator that has scored best on a cell's region so far. It is part of the cell's state, so
 * a checkpoint holds it. Immutable, and counted by reference. */
#pragma once

#include "common/score/moments.h"

#include <stdatomic.h>

typedef struct {
    atomic_int references;
    int iteration;
    double fid;
    qd_moments *moments;
    qd_bytes file; /* as the run folder holds a network */
} qd_best_generator;

/* With copies of the moments, and no file yet. */
qd_best_generator *qd_best_generator_new(int iteration, double fid, const qd_moments *moments,
                                         qd_error *err);
/* Both accept NULL, and any thread. */
qd_best_generator *qd_best_generator_hold(qd_best_generator *best);
void qd_best_generator_drop(qd_best_generator *best);

void qd_best_generator_write(const qd_best_generator *best, qd_tensor_writer *writer);
/* A state that has none gives NULL, and succeeds. */
bool qd_best_generator_read(qd_best_generator **best, const qd_tensors *state, int features,
                            int classes, qd_error *err);
