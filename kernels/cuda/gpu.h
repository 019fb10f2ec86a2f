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
    uint32_t *words; /* as the device sees them */
    size_t count;
    /* At most one is set, for shared memory that stays on the host: the caller's own pages, which
     * are locked, or else a locked copy. */
    void *registered, *host_copy;
};

enum { QD_PARTIAL_SUM_BYTES = 1 << 20 };

typedef struct qd_convolver qd_convolver;

typedef struct {
    qd_backend base;
    int index;
    bool has_tf32, tf32; /* the card's ability, and the setting */
    cudaStream_t stream;
    qd_error failure; /* the first; once there is one, operations do nothing */
    bool in_body;     /* of a replay */
    size_t lent;      /* how many qd_mem its callers hold */

    char *staging; /* page-locked memory that uploads pass through */
    size_t staged_bytes;

    /* Of the device's memory, for what no caller can count: workspaces, graphs, and the kernels
     * that cuBLAS and cuDNN load at their first use. */
    size_t held_back_bytes;
    void *partial_sums;
    /* The last is in use. Graphs hold the addresses of earlier ones, so those stay too; each is at
     * least twice the one before, which bounds both their number and the waste. */
    void *scratch[64];
    int scratch_count;
    size_t scratch_bytes;

    /* Peeks have their own stream. The lock keeps other threads out of a graph's recording. */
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

bool qd_gpu_create_stream(qd_gpu *, cudaStream_t *);

/* The device address of a group's first member, or NULL for a span that is left out. */
static inline void *qd_gpu_address(qd_span span, int members, size_t words)
{
    if (!span.mem)
        return NULL;
    assert(qd_span_from(span, members - 1).offset + words <= span.mem->count);
    return span.mem->words + span.offset;
}

/* Device memory for one operation's own use, aligned to 256 bytes; NULL if the backend has failed.
 * A replayed body finds it large enough, because its first run is not recorded. */
void *qd_gpu_scratch(qd_backend *, size_t bytes);

/* One file's part of opening, configuring or closing the backend. */
bool qd_gpu_buffers_init(qd_gpu *);
void qd_gpu_buffers_release(qd_gpu *);
bool qd_gpu_blas_init(qd_gpu *, int compute_major);
bool qd_gpu_blas_set_precision(qd_gpu *);
void qd_gpu_convolver_free(qd_convolver *); /* accepts NULL */

/* Each of these entries of qd_backend_ops is the function qd_gpu_NAME. */
/* clang-format off */
#define QD_GPU_OPERATIONS(X)                                                                       \
    X(available_bytes) X(alloc) X(share) X(free) X(upload) X(download) X(peek) X(finish)           \
    X(replay) X(recording_free) X(copy_each) X(gather_members) X(transpose) X(copy_columns)        \
    X(elementwise) X(softmax) X(one_hot) X(normal) X(load_batch) X(dropout) X(augment) X(matmul)   \
    X(activate) X(activate_backward) X(activation_curvature) X(lstm_cell) X(lstm_cell_backward)    \
    X(conv) X(conv_dx) X(conv_dw) X(gumbel_softmax) X(gumbel_softmax_backward)                     \
    X(max_pool) X(max_pool_backward) X(upsample) X(upsample_backward)                              \
    X(batch_norm) X(batch_norm_backward) X(spectral_norm) X(spectral_norm_backward)                \
    X(loss) X(add_scaled) X(sum_squares) X(adam) X(all_finite)
/* clang-format on */

#define QD_GPU_DECLARE(name) __typeof__(*((qd_backend_ops *)0)->name) qd_gpu_##name;
QD_GPU_OPERATIONS(QD_GPU_DECLARE)

#ifdef __cplusplus
}
#endif
