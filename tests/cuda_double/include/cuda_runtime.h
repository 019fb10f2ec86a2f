/* What lets a host compiler build kernels: CUDA's keywords, built-in variables and typed launch. */
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <functional>
#include <type_traits>

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the names are CUDA's */
#define __global__
#define __host__
#define __device__
#define __launch_bounds__(threads)
#define __shared__ static  /* blocks run one at a time */
#define __grid_constant__ &/* one copy for the whole grid */
void __syncthreads();
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z)
    {
    }
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

inline void sincospif(float half_turns, float *sine, float *cosine)
{
    *sine = static_cast<float>(std::sin(M_PI * half_turns));
    *cosine = static_cast<float>(std::cos(M_PI * half_turns));
}

inline float normcdff(float x)
{
    return static_cast<float>(std::erfc(-x * M_SQRT1_2) / 2);
}

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    cudaStream_t stream;
};

cudaError_t cuda_double_launch(const cudaLaunchConfig_t &, size_t argument_bytes,
                               std::function<void()> thread);

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Arguments &&...arguments)
{
    static_assert((std::is_trivially_copyable_v<std::decay_t<Parameters>> && ...),
                  "arguments travel to the device as bytes");
    size_t bytes = 0;
    ((bytes += -bytes % alignof(Parameters) + sizeof(Parameters)), ...);
    return cuda_double_launch(*config, bytes, [=] { kernel(arguments...); });
}
