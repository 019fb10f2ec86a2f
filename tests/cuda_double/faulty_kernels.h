/* Launches of kernels that are each wrong in one way, for tests written in C. */
#pragma once

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each thread adds 1 to words[its index in the grid], with no check of bounds. */
cudaError_t launch_unbounded(unsigned blocks_x, unsigned blocks_y, unsigned threads, int *words,
                             cudaStream_t);
/* Threads below `waiting` of 64 pass `barriers` barriers. */
cudaError_t launch_barriers(unsigned waiting, int barriers, cudaStream_t);
cudaError_t launch_large_arguments(cudaStream_t);

#ifdef __cplusplus
}
#endif
