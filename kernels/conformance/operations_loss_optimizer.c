/* Losses and the optimizer. */
#include "kernels/conformance/describe.h"

/* A quarter of the members take any form, so that a group mixes them. */
static void vary_choice(uint32_t *words, const qd_case *c)
{
    qd_loss_choice choice = {words[0] % 4 ? c->loss.form : words[0] / 4 % (QD_LINEAR_LOSS + 1),
                             (float)(1 + words[1] % 8) / 8};
    memcpy(words, &choice, sizeof choice);
}

static void widen_logits(uint32_t *words, const qd_case *c)
{
    if (c->values == QD_ORDINARY)
        rescale(words, c->loss.rows, 0, 4);
}

static qd_case_operands loss_plan(const qd_case *c)
{
    static const char *const names[] = {"cross-entropy", "squared error", "hinge", "linear"};
    return described(
        OPERANDS({"total", QD_UPDATED, .words = 1},
                 {"dlogits", QD_OUTPUT, .words = c->loss.rows, .optional = true},
                 {"logits", QD_INPUT, .words = c->loss.rows, c->values, .adjust = widen_logits},
                 {"choices", QD_INPUT, .words = QD_WORDS(qd_loss_choice), QD_BITS,
                  .adjust = vary_choice}),
        "mostly %s, %d rows, target %g", names[c->loss.form], c->loss.rows, c->loss.target);
}

static float loss_scale(const qd_case *c)
{
    return 0.5F / (float)c->loss.rows;
}

static void loss_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->loss(b, members, s[0], s[1], s[2], s[3], c->loss.rows, c->loss.target, loss_scale(c));
}

static void loss_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_loss_choice choice;
    memcpy(&choice, v[3].words, sizeof choice);
    double factor = (double)loss_scale(c) * choice.weight;
    *v[0].scale = 1;
    for (int i = 0; i < c->loss.rows; i++) {
        double slope, loss = qd_reference_loss(&slope, v[2].value[i], choice.form, c->loss.target);
        *v[0].value += isfinite(v[2].value[i]) ? factor * loss : NAN;
        *v[0].scale += isfinite(v[2].value[i]) ? factor * fabs(loss) : INFINITY;
        v[1].value[i] = factor * slope;
    }
    set_scales(v[1], c->loss.rows, factor);
}

OPERATION(loss, .tolerance = 2e-6);

static qd_case_operands add_scaled_plan(const qd_case *c)
{
    return described(OPERANDS({"y", QD_UPDATED, .words = c->count},
                              {"x", QD_INPUT, .words = c->count, c->values},
                              {"factors", QD_INPUT, .words = 1}),
                     "%zu values", c->count);
}

static void add_scaled_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->add_scaled(b, members, s[0], s[1], s[2], c->count);
}

static void add_scaled_reference(const qd_operand_view *v, const qd_case *c)
{
    for (size_t i = 0; i < c->count; i++)
        v[0].value[i] += *v[2].value * v[1].value[i];
    set_scales(v[0], c->count, 1);
}

OPERATION(add_scaled, .tolerance = 2e-7);

static qd_case_operands sum_squares_plan(const qd_case *c)
{
    return described(OPERANDS({"total", QD_OUTPUT, .words = 1 + QD_SCRATCH_WORDS,
                               .scratch_words = QD_SCRATCH_WORDS},
                              {"x", QD_INPUT, .words = c->count, c->values}),
                     "%zu values", c->count);
}

static void sum_squares_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->sum_squares(b, members, s[0], s[1], c->count);
}

static void sum_squares_reference(const qd_operand_view *v, const qd_case *c)
{
    *v[0].value = 0;
    for (size_t i = 0; i < c->count; i++)
        *v[0].value += v[1].value[i] * v[1].value[i];
}

OPERATION(sum_squares, .tolerance = 2e-6);

/* Half of the norms are then above the limit. */
static void straddle_max_norm(uint32_t *words, const qd_case *c)
{
    rescale(words, 1, 0, 2 * c->adam.rule.max_norm * c->adam.rule.max_norm);
}

static qd_case_operands adam_plan(const qd_case *c)
{
    size_t count = c->adam.count;
    return described(OPERANDS({"weights", QD_UPDATED, .words = count},
                              {"first_moment", QD_UPDATED, .words = count},
                              {"second_moment", QD_UPDATED, .words = count, QD_POSITIVE},
                              {"average", QD_UPDATED, .words = count, .optional = true},
                              {"gradient", QD_INPUT, .words = count, c->values},
                              {"steps", QD_INPUT, .words = QD_WORDS(qd_adam_step), QD_POSITIVE},
                              {"squared_norm", QD_INPUT, .words = 1, QD_POSITIVE, .optional = true,
                               .adjust = straddle_max_norm}),
                     "%zu weights, betas %g and %g", count, c->adam.rule.beta1, c->adam.rule.beta2);
}

static void adam_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    qd_adam_state state = {s[0], s[1], s[2], s[3], s[6]};
    b->ops->adam(b, members, state, s[4], s[5], c->adam.count, c->adam.rule);
}

static void adam_reference(const qd_operand_view *v, const qd_case *c)
{
    double beta1 = c->adam.rule.beta1, beta2 = c->adam.rule.beta2;
    double *w = v[0].value, *first = v[1].value, *second = v[2].value, *average = v[3].value;
    qd_adam_step step;
    memcpy(&step, v[5].words, sizeof step);
    double clip = v[6].present ? fmin(1, c->adam.rule.max_norm / (sqrt(*v[6].value) + 1e-6)) : 1;
    for (size_t i = 0; i < c->adam.count; i++) {
        double g = clip * v[4].value[i];
        v[1].scale[i] = fabs(first[i]) + fabs(g);
        double mean = beta1 != 0 ? first[i] = beta1 * first[i] + (1 - beta1) * g : g;
        second[i] = beta2 * second[i] + (1 - beta2) * g * g;
        double rate = step.step_size / (sqrt(second[i]) * step.root_scale + c->adam.rule.epsilon);
        w[i] -= step.shrink * w[i] + rate * mean;
        if (c->adam.rule.max_weight != 0 && !isnan(w[i]))
            w[i] = fmax(-c->adam.rule.max_weight, fmin(w[i], c->adam.rule.max_weight));
        average[i] += step.average_rate * (w[i] - average[i]);
        v[0].scale[i] = v[3].scale[i] = 1 + rate * v[1].scale[i];
        if (!isfinite(g))
            v[0].scale[i] = v[1].scale[i] = v[3].scale[i] = INFINITY;
    }
}

OPERATION(adam, .tolerance = 1e-6);

static qd_case_operands all_finite_plan(const qd_case *c)
{
    return described(
        OPERANDS({"flag", QD_OUTPUT, .words = 1}, {"x", QD_INPUT, .words = c->count, c->values}),
        "%zu values", c->count);
}

static void all_finite_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->all_finite(b, members, s[0], s[1], c->count);
}

static void all_finite_reference(const qd_operand_view *v, const qd_case *c)
{
    *v[0].value = 1;
    for (size_t i = 0; i < c->count; i++)
        if (!isfinite(v[1].value[i]))
            *v[0].value = 0;
}

OPERATION(all_finite, .tolerance = 0);
