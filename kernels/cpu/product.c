#include "kernels/cpu/product.h"

#include <dnnl.h>
#include <omp.h>

bool qd_cpu_product(float *c, const float *a, const float *b, qd_product shape, bool accumulate)
{
    /* With more threads oneDNN splits its sums differently, and so gives other bytes. */
    omp_set_num_threads(1);
    return dnnl_sgemm(shape.transpose_a ? 'T' : 'N', shape.transpose_b ? 'T' : 'N', shape.m,
                      shape.n, shape.k, 1.0F, a, shape.transpose_a ? shape.m : shape.k, b,
                      shape.transpose_b ? shape.k : shape.n, accumulate ? 1.0F : 0.0F, c,
                      shape.n) == dnnl_success;
}
