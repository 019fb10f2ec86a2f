/* Devices, errors and the tests' controls. */
#include "tests/cuda_double/machine.h"

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace machine
{

cuda_double_counts counts;
thread_local int current_device;
thread_local cudaError_t call::last_error;

static std::mutex lock;
static long calls_until_failure;
static char last_rejection[300];

std::map<const void *, std::type_index> &objects()
{
    static std::map<const void *, std::type_index> alive;
    return alive;
}

call::call(const char *name) : guard(lock), name(name)
{
    counts.intrusions += another_thread_captures();
}

bool call::ordered_to_fail() const
{
    return calls_until_failure > 0 && --calls_until_failure == 0;
}

void call::note_rejection(problem reason) const
{
    counts.rejections++;
    snprintf(last_rejection, sizeof last_rejection, "%s: %s", name, reason);
    fprintf(stderr, "CUDA test double: %s\n", last_rejection);
}

static int device_count()
{
    const char *text = getenv("QUADRILLE_DOUBLE_DEVICES");
    return text ? static_cast<int>(strtol(text, nullptr, 10)) : 1;
}

} // namespace machine

using namespace machine;

cuda_double_counts cuda_double_count(void)
{
    std::lock_guard<std::mutex> guard(machine::lock);
    return counts;
}

const char *cuda_double_last_rejection(void)
{
    return last_rejection;
}

long cuda_double_fail_call(long n)
{
    std::lock_guard<std::mutex> guard(machine::lock);
    return std::exchange(calls_until_failure, n);
}

const char *cudaGetErrorString(cudaError_t status)
{
    switch (status) {
    case cudaSuccess:
        return "no error";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorNoDevice:
        return "the test double shows no device";
    case cudaErrorUnknown:
        return "a failure that the test ordered";
    default:
        return "the test double rejected a call";
    }
}

cudaError_t cudaGetLastError(void)
{
    return std::exchange(call::last_error, cudaSuccess);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    BEGIN_CALL(cudaErrorUnknown);
    if (device_count() < 1)
        return cudaErrorNoDevice;
    *count = device_count();
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device)
{
    BEGIN_CALL(cudaErrorUnknown);
    REQUIRE(cudaErrorInvalidDevice, device >= 0 && device < device_count(), "no such device");
    *properties = {"test double, not a GPU", 8};
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    BEGIN_CALL(cudaErrorUnknown);
    REQUIRE(cudaErrorInvalidDevice, device >= 0 && device < device_count(), "no such device");
    current_device = device;
    return cudaSuccess;
}
