/* Arithmetic value by value, softmax and one-hot rows. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"
#include "kernels/cpu/subnormals.h"

typedef struct {
    const qd_elementwise *elementwise;
    float *y;
    const float *a, *b;
    size_t count;
    qd_arithmetic how;
} arithmetic_job;

static void arithmetic_tile(const void *job, int tile)
{
    const arithmetic_job *j = job;
    size_t size = even_tile_size(j->count), first = tile * size;
    j->elementwise->arithmetic(j->y + first, j->a ? j->a + first : NULL, j->b ? j->b + first : NULL,
                               QD_MIN(j->count - first, size), j->how);
}

void qd_cpu_elementwise(qd_backend *backend, int members, qd_span y, qd_span a, qd_span b,
                        size_t count, qd_arithmetic how)
{
    qd_cpu *cpu = cpu_of(backend);
    for (int i = 0; i < members; i++)
        qd_thread_pool_run(cpu->pool, qd_tile_count(count, even_tile_size(count)), arithmetic_tile,
                           &(arithmetic_job){cpu->elementwise, required(y, i, count),
                                             optional(a, i, count), optional(b, i, count), count,
                                             how});
}

void qd_cpu_softmax(qd_backend *backend, int members, qd_span y, qd_span x, qd_axes axes)
{
    WITHOUT_SUBNORMALS;
    size_t block = (size_t)axes.middle * axes.inner, count = block * axes.outer;
    for (int i = 0; i < members; i++) {
        float *to = required(y, i, count);
        const float *from = required(x, i, count);
        for (size_t first = 0; first < count; first += block)
            for (size_t at = first; at < first + axes.inner; at++)
                cpu_of(backend)->elementwise->softmax(to + at, from + at, axes.middle, axes.inner);
    }
}

void qd_cpu_one_hot(qd_backend *backend, int members, qd_span y, qd_span labels, int rows,
                    int classes)
{
    (void)backend;
    for (int i = 0; i < members; i++) {
        float *to = required(y, i, (size_t)rows * classes);
        const float *label = required(labels, i, rows);
        for (int row = 0; row < rows; row++)
            for (int c = 0; c < classes; c++)
                *to++ = label[row] == (float)c;
    }
}
