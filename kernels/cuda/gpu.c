/* Opening and closing the CUDA backend, and keeping its first failure. */
#include "kernels/cuda/gpu.h"

#include "kernels/cuda/plugin.h"

#include <cudnn.h>
#include <stdio.h>
#include <stdlib.h>

bool qd_gpu_fail(qd_gpu *gpu, const char *action, const char *reason)
{
    if (gpu->failure.code == QD_OK)
        qd_error_set(&gpu->failure, QD_FAILED, "cuda:%d failed to %s: %s", gpu->index, action,
                     reason);
    return false;
}

bool qd_gpu_check(qd_gpu *gpu, cudaError_t status, const char *action)
{
    return status == cudaSuccess || qd_gpu_fail(gpu, action, cudaGetErrorString(status));
}

bool qd_gpu_report(const qd_gpu *gpu, qd_error *err)
{
    if (gpu->failure.code == QD_OK)
        return true;
    *err = gpu->failure;
    return false;
}

qd_gpu *qd_gpu_enter(qd_backend *backend)
{
    qd_gpu *gpu = (qd_gpu *)backend;
    bool ready = gpu->failure.code == QD_OK &&
                 (gpu->in_body || qd_gpu_check(gpu, cudaSetDevice(gpu->index), "become current"));
    return ready ? gpu : NULL;
}

/* Takes a backend in any state, half-opened or failed; so statuses are of no use here. */
static void close_gpu(qd_backend *backend)
{
    qd_gpu *gpu = (qd_gpu *)backend;
    cudaSetDevice(gpu->index);
    if (gpu->stream)
        cudaStreamSynchronize(gpu->stream);
    qd_gpu_convolver_free(gpu->convolver);
    if (gpu->blas)
        cublasDestroy(gpu->blas);
    cudaFree(gpu->blas_workspace);
    qd_gpu_buffers_release(gpu);
    if (gpu->peek_stream)
        cudaStreamDestroy(gpu->peek_stream);
    if (gpu->stream)
        cudaStreamDestroy(gpu->stream);
    pthread_mutex_destroy(&gpu->peek_lock);
    free(gpu);
}

static bool configure(qd_backend *backend, qd_backend_settings settings, qd_error *err)
{
    qd_gpu *gpu = (qd_gpu *)backend;
    gpu->tf32 = gpu->has_tf32 && !settings.strict_fp32;
    if (qd_gpu_enter(backend))
        qd_gpu_blas_set_precision(gpu);
    return qd_gpu_report(gpu, err);
}

#define ENTRY(name) .name = qd_gpu_##name,
static const qd_backend_ops gpu_ops = {
    .close = close_gpu, .configure = configure, QD_GPU_OPERATIONS(ENTRY)};

bool qd_gpu_create_stream(qd_gpu *gpu, cudaStream_t *stream)
{
    return qd_gpu_check(gpu, cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking),
                        "create a stream");
}

static bool start(qd_gpu *gpu)
{
    struct cudaDeviceProp card;
    if (!qd_gpu_enter(&gpu->base) ||
        !qd_gpu_check(gpu, cudaGetDeviceProperties(&card, gpu->index), "describe itself"))
        return false;
    gpu->tf32 = gpu->has_tf32 = card.major >= 8;
    gpu->held_back_bytes = QD_MIN(card.totalGlobalMem / 8, (size_t)2 << 30);
    snprintf(gpu->base.name, sizeof gpu->base.name, "cuda:%d (%.100s)", gpu->index, card.name);
    return qd_gpu_create_stream(gpu, &gpu->stream) &&
           qd_gpu_create_stream(gpu, &gpu->peek_stream) && qd_gpu_buffers_init(gpu) &&
           qd_gpu_blas_init(gpu, card.major);
}

/* A card that this build has no code for fails only at a launch. Better now than in a run. */
static bool runs_kernels(qd_backend *backend, qd_error *err)
{
    qd_span words = {.mem = qd_gpu_alloc(backend, 2, err)};
    if (!words.mem)
        return false;
    qd_gpu_all_finite(backend, 1, words, qd_span_at(words, 1), 1);
    qd_gpu_free(backend, words.mem);
    return qd_gpu_finish(backend, err);
}

static qd_backend *open_gpu(int index, qd_error *err)
{
    qd_gpu *gpu = qd_alloc(1, sizeof *gpu, err);
    if (!gpu)
        return NULL;
    gpu->base.ops = &gpu_ops;
    gpu->index = index;
    pthread_mutex_init(&gpu->peek_lock, NULL);
    if (start(gpu) ? runs_kernels(&gpu->base, err) : qd_gpu_report(gpu, err))
        return &gpu->base;
    close_gpu(&gpu->base);
    return NULL;
}

static int count_gpus(qd_error *err)
{
    int count = 0; /* a failed call leaves it unwritten */
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0)
        return count;
    qd_error_set(err, QD_FAILED, "CUDA finds no GPU: %s",
                 cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
    return 0;
}

static bool identify(int index, char *text, size_t size, qd_error *err)
{
    struct cudaDeviceProp card;
    int driver, runtime, blas[3];
    cudaError_t status;
    if ((status = cudaGetDeviceProperties(&card, index)) != cudaSuccess ||
        (status = cudaDriverGetVersion(&driver)) != cudaSuccess ||
        (status = cudaRuntimeGetVersion(&runtime)) != cudaSuccess)
        return qd_fail(err, "cuda:%d failed to describe itself: %s", index,
                       cudaGetErrorString(status));
    if (cublasGetProperty(MAJOR_VERSION, &blas[0]) != CUBLAS_STATUS_SUCCESS ||
        cublasGetProperty(MINOR_VERSION, &blas[1]) != CUBLAS_STATUS_SUCCESS ||
        cublasGetProperty(PATCH_LEVEL, &blas[2]) != CUBLAS_STATUS_SUCCESS)
        return qd_fail(err, "cuBLAS does not tell its version");
    char uuid[2 * sizeof card.uuid.bytes + 1];
    for (size_t i = 0; i < sizeof card.uuid.bytes; i++)
        snprintf(uuid + 2 * i, 3, "%02x", (unsigned char)card.uuid.bytes[i]);
    snprintf(text, size, "card: %s %s\ndriver API: %d\nruntime: %d\ncuBLAS: %d.%d.%d\ncuDNN: %zu\n",
             card.name, uuid, driver, runtime, blas[0], blas[1], blas[2], cudnnGetVersion());
    return true;
}

const qd_cuda_plugin *qd_cuda_plugin_entry(void)
{
    static const qd_cuda_plugin plugin = {
        .version = QD_CUDA_PLUGIN_VERSION,
        .ops_size = sizeof(qd_backend_ops),
        .backend_size = sizeof(qd_backend),
        .count_gpus = count_gpus,
        .identify = identify,
        .open = open_gpu,
    };
    return &plugin;
}
