/* Biases and activations. */
#include "kernels/cuda/launch.h"

/* Selects rather than fmaxf, which would drop a NaN. */
static __device__ float activated(float x, qd_units units)
{
    switch (units.activation) {
    case QD_RELU:
        return x < 0 ? 0 : x;
    case QD_LEAKY_RELU:
        return x < 0 ? units.slope * x : x;
    case QD_TANH:
        return tanhf(x);
    case QD_SIGMOID:
        return 1 / (1 + expf(-x));
    default:
        return x;
    }
}

static __device__ float slope_at_output(float y, qd_units units)
{
    if (units.activation == QD_TANH)
        return 1 - y * y;
    if (units.activation == QD_SIGMOID)
        return y * (1 - y);
    if (units.activation == QD_IDENTITY || y > 0)
        return 1;
    return units.activation == QD_RELU ? 0 : units.slope;
}

void qd_gpu_activate(qd_backend *backend, int members, qd_span y, qd_span bias, qd_units units)
{
    size_t count = (size_t)units.rows * units.channels * units.area;
    qd_group<float> values(y, members, count);
    qd_group<const float> biases(bias, members, units.channels);
    qd_launch_each(backend, "activate", members, count, [=] __device__(int member, size_t i) {
        float x = values[member][i];
        if (biases.present())
            x += biases[member][i / units.area % units.channels];
        values[member][i] = activated(x, units);
    });
}

void qd_gpu_activate_backward(qd_backend *backend, int members, qd_span dy, qd_span dbias,
                              qd_span y, qd_units units)
{
    size_t area = units.area, count = area * units.rows * units.channels;
    qd_group<float> gradient(dy, members, count), bias_gradient(dbias, members, units.channels);
    qd_group<const float> values(y, members, count);
    const char *action = "differentiate an activation";
    if (!bias_gradient.present()) {
        qd_launch_each(backend, action, members, count, [=] __device__(int member, size_t i) {
            gradient[member][i] *= slope_at_output(values[member][i], units);
        });
        return;
    }
    auto term = [=] __device__(int member, unsigned channel, size_t place) -> float {
        size_t i = (place / area * units.channels + channel) * area + place % area;
        return gradient[member][i] *= slope_at_output(values[member][i], units);
    };
    auto store = [=] __device__(int member, unsigned channel, float sum) {
        bias_gradient[member][channel] = sum;
    };
    qd_launch_sums(backend, action, members, units.channels, area * units.rows,
                   area == 1 ? qd_adjacent::outputs : qd_adjacent::terms, term, store);
}
