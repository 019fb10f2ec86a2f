#include "tests/cuda_double/faulty_kernels.h"

#include <cuda_runtime.h>

static __global__ void unbounded(int *words)
{
    words[(blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x]++;
}

cudaError_t launch_unbounded(unsigned blocks_x, unsigned blocks_y, unsigned threads, int *words,
                             cudaStream_t stream)
{
    cudaLaunchConfig_t config = {{blocks_x, blocks_y}, threads, stream};
    return cudaLaunchKernelEx(&config, unbounded, words);
}

static __global__ void wait_at_barriers(unsigned waiting, int barriers)
{
    for (int i = 0; threadIdx.x < waiting && i < barriers; i++)
        __syncthreads();
}

cudaError_t launch_barriers(unsigned waiting, int barriers, cudaStream_t stream)
{
    cudaLaunchConfig_t config = {1, 64, stream};
    return cudaLaunchKernelEx(&config, wait_at_barriers, waiting, barriers);
}

struct page {
    int words[1024];
};

static __global__ void take_page(char, page)
{
}

cudaError_t launch_large_arguments(cudaStream_t stream)
{
    cudaLaunchConfig_t config = {1, 1, stream};
    return cudaLaunchKernelEx(&config, take_page, 'x', page{});
}
