/* Device memory is pages that can be touched only while queued work runs. Each allocation ends near
 * a page that never can, and its address is not used again, so overruns and late uses fault. */
#include "tests/cuda_double/machine.h"

#include <algorithm>
#include <cstdlib>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>

using namespace machine;

namespace
{

constexpr size_t ALIGNMENT = 256;
constexpr unsigned char UNWRITTEN = 0xFF; /* four make a NaN */

struct allocation {
    unsigned char *pages, *first;
    size_t page_bytes, bytes;
    int device;
    bool open;
};

std::map<uintptr_t, allocation> device_memory;

struct locked_run {
    size_t bytes;
    bool registered, mapped;
};

std::map<uintptr_t, locked_run> locked_memory;

size_t used_bytes()
{
    size_t used = 0;
    for (const auto &[key, run] : device_memory)
        used += run.device == current_device ? run.bytes : 0;
    return used;
}

uintptr_t address(const void *pointer)
{
    return reinterpret_cast<uintptr_t>(pointer);
}

size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

allocation *allocation_at(const void *pointer)
{
    auto next = device_memory.upper_bound(address(pointer));
    if (next == device_memory.begin())
        return nullptr;
    allocation &found = std::prev(next)->second;
    return address(pointer) <= address(found.first) + found.bytes ? &found : nullptr;
}

/* Accepts NULL, which the host's side of a copy gives. */
void open_allocation(allocation *run)
{
    if (run && !std::exchange(run->open, true))
        mprotect(run->pages, run->page_bytes, PROT_READ | PROT_WRITE);
}

bool is_locked(const void *pointer, size_t bytes)
{
    return std::any_of(locked_memory.begin(), locked_memory.end(), [=](const auto &run) {
        return run.first <= address(pointer) &&
               address(pointer) + bytes <= run.first + run.second.bytes;
    });
}

/* Makes a margin unwritten again, and tells whether it was. */
bool restore_margin(unsigned char *first, unsigned char *end)
{
    if (first == end || (*first == UNWRITTEN && memcmp(first, first + 1, end - first - 1) == 0))
        return true;
    std::fill(first, end, UNWRITTEN);
    return false;
}

problem check_side(const void *pointer, size_t bytes, bool on_device, cudaStream_t stream)
{
    if (on_device)
        return check_device_range(pointer, bytes);
    if (is_device_address(pointer))
        return "a device address is given as the host's";
    return is_capturing(stream) && !is_locked(pointer, bytes) ? "a graph cannot use pageable memory"
                                                              : nullptr;
}

} // namespace

size_t machine::capacity()
{
    return setting("QUADRILLE_DOUBLE_MEMORY", 16LL << 30);
}

bool machine::is_device_address(const void *pointer)
{
    return allocation_at(pointer) != nullptr;
}

problem machine::check_device_range(const void *first, size_t bytes, size_t alignment)
{
    const allocation *found = allocation_at(first);
    if (!found)
        return "an address is not in device memory";
    if (bytes > address(found->first) + found->bytes - address(first))
        return "a range runs past its allocation";
    if (found->device != current_device)
        return "the memory is another device's";
    return address(first) % alignment ? "an address is misaligned" : nullptr;
}

bool machine::overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    return address(a) < address(b) + b_bytes && address(b) < address(a) + a_bytes;
}

void machine::open_memory()
{
    for (auto &[key, run] : device_memory)
        if (run.device == current_device)
            open_allocation(&run);
}

problem machine::close_memory()
{
    bool intact = true;
    for (auto &[key, run] : device_memory) {
        if (!std::exchange(run.open, false))
            continue;
        intact &= restore_margin(run.pages, run.first);
        intact &= restore_margin(run.first + run.bytes, run.pages + run.page_bytes);
        mprotect(run.pages, run.page_bytes, PROT_NONE);
    }
    return intact ? nullptr : "queued work wrote outside an allocation";
}

cudaError_t cudaMemGetInfo(size_t *unused, size_t *total)
{
    BEGIN_CALL(cudaErrorUnknown);
    REFUSE(cudaErrorStreamCaptureUnsupported, check_unsafe_call());
    *total = capacity();
    *unused = *total - std::min(used_bytes(), *total);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **pointer, size_t bytes)
{
    BEGIN_CALL(cudaErrorMemoryAllocation);
    REFUSE(cudaErrorStreamCaptureUnsupported, check_unsafe_call());
    REQUIRE(cudaErrorInvalidValue, bytes > 0, "no bytes, which would give no address");
    if (bytes > capacity() || used_bytes() > capacity() - bytes)
        return cudaErrorMemoryAllocation;
    size_t page = sysconf(_SC_PAGESIZE), page_bytes = round_up(bytes, page);
    void *mapping =
        mmap(nullptr, page_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return cudaErrorMemoryAllocation;
    unsigned char *pages = static_cast<unsigned char *>(mapping) + page;
    if (mprotect(pages, page_bytes, PROT_READ | PROT_WRITE) != 0)
        return cudaErrorMemoryAllocation;
    memset(pages, UNWRITTEN, page_bytes);
    mprotect(pages, page_bytes, PROT_NONE);
    unsigned char *first = pages + page_bytes - round_up(bytes, ALIGNMENT);
    device_memory[address(first)] = {pages, first, page_bytes, bytes, current_device, false};
    counts.peak_bytes = std::max(counts.peak_bytes, static_cast<long>(used_bytes()));
    counts.objects++;
    *pointer = first;
    return cudaSuccess;
}

/* The manual says only that this may wait for queued work, so here it does not. */
cudaError_t cudaFree(void *pointer)
{
    BEGIN_RELEASE;
    REFUSE(cudaErrorStreamCaptureUnsupported, check_unsafe_call());
    if (!pointer)
        return cudaSuccess;
    auto found = device_memory.find(address(pointer));
    REQUIRE(cudaErrorInvalidValue, found != device_memory.end(), "not a live allocation");
    void *emptied = mmap(found->second.pages, found->second.page_bytes, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    device_memory.erase(found);
    counts.objects--;
    return emptied == MAP_FAILED ? cudaErrorMemoryAllocation : cudaSuccess;
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    BEGIN_CALL(cudaErrorMemoryAllocation);
    REFUSE(cudaErrorStreamCaptureUnsupported, check_unsafe_call());
    if (!(*pointer = malloc(bytes)))
        return cudaErrorMemoryAllocation;
    locked_memory[address(*pointer)] = {bytes, false, flags == cudaHostAllocMapped};
    counts.objects++;
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes)
{
    return cudaHostAlloc(pointer, bytes, 0);
}

/* Pages that are locked already are no misuse: a caller cannot always know. */
cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags)
{
    BEGIN_CALL(cudaErrorUnknown);
    REFUSE(cudaErrorStreamCaptureUnsupported, check_unsafe_call());
    REQUIRE(cudaErrorInvalidValue, flags & cudaHostRegisterReadOnly,
            "the pages may be read-only, and writable ones are not modelled");
    for (const auto &[first, run] : locked_memory)
        if (first < address(pointer) + bytes && address(pointer) < first + run.bytes)
            return cudaErrorHostMemoryAlreadyRegistered;
    locked_memory[address(pointer)] = {bytes, true, (flags & cudaHostRegisterMapped) != 0};
    counts.objects++;
    return cudaSuccess;
}

static problem unlock(void *pointer, bool registered)
{
    auto found = locked_memory.find(address(pointer));
    if (found == locked_memory.end() || found->second.registered != registered)
        return "not page-locked memory of this kind";
    locked_memory.erase(found);
    counts.objects--;
    return check_unsafe_call();
}

cudaError_t cudaHostUnregister(void *pointer)
{
    BEGIN_RELEASE;
    REFUSE(cudaErrorInvalidValue, unlock(pointer, true));
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *pointer)
{
    BEGIN_RELEASE;
    REFUSE(cudaErrorInvalidValue, unlock(pointer, false));
    free(pointer);
    return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned flags)
{
    BEGIN_CALL(cudaErrorUnknown);
    auto found = locked_memory.find(address(host));
    REQUIRE(cudaErrorInvalidValue,
            flags == 0 && found != locked_memory.end() && found->second.mapped,
            "not mapped memory");
    *device = host;
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *dst, int value, size_t bytes, cudaStream_t stream)
{
    BEGIN_CALL(cudaErrorUnknown);
    REFUSE(cudaErrorInvalidValue, check_device_range(dst, bytes));
    work fill = [=] {
        open_allocation(allocation_at(dst));
        memset(dst, value, bytes);
    };
    REFUSE(cudaErrorInvalidResourceHandle, submit(stream, std::move(fill)));
    return cudaSuccess;
}

/* The host's side is touched as late as the manual allows: when the copy runs. */
cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    BEGIN_CALL(cudaErrorUnknown);
    bool inferred = kind == cudaMemcpyDefault;
    bool to_device = inferred ? is_device_address(dst) : kind != cudaMemcpyDeviceToHost;
    bool from_device = inferred ? is_device_address(src) : kind != cudaMemcpyHostToDevice;
    REQUIRE(cudaErrorInvalidValue, to_device || from_device || is_locked(src, bytes),
            "CUDA knows neither address");
    REFUSE(cudaErrorInvalidValue, check_side(dst, bytes, to_device, stream));
    REFUSE(cudaErrorInvalidValue, check_side(src, bytes, from_device, stream));
    REQUIRE(cudaErrorInvalidValue, !overlap(dst, bytes, src, bytes), "the two sides overlap");
    REFUSE(cudaErrorInvalidValue, claim(stream, dst, bytes, true));
    REFUSE(cudaErrorInvalidValue, claim(stream, src, bytes, false));
    work copy = [=] {
        open_allocation(allocation_at(dst));
        open_allocation(allocation_at(src));
        memcpy(dst, src, bytes);
    };
    REFUSE(cudaErrorInvalidResourceHandle, submit(stream, std::move(copy)));
    if (to_device != from_device) {
        (to_device ? counts.uploads : counts.downloads)++;
        (to_device ? counts.uploaded_bytes : counts.downloaded_bytes) += static_cast<long>(bytes);
    }
    return cudaSuccess;
}
