/* The loss, the optimizer's step, and the check that weights have survived it. */
#include "kernels/cuda/sums.h"

namespace
{

struct loss_at {
    float value, slope;
};

} // namespace

/* Every form depends only on the margin s x, which is large where the logit is right. */
static __device__ loss_at loss_of_margin(uint32_t form, float margin)
{
    float tail = expf(-fabsf(margin));
    float right = (margin > 0 ? 1 : tail) / (1 + tail),
          wrong = (margin > 0 ? tail : 1) / (1 + tail);
    switch (form) {
    case QD_CROSS_ENTROPY:
        return {(margin > 0 ? 0 : -margin) + log1pf(tail), -wrong};
    case QD_SQUARED_ERROR:
        return {wrong * wrong, -2 * wrong * wrong * right};
    case QD_HINGE:
        return margin < 1 ? loss_at{1 - margin, -1} : loss_at{0, 0};
    default:
        return {-margin, -1};
    }
}

void qd_gpu_loss(qd_backend *backend, int members, qd_span total, qd_span dlogits, qd_span logits,
                 qd_span choices, int rows, float target, float scale)
{
    qd_group<float> loss(total, members, 1), gradient(dlogits, members, rows);
    qd_group<const float> input(logits, members, rows);
    qd_group<const qd_loss_choice> choice_of(choices, members, 1);
    float sign = 2 * target - 1;
    /* Summed in double, since a few finite logits can overflow a float before the scale. */
    auto term = [=] __device__(int member, unsigned, size_t row) -> double {
        qd_loss_choice choice = *choice_of[member];
        float logit = input[member][row];
        loss_at at = loss_of_margin(choice.form, sign * logit);
        if (gradient.present())
            gradient[member][row] = scale * choice.weight * sign * at.slope;
        return isfinite(logit) ? at.value : NAN;
    };
    auto store = [=] __device__(int member, unsigned, double sum) {
        *loss[member] += (float)(sum * scale * choice_of[member]->weight);
    };
    qd_launch_sums<double>(backend, "compute a loss", members, 1, rows, qd_adjacent::terms, term,
                           store);
}

void qd_gpu_add_scaled(qd_backend *backend, int members, qd_span y, qd_span x, qd_span factors,
                       size_t count)
{
    qd_group<float> sum(y, members, count);
    qd_group<const float> added(x, members, count), factor(factors, members, 1);
    qd_launch_each(backend, "add", members, count, [=] __device__(int member, size_t i) {
        sum[member][i] += *factor[member] * added[member][i];
    });
}

template <int N>
static void sum_squares(qd_backend *backend, int members, qd_span total, qd_span x, size_t count)
{
    qd_group<float> result(total, members, 1);
    qd_group<const qd_pack<N>> values(x, members, count / N);
    auto term = [=] __device__(int member, unsigned, size_t i) -> double {
        qd_pack<N> value = values[member][i];
        float sum = 0;
        for (int lane = 0; lane < N; lane++)
            sum += value[lane] * value[lane];
        return sum;
    };
    auto store = [=] __device__(int member, unsigned, double sum) { *result[member] = (float)sum; };
    qd_launch_sums<double>(backend, "sum squares", members, 1, count / N, qd_adjacent::terms, term,
                           store);
}

void qd_gpu_sum_squares(qd_backend *backend, int members, qd_span total, qd_span x, size_t count)
{
    QD_PACKED(sum_squares, count, x)(backend, members, total, x, count);
}

/* Both select, so that a NaN shows in the weights. */
static __device__ float clipping(float squared_norm, float max_norm)
{
    float scale = max_norm / (sqrtf(squared_norm) + 1e-6F);
    return scale > 1 ? 1 : scale;
}

static __device__ float clamped(float weight, float limit)
{
    return limit != 0 && fabsf(weight) > limit ? copysignf(limit, weight) : weight;
}

/* This moves most of a dense network's bytes. Every load comes before the first store, so that they
 * are in flight together, and with a beta1 of 0 the first moment is not read. */
template <int N>
static void adam(qd_backend *backend, int members, qd_adam_state state, qd_span gradient,
                 qd_span steps, size_t count, qd_adam rule)
{
    size_t packs = count / N;
    qd_group<qd_pack<N>> weights(state.weights, members, packs);
    qd_group<qd_pack<N>> average(state.average, members, packs);
    qd_group<qd_pack<N>> first(state.first_moment, members, packs);
    qd_group<qd_pack<N>> second(state.second_moment, members, packs);
    qd_group<const qd_pack<N>> gradients(gradient, members, packs);
    qd_group<const qd_adam_step> step_of(steps, members, 1);
    qd_group<const float> squared_norm(state.squared_norm, members, 1);
    qd_launch_each(backend, "step Adam", members, packs, [=] __device__(int member, size_t i) {
        qd_pack<N> g = gradients[member][i], w = weights[member][i], v = second[member][i];
        qd_pack<N> m = {}, mean = {};
        if (rule.beta1 != 0)
            m = first[member][i];
        if (average.present())
            mean = average[member][i];
        qd_adam_step step = *step_of[member];
        float clip = squared_norm.present() ? clipping(*squared_norm[member], rule.max_norm) : 1;
        for (int lane = 0; lane < N; lane++) {
            g[lane] *= clip;
            m[lane] = rule.beta1 * m[lane] + (1 - rule.beta1) * g[lane];
            v[lane] = rule.beta2 * v[lane] + (1 - rule.beta2) * g[lane] * g[lane];
            w[lane] -= step.shrink * w[lane];
            w[lane] -= step.step_size * m[lane] / (sqrtf(v[lane]) * step.root_scale + rule.epsilon);
            w[lane] = clamped(w[lane], rule.max_weight);
            mean[lane] += step.average_rate * (w[lane] - mean[lane]);
        }
        if (rule.beta1 != 0)
            first[member][i] = m;
        second[member][i] = v;
        weights[member][i] = w;
        if (average.present())
            average[member][i] = mean;
    });
}

void qd_gpu_adam(qd_backend *backend, int members, qd_adam_state state, qd_span gradient,
                 qd_span steps, size_t count, qd_adam rule)
{
    auto *update = QD_PACKED(adam, count, state.weights, state.average, state.first_moment,
                             state.second_moment, gradient);
    update(backend, members, state, gradient, steps, count, rule);
}

/* Two launches, so that a whole network is not left to one block. Racing threads store the same. */
void qd_gpu_all_finite(qd_backend *backend, int members, qd_span flag, qd_span x, size_t count)
{
    qd_group<float> verdict(flag, members, 1);
    qd_group<const float> values(x, members, count);
    const char *action = "check for finite values";
    qd_launch_each(backend, action, members, 1,
                   [=] __device__(int member, size_t) { *verdict[member] = 1; });
    qd_launch_each(backend, action, members, count, [=] __device__(int member, size_t i) {
        if (!isfinite(values[member][i]))
            *verdict[member] = 0;
    });
}
