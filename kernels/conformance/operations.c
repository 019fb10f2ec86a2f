/* Sampling, products, activations, windows and learning. */
#include "kernels/conformance/describe.h"

enum { CANDIDATES = 5, CANDIDATE_GAP = 3 };

static void name_a_candidate(uint32_t *words, const qd_case *c)
{
    (void)c;
    *words %= CANDIDATES;
}

static qd_plan choose_plan(const qd_case *c)
{
    return described(
        OPERANDS({"dst", QD_OUTPUT, .words = c->count},
                 {"src", QD_COMMON, .words = CANDIDATES * (c->count + CANDIDATE_GAP), c->values},
                 {"choice", QD_INPUT, .words = 1, QD_BITS, .adjust = name_a_candidate}),
        "%zu words", c->count);
}

static void choose_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    qd_span candidates = {s[1].mem, s[1].offset, c->count + CANDIDATE_GAP};
    b->ops->choose(b, members, s[0], candidates, s[2], c->count);
}

static void choose_reference(const qd_view *v, const qd_case *c)
{
    for (size_t i = 0; i < c->count; i++)
        v[0].value[i] = v[1].value[*v[2].words * (c->count + CANDIDATE_GAP) + i];
}

OPERATION(choose, .tolerance = 0);

static qd_plan normal_plan(const qd_case *c)
{
    return described(OPERANDS({"y", QD_OUTPUT, .words = c->count},
                              {"keys", QD_INPUT, .words = QD_WORDS(qd_key), QD_BITS}),
                     "%zu values", c->count);
}

static void normal_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->normal(b, members, s[0], s[1], c->count);
}

static void normal_reference(const qd_view *v, const qd_case *c)
{
    qd_reference_normal(v[0].value, v[1].words, c->count);
    set_scales(v[0], c->count, 1);
}

OPERATION(normal, .tolerance = 2e-6);

/* Half of the picks shuffle, and a quarter start where first + row overflows 32 bits. */
static void vary_pick(uint32_t *words, const qd_case *c)
{
    (void)c;
    qd_batch_pick pick;
    memcpy(&pick, words, sizeof pick);
    pick.shuffle &= 2;
    if (pick.first % 4 == 0)
        pick.first = UINT32_MAX - 1;
    memcpy(words, &pick, sizeof pick);
}

static qd_plan batch_plan(const qd_case *c)
{
    bool bytes = c->batch.type == QD_SAMPLE_BYTES;
    size_t size = c->batch.size, values = c->batch.count * size;
    return described(
        OPERANDS(
            {"y", QD_OUTPUT, .words = c->batch.rows * size},
            {"samples", QD_SHARED_INPUT, .words = bytes ? (values + 3) / 4 : values,
             bytes ? QD_BITS : QD_ORDINARY},
            {"picks", QD_INPUT, .words = QD_WORDS(qd_batch_pick), QD_BITS, .adjust = vary_pick}),
        "%d rows from %d samples of %zu %s", c->batch.rows, c->batch.count, size,
        bytes ? "bytes" : "floats");
}

static void batch_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    qd_samples samples = {s[1].mem, c->batch.type, c->batch.count, c->batch.size};
    b->ops->batch(b, members, s[0], samples, s[2], c->batch.rows);
}

static void batch_reference(const qd_view *v, const qd_case *c)
{
    bool bytes = c->batch.type == QD_SAMPLE_BYTES;
    size_t size = c->batch.size;
    qd_batch_pick pick;
    memcpy(&pick, v[2].words, sizeof pick);
    for (size_t i = 0; i < c->batch.rows * size; i++) {
        uint32_t place = (pick.first + (uint64_t)(i / size)) % c->batch.count;
        size_t sample = pick.shuffle ? qd_shuffled(pick.key, place, c->batch.count) : place;
        size_t at = sample * size + i % size;
        v[0].value[i] = bytes ? ((const uint8_t *)v[1].words)[at] / 127.5 - 1 : v[1].value[at];
        v[0].scale[i] = bytes;
    }
}

OPERATION(batch, .tolerance = 2e-7);

static qd_plan product_plan(const qd_case *c)
{
    qd_product p = c->product;
    size_t m = p.m, n = p.n, k = p.k;
    return described(OPERANDS({"c", QD_OUTPUT, .words = m * n},
                              {"a", QD_INPUT, .words = m * k, c->values},
                              {"b", QD_INPUT, .words = k * n, c->values}),
                     "m %d, n %d, k %d, %c%c", p.m, p.n, p.k, p.transpose_a ? 'T' : 'N',
                     p.transpose_b ? 'T' : 'N');
}

static void product_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->product(b, members, s[0], s[1], s[2], c->product);
}

static void product_reference(const qd_view *v, const qd_case *c)
{
    qd_product p = c->product;
    qd_reference_product(v[0].value, v[1].value, v[2].value, p);
    qd_reference_product(v[0].scale, magnitudes(v[1], (size_t)p.m * p.k),
                         magnitudes(v[2], (size_t)p.k * p.n), p);
}

OPERATION(product, .tolerance = 2e-6, .may_use_tf32 = true);

static qd_plan with_units(qd_plan plan, qd_units u)
{
    static const char *const names[] = {"identity", "ReLU",     "leaky ReLU", "tanh", "sigmoid",
                                        "ELU",      "softplus", "GELU",       "SiLU"};
    return described(plan, "%s of [%d, %d, %d]", names[u.activation], u.rows, u.channels, u.area);
}

static qd_plan activate_plan(const qd_case *c)
{
    return with_units(OPERANDS({"y", QD_UPDATED, .words = qd_units_size(c->units), c->values},
                               {"bias", QD_INPUT, .words = c->units.channels, .optional = true}),
                      c->units);
}

static void activate_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->activate(b, members, s[0], s[1], c->units);
}

static void activate_reference(const qd_view *v, const qd_case *c)
{
    qd_reference_activate(v[0].value, v[1].present ? v[1].value : NULL, c->units);
    /* GELU's usual form, with 1 + erf, cancels below zero. */
    set_scales(v[0], qd_units_size(c->units), c->units.activation == QD_GELU ? 0.25 : 0.01);
    for (size_t i = 0; i < qd_units_size(c->units); i++) {
        float x;
        memcpy(&x, &v[0].words[i], sizeof x);
        if (x == -INFINITY && qd_activation_needs_input(c->units.activation))
            v[0].scale[i] = INFINITY; /* an infinity times zero, or nearly zero */
    }
}

OPERATION(activate, .tolerance = 2e-6);

static qd_plan activate_backward_plan(const qd_case *c)
{
    size_t size = qd_units_size(c->units);
    return with_units(OPERANDS({"dy", QD_UPDATED, .words = size},
                               {"dbias", QD_OUTPUT, .words = c->units.channels, .optional = true},
                               {"y", QD_INPUT, .words = size, c->values}),
                      c->units);
}

static void activate_backward_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->activate_backward(b, members, s[0], s[1], s[2], c->units);
}

static void activate_backward_reference(const qd_view *v, const qd_case *c)
{
    qd_reference_activate_backward(v[0].value, v[1].value, v[2].value, c->units);
    set_scales(v[0], qd_units_size(c->units), 1);
    set_scales(v[1], c->units.channels, (double)c->units.rows * c->units.area);
}

OPERATION(activate_backward, .tolerance = 1e-6);

static qd_plan with_window(qd_plan plan, qd_window w)
{
    return described(plan, "[%d, %d, %d, %d] to %d channels, kernel %d, stride %d, padding %d",
                     w.rows, w.channels, w.height, w.width, w.out_channels, w.kernel, w.stride,
                     w.padding);
}

static void convolution_reference(const qd_view *v, const qd_case *c,
                                  void (*sum)(double *, const double *, const double *, qd_window))
{
    qd_plan plan = c->op->plan(c);
    sum(v[0].value, v[1].value, v[2].value, c->window);
    sum(v[0].scale, magnitudes(v[1], plan.operands[1].words),
        magnitudes(v[2], plan.operands[2].words), c->window);
}

/* Defines one of the three convolutions, from each operand's name and the part that it plays. */
#define CONVOLUTION(op, sum, result, result_part, first, first_part, second, second_part)          \
    static qd_plan op##_plan(const qd_case *c)                                                     \
    {                                                                                              \
        qd_window w = c->window;                                                                   \
        return with_window(                                                                        \
            OPERANDS({result, QD_OUTPUT, .words = qd_window_##result_part##_size(w)},              \
                     {first, QD_INPUT, .words = qd_window_##first_part##_size(w), c->values},      \
                     {second, QD_INPUT, .words = qd_window_##second_part##_size(w), c->values}),   \
            w);                                                                                    \
    }                                                                                              \
    static void op##_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)         \
    {                                                                                              \
        b->ops->op(b, members, s[0], s[1], s[2], c->window);                                       \
    }                                                                                              \
    static void op##_reference(const qd_view *v, const qd_case *c)                                 \
    {                                                                                              \
        convolution_reference(v, c, sum);                                                          \
    }                                                                                              \
    OPERATION(op, .tolerance = 4e-6, .may_use_tf32 = true)

CONVOLUTION(convolve, qd_reference_convolve, "y", output, "x", input, "filters", filters);
CONVOLUTION(convolve_backward, qd_reference_convolve_backward, "dx", input, "dy", output, "filters",
            filters);
CONVOLUTION(convolve_filter_gradient, qd_reference_filter_gradient, "dfilters", filters, "dy",
            output, "x", input);

static qd_plan max_pool_plan(const qd_case *c)
{
    qd_window w = c->window;
    return with_window(OPERANDS({"y", QD_OUTPUT, .words = qd_window_output_size(w)},
                                {"x", QD_INPUT, .words = qd_window_input_size(w), c->values}),
                       w);
}

static void max_pool_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->max_pool(b, members, s[0], s[1], c->window);
}

static void max_pool_reference(const qd_view *v, const qd_case *c)
{
    qd_reference_max_pool(v[0].value, v[1].value, c->window);
}

OPERATION(max_pool, .tolerance = 0);

static qd_plan max_pool_backward_plan(const qd_case *c)
{
    qd_window w = c->window;
    return with_window(OPERANDS({"dx", QD_OUTPUT, .words = qd_window_input_size(w)},
                                {"dy", QD_INPUT, .words = qd_window_output_size(w)},
                                {"x", QD_INPUT, .words = qd_window_input_size(w), c->values}),
                       w);
}

static void max_pool_backward_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->max_pool_backward(b, members, s[0], s[1], s[2], c->window);
}

static void max_pool_backward_reference(const qd_view *v, const qd_case *c)
{
    qd_window w = c->window;
    qd_reference_max_pool_backward(v[0].value, v[1].value, v[2].value, w);
    qd_reference_max_pool_backward(v[0].scale, magnitudes(v[1], qd_window_output_size(w)),
                                   v[2].value, w);
}

OPERATION(max_pool_backward, .tolerance = 1e-6);

static qd_plan bce_plan(const qd_case *c)
{
    return described(OPERANDS({"total", QD_UPDATED, .words = 1},
                              {"dlogits", QD_OUTPUT, .words = c->bce.rows, .optional = true},
                              {"logits", QD_INPUT, .words = c->bce.rows, c->values}),
                     "%d rows, target %g", c->bce.rows, c->bce.target);
}

static float bce_scale(const qd_case *c)
{
    return 0.5F / (float)c->bce.rows;
}

static void bce_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->bce(b, members, s[0], s[1], s[2], c->bce.rows, c->bce.target, bce_scale(c));
}

static void bce_reference(const qd_view *v, const qd_case *c)
{
    *v[0].value +=
        qd_reference_bce(v[1].value, v[2].value, c->bce.rows, c->bce.target, bce_scale(c));
    *v[0].scale = isfinite(*v[0].value) ? 1 : INFINITY;
    set_scales(v[1], c->bce.rows, bce_scale(c));
}

OPERATION(bce, .tolerance = 2e-6);

static qd_plan sum_squares_plan(const qd_case *c)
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

static void sum_squares_reference(const qd_view *v, const qd_case *c)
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

static qd_plan adam_plan(const qd_case *c)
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

static void adam_reference(const qd_view *v, const qd_case *c)
{
    double beta1 = c->adam.rule.beta1, beta2 = c->adam.rule.beta2;
    double *w = v[0].value, *first = v[1].value, *second = v[2].value, *average = v[3].value;
    qd_adam_step step;
    memcpy(&step, v[5].words, sizeof step);
    double clip = v[6].present ? fmin(1, c->adam.rule.max_norm / (sqrt(*v[6].value) + 1e-6)) : 1;
    for (size_t i = 0; i < c->adam.count; i++) {
        double g = clip * v[4].value[i];
        v[1].scale[i] = fabs(first[i]) + fabs(g);
        first[i] = beta1 * first[i] + (1 - beta1) * g;
        second[i] = beta2 * second[i] + (1 - beta2) * g * g;
        double rate = step.step_size / (sqrt(second[i]) * step.root_scale + c->adam.rule.epsilon);
        w[i] -= step.shrink * w[i] + rate * first[i];
        average[i] += step.average_rate * (w[i] - average[i]);
        v[0].scale[i] = v[3].scale[i] = 1 + rate * v[1].scale[i];
    }
}

OPERATION(adam, .tolerance = 1e-6);

static qd_plan all_finite_plan(const qd_case *c)
{
    return described(
        OPERANDS({"flag", QD_OUTPUT, .words = 1}, {"x", QD_INPUT, .words = c->count, c->values}),
        "%zu values", c->count);
}

static void all_finite_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->all_finite(b, members, s[0], s[1], c->count);
}

static void all_finite_reference(const qd_view *v, const qd_case *c)
{
    *v[0].value = 1;
    for (size_t i = 0; i < c->count; i++)
        if (!isfinite(v[1].value[i]))
            *v[0].value = 0;
}

OPERATION(all_finite, .tolerance = 0);
