/* cuBLAS's products. Operands are read column-major, as its manual defines them; the CPU backend
 * then does the arithmetic. */
#include "tests/cuda_double/machine.h"

#include <cublas_v2.h>

#include <algorithm>
#include <vector>

using namespace machine;

struct cublasContext {
    cudaStream_t stream = nullptr;
    void *workspace = nullptr;
    size_t workspace_bytes = 0;
    bool tf32 = false;
};

namespace
{

/* A batch of matrices op(X), each rows by columns. */
struct matrices {
    const float *first;
    int rows, columns, pitch;
    long long stride;
    bool transposed;

    size_t index(int row, int column) const
    {
        return transposed ? column + static_cast<size_t>(row) * pitch
                          : row + static_cast<size_t>(column) * pitch;
    }
    size_t bytes() const
    {
        return (index(rows - 1, columns - 1) + 1) * sizeof(float);
    }
    const float *member(int i) const
    {
        return first + i * stride;
    }

    problem check(int batch) const
    {
        if (pitch < (transposed ? columns : rows))
            return "a leading dimension is less than the stored rows";
        if (batch > 1 && stride <= 0)
            return "a batch stride is not positive";
        return check_device_range(first, (batch - 1) * stride * sizeof(float) + bytes(), 4);
    }

    size_t size() const
    {
        return static_cast<size_t>(rows) * columns;
    }
    std::vector<float> row_major(int batch, bool tf32) const
    {
        std::vector<float> values(batch * size());
        float *next = values.data();
        for (int i = 0; i < batch; i++)
            for (int row = 0; row < rows; row++)
                for (int column = 0; column < columns; column++)
                    *next++ = as_input(member(i)[index(row, column)], tf32);
        return values;
    }
};

void multiply(const matrices &a, const matrices &b, const matrices &c, int batch, float alpha,
              float beta, bool tf32)
{
    open_memory();
    std::vector<float> products(batch * c.size());
    compute_on_cpu(
        products.data(), products.size(), a.row_major(batch, tf32), b.row_major(batch, tf32),
        [&](qd_backend *cpu, qd_mem *result, qd_mem *left, qd_mem *right) {
            cpu->ops->matmul(cpu, batch, {result, 0, c.size()}, {left, 0, a.size()},
                             {right, 0, b.size()}, {c.rows, c.columns, a.columns, false, false});
        });
    if (has_defect("products") || (tf32 && batch > 1 && has_defect("tf32")))
        products.back() *= 1.01F;
    const float *next = products.data();
    for (int i = 0; i < batch; i++) {
        for (int row = 0; row < c.rows; row++) {
            for (int column = 0; column < c.columns; column++) {
                float &result = const_cast<float *>(c.member(i))[c.index(row, column)];
                result = alpha * *next++ + (beta == 0 ? 0 : beta * result);
            }
        }
    }
}

problem check_operands(const matrices &a, const matrices &b, const matrices &c, int batch)
{
    if (std::min({c.rows, c.columns, a.columns, batch}) < 1)
        return "a size is not positive";
    for (const matrices &operand : {a, b, c})
        if (problem found = operand.check(batch))
            return found;
    if (batch > 1 && overlap(c.member(0), c.bytes(), c.member(1), c.bytes()))
        return "the results overlap each other";
    for (int i = 0; i < batch; i++)
        if (overlap(c.member(i), c.bytes(), a.member(i), a.bytes()) ||
            overlap(c.member(i), c.bytes(), b.member(i), b.bytes()))
            return "a result overlaps an input";
    return nullptr;
}

} // namespace

#define REQUIRE_HANDLE                                                                             \
    REQUIRE(CUBLAS_STATUS_NOT_INITIALIZED, alive(handle), "the handle is not alive")

const char *cublasGetStatusString(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_SUCCESS ? "success" : "the test double's cuBLAS refused";
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value)
{
    *value = type == PATCH_LEVEL ? version_of("cublas") : 0;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    BEGIN_CALL(CUBLAS_STATUS_NOT_INITIALIZED);
    REFUSE(CUBLAS_STATUS_NOT_INITIALIZED, check_unsafe_call());
    *handle = create<cublasContext>();
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    BEGIN_RELEASE;
    REFUSE(CUBLAS_STATUS_EXECUTION_FAILED, check_unsafe_call());
    REFUSE(CUBLAS_STATUS_NOT_INITIALIZED, destroy(handle));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    BEGIN_CALL(CUBLAS_STATUS_NOT_INITIALIZED);
    REQUIRE_HANDLE;
    handle->stream = stream;
    handle->workspace = nullptr;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes)
{
    BEGIN_CALL(CUBLAS_STATUS_NOT_INITIALIZED);
    REQUIRE_HANDLE;
    REFUSE(CUBLAS_STATUS_INVALID_VALUE, check_device_range(workspace, bytes, 256));
    handle->workspace = workspace;
    handle->workspace_bytes = bytes;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math)
{
    BEGIN_CALL(CUBLAS_STATUS_NOT_INITIALIZED);
    REQUIRE_HANDLE;
    handle->tf32 = math == CUBLAS_TF32_TENSOR_OP_MATH;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a,
                                         cublasOperation_t op_b, int m, int n, int k,
                                         const float *alpha, const float *a, int lda,
                                         long long stride_a, const float *b, int ldb,
                                         long long stride_b, const float *beta, float *c, int ldc,
                                         long long stride_c, int batch)
{
    BEGIN_CALL(CUBLAS_STATUS_EXECUTION_FAILED);
    REQUIRE_HANDLE;
    matrices left = {a, m, k, lda, stride_a, op_a == CUBLAS_OP_T};
    matrices right = {b, k, n, ldb, stride_b, op_b == CUBLAS_OP_T};
    matrices result = {c, m, n, ldc, stride_c, false};
    REFUSE(CUBLAS_STATUS_INVALID_VALUE, check_operands(left, right, result, batch));
    REQUIRE(CUBLAS_STATUS_INVALID_VALUE, !is_device_address(alpha) && !is_device_address(beta),
            "alpha and beta must be on the host");
    REQUIRE(CUBLAS_STATUS_EXECUTION_FAILED, handle->workspace || !is_capturing(handle->stream),
            "without a workspace, a captured call may allocate");
    if (handle->workspace)
        REFUSE(CUBLAS_STATUS_EXECUTION_FAILED,
               check_device_range(handle->workspace, handle->workspace_bytes));
    work products = [=, alpha = *alpha, beta = *beta, tf32 = handle->tf32] {
        multiply(left, right, result, batch, alpha, beta, tf32);
    };
    REFUSE(CUBLAS_STATUS_EXECUTION_FAILED,
           submit(handle->stream, traced(std::move(products), "product")));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, int k, const float *alpha, const float *a, int lda,
                           const float *b, int ldb, const float *beta, float *c, int ldc)
{
    return cublasSgemmStridedBatched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta,
                                     c, ldc, 0, 1);
}
