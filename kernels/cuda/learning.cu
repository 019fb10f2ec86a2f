/* The loss, the optimizer's step, and the check that weights have survived it. */
#include "kernels/cuda/launch.h"

void qd_gpu_bce(qd_backend *backend, int members, qd_span total, qd_span dlogits, qd_span logits,
                int rows, float target, float scale)
{
    qd_group<float> loss(total, members, 1), gradient(dlogits, members, rows);
    qd_group<const float> input(logits, members, rows);
    /* Summed in double, since a few finite logits can overflow a float before the scale. */
    auto term = [=] __device__(int member, unsigned, size_t row) -> double {
        float logit = input[member][row], tail = expf(-fabsf(logit));
        if (gradient.present())
            gradient[member][row] = scale * ((logit > 0 ? 1 : tail) / (1 + tail) - target);
        return (logit > 0 ? logit : 0) - (double)logit * target + log1pf(tail);
    };
    auto store = [=] __device__(int member, unsigned, double sum) {
        *loss[member] += (float)(scale * sum);
    };
    qd_launch_sums(backend, "compute a loss", members, 1, rows, qd_adjacent::terms, term, store);
}

void qd_gpu_adam(qd_backend *backend, int members, qd_adam_state state, qd_span gradient,
                 qd_span steps, size_t count, qd_adam rule)
{
    qd_group<float> weights(state.weights, members, count), average(state.average, members, count);
    qd_group<float> first(state.first_moment, members, count);
    qd_group<float> second(state.second_moment, members, count);
    qd_group<const float> gradients(gradient, members, count);
    qd_group<const qd_adam_step> step_of(steps, members, 1);
    qd_launch_each(backend, "step Adam", members, count, [=] __device__(int member, size_t i) {
        qd_adam_step step = *step_of[member];
        float g = gradients[member][i];
        float m = rule.beta1 * first[member][i] + (1 - rule.beta1) * g;
        float v = rule.beta2 * second[member][i] + (1 - rule.beta2) * g * g;
        float w =
            weights[member][i] - step.step_size * m / (sqrtf(v) * step.root_scale + rule.epsilon);
        first[member][i] = m;
        second[member][i] = v;
        weights[member][i] = w;
        if (average.present())
            average[member][i] += step.average_rate * (w - average[member][i]);
    });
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
