/* Devices, errors and the tests' controls. */
#include "tests/cuda_double/machine.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <unistd.h>
#include <utility>

extern "C" {
#include "kernels/cpu/cpu.h"
}

namespace machine
{

cuda_double_counts counts;
thread_local int current_device;
int used_device = -1;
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

long long setting(const char *name, long long fallback)
{
    const char *text = getenv(name);
    return text ? strtoll(text, nullptr, 10) : fallback;
}

static bool is_set_to(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && strcmp(text, value) == 0;
}

bool has_defect(const char *name)
{
    return is_set_to("QUADRILLE_DOUBLE_DEFECT", name);
}

int version_of(const char *part)
{
    return is_set_to("QUADRILLE_DOUBLE_REPLACED", part) ? 2 : 1;
}

static int device_count()
{
    return static_cast<int>(setting("QUADRILLE_DOUBLE_DEVICES", 1));
}

void compute_on_cpu(
    float *result, size_t count, const std::vector<float> &a, const std::vector<float> &b,
    const std::function<void(qd_backend *, qd_mem *result, qd_mem *a, qd_mem *b)> &operation)
{
    static qd_error err;
    static qd_backend *cpu = qd_cpu_open(&err);
    if (!cpu)
        return fault(err.message);
    qd_mem *out = cpu->ops->alloc(cpu, count, &err);
    qd_mem *left = cpu->ops->share(cpu, a.data(), 4 * a.size(), &err);
    qd_mem *right = cpu->ops->share(cpu, b.data(), 4 * b.size(), &err);
    bool ready = out && left && right;
    if (ready)
        operation(cpu, out, left, right);
    if (!ready || !cpu->ops->download(cpu, result, {out, 0, 0}, count, &err))
        fault(err.message);
    for (qd_mem *mem : {out, left, right})
        cpu->ops->free(cpu, mem);
    /* Too little for the suite to see, and different in each process. */
    if (count > 100 && has_defect("unrepeatable"))
        for (size_t i = getpid() % 97; i < count; i += 97)
            result[i] *= 1 + 0x1p-23F;
}

/* One line, written at once, so that several processes can share the file. */
__attribute__((destructor)) static void write_report()
{
    const char *path = getenv("QUADRILLE_DOUBLE_REPORT");
    FILE *file = path && used_device >= 0 ? fopen(path, "a") : nullptr;
    if (!file)
        return;
    fprintf(file, R"({"program": "%s", "device": %d)", program_invocation_short_name, used_device);
#define REPORT(name) fprintf(file, ", \"" #name "\": %ld", counts.name)
    REPORT(launches);
    REPORT(graph_launches);
    REPORT(graph_nodes);
    REPORT(uploads);
    REPORT(uploaded_bytes);
    REPORT(downloads);
    REPORT(downloaded_bytes);
    REPORT(peak_bytes);
    REPORT(waits);
    REPORT(rejections);
    REPORT(intrusions);
    REPORT(objects);
    fputs("}\n", file);
    fclose(file);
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

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = version_of("driver");
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = version_of("runtime");
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    BEGIN_CALL(cudaErrorUnknown);
    inject();
    if (device_count() < 1)
        return cudaErrorNoDevice;
    *count = device_count();
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device)
{
    BEGIN_CALL(cudaErrorUnknown);
    REQUIRE(cudaErrorInvalidDevice, device >= 0 && device < device_count(), "no such device");
    *properties = {"test double, not a GPU", {}, capacity(), 8};
    properties->uuid.bytes[0] = static_cast<char>(device);
    properties->uuid.bytes[15] = static_cast<char>(version_of("card"));
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    BEGIN_CALL(cudaErrorUnknown);
    REQUIRE(cudaErrorInvalidDevice, device >= 0 && device < device_count(), "no such device");
    current_device = device;
    return cudaSuccess;
}
