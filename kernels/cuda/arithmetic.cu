/* Arithmetic value by value, softmax and one-hot rows. */
#include "kernels/cuda/launch.h"

static __device__ float gumbel(float a, float b)
{
    float exponential = 0.5F * (a * a + b * b);
    return -logf(exponential < 1e-30F ? 1e-30F : exponential);
}

template <int N>
static void elementwise(qd_backend *backend, int members, qd_span y, qd_span a, qd_span b,
                        size_t count, qd_arithmetic how)
{
    qd_group<qd_pack<N>> results(y, members, count / N);
    qd_group<const qd_pack<N>> firsts(a, members, count / N), seconds(b, members, count / N);
    qd_launch_each(backend, "do arithmetic", members, count / N,
                   [=] __device__(int member, size_t i) {
                       qd_pack<N> x = {}, other = {};
                       if (how.kind != QD_FILLED)
                           x = firsts[member][i];
                       if (how.kind == QD_SUM || how.kind == QD_PRODUCT || how.kind == QD_GUMBEL)
                           other = seconds[member][i];
                       for (int lane = 0; lane < N; lane++)
                           x[lane] = how.kind == QD_SUM       ? x[lane] + other[lane]
                                     : how.kind == QD_PRODUCT ? x[lane] * other[lane]
                                     : how.kind == QD_SCALED  ? x[lane] * how.number
                                     : how.kind == QD_GUMBEL  ? gumbel(x[lane], other[lane])
                                                              : how.number;
                       results[member][i] = x;
                   });
}

void qd_gpu_elementwise(qd_backend *backend, int members, qd_span y, qd_span a, qd_span b,
                        size_t count, qd_arithmetic how)
{
    QD_PACKED(elementwise, count, y, a, b)(backend, members, y, a, b, count, how);
}

/* One thread takes all the values of one softmax, which are few. */
void qd_gpu_softmax(qd_backend *backend, int members, qd_span y, qd_span x, qd_axes axes)
{
    size_t inner = axes.inner, block = axes.middle * inner, count = axes.outer * block;
    qd_group<float> results(y, members, count);
    qd_group<const float> logits(x, members, count);
    auto normalise = [=] __device__(int member, size_t i) {
        size_t first = i / inner * block + i % inner;
        const float *from = logits[member] + first;
        float highest = from[0];
        for (size_t at = inner; at < block; at += inner)
            highest = from[at] > highest ? from[at] : highest;
        double sum = 0;
        for (size_t at = 0; at < block; at += inner)
            sum += expf(from[at] - highest);
        for (size_t at = 0; at < block; at += inner)
            results[member][first + at] = expf(from[at] - highest) / (float)sum;
    };
    qd_launch_each(backend, "take a softmax", members, axes.outer * inner, normalise);
}

void qd_gpu_one_hot(qd_backend *backend, int members, qd_span y, qd_span labels, int rows,
                    int classes)
{
    size_t count = (size_t)rows * classes;
    qd_group<float> results(y, members, count);
    qd_group<const float> numbers(labels, members, rows);
    qd_launch_each(backend, "encode classes", members, count, [=] __device__(int member, size_t i) {
        results[member][i] = numbers[member][i / classes] == (float)(i % classes) ? 1 : 0;
    });
}
