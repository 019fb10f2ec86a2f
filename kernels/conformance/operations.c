/* Sampling, products, activations and windows. */
#include "kernels/conformance/describe.h"

enum { CANDIDATES = 5, CANDIDATE_GAP = 4 };

static void name_a_candidate(uint32_t *words, const qd_case *c)
{
    (void)c;
    *words %= CANDIDATES;
}

static qd_case_operands gather_members_plan(const qd_case *c)
{
    return described(
        OPERANDS({"dst", QD_OUTPUT, .words = c->count},
                 {"src", QD_COMMON, .words = CANDIDATES * (c->count + CANDIDATE_GAP), c->values},
                 {"choice", QD_INPUT, .words = 1, QD_BITS, .adjust = name_a_candidate}),
        "%zu words", c->count);
}

static void gather_members_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    qd_span candidates = {s[1].mem, s[1].offset, c->count + CANDIDATE_GAP};
    b->ops->gather_members(b, members, s[0], candidates, s[2], c->count);
}

static void gather_members_reference(const qd_operand_view *v, const qd_case *c)
{
    for (size_t i = 0; i < c->count; i++)
        v[0].value[i] = v[1].value[*v[2].words * (c->count + CANDIDATE_GAP) + i];
}

OPERATION(gather_members, .tolerance = 0);

static qd_case_operands normal_plan(const qd_case *c)
{
    return described(OPERANDS({"y", QD_OUTPUT, .words = c->count},
                              {"keys", QD_INPUT, .words = QD_WORDS(qd_key), QD_BITS}),
                     "%zu values", c->count);
}

static void normal_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->normal(b, members, s[0], s[1], c->count);
}

static void normal_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_reference_normal(v[0].value, v[1].words, c->count);
    set_scales(v[0], c->count, 1);
}

OPERATION(normal, .tolerance = 2e-6);

/* Half of the picks shuffle, half mirror, half have a share, half a length, and a quarter start
 * where first + row overflows 32 bits. */
static uint32_t choices_of(const qd_case *c)
{
    return c->batch.listed ? c->batch.listed : c->batch.count;
}

static void make_list(uint32_t *words, const qd_case *c)
{
    for (uint32_t i = 0; i < choices_of(c); i++)
        words[i] %= c->batch.count;
}

static void vary_pick(uint32_t *words, const qd_case *c)
{
    qd_batch_pick pick;
    memcpy(&pick, words, sizeof pick);
    pick.shuffle &= 2;
    pick.mirror &= 2;
    pick.length = pick.length % 2 ? 1 + pick.length / 2 % choices_of(c) : 0;
    uint32_t choices = pick.length ? pick.length : choices_of(c);
    pick.start %= choices_of(c) - choices + 1;
    pick.share = pick.share % 2 ? 1 + pick.share / 2 % choices : 0;
    if (pick.first % 4 == 0)
        pick.first = UINT32_MAX - 1;
    memcpy(words, &pick, sizeof pick);
}

static qd_case_operands load_batch_plan(const qd_case *c)
{
    bool bytes = c->batch.type == QD_SAMPLE_BYTES;
    size_t size = c->batch.size, values = c->batch.count * size;
    return described(
        OPERANDS(
            {"y", QD_OUTPUT, .words = c->batch.rows * size},
            {"samples", QD_SHARED_INPUT, .words = bytes ? (values + 3) / 4 : values,
             bytes ? QD_BITS : QD_ORDINARY},
            {"picks", QD_INPUT, .words = QD_WORDS(qd_batch_pick), QD_BITS, .adjust = vary_pick},
            {"list", QD_SHARED_INPUT, .words = choices_of(c), QD_BITS, .adjust = make_list}),
        "%d rows from %d samples of %zu %s, %d listed", c->batch.rows, c->batch.count, size,
        bytes ? "bytes" : "floats", c->batch.listed);
}

static void load_batch_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    qd_samples samples = {s[1].mem,       c->batch.type,  c->batch.count,
                          c->batch.size,  c->batch.width, c->batch.listed ? s[3].mem : NULL,
                          c->batch.listed};
    b->ops->load_batch(b, members, s[0], samples, s[2], c->batch.rows);
}

static void load_batch_reference(const qd_operand_view *v, const qd_case *c)
{
    bool bytes = c->batch.type == QD_SAMPLE_BYTES;
    size_t size = c->batch.size;
    qd_batch_pick pick;
    memcpy(&pick, v[2].words, sizeof pick);
    uint32_t choices = pick.length ? pick.length : choices_of(c);
    uint32_t places = pick.share ? pick.share : choices;
    for (size_t i = 0; i < c->batch.rows * size; i++) {
        uint64_t position = pick.first + (uint64_t)(i / size);
        uint32_t sample = position % places, coin[4];
        if (pick.shuffle)
            sample = qd_shuffled(pick.key, sample, places);
        if (pick.share)
            sample = qd_shuffled(pick.share_key, sample, choices);
        sample += pick.start;
        if (c->batch.listed)
            sample = v[3].words[sample];
        qd_reference_philox(coin, (uint32_t[2]){pick.key.low, pick.key.high},
                            (uint32_t[4]){(uint32_t)position, 1});
        size_t width = c->batch.width, line = i % size / width, column = i % width;
        if (pick.mirror && coin[0] % 2)
            column = width - 1 - column;
        size_t at = sample * size + line * width + column;
        v[0].value[i] = bytes ? ((const uint8_t *)v[1].words)[at] / 127.5 - 1 : v[1].value[at];
        v[0].scale[i] = bytes;
    }
}

OPERATION(load_batch, .tolerance = 2e-7);

static qd_case_operands matmul_plan(const qd_case *c)
{
    qd_matmul_shape p = c->product;
    size_t m = p.m, n = p.n, k = p.k;
    return described(OPERANDS({"c", QD_OUTPUT, .words = m * n},
                              {"a", QD_INPUT, .words = m * k, c->values},
                              {"b", QD_INPUT, .words = k * n, c->values}),
                     "m %d, n %d, k %d, %c%c", p.m, p.n, p.k, p.transpose_a ? 'T' : 'N',
                     p.transpose_b ? 'T' : 'N');
}

static void matmul_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->matmul(b, members, s[0], s[1], s[2], c->product);
}

static void matmul_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_matmul_shape p = c->product;
    qd_reference_matmul(v[0].value, v[1].value, v[2].value, p);
    qd_reference_matmul(v[0].scale, magnitudes(v[1], (size_t)p.m * p.k),
                        magnitudes(v[2], (size_t)p.k * p.n), p);
}

OPERATION(matmul, .tolerance = 2e-6, .may_use_tf32 = true);

static qd_case_operands with_units(qd_case_operands plan, qd_bias_act u)
{
    static const char *const names[] = {"identity", "ReLU",     "leaky ReLU", "tanh", "sigmoid",
                                        "ELU",      "softplus", "GELU",       "SiLU"};
    return described(plan, "%s of [%d, %d, %d]", names[u.activation], u.rows, u.channels, u.area);
}

static qd_case_operands activate_plan(const qd_case *c)
{
    return with_units(OPERANDS({"y", QD_UPDATED, .words = qd_bias_act_size(c->units), c->values},
                               {"bias", QD_INPUT, .words = c->units.channels, .optional = true}),
                      c->units);
}

static void activate_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->activate(b, members, s[0], s[1], c->units);
}

static void activate_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_reference_activate(v[0].value, v[1].present ? v[1].value : NULL, c->units);
    /* GELU's usual form, with 1 + erf, cancels below zero. */
    set_scales(v[0], qd_bias_act_size(c->units), c->units.activation == QD_GELU ? 0.25 : 0.01);
    for (size_t i = 0; i < qd_bias_act_size(c->units); i++) {
        float x;
        memcpy(&x, &v[0].words[i], sizeof x);
        if (x == -INFINITY && qd_activation_needs_input(c->units.activation))
            v[0].scale[i] = INFINITY; /* an infinity times zero, or nearly zero */
    }
}

OPERATION(activate, .tolerance = 2e-6);

static qd_case_operands activate_backward_plan(const qd_case *c)
{
    size_t size = qd_bias_act_size(c->units);
    return with_units(OPERANDS({"dy", QD_UPDATED, .words = size},
                               {"dbias", QD_OUTPUT, .words = c->units.channels, .optional = true},
                               {"y", QD_INPUT, .words = size, c->values}),
                      c->units);
}

static void activate_backward_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->activate_backward(b, members, s[0], s[1], s[2], c->units);
}

static void activate_backward_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_reference_activate_backward(v[0].value, v[1].value, v[2].value, c->units);
    set_scales(v[0], qd_bias_act_size(c->units), 1);
    set_scales(v[1], c->units.channels, (double)c->units.rows * c->units.area);
}

OPERATION(activate_backward, .tolerance = 1e-6);

static qd_case_operands with_window(qd_case_operands plan, qd_conv_shape w)
{
    return described(plan, "[%d, %d, %d, %d] to %d channels, kernel %d, stride %d, padding %d",
                     w.rows, w.channels, w.height, w.width, w.out_channels, w.kernel, w.stride,
                     w.padding);
}

static void convolution_reference(const qd_operand_view *v, const qd_case *c,
                                  void (*sum)(double *, const double *, const double *,
                                              qd_conv_shape))
{
    qd_case_operands plan = c->op->plan(c);
    sum(v[0].value, v[1].value, v[2].value, c->window);
    sum(v[0].scale, magnitudes(v[1], plan.operands[1].words),
        magnitudes(v[2], plan.operands[2].words), c->window);
}

/* Defines one of the three convolutions, from each operand's name and the part that it plays. */
#define CONVOLUTION(op, sum, result, result_part, first, first_part, second, second_part)          \
    static qd_case_operands op##_plan(const qd_case *c)                                            \
    {                                                                                              \
        qd_conv_shape w = c->window;                                                               \
        return with_window(                                                                        \
            OPERANDS({result, QD_OUTPUT, .words = qd_conv_##result_part##_size(w)},                \
                     {first, QD_INPUT, .words = qd_conv_##first_part##_size(w), c->values},        \
                     {second, QD_INPUT, .words = qd_conv_##second_part##_size(w), c->values}),     \
            w);                                                                                    \
    }                                                                                              \
    static void op##_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)         \
    {                                                                                              \
        b->ops->op(b, members, s[0], s[1], s[2], c->window);                                       \
    }                                                                                              \
    static void op##_reference(const qd_operand_view *v, const qd_case *c)                         \
    {                                                                                              \
        convolution_reference(v, c, sum);                                                          \
    }                                                                                              \
    OPERATION(op, .tolerance = 4e-6, .may_use_tf32 = true)

CONVOLUTION(conv, qd_reference_conv, "y", output, "x", input, "filters", filters);
CONVOLUTION(conv_dx, qd_reference_conv_dx, "dx", input, "dy", output, "filters", filters);
CONVOLUTION(conv_dw, qd_reference_conv_dw, "dfilters", filters, "dy", output, "x", input);

static qd_case_operands max_pool_plan(const qd_case *c)
{
    qd_conv_shape w = c->window;
    return with_window(OPERANDS({"y", QD_OUTPUT, .words = qd_conv_output_size(w)},
                                {"x", QD_INPUT, .words = qd_conv_input_size(w), c->values}),
                       w);
}

static void max_pool_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->max_pool(b, members, s[0], s[1], c->window);
}

static void max_pool_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_reference_max_pool(v[0].value, v[1].value, c->window);
}

OPERATION(max_pool, .tolerance = 0);

static qd_case_operands max_pool_backward_plan(const qd_case *c)
{
    qd_conv_shape w = c->window;
    return with_window(OPERANDS({"dx", QD_OUTPUT, .words = qd_conv_input_size(w)},
                                {"dy", QD_INPUT, .words = qd_conv_output_size(w)},
                                {"x", QD_INPUT, .words = qd_conv_input_size(w), c->values}),
                       w);
}

static void max_pool_backward_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->max_pool_backward(b, members, s[0], s[1], s[2], c->window);
}

static void max_pool_backward_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_conv_shape w = c->window;
    qd_reference_max_pool_backward(v[0].value, v[1].value, v[2].value, w);
    qd_reference_max_pool_backward(v[0].scale, magnitudes(v[1], qd_conv_output_size(w)), v[2].value,
                                   w);
}

OPERATION(max_pool_backward, .tolerance = 1e-6);
