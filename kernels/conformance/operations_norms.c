/* Batch normalisation and spectral normalisation. */
#include "kernels/conformance/describe.h"

#define FAR_MEAN 100.0F
#define FAR_SPREAD 0.01F

static size_t groups_of(qd_norm n)
{
    return (size_t)n.batches * n.channels;
}

static void place_values(uint32_t *words, const qd_case *c)
{
    if (c->norm.far_from_zero)
        rescale(words, qd_norm_size(c->norm.shape), FAR_MEAN, FAR_SPREAD);
}

static void place_statistics(uint32_t *words, const qd_case *c)
{
    for (size_t group = 0; c->norm.far_from_zero && group < groups_of(c->norm.shape); group++) {
        rescale(&words[2 * group], 1, FAR_MEAN, FAR_SPREAD);
        rescale(&words[2 * group + 1], 1, 0, 1 / FAR_SPREAD);
    }
}

static qd_case_operands with_norm(qd_case_operands plan, const qd_case *c)
{
    qd_norm n = c->norm.shape;
    return described(plan, "[%d, %d, %d, %d]%s, momentum %g%s", n.batches, n.rows, n.channels,
                     n.area, c->norm.far_from_zero ? " far from zero" : "", n.momentum,
                     n.use_running ? ", running statistics" : "");
}

/* How far a group's mean is from zero, in deviations. A float holds the mean to 6e-8 of that. */
static double remoteness(const double *statistics, size_t group)
{
    return fabs(statistics[2 * group]) * statistics[2 * group + 1];
}

static qd_case_operands batch_norm_plan(const qd_case *c)
{
    qd_norm n = c->norm.shape;
    qd_operand_kind running = n.use_running || n.momentum == 0 ? QD_INPUT : QD_UPDATED;
    return with_norm(
        OPERANDS({"y", QD_OUTPUT, .words = qd_norm_size(n)},
                 {"x", QD_INPUT, .words = qd_norm_size(n), c->values, .adjust = place_values},
                 {"scale", QD_INPUT, .words = n.channels}, {"shift", QD_INPUT, .words = n.channels},
                 {"running_mean", running, .words = n.channels},
                 {"running_variance", running, .words = n.channels, QD_POSITIVE},
                 {"statistics", QD_OUTPUT, .words = 2 * groups_of(n)}),
        c);
}

static void batch_norm_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->batch_norm(b, members, s[0], s[1], (qd_norm_state){s[2], s[3], s[4], s[5], s[6]},
                       c->norm.shape);
}

static void batch_norm_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_norm n = c->norm.shape;
    qd_reference_norm s = {v[2].value, v[3].value, v[4].value, v[5].value, v[6].value};
    qd_reference_batch_norm(v[0].value, v[1].value, s, n);
    for (size_t i = 0; i < qd_norm_size(n); i++) {
        size_t group = qd_norm_group_of(n, i), channel = group % n.channels;
        double scale = fabs(s.scale[channel]) * (1 + remoteness(s.statistics, group) / 8) +
                       fabs(s.shift[channel]);
        v[0].scale[i] = isfinite(v[0].value[i]) ? scale : INFINITY;
    }
    for (size_t group = 0; group < groups_of(n); group++) {
        size_t channel = group % n.channels;
        bool finite = isfinite(s.statistics[2 * group]);
        v[6].scale[2 * group] = finite ? 1 : INFINITY;
        v[6].scale[2 * group + 1] =
            finite ? s.statistics[2 * group + 1] * remoteness(s.statistics, group) / 100 : INFINITY;
        v[4].scale[channel] = v[5].scale[channel] =
            isfinite(s.running_mean[channel]) ? 1 : INFINITY;
    }
}

OPERATION(batch_norm, .tolerance = 4e-6);

static qd_case_operands batch_norm_backward_plan(const qd_case *c)
{
    qd_norm n = c->norm.shape;
    return with_norm(OPERANDS({"dx", QD_OUTPUT, .words = qd_norm_size(n)},
                              {"dscale", QD_OUTPUT, .words = n.channels, .optional = true},
                              {"dshift", QD_OUTPUT, .words = n.channels, .optional = true},
                              {"dy", QD_INPUT, .words = qd_norm_size(n)},
                              {"x", QD_INPUT, .words = qd_norm_size(n), .adjust = place_values},
                              {"scale", QD_INPUT, .words = n.channels},
                              {"statistics", QD_INPUT, .words = 2 * groups_of(n), QD_POSITIVE,
                               .adjust = place_statistics},
                              {"the rest of the state", QD_INPUT, .words = n.channels}),
                     c);
}

static void batch_norm_backward_queue(qd_backend *b, int members, const qd_span *s,
                                      const qd_case *c)
{
    b->ops->batch_norm_backward(b, members, s[0], s[1], s[2], s[3], s[4],
                                (qd_norm_state){s[5], s[7], s[7], s[7], s[6]}, c->norm.shape);
}

/* Every term of the sums is about 1 at most. */
static void batch_norm_backward_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_norm n = c->norm.shape;
    qd_reference_norm s = {.scale = v[5].value, .statistics = v[6].value};
    qd_reference_batch_norm_backward(v[0].value, v[1].value, v[2].value, v[3].value, v[4].value, s,
                                     n);
    for (size_t i = 0; i < qd_norm_size(n); i++) {
        size_t group = qd_norm_group_of(n, i);
        v[0].scale[i] = fabs(s.scale[group % n.channels]) * s.statistics[2 * group + 1] *
                        (2 + remoteness(s.statistics, group) / 100);
    }
    set_scales(v[1], n.channels, (double)n.batches * n.rows * n.area);
    set_scales(v[2], n.channels, (double)n.batches * n.rows * n.area);
}

OPERATION(batch_norm_backward, .tolerance = 1e-6);

/* Both directions have the weights or their gradient first, and then the state. */
static qd_case_operands spectral_plan(const qd_case *c, qd_operand first, qd_operand_kind results,
                                      qd_operand_kind vectors)
{
    qd_axes a = c->spectral.axes;
    size_t columns = (size_t)a.outer * a.inner, scratch = a.middle + columns + QD_SCRATCH_WORDS;
    first.words = qd_axes_size(a);
    return described(OPERANDS(first, {"normalised", results, .words = qd_axes_size(a)},
                              {"u", vectors, .words = a.middle}, {"v", vectors, .words = columns},
                              {"sigma", results, .words = 1},
                              {"scratch", QD_OUTPUT, .words = scratch, .scratch_words = scratch}),
                     "[%d, %d, %d]%s%s", a.outer, a.middle, a.inner,
                     c->spectral.zero_weights ? " of zeros" : "",
                     c->spectral.iterate ? ", iterating" : "");
}

static qd_spectral_state state_of(const qd_span *s)
{
    return (qd_spectral_state){s[1], s[2], s[3], s[4], s[5]};
}

static qd_reference_spectral values_of(const qd_operand_view *v)
{
    return (qd_reference_spectral){v[1].value, v[2].value, v[3].value, v[4].value};
}

static void zero_if_asked(uint32_t *words, const qd_case *c)
{
    if (c->spectral.zero_weights)
        memset(words, 0, qd_axes_size(c->spectral.axes) * sizeof *words);
}

static qd_case_operands spectral_norm_plan(const qd_case *c)
{
    return spectral_plan(
        c, (qd_operand){"weights", QD_INPUT, .values = c->values, .adjust = zero_if_asked},
        QD_OUTPUT, c->spectral.iterate ? QD_UPDATED : QD_INPUT);
}

static void spectral_norm_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->spectral_norm(b, members, state_of(s), s[0], c->spectral.axes, c->spectral.iterate);
}

/* The scales follow the values through the same products, on magnitudes. */
static void spectral_norm_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_axes a = c->spectral.axes;
    size_t columns = (size_t)a.outer * a.inner;
    const double *sizes = magnitudes(v[0], qd_axes_size(a));
    double *spare = v[5].value;
    magnitudes(v[2], a.middle);
    magnitudes(v[3], columns);
    if (c->spectral.iterate) {
        double length = qd_reference_spectral_product(spare, v[0].value, v[2].value, a, true);
        qd_reference_spectral_product(v[3].scale, sizes, v[2].scale, a, true);
        for (size_t i = 0; i < columns; i++)
            v[3].scale[i] /= length;
    }
    qd_reference_spectral_norm(values_of(v), v[0].value, a, c->spectral.iterate);

    double length = qd_reference_spectral_product(spare, v[0].value, v[3].value, a, false);
    qd_reference_spectral_product(spare, sizes, v[3].scale, a, false);
    for (int i = 0; i < a.middle; i++) {
        v[2].scale[i] = spare[i] / length;
        *v[4].scale += fabs(v[2].value[i]) * spare[i];
    }
    for (size_t i = 0; i < qd_axes_size(a); i++)
        v[1].scale[i] = fabs(v[1].value[i] * *v[4].scale / *v[4].value);
}

OPERATION(spectral_norm, .tolerance = 1e-6);

static qd_case_operands spectral_norm_backward_plan(const qd_case *c)
{
    return spectral_plan(c, (qd_operand){"dweights", .role = QD_UPDATED}, QD_INPUT, QD_INPUT);
}

static void spectral_norm_backward_queue(qd_backend *b, int members, const qd_span *s,
                                         const qd_case *c)
{
    b->ops->spectral_norm_backward(b, members, s[0], state_of(s), c->spectral.axes);
}

static void spectral_norm_backward_reference(const qd_operand_view *v, const qd_case *c)
{
    size_t size = qd_axes_size(c->spectral.axes);
    double terms = 1;
    for (size_t i = 0; i < size; i++)
        terms += fabs(v[0].value[i] * v[1].value[i]);
    qd_reference_spectral_norm_backward(v[0].value, values_of(v), c->spectral.axes);
    set_scales(v[0], size, terms / fabs(*v[4].value));
}

OPERATION(spectral_norm_backward, .tolerance = 1e-6);
