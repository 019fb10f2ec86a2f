/* The same training steps in PyTorch, timed by tests/bench/pytorch_steps.py. */
#pragma once

#include "tests/bench/bench.h"

/* Seconds for one cell's batch, each for the fastest variant of its kind: core-seconds on the CPU.
 * NaN for a kind that was not run. */
typedef struct {
    double ordinary; /* autograd, one cell after another */
    double fastest;  /* of all, with hand-written gradients, batched cells or CUDA graphs */
} qd_pytorch_times;

/* Prints each variant's time. Without PyTorch it says so, and succeeds with NaNs. */
bool qd_pytorch_time(const qd_bench *, const char *network, int cells, int batches,
                     qd_pytorch_times *, qd_error *);
