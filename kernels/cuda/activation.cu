/* Biases, activations and the LSTM's gates. */
#include "kernels/cuda/sums.h"

constexpr float NORMAL_DENSITY_AT_ZERO = 0.3989422804F;

static __device__ float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

/* Selects rather than fmaxf, which would drop a NaN. */
static __device__ float activated(float x, qd_bias_act units)
{
    switch (units.activation) {
    case QD_RELU:
        return x < 0 ? 0 : x;
    case QD_LEAKY_RELU:
        return x < 0 ? units.slope * x : x;
    case QD_TANH:
        return tanhf(x);
    case QD_SIGMOID:
        return sigmoid(x);
    case QD_ELU:
        return x < 0 ? expm1f(x) : x;
    case QD_SOFTPLUS:
        return (x < 0 ? 0 : x) + log1pf(expf(-fabsf(x)));
    case QD_GELU:
        return x * normcdff(x);
    case QD_SILU:
        return x * sigmoid(x);
    default:
        return x;
    }
}

/* y is the output, or the input where qd_activation_needs_input says so. */
static __device__ float slope_at(float y, qd_bias_act units)
{
    switch (units.activation) {
    case QD_RELU:
        return y > 0 ? 1 : 0;
    case QD_LEAKY_RELU:
        return y > 0 ? 1 : units.slope;
    case QD_TANH:
        return 1 - y * y;
    case QD_SIGMOID:
        return y * (1 - y);
    case QD_ELU:
        return y > 0 ? 1 : y + 1;
    case QD_SOFTPLUS:
        return -expm1f(-y);
    case QD_GELU:
        return normcdff(y) + y * expf(-0.5F * y * y) * NORMAL_DENSITY_AT_ZERO;
    case QD_SILU:
        return sigmoid(y) * (1 + y * sigmoid(-y));
    default:
        return 1;
    }
}

/* A pack lies within one channel, or with an area of 1 across neighbouring ones. */
template <int N>
static void activate(qd_backend *backend, int members, qd_span y, qd_span bias, qd_bias_act units)
{
    size_t count = (size_t)units.rows * units.channels * units.area / N;
    qd_group<qd_pack<N>> values(y, members, count);
    qd_group<const float> biases(bias, members, units.channels);
    qd_launch_each(backend, "activate", members, count, [=] __device__(int member, size_t i) {
        qd_pack<N> x = values[member][i];
        if (biases.present()) {
            const float *first = biases[member] + N * i / units.area % units.channels;
            for (int lane = 0; lane < N; lane++)
                x[lane] += first[units.area == 1 ? lane : 0];
        }
        for (int lane = 0; lane < N; lane++)
            x[lane] = activated(x[lane], units);
        values[member][i] = x;
    });
}

void qd_gpu_activate(qd_backend *backend, int members, qd_span y, qd_span bias, qd_bias_act units)
{
    size_t run = units.area == 1 ? units.channels : units.area;
    QD_PACKED(activate, run, y)(backend, members, y, bias, units);
}

/* Turns one pack of dy, and returns its sum. */
template <int N>
static __device__ float differentiate(qd_pack<N> *dy, const qd_pack<N> *y, qd_bias_act units)
{
    qd_pack<N> gradient = *dy;
    if (units.activation != QD_IDENTITY) {
        qd_pack<N> value = *y;
        for (int lane = 0; lane < N; lane++)
            gradient[lane] *= slope_at(value[lane], units);
        *dy = gradient;
    }
    float sum = 0;
    for (int lane = 0; lane < N; lane++)
        sum += gradient[lane];
    return sum;
}

template <int N>
static void activate_backward(qd_backend *backend, int members, qd_span dy, qd_span dbias,
                              qd_span y, qd_bias_act units)
{
    size_t count = (size_t)units.rows * units.channels * units.area / N;
    qd_group<qd_pack<N>> gradient(dy, members, count);
    qd_group<const qd_pack<N>> values(y, members, count);
    qd_group<float> bias_gradient(dbias, members, units.channels);
    const char *action = "differentiate an activation";
    if (!bias_gradient.present()) {
        qd_launch_each(backend, action, members, count, [=] __device__(int member, size_t i) {
            differentiate(gradient[member] + i, values[member] + i, units);
        });
        return;
    }
    qd_channels layout = {(size_t)units.rows, (size_t)units.channels, (size_t)units.area / N};
    auto term = [=] __device__(int member, unsigned channel, size_t place) -> double {
        size_t i = layout.index(channel, place);
        return differentiate(gradient[member] + i, values[member] + i, units);
    };
    auto store = [=] __device__(int member, unsigned channel, double sum) {
        bias_gradient[member][channel] = (float)sum;
    };
    qd_launch_sums<double>(backend, action, members, units.channels, layout.terms(),
                           layout.adjacent(), term, store);
}

void qd_gpu_activate_backward(qd_backend *backend, int members, qd_span dy, qd_span dbias,
                              qd_span y, qd_bias_act units)
{
    size_t run = dbias.mem ? units.area : (size_t)units.rows * units.channels * units.area;
    QD_PACKED(activate_backward, run, dy, y)(backend, members, dy, dbias, y, units);
}

/* The derivative of slope_at. */
static __device__ float curvature_at(float y, qd_activation activation)
{
    switch (activation) {
    case QD_TANH:
        return -2 * y;
    case QD_SIGMOID:
        return 1 - 2 * y;
    case QD_ELU:
        return y > 0 ? 0 : 1;
    case QD_SOFTPLUS:
        return expf(-y);
    case QD_GELU: {
        float density = expf(-0.5F * y * y) * NORMAL_DENSITY_AT_ZERO;
        return 2 * density - density * y * y; /* in this order, a huge y gives 0 */
    }
    case QD_SILU:
        return sigmoid(y) * sigmoid(-y) * (2 + y * (sigmoid(-y) - sigmoid(y)));
    default:
        return 0;
    }
}

void qd_gpu_activation_curvature(qd_backend *backend, int members, qd_span y, qd_span at,
                                 size_t count, qd_activation activation)
{
    qd_group<float> results(y, members, count);
    qd_group<const float> values(at, members, count);
    qd_launch_each(backend, "take a curvature", members, count,
                   [=] __device__(int member, size_t i) {
                       results[member][i] = curvature_at(values[member][i], activation);
                   });
}

enum { INPUT_GATE, FORGET_GATE, CANDIDATE, OUTPUT_GATE, GATES };

/* Where the first gate of cell i lies. The others follow, `hidden` apart. */
static __device__ size_t first_gate(size_t i, size_t hidden)
{
    return i / hidden * GATES * hidden + i % hidden;
}

void qd_gpu_lstm_cell(qd_backend *backend, int members, qd_span h, qd_lstm_step step,
                      qd_span recurrent, qd_span bias, int rows, int hidden)
{
    size_t cells = (size_t)rows * hidden;
    qd_group<float> gates(step.gates, members, GATES * cells);
    qd_group<float> cell(step.cell, members, cells), output(h, members, cells);
    qd_group<const float> previous(step.previous_cell, members, cells);
    qd_group<const float> added(recurrent, members, GATES * cells);
    qd_group<const float> biases(bias, members, (size_t)GATES * hidden);
    qd_launch_each(backend, "step an LSTM", members, cells, [=] __device__(int member, size_t i) {
        size_t first = first_gate(i, hidden);
        float gate[GATES];
        for (size_t g = 0; g < GATES; g++) {
            float sum = gates[member][first + g * hidden] + added[member][first + g * hidden] +
                        biases[member][g * hidden + i % hidden];
            gate[g] = g == CANDIDATE ? tanhf(sum) : sigmoid(sum);
        }
        float state = gate[FORGET_GATE] * previous[member][i] + gate[INPUT_GATE] * gate[CANDIDATE];
        for (size_t g = 0; g < GATES; g++)
            gates[member][first + g * hidden] = gate[g];
        cell[member][i] = state;
        output[member][i] = gate[OUTPUT_GATE] * tanhf(state);
    });
}

static __device__ float value_or_zero(qd_group<const float> group, int member, size_t i)
{
    return group.present() ? group[member][i] : 0;
}

void qd_gpu_lstm_cell_backward(qd_backend *backend, int members, qd_span dgates,
                               qd_span dprevious_cell, qd_span dh, qd_span later_dh,
                               qd_span later_dcell, qd_lstm_step step, int rows, int hidden)
{
    size_t cells = (size_t)rows * hidden;
    qd_group<float> gate_gradient(dgates, members, GATES * cells);
    qd_group<float> previous_gradient(dprevious_cell, members, cells);
    qd_group<const float> gates(step.gates, members, GATES * cells);
    qd_group<const float> previous(step.previous_cell, members, cells);
    qd_group<const float> cell(step.cell, members, cells), from_above(dh, members, cells);
    qd_group<const float> from_later(later_dh, members, cells);
    qd_group<const float> from_later_cell(later_dcell, members, cells);
    auto step_back = [=] __device__(int member, size_t i) {
        size_t first = first_gate(i, hidden);
        float gate[GATES], dgate[GATES];
        for (size_t g = 0; g < GATES; g++)
            gate[g] = gates[member][first + g * hidden];
        float squashed = tanhf(cell[member][i]);
        float doutput = value_or_zero(from_above, member, i) + value_or_zero(from_later, member, i);
        float dcell = value_or_zero(from_later_cell, member, i) +
                      doutput * gate[OUTPUT_GATE] * (1 - squashed * squashed);
        dgate[INPUT_GATE] = dcell * gate[CANDIDATE];
        dgate[FORGET_GATE] = dcell * previous[member][i];
        dgate[CANDIDATE] = dcell * gate[INPUT_GATE];
        dgate[OUTPUT_GATE] = doutput * squashed;
        for (size_t g = 0; g < GATES; g++)
            gate_gradient[member][first + g * hidden] =
                dgate[g] * (g == CANDIDATE ? 1 - gate[g] * gate[g] : gate[g] * (1 - gate[g]));
        previous_gradient[member][i] = dcell * gate[FORGET_GATE];
    };
    qd_launch_each(backend, "differentiate an LSTM", members, cells, step_back);
}
