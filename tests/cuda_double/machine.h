/* The state that the double's files share. One lock covers it, and the running of queued work. */
#pragma once

#include "kernels/backend.h"
#include "tests/cuda_double/double.h"

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <typeindex>
#include <vector>

namespace machine
{

using work = std::function<void()>;
/* Why something is not allowed, or nullptr if it is. */
using problem = const char *;

extern cuda_double_counts counts;
extern thread_local int current_device;
extern int used_device; /* that of the latest stream, or -1 */

/* The whole number in an environment variable. */
long long setting(const char *name, long long fallback);

/* Whether the environment gives the devices this defect. */
bool has_defect(const char *name);
/* 1, or 2 for the part that the environment says was replaced. */
int version_of(const char *part);

/* Holds the lock for one call of the interface. */
class call
{
  public:
    explicit call(const char *name);
    /* Whether this is the call that a test has ordered to fail. */
    bool ordered_to_fail() const;

    template <class Status> Status reject(Status status, problem reason) const
    {
        note_rejection(reason);
        if constexpr (std::is_same_v<Status, cudaError_t>)
            last_error = status;
        return status;
    }

    static thread_local cudaError_t last_error;

  private:
    void note_rejection(problem reason) const;
    std::lock_guard<std::mutex> guard;
    const char *name;
};

#define BEGIN_RELEASE machine::call this_call(__func__)
#define BEGIN_CALL(failure)                                                                        \
    BEGIN_RELEASE;                                                                                 \
    if (this_call.ordered_to_fail())                                                               \
    return failure
#define REFUSE(status, found)                                                                      \
    do {                                                                                           \
        if (machine::problem reason = (found))                                                     \
            return this_call.reject(status, reason);                                               \
    } while (0)
#define REQUIRE(status, condition, text) REFUSE(status, (condition) ? nullptr : (text))

/* Handles are looked up before use, so that a stale or mistyped one is an error, not a crash. */
std::map<const void *, std::type_index> &objects();

template <class T> T *create()
{
    T *object = new T();
    objects().emplace(object, typeid(T));
    counts.objects++;
    return object;
}

template <class T> bool alive(const T *object)
{
    auto found = objects().find(object);
    return found != objects().end() && found->second == typeid(T);
}

template <class T> problem destroy(T *object)
{
    if (!alive(object))
        return "the handle is not alive";
    objects().erase(object);
    counts.objects--;
    delete object;
    return nullptr;
}

/* Memory */
size_t capacity();
bool is_device_address(const void *);
problem check_device_range(const void *first, size_t bytes, size_t alignment = 1);
bool overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes);
/* Running work opens device memory, and the wait closes it, which reports writes beside it. */
void open_memory();
problem close_memory();

/* Streams */
problem submit(cudaStream_t, work);
/* Says what the next work on a stream touches. Streams that run side by side may only share what
 * both just read. */
problem claim(cudaStream_t, const void *first, size_t bytes, bool writes);
bool is_capturing(cudaStream_t);
bool another_thread_captures();
/* For calls that a capture forbids, such as cudaMalloc. It spoils the captures that forbid it. */
problem check_unsafe_call();
/* For running work: the wait that is in progress fails. */
void fault(problem);

/* CUPTI: loads the library that CUDA_INJECTION64_PATH names, and has work leave a record for it. */
void inject();
work traced(work, const char *name);

/* For running work: lets `operation` compute result[count] from a and b on the CPU backend. */
void compute_on_cpu(
    float *result, size_t count, const std::vector<float> &a, const std::vector<float> &b,
    const std::function<void(qd_backend *, qd_mem *result, qd_mem *a, qd_mem *b)> &operation);

/* A float as tensor cores may read it, at their worst: cut off after 10 mantissa bits. */
inline float as_input(float value, bool tf32)
{
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    bits &= tf32 ? 0xFFFFE000 : 0xFFFFFFFF;
    std::memcpy(&value, &bits, sizeof bits);
    return value;
}

} // namespace machine
