/* Records of the work that ran, for an injected library. They bear the name of the call that queued
 * it, and are handed over only when a buffer is full or flushed. */
#include "tests/cuda_double/machine.h"

#include <cupti.h>

#include <chrono>
#include <cstdlib>
#include <dlfcn.h>
#include <utility>

namespace
{

using record = CUpti_ActivityKernel9;

CUpti_BuffersCallbackRequestFunc request;
CUpti_BuffersCallbackCompleteFunc complete;
bool enabled;
uint8_t *lent;
size_t lent_bytes, filled_bytes;

uint64_t now_ns()
{
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void keep(const record &kernel)
{
    if (lent_bytes - filled_bytes < sizeof kernel) {
        size_t limit;
        cuptiActivityFlushAll(0);
        request(&lent, &lent_bytes, &limit);
    }
    memcpy(lent + filled_bytes, &kernel, sizeof kernel);
    filled_bytes += sizeof kernel;
}

} // namespace

void machine::inject()
{
    static bool done;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path && !std::exchange(done, true) ? dlopen(path, RTLD_NOW) : nullptr;
    if (void *entry = library ? dlsym(library, "InitializeInjection") : nullptr)
        reinterpret_cast<int (*)()>(entry)();
}

machine::work machine::traced(work item, const char *name)
{
    if (!enabled)
        return item;
    return [name, item = std::move(item)] {
        uint64_t start = now_ns();
        item();
        keep({CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, start, now_ns(), name});
    };
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete)
{
    request = on_request;
    complete = on_complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind)
{
    enabled = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t filled, CUpti_Activity **current)
{
    uint8_t *next = *current ? reinterpret_cast<uint8_t *>(*current) + sizeof(record) : buffer;
    *current = reinterpret_cast<CUpti_Activity *>(next);
    return next < buffer + filled ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityFlushAll(uint32_t)
{
    if (lent)
        complete(nullptr, 0, lent, lent_bytes, filled_bytes);
    lent = nullptr;
    lent_bytes = filled_bytes = 0;
    return CUPTI_SUCCESS;
}
