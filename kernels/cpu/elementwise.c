/* Plain loops, shaped so that the compiler vectorises them: no calls, and selects for branches. */
#include "kernels/cpu/elementwise.h"

#include "kernels/cpu/fast_math.h"

/* Promises that the next loop may be vectorised, whatever its pointers seem to overlap. */
#ifdef __clang__
#define VECTORISABLE _Pragma("clang loop vectorize(assume_safety)")
#else
#define VECTORISABLE _Pragma("GCC ivdep")
#endif

enum {
    LANES = 16,
    ROWS_AHEAD = 2, /* a channel's images lie too far apart for the processor to foresee the next */
};

static void normal(float *y, size_t count, qd_key key, uint32_t first_block)
{
    enum { BLOCKS = 64, VALUES = 4 * BLOCKS };
    uint32_t words[4][BLOCKS];
    float values[VALUES];
    for (size_t done = 0; done < count; done += VALUES) {
        for (uint32_t b = 0; b < BLOCKS; b++) {
            qd_block block = qd_philox(key, first_block + (uint32_t)(done / 4) + b, 0, 0, 0);
            for (int w = 0; w < 4; w++)
                words[w][b] = block.word[w];
        }
        for (int b = 0; b < BLOCKS; b++) {
            for (int pair = 0; pair < 4; pair += 2) {
                float radius = sqrtf(-2.0F * logarithm(qd_unit(words[pair][b])));
                float turns = qd_unit(words[pair + 1][b]) - 0.5F;
                float from_top = fabsf(turns) - 0.25F;
                values[4 * b + pair] = radius * sine(from_top);
                values[4 * b + pair + 1] =
                    -radius * sine(copysignf(0.25F - fabsf(from_top), turns));
            }
        }
        memcpy(y + done, values, QD_MIN(count - done, (size_t)VALUES) * sizeof *y);
    }
}

static void dropout(float *restrict y, const float *restrict x, size_t count, qd_key key,
                    uint32_t first_block, uint32_t stream, float rate)
{
    enum { BLOCKS = 64, VALUES = 4 * BLOCKS };
    uint32_t words[VALUES];
    for (size_t done = 0; done < count; done += VALUES, first_block += BLOCKS) {
        for (int b = 0; b < BLOCKS; b++) {
            qd_block block = qd_philox(key, first_block + b, stream, 0, 0);
            for (int w = 0; w < 4; w++)
                words[4 * b + w] = block.word[w];
        }
        for (size_t i = 0; i < QD_MIN(count - done, (size_t)VALUES); i++) {
            float kept = x[done + i] / (1.0F - rate);
            y[done + i] = qd_unit(words[i]) < rate ? 0 : kept;
        }
    }
}

static void scale_bytes(float *restrict y, const uint8_t *restrict bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] = ((float)bytes[i] - 127.5F) * (1.0F / 127.5F);
}

INLINE float apply(qd_activation activation, float slope, float x)
{
    switch (activation) {
    case QD_RELU:
        return x < 0 ? 0 : x;
    case QD_LEAKY_RELU:
        return x < 0 ? x * slope : x;
    case QD_TANH:
        return hyperbolic_tangent(x);
    case QD_SIGMOID:
        return sigmoid(x);
    case QD_ELU:
        return x < 0 ? exp_minus_one(clamp(x, 80.0F)) : x;
    case QD_SOFTPLUS:
        return softplus(x);
    case QD_GELU:
        return x * normal_distribution(x);
    case QD_SILU:
        return x * sigmoid(x);
    default:
        return x;
    }
}

/* y is the output, or the input where qd_activation_needs_input. */
INLINE float derivative(qd_activation activation, float slope, float y)
{
    switch (activation) {
    case QD_RELU:
        return y > 0 ? 1.0F : 0.0F;
    case QD_LEAKY_RELU:
        return y > 0 ? 1.0F : slope;
    case QD_TANH:
        return 1.0F - y * y;
    case QD_SIGMOID:
        return y * (1.0F - y);
    case QD_ELU:
        return y > 0 ? 1.0F : y + 1.0F;
    case QD_SOFTPLUS:
        return -exp_minus_one(-clamp(y, 80.0F));
    case QD_GELU:
        return normal_distribution(y) + y * normal_density(y);
    case QD_SILU: {
        float gate = sigmoid(y);
        return gate * (1.0F + y * (1.0F - gate));
    }
    default:
        return 1.0F;
    }
}

/* The derivative of that. */
INLINE float second_derivative(qd_activation activation, float y)
{
    switch (activation) {
    case QD_TANH:
        return -2.0F * y;
    case QD_SIGMOID:
        return 1.0F - 2.0F * y;
    case QD_ELU:
        return y > 0 ? 0.0F : 1.0F;
    case QD_SOFTPLUS:
        return 1.0F + exp_minus_one(-clamp(y, 80.0F));
    case QD_GELU: /* in this order, a huge y gives 0 */
        return 2.0F * normal_density(y) - normal_density(y) * y * y;
    case QD_SILU: {
        float gate = sigmoid(y);
        return gate * (1.0F - gate) * (2.0F + y * (1.0F - 2.0F * gate));
    }
    default:
        return 0.0F;
    }
}

/* Calls function(activation, ...) with a constant, so that each gets its own vector loop. */
#define FOR_ACTIVATION(activation, function, ...)                                                  \
    ((activation) == QD_RELU         ? function(QD_RELU, __VA_ARGS__)                              \
     : (activation) == QD_LEAKY_RELU ? function(QD_LEAKY_RELU, __VA_ARGS__)                        \
     : (activation) == QD_TANH       ? function(QD_TANH, __VA_ARGS__)                              \
     : (activation) == QD_SIGMOID    ? function(QD_SIGMOID, __VA_ARGS__)                           \
     : (activation) == QD_ELU        ? function(QD_ELU, __VA_ARGS__)                               \
     : (activation) == QD_SOFTPLUS   ? function(QD_SOFTPLUS, __VA_ARGS__)                          \
     : (activation) == QD_GELU       ? function(QD_GELU, __VA_ARGS__)                              \
     : (activation) == QD_SILU       ? function(QD_SILU, __VA_ARGS__)                              \
                                     : function(QD_IDENTITY, __VA_ARGS__))

INLINE void forward(qd_activation activation, float *restrict y, const float *restrict bias,
                    qd_bias_act units, size_t pitch)
{
    for (int row = 0; row < units.rows; row++, y += pitch) {
        if (!bias)
            for (int i = 0; i < units.channels * units.area; i++)
                y[i] = apply(activation, units.slope, y[i]);
        else if (units.area == 1)
            for (int c = 0; c < units.channels; c++)
                y[c] = apply(activation, units.slope, y[c] + bias[c]);
        else
            for (int c = 0; c < units.channels; c++)
                for (int i = c * units.area; i < (c + 1) * units.area; i++)
                    y[i] = apply(activation, units.slope, y[i] + bias[c]);
    }
}

static void activate(float *y, const float *bias, qd_bias_act units, size_t pitch)
{
    FOR_ACTIVATION(units.activation, forward, y, bias, units, pitch);
}

/* Of one channel's image in every row. */
INLINE float image_backward(qd_activation activation, float *restrict dy, const float *restrict y,
                            qd_bias_act units, size_t pitch)
{
    float lanes[LANES] = {0}, total = 0;
    for (int row = 0; row < units.rows; row++, dy += pitch, y += pitch) {
        int i = 0;
        for (; i + LANES <= units.area; i += LANES) {
            __builtin_prefetch(dy + i + ROWS_AHEAD * pitch);
            __builtin_prefetch(y + i + ROWS_AHEAD * pitch);
#pragma GCC unroll 1
            for (int lane = 0; lane < LANES; lane++)
                lanes[lane] += dy[i + lane] *= derivative(activation, units.slope, y[i + lane]);
        }
        for (int lane = 0; lane < units.area - i; lane++)
            lanes[lane] += dy[i + lane] *= derivative(activation, units.slope, y[i + lane]);
    }
    for (int lane = 0; lane < LANES; lane++)
        total += lanes[lane];
    return total;
}

INLINE void backward(qd_activation activation, float *restrict dy, float *restrict dbias,
                     const float *restrict y, qd_bias_act units, size_t pitch)
{
    if (dbias && units.area > 1) {
        for (int c = 0; c < units.channels; c++, dy += units.area, y += units.area)
            dbias[c] = image_backward(activation, dy, y, units, pitch);
        return;
    }
    if (dbias)
        memset(dbias, 0, (size_t)units.channels * sizeof *dbias);
    for (int row = 0; row < units.rows; row++, dy += pitch, y += pitch) {
        if (activation != QD_IDENTITY)
            for (int i = 0; i < units.channels * units.area; i++)
                dy[i] *= derivative(activation, units.slope, y[i]);
        if (dbias)
            for (int c = 0; c < units.channels; c++)
                dbias[c] += dy[c];
    }
}

static void activate_backward(float *dy, float *dbias, const float *y, qd_bias_act units,
                              size_t pitch)
{
    FOR_ACTIVATION(units.activation, backward, dy, dbias, y, units, pitch);
}

INLINE void curve(qd_activation activation, float *restrict y, const float *restrict at,
                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] = second_derivative(activation, at[i]);
}

static void curvature(float *y, const float *at, size_t count, qd_activation activation)
{
    FOR_ACTIVATION(activation, curve, y, at, count);
}

static void softmax(float *restrict y, const float *restrict x, size_t count, size_t pitch)
{
    float highest = x[0];
    double total = 0;
    for (size_t i = 1; i < count; i++)
        highest = x[i * pitch] > highest ? x[i * pitch] : highest;
    for (size_t i = 0; i < count; i++)
        y[i * pitch] = decay(highest - x[i * pitch]);
    for (size_t i = 0; i < count; i++)
        total += y[i * pitch];
    for (size_t i = 0; i < count; i++)
        y[i * pitch] /= (float)total;
}

static void lstm_cell(float *restrict h, float *restrict cell, float *restrict gates,
                      const float *restrict previous_cell, const float *restrict recurrent,
                      const float *restrict bias, int hidden)
{
    for (int gate = 0; gate < 4; gate++) {
        if (gate == 2)
            for (int i = gate * hidden; i < (gate + 1) * hidden; i++)
                gates[i] = hyperbolic_tangent(gates[i] + recurrent[i] + bias[i]);
        else
            for (int i = gate * hidden; i < (gate + 1) * hidden; i++)
                gates[i] = sigmoid(gates[i] + recurrent[i] + bias[i]);
    }
    for (int i = 0; i < hidden; i++) {
        cell[i] = gates[hidden + i] * previous_cell[i] + gates[i] * gates[2 * hidden + i];
        h[i] = gates[3 * hidden + i] * hyperbolic_tangent(cell[i]);
    }
}

static void lstm_cell_backward(float *restrict dgates, float *restrict dcell,
                               const float *restrict gates, const float *restrict previous_cell,
                               const float *restrict cell, int hidden)
{
    /* The four quarters of dgates do not overlap. */
    VECTORISABLE
    for (int i = 0; i < hidden; i++) {
        float input = gates[i], forget = gates[hidden + i], candidate = gates[2 * hidden + i];
        float output = gates[3 * hidden + i], squashed = hyperbolic_tangent(cell[i]);
        float dh = dgates[i], total = dcell[i] + dh * output * (1.0F - squashed * squashed);
        dgates[i] = total * candidate * input * (1.0F - input);
        dgates[hidden + i] = total * previous_cell[i] * forget * (1.0F - forget);
        dgates[2 * hidden + i] = total * input * (1.0F - candidate * candidate);
        dgates[3 * hidden + i] = dh * squashed * output * (1.0F - output);
        dcell[i] = total * forget;
    }
}

INLINE void add_moments(double *restrict sum, double *restrict product, double a, double b)
{
    *sum += a;
    *product += a * b;
}

static void channel_moments(qd_channel_moments *restrict moments, const float *a, const float *b,
                            qd_channel_block block)
{
    if (block.area == 1) {
        for (int row = 0; row < block.rows; row++, a += block.pitch, b += block.pitch)
            for (int c = 0; c < block.channels; c++)
                add_moments(&moments->sum[c], &moments->product[c], a[c] - moments->a_origin[c],
                            b[c] - moments->b_origin[c]);
        return;
    }
    for (int c = 0; c < block.channels; c++) {
        double sums[LANES] = {0}, products[LANES] = {0};
        double a_origin = moments->a_origin[c], b_origin = moments->b_origin[c];
        for (int row = 0; row < block.rows; row++) {
            size_t i = row * block.pitch + (size_t)c * block.area, end = i + block.area;
            for (; i + LANES <= end; i += LANES) {
                __builtin_prefetch(a + i + ROWS_AHEAD * block.pitch);
                __builtin_prefetch(b + i + ROWS_AHEAD * block.pitch);
#pragma GCC unroll 1
                for (int lane = 0; lane < LANES; lane++)
                    add_moments(&sums[lane], &products[lane], a[i + lane] - a_origin,
                                b[i + lane] - b_origin);
            }
            for (; i < end; i++)
                add_moments(&moments->sum[c], &moments->product[c], a[i] - a_origin,
                            b[i] - b_origin);
        }
        for (int lane = 0; lane < LANES; lane++) {
            moments->sum[c] += sums[lane];
            moments->product[c] += products[lane];
        }
    }
}

INLINE void map_channels(bool with_extra, float *restrict y, const float *restrict x,
                         const float *restrict extra, const qd_channel_map *restrict map,
                         qd_channel_block block, int area)
{
    for (size_t at = 0; at < block.rows * block.pitch; at += block.pitch) {
        for (int c = 0; c < block.channels; c++) {
            for (int i = 0; i < area; i++) {
                size_t j = at + (size_t)c * area + i;
                float value = (x[j] - map->origin[c]) * map->gain[c] + map->shift[c];
                y[j] = with_extra ? value + extra[j] * map->extra_gain[c] : value;
            }
        }
    }
}

static void channel_map(float *y, const float *x, const float *extra, const qd_channel_map *map,
                        qd_channel_block block)
{
    if (extra && block.area == 1)
        map_channels(true, y, x, extra, map, block, 1);
    else if (extra)
        map_channels(true, y, x, extra, map, block, block.area);
    else if (block.area == 1)
        map_channels(false, y, x, NULL, map, block, 1);
    else
        map_channels(false, y, x, NULL, map, block, block.area);
}

static double dot(const float *a, const float *b, size_t count)
{
    double lanes[LANES] = {0}, total = 0;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += (double)a[i + lane] * b[i + lane];
    for (size_t lane = 0; lane < LANES; lane++)
        total += lanes[lane];
    for (; i < count; i++)
        total += (double)a[i] * b[i];
    return total;
}

static void scale(float *y, const float *x, float factor, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] = x[i] * factor;
}

static void arithmetic(float *y, const float *a, const float *b, size_t count, qd_arithmetic how)
{
    /* Each value is read before it is overwritten. */
    switch (how.kind) {
    case QD_SUM:
        VECTORISABLE
        for (size_t i = 0; i < count; i++)
            y[i] = a[i] + b[i];
        break;
    case QD_PRODUCT:
        VECTORISABLE
        for (size_t i = 0; i < count; i++)
            y[i] = a[i] * b[i];
        break;
    case QD_SCALED:
        scale(y, a, how.number, count);
        break;
    case QD_GUMBEL:
        VECTORISABLE
        for (size_t i = 0; i < count; i++) {
            float exponential = 0.5F * (a[i] * a[i] + b[i] * b[i]);
            float noise = -logarithm(exponential < 1e-30F ? 1e-30F : exponential);
            y[i] = exponential < INFINITY ? noise : -exponential;
        }
        break;
    case QD_FILLED:
        for (size_t i = 0; i < count; i++)
            y[i] = how.number;
    }
}

static void decays(float *y, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] = decay(y[i]);
}

static void add_scaled(float *restrict y, const float *restrict x, float factor, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] += x[i] * factor;
}

static void double_line(float *restrict y, const float *restrict x, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[2 * i] = y[2 * i + 1] = x[i];
}

static void add_pairs(float *restrict y, const float *restrict x, size_t count)
{
    for (size_t i = 0; i < count; i++)
        y[i] = x[2 * i] + x[2 * i + 1];
}

static void larger(float *y, const float *x, size_t shift, size_t count)
{
    /* Each value is read before it is overwritten. */
    VECTORISABLE
    for (size_t i = 0; i < count; i++) {
        float first = x[i], second = x[i + shift], best = second > first ? second : first;
        y[i] = isnan(second) ? second : best;
    }
}

INLINE void adam_loop(bool momentum, bool averaged, qd_adam_update update, size_t first, size_t end)
{
    float *w = update.weights, *m = update.first_moment, *v = update.second_moment;
    qd_adam rule = update.rule;
    qd_adam_step step = update.step;
    float limit = rule.max_weight != 0 ? rule.max_weight : INFINITY;
    VECTORISABLE
    for (size_t i = first; i < end; i++) {
        float g = update.gradient[i] * update.gradient_scale, mean = g;
        if (momentum)
            mean = m[i] = rule.beta1 * m[i] + (1.0F - rule.beta1) * g;
        float square = v[i] = rule.beta2 * v[i] + (1.0F - rule.beta2) * g * g;
        float change = step.shrink * w[i] +
                       step.step_size * mean / (sqrtf(square) * step.root_scale + rule.epsilon);
        float weight = w[i] = clamp(w[i] - change, limit);
        if (averaged)
            update.average[i] += step.average_rate * (weight - update.average[i]);
    }
}

static void adam(const qd_adam_update *update, size_t first, size_t count)
{
    bool momentum = update->rule.beta1 != 0;
    if (momentum && update->average)
        adam_loop(true, true, *update, first, first + count);
    else if (momentum)
        adam_loop(true, false, *update, first, first + count);
    else if (update->average)
        adam_loop(false, true, *update, first, first + count);
    else
        adam_loop(false, false, *update, first, first + count);
}

static bool all_finite(const float *x, size_t count)
{
    int32_t found = 0;
    for (size_t i = 0; i < count; i++)
        found |= (bits_of(x[i]) & 0x7F800000) == 0x7F800000;
    return !found;
}

const qd_elementwise QD_ELEMENTWISE = {
    .normal = normal,
    .scale_bytes = scale_bytes,
    .activate = activate,
    .activate_backward = activate_backward,
    .curvature = curvature,
    .arithmetic = arithmetic,
    .softmax = softmax,
    .decays = decays,
    .dropout = dropout,
    .lstm_cell = lstm_cell,
    .lstm_cell_backward = lstm_cell_backward,
    .channel_moments = channel_moments,
    .channel_map = channel_map,
    .dot = dot,
    .scale = scale,
    .add_scaled = add_scaled,
    .double_line = double_line,
    .add_pairs = add_pairs,
    .larger = larger,
    .adam = adam,
    .all_finite = all_finite,
};
