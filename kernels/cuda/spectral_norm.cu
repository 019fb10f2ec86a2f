/* Spectral normalisation. Its products are sums of ours, so that they stay FP32. */
#include "kernels/cuda/sums.h"

namespace
{

/* Weights [outer, rows, inner] as the matrix W[rows, outer * inner]. */
struct matrix {
    size_t rows, columns, inner;

    explicit matrix(qd_axes a) : rows(a.middle), columns((size_t)a.outer * a.inner), inner(a.inner)
    {
    }
    __device__ size_t index(size_t row, size_t column) const
    {
        return (column / inner * rows + row) * inner + column % inner;
    }
};

} // namespace

static const char *const action = "normalise weights";

/* y = W x, or W^T x. */
static void multiply(qd_backend *backend, int members, qd_span y, qd_span weights, qd_span x,
                     qd_axes axes, bool transposed)
{
    matrix w(axes);
    size_t outputs = transposed ? w.columns : w.rows, terms = transposed ? w.rows : w.columns;
    qd_group<float> result(y, members, outputs);
    qd_group<const float> values(weights, members, outputs * terms), vector(x, members, terms);
    auto term = [=] __device__(int member, unsigned output, size_t i) -> double {
        return values[member][transposed ? w.index(i, output) : w.index(output, i)] *
               vector[member][i];
    };
    auto store = [=] __device__(int member, unsigned output, double sum) {
        result[member][output] = (float)sum;
    };
    qd_launch_sums<double>(backend, action, members, outputs, terms,
                           transposed ? qd_adjacent::outputs : qd_adjacent::terms, term, store);
}

static void dot(qd_backend *backend, int members, qd_span total, qd_span a, qd_span b, size_t count)
{
    qd_group<float> result(total, members, 1);
    qd_group<const float> left(a, members, count), right(b, members, count);
    auto term = [=] __device__(int member, unsigned, size_t i) -> double {
        return left[member][i] * right[member][i];
    };
    auto store = [=] __device__(int member, unsigned, double sum) { *result[member] = (float)sum; };
    qd_launch_sums<double>(backend, action, members, 1, count, qd_adjacent::terms, term, store);
}

/* y = unit(x), by way of the one float in `spare`. */
static void make_unit(qd_backend *backend, int members, qd_span y, qd_span x, qd_span spare,
                      size_t count)
{
    dot(backend, members, spare, x, x, count);
    qd_group<float> unit(y, members, count);
    qd_group<const float> vector(x, members, count), square(spare, members, 1);
    qd_launch_each(backend, action, members, count, [=] __device__(int member, size_t i) {
        float length = sqrtf(*square[member]);
        unit[member][i] = vector[member][i] / (length < 1e-12F ? 1e-12F : length);
    });
}

void qd_gpu_spectral_norm(qd_backend *backend, int members, qd_spectral_state state,
                          qd_span weights, qd_axes axes, bool iterate)
{
    matrix w(axes);
    qd_span spare = state.scratch, product = qd_span_at(state.scratch, 1);
    if (iterate) {
        multiply(backend, members, product, weights, state.u, axes, true);
        make_unit(backend, members, state.v, product, spare, w.columns);
    }
    multiply(backend, members, product, weights, state.v, axes, false);
    if (iterate)
        make_unit(backend, members, state.u, product, spare, w.rows);
    dot(backend, members, state.sigma, state.u, product, w.rows);

    size_t count = w.rows * w.columns;
    qd_group<float> normalised(state.normalised, members, count);
    qd_group<const float> values(weights, members, count), sigma(state.sigma, members, 1);
    qd_launch_each(backend, action, members, count, [=] __device__(int member, size_t i) {
        normalised[member][i] = values[member][i] / *sigma[member];
    });
}

void qd_gpu_spectral_norm_backward(qd_backend *backend, int members, qd_span dweights,
                                   qd_spectral_state state, qd_axes axes)
{
    matrix w(axes);
    size_t count = w.rows * w.columns;
    dot(backend, members, state.scratch, dweights, state.normalised, count);
    qd_group<float> gradient(dweights, members, count);
    qd_group<const float> u(state.u, members, w.rows), v(state.v, members, w.columns);
    qd_group<const float> overlap(state.scratch, members, 1), sigma(state.sigma, members, 1);
    qd_launch_each(backend, action, members, count, [=] __device__(int member, size_t i) {
        size_t run = i / w.inner, row = run % w.rows, column = run / w.rows * w.inner + i % w.inner;
        gradient[member][i] =
            (gradient[member][i] - *overlap[member] * u[member][row] * v[member][column]) /
            *sigma[member];
    });
}
