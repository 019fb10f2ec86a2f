/* Device memory, and copies between it and the host. */
#include "kernels/cuda/gpu.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STAGING_BYTES = 4 << 20 };

bool qd_gpu_buffers_init(qd_gpu *gpu)
{
    void *staging = NULL;
    if (!qd_gpu_check(gpu, cudaMallocHost(&staging, STAGING_BYTES), "lock host memory"))
        return false;
    gpu->staging = staging;
    return qd_gpu_check(gpu, cudaMalloc(&gpu->partial_sums, QD_PARTIAL_SUM_BYTES),
                        "allocate a workspace");
}

static void release_scratch(qd_gpu *gpu)
{
    while (gpu->scratch_count > 0)
        cudaFree(gpu->scratch[--gpu->scratch_count]);
    gpu->scratch_bytes = 0;
}

void qd_gpu_buffers_release(qd_gpu *gpu)
{
    release_scratch(gpu);
    cudaFree(gpu->partial_sums);
    if (gpu->staging)
        cudaFreeHost(gpu->staging);
}

void *qd_gpu_scratch(qd_backend *backend, size_t bytes)
{
    qd_gpu *gpu = qd_gpu_enter(backend);
    if (!gpu)
        return NULL;
    if (gpu->scratch_count == 0 || bytes > gpu->scratch_bytes) {
        size_t grown = QD_MAX(QD_MAX(bytes, 2 * gpu->scratch_bytes), 4096);
        if (!qd_gpu_check(gpu, cudaMalloc(&gpu->scratch[gpu->scratch_count], grown),
                          "allocate a workspace"))
            return NULL;
        gpu->scratch_count++;
        gpu->scratch_bytes = grown;
    }
    return gpu->scratch[gpu->scratch_count - 1];
}

size_t qd_gpu_available_bytes(qd_backend *backend)
{
    qd_gpu *gpu = (qd_gpu *)backend;
    size_t unused = 0, total = 0;
    pthread_mutex_lock(&gpu->peek_lock);
    bool known =
        cudaSetDevice(gpu->index) == cudaSuccess && cudaMemGetInfo(&unused, &total) == cudaSuccess;
    pthread_mutex_unlock(&gpu->peek_lock);
    return known && unused > gpu->held_back_bytes ? unused - gpu->held_back_bytes : 0;
}

/* For the operations that a replayed body must not use. */
static qd_gpu *enter_outside_body(qd_backend *backend)
{
    assert(!((qd_gpu *)backend)->in_body);
    return qd_gpu_enter(backend);
}

static bool drain(qd_gpu *gpu)
{
    gpu->staged_bytes = 0;
    return qd_gpu_check(gpu, cudaStreamSynchronize(gpu->stream), "run its queue");
}

bool qd_gpu_finish(qd_backend *backend, qd_error *err)
{
    qd_gpu *gpu = enter_outside_body(backend);
    if (gpu)
        drain(gpu);
    return qd_gpu_report((qd_gpu *)backend, err);
}

/* A copy from pageable memory may wait for the queue, or may read its source late. From our own
 * page-locked memory it does neither, so the host can run ahead of the GPU. */
static void stage(qd_gpu *gpu, void *device, const void *host, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        size_t part = QD_MIN(bytes - done, (size_t)STAGING_BYTES);
        if (gpu->staged_bytes + part > STAGING_BYTES && !drain(gpu))
            return;
        void *staged = memcpy(gpu->staging + gpu->staged_bytes, (const char *)host + done, part);
        cudaError_t status = cudaMemcpyAsync((char *)device + done, staged, part,
                                             cudaMemcpyHostToDevice, gpu->stream);
        if (!qd_gpu_check(gpu, status, "upload"))
            return;
        gpu->staged_bytes += part;
        done += part;
    }
}

/* Running out of memory is the caller's problem, and no failure of the backend. */
static bool reserve(qd_gpu *gpu, qd_mem *mem, size_t bytes, qd_error *err)
{
    void *words = NULL;
    cudaError_t status = cudaMalloc(&words, bytes);
    if (status == cudaSuccess) {
        mem->words = words;
        return true;
    }
    cudaGetLastError();
    return qd_fail(err, "cuda:%d cannot allocate %.1f MB: %s", gpu->index, (double)bytes / 1e6,
                   cudaGetErrorString(status));
}

/* Zeros, under the given contents. It waits, so that the memory is ready for a peek. */
static qd_mem *create(qd_backend *backend, size_t words, const void *host, size_t host_bytes,
                      qd_error *err)
{
    qd_gpu *gpu = enter_outside_body(backend);
    if (!gpu) {
        qd_gpu_report((qd_gpu *)backend, err);
        return NULL;
    }
    size_t bytes = 4 * QD_MAX(QD_MIN(words, SIZE_MAX / 8), 1);
    qd_mem *mem = qd_alloc(1, sizeof *mem, err);
    if (!mem || !reserve(gpu, mem, bytes, err)) {
        free(mem);
        return NULL;
    }
    gpu->lent++;
    mem->count = words;
    if (qd_gpu_check(gpu, cudaMemsetAsync(mem->words, 0, bytes, gpu->stream), "clear memory"))
        stage(gpu, mem->words, host, host_bytes);
    if (qd_gpu_finish(backend, err))
        return mem;
    qd_gpu_free(backend, mem);
    return NULL;
}

/* A client outlives its runs, and a workspace that one could not get must not fail the next. With
 * no memory left, nothing is spoilt; a fault of the GPU itself shows again at the next call. */
static void forgive_earlier_users(qd_gpu *gpu)
{
    if (gpu->lent == 0)
        gpu->failure.code = QD_OK;
}

qd_mem *qd_gpu_alloc(qd_backend *backend, size_t words, qd_error *err)
{
    forgive_earlier_users((qd_gpu *)backend);
    return create(backend, words, NULL, 0, err);
}

/* Locking the caller's pages lets the clients of one machine share them. Not every driver and file
 * system allows that, nor does CUDA lock the same pages twice; a copy always works. */
static cudaError_t lock_pages(qd_mem *mem, const void *host, size_t bytes)
{
    void *pages = (void *)host, *words = NULL;
    unsigned flags = cudaHostRegisterMapped | cudaHostRegisterReadOnly;
    if (cudaHostRegister(pages, bytes, flags) == cudaSuccess) {
        mem->registered = pages;
    } else {
        cudaGetLastError();
        cudaError_t status = cudaHostAlloc(&pages, 4 * mem->count, cudaHostAllocMapped);
        if (status != cudaSuccess)
            return status;
        mem->host_copy = memcpy(pages, host, bytes);
    }
    cudaError_t status = cudaHostGetDevicePointer(&words, pages, 0);
    mem->words = words;
    return status;
}

/* Kernels then read it across the bus, which costs little: a step takes one batch. */
static qd_mem *leave_on_host(qd_backend *backend, const void *host, size_t bytes, qd_error *err)
{
    qd_gpu *gpu = (qd_gpu *)backend;
    qd_mem *mem = qd_gpu_finish(backend, err) ? qd_alloc(1, sizeof *mem, err) : NULL;
    if (!mem)
        return NULL;
    gpu->lent++;
    mem->count = (bytes + 3) / 4;
    /* Locked pages cannot be evicted, so too many would take the machine down. */
    bool fits = bytes / sysconf(_SC_PAGESIZE) < (size_t)sysconf(_SC_PHYS_PAGES) / 4 * 3;
    cudaError_t status = fits ? lock_pages(mem, host, bytes) : cudaErrorMemoryAllocation;
    if (status == cudaSuccess)
        return mem;
    cudaGetLastError();
    qd_gpu_free(backend, mem);
    qd_error_set(err, QD_FAILED,
                 "%.1f MB of data are too much for cuda:%d, and cannot be locked in this machine's "
                 "memory either (%s); use fewer or smaller samples, or --device cpu",
                 (double)bytes / 1e6, gpu->index, cudaGetErrorString(status));
    return NULL;
}

qd_mem *qd_gpu_share(qd_backend *backend, const void *host, size_t bytes, qd_error *err)
{
    forgive_earlier_users((qd_gpu *)backend);
    /* The networks need the device's memory more than the data does. */
    if (bytes > qd_gpu_available_bytes(backend) / 2)
        return leave_on_host(backend, host, bytes, err);
    return create(backend, (bytes + 3) / 4, host, bytes, err);
}

void qd_gpu_free(qd_backend *backend, qd_mem *mem)
{
    if (!mem)
        return;
    /* Even after a failure, work that was queued before it may be running. */
    qd_gpu *gpu = (qd_gpu *)backend;
    assert(!gpu->in_body);
    qd_gpu_check(gpu, cudaSetDevice(gpu->index), "become current");
    drain(gpu);
    cudaError_t status = mem->registered  ? cudaHostUnregister(mem->registered)
                         : mem->host_copy ? cudaFreeHost(mem->host_copy)
                                          : cudaFree(mem->words);
    qd_gpu_check(gpu, status, "free memory");
    free(mem);
    if (--gpu->lent > 0)
        return;
    if (gpu->failure.code != QD_OK) { /* it may have been started only halfway */
        qd_gpu_convolver_free(gpu->convolver);
        gpu->convolver = NULL;
    }
    release_scratch(gpu); /* no graph can run any more, and an idle client should hold little */
}

void qd_gpu_upload(qd_backend *backend, qd_span dst, const void *src, size_t words)
{
    qd_gpu *gpu = enter_outside_body(backend);
    if (gpu)
        stage(gpu, qd_gpu_address(dst, 1, words), src, 4 * words);
}

/* CUDA tells the direction from the addresses, since shared memory may be on either side. */
static cudaError_t fetch(void *dst, qd_span src, size_t words, cudaStream_t stream)
{
    cudaError_t status =
        cudaMemcpyAsync(dst, qd_gpu_address(src, 1, words), 4 * words, cudaMemcpyDefault, stream);
    return status == cudaSuccess ? cudaStreamSynchronize(stream) : status;
}

bool qd_gpu_download(qd_backend *backend, void *dst, qd_span src, size_t words, qd_error *err)
{
    qd_gpu *gpu = enter_outside_body(backend);
    if (gpu && qd_gpu_check(gpu, fetch(dst, src, words, gpu->stream), "run its queue"))
        gpu->staged_bytes = 0;
    return qd_gpu_report((qd_gpu *)backend, err);
}

/* Touches only fields that never change, since another thread may be driving the backend. */
bool qd_gpu_peek(qd_backend *backend, void *dst, qd_span src, size_t words, qd_error *err)
{
    qd_gpu *gpu = (qd_gpu *)backend;
    pthread_mutex_lock(&gpu->peek_lock);
    cudaError_t status = cudaSetDevice(gpu->index);
    if (status == cudaSuccess)
        status = fetch(dst, src, words, gpu->peek_stream);
    pthread_mutex_unlock(&gpu->peek_lock);
    return status == cudaSuccess || qd_fail(err, "cuda:%d failed to read memory: %s", gpu->index,
                                            cudaGetErrorString(status));
}
