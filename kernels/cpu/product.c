#include "kernels/cpu/product.h"

#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"
#include "kernels/cpu/subnormals.h"

#include <dnnl.h>
#include <omp.h>

bool qd_sgemm(float *c, const float *a, const float *b, qd_product shape, bool accumulate)
{
    /* With more threads oneDNN splits its sums differently, and so gives other bytes. */
    omp_set_num_threads(1);
    return dnnl_sgemm(shape.transpose_a ? 'T' : 'N', shape.transpose_b ? 'T' : 'N', shape.m,
                      shape.n, shape.k, 1.0F, a, shape.transpose_a ? shape.m : shape.k, b,
                      shape.transpose_b ? shape.k : shape.n, accumulate ? 1.0F : 0.0F, c,
                      shape.n) == dnnl_success;
}

void qd_cpu_product(qd_backend *backend, int members, qd_span c, qd_span a, qd_span b,
                    qd_product shape)
{
    WITHOUT_SUBNORMALS;
    size_t m = shape.m, n = shape.n, k = shape.k;
    for (int i = 0; i < members; i++)
        note_memory(cpu_of(backend), qd_sgemm(required(c, i, m * n), required(a, i, m * k),
                                              required(b, i, k * n), shape, false));
}
