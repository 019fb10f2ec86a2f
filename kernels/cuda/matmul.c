/* Matrix products through cuBLAS. */
#include "kernels/cuda/gpu.h"

/* Batched kernels put the members on an axis of the grid, which is no longer than this. */
enum { LARGEST_BATCH = 65535 };

static bool check_blas(qd_gpu *gpu, cublasStatus_t status, const char *action)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           qd_gpu_fail(gpu, action, cublasGetStatusString(status));
}

bool qd_gpu_blas_set_precision(qd_gpu *gpu)
{
    cublasMath_t math = gpu->tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
    return check_blas(gpu, cublasSetMathMode(gpu->blas, math), "set the precision");
}

bool qd_gpu_blas_init(qd_gpu *gpu, int compute_major)
{
    /* With a workspace of ours, cuBLAS allocates nothing inside a graph. Setting the stream
     * discards the workspace, so that comes first. */
    size_t bytes = (size_t)(compute_major >= 9 ? 32 : 4) << 20;
    const char *action = "start cuBLAS";
    cublasHandle_t handle;
    if (!check_blas(gpu, cublasCreate(&handle), action))
        return false;
    gpu->blas = handle;
    return qd_gpu_check(gpu, cudaMalloc(&gpu->blas_workspace, bytes), action) &&
           check_blas(gpu, cublasSetStream(gpu->blas, gpu->stream), action) &&
           check_blas(gpu, cublasSetWorkspace(gpu->blas, gpu->blas_workspace, bytes), action) &&
           qd_gpu_blas_set_precision(gpu);
}

/* cuBLAS is column-major, and so sees every matrix transposed: c' = b' a' needs no copy. */
static cublasStatus_t multiply(cublasHandle_t blas, int members, qd_span c, qd_span a, qd_span b,
                               qd_matmul_shape p)
{
    static const float one = 1, zero = 0;
    const float *left = qd_gpu_address(b, members, (size_t)p.k * p.n);
    const float *right = qd_gpu_address(a, members, (size_t)p.m * p.k);
    float *result = qd_gpu_address(c, members, (size_t)p.m * p.n);
    cublasOperation_t left_op = p.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    cublasOperation_t right_op = p.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    int left_pitch = p.transpose_b ? p.k : p.n, right_pitch = p.transpose_a ? p.m : p.k;
    if (members == 1)
        return cublasSgemm(blas, left_op, right_op, p.n, p.m, p.k, &one, left, left_pitch, right,
                           right_pitch, &zero, result, p.n);
    return cublasSgemmStridedBatched(blas, left_op, right_op, p.n, p.m, p.k, &one, left, left_pitch,
                                     (long long)b.stride, right, right_pitch, (long long)a.stride,
                                     &zero, result, p.n, (long long)c.stride, members);
}

void qd_gpu_matmul(qd_backend *backend, int members, qd_span c, qd_span a, qd_span b,
                   qd_matmul_shape shape)
{
    qd_gpu *gpu = qd_gpu_enter(backend);
    int batch = a.stride && b.stride ? LARGEST_BATCH : 1; /* the manual forbids a stride of 0 */
    for (int first = 0; gpu && first < members; first += batch) {
        cublasStatus_t status =
            multiply(gpu->blas, QD_MIN(batch, members - first), qd_span_from(c, first),
                     qd_span_from(a, first), qd_span_from(b, first), shape);
        if (!check_blas(gpu, status, "multiply matrices"))
            return;
    }
}
