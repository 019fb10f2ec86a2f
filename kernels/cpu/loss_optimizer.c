/* The loss and the optimizer. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"
#include "kernels/cpu/subnormals.h"

#include <math.h>
#include <string.h>

/* The loss and its slope, as functions of the margin: the logit, signed to favour the target. */
static double margin_loss(qd_loss_form form, double margin, double *slope)
{
    if (form == QD_LINEAR_LOSS || form == QD_HINGE) {
        *slope = form == QD_LINEAR_LOSS || margin < 1 ? -1 : 0;
        return *slope * (margin - (form == QD_HINGE));
    }
    double tail = exp(-fabs(margin));
    double miss = (margin > 0 ? tail : 1) / (1 + tail), hit = (margin > 0 ? 1 : tail) / (1 + tail);
    if (form == QD_SQUARED_ERROR) {
        *slope = -2 * miss * miss * hit;
        return miss * miss;
    }
    *slope = -miss;
    return (margin < 0 ? -margin : 0) + log1p(tail);
}

void qd_cpu_loss(qd_backend *backend, int members, qd_span total, qd_span dlogits, qd_span logits,
                 qd_span choices, int rows, float target, float scale)
{
    (void)backend;
    double sign = 2.0 * target - 1;
    for (int i = 0; i < members; i++) {
        qd_loss_choice choice;
        memcpy(&choice, required(choices, i, QD_WORDS(choice)), sizeof choice);
        const float *x = required(logits, i, rows);
        float *dx = optional(dlogits, i, rows);
        double sum = 0, factor = (double)scale * choice.weight;
        for (int row = 0; row < rows; row++) {
            double slope, loss = margin_loss(choice.form, sign * x[row], &slope);
            sum += isfinite(x[row]) ? loss : NAN;
            if (dx)
                dx[row] = (float)(factor * sign * slope);
        }
        *(float *)required(total, i, 1) += (float)(factor * sum);
    }
}

void qd_cpu_add_scaled(qd_backend *backend, int members, qd_span y, qd_span x, qd_span factors,
                       size_t count)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++)
        cpu_of(backend)->elementwise->add_scaled(required(y, i, count), required(x, i, count),
                                                 *(float *)required(factors, i, 1), count);
}

void qd_cpu_sum_squares(qd_backend *backend, int members, qd_span total, qd_span x, size_t count)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++) {
        const float *values = required(x, i, count);
        *(float *)required(total, i, 1) =
            (float)cpu_of(backend)->elementwise->dot(values, values, count);
    }
}

typedef struct {
    const qd_elementwise *elementwise;
    qd_adam_update update;
    size_t count;
} adam_job;

static void adam_tile(const void *job, int tile)
{
    const adam_job *j = job;
    size_t size = even_tile_size(j->count), first = tile * size;
    j->elementwise->adam(&j->update, first, QD_MIN(j->count - first, size));
}

/* A norm that is NaN gives NaN, so that the failure shows in the weights. */
static float clipping(const float *squared_norm, float max_norm)
{
    float scale = squared_norm ? max_norm / (sqrtf(*squared_norm) + 1e-6F) : 1;
    return scale > 1 ? 1 : scale;
}

void qd_cpu_adam(qd_backend *backend, int members, qd_adam_state state, qd_span gradient,
                 qd_span steps, size_t count, qd_adam rule)
{
    qd_cpu *cpu = cpu_of(backend);
    for (int i = 0; i < members; i++) {
        qd_adam_update update = {
            .weights = required(state.weights, i, count),
            .first_moment = required(state.first_moment, i, count),
            .second_moment = required(state.second_moment, i, count),
            .average = optional(state.average, i, count),
            .gradient = required(gradient, i, count),
            .gradient_scale = clipping(optional(state.squared_norm, i, 1), rule.max_norm),
            .rule = rule,
        };
        memcpy(&update.step, required(steps, i, QD_WORDS(qd_adam_step)), sizeof update.step);
        qd_thread_pool_run(cpu->pool, qd_tile_count(count, even_tile_size(count)), adam_tile,
                           &(adam_job){cpu->elementwise, update, count});
    }
}

void qd_cpu_all_finite(qd_backend *backend, int members, qd_span flag, qd_span x, size_t count)
{
    for (int i = 0; i < members; i++)
        *(float *)required(flag, i, 1) =
            cpu_of(backend)->elementwise->all_finite(required(x, i, count), count);
}
