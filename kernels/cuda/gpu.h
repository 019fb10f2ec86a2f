/* The state of the CUDA backend, and what its files share. */
#pragma once

#include "kernels/backend.h"

#include <assert.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <pthread.h>

#ifdef __cplusplus
extern "C" {
#endif

struct qd_mem {
    uint32_t *words; /* on the device */
    size_t count;
};

typedef struct qd_convolver qd_convolver;

typedef struct {
    qd_backend base;
    int index;
    bool tf32;
    cudaStream_t stream;
    qd_error failure; /* the first; once there is one, operations do nothing */
    bool in_body;     /* of a replay */

    char *staging; /* page-locked memory that uploads pass through */
    size_t staged_bytes;

    /* Peeks have their own stream, and the lock keeps them out of a graph's recording. */
    cudaStream_t peek_stream;
    pthread_mutex_t peek_lock;

    cublasHandle_t blas;
    void *blas_workspace;
    qd_convolver *convolver; /* made at the first convolution */
} qd_gpu;

/* Starts an operation: selects the GPU for this thread. NULL if the backend has failed. */
qd_gpu *qd_gpu_enter(qd_backend *);

/* Keeps the backend's first failure. Always false. */
bool qd_gpu_fail(qd_gpu *, const char *action, const char *reason);
/* Whether a call succeeded. If not, that is a failure of the backend. */
bool qd_gpu_check(qd_gpu *, cudaError_t status, const char *action);
/* Whether the backend has not failed; otherwise fills err. */
bool qd_gpu_report(const qd_gpu *, qd_error *err);

/* The device address of a group's first member, or NULL for a span that is left out. */
static inline void *qd_gpu_address(qd_span span, int members, size_t words)
{
    if (!span.mem)
        return NULL;
    assert(qd_span_from(span, members - 1).offset + words <= span.mem->count);
    return span.mem->words + span.offset;
}

/* One file's part of opening or closing the backend. */
bool qd_gpu_staging_init(qd_gpu *);
bool qd_gpu_blas_init(qd_gpu *, int compute_major);
void qd_gpu_convolver_free(qd_convolver *); /* accepts NULL */

/* Each entry of qd_backend_ops is the function qd_gpu_NAME, with the type that it has there. */
#define QD_GPU_OPERATION(name) __typeof__(*((qd_backend_ops *)0)->name) qd_gpu_##name

QD_GPU_OPERATION(alloc);
QD_GPU_OPERATION(share);
QD_GPU_OPERATION(free);
QD_GPU_OPERATION(upload);
QD_GPU_OPERATION(download);
QD_GPU_OPERATION(peek);
QD_GPU_OPERATION(finish);
QD_GPU_OPERATION(replay);
QD_GPU_OPERATION(graph_free);
QD_GPU_OPERATION(copy_each);
QD_GPU_OPERATION(choose);
QD_GPU_OPERATION(normal);
QD_GPU_OPERATION(batch);
QD_GPU_OPERATION(product);
QD_GPU_OPERATION(activate);
QD_GPU_OPERATION(activate_backward);
QD_GPU_OPERATION(convolve);
QD_GPU_OPERATION(convolve_backward);
QD_GPU_OPERATION(convolve_filter_gradient);
QD_GPU_OPERATION(max_pool);
QD_GPU_OPERATION(max_pool_backward);
QD_GPU_OPERATION(bce);
QD_GPU_OPERATION(adam);
QD_GPU_OPERATION(all_finite);

#ifdef __cplusplus
}
#endif
