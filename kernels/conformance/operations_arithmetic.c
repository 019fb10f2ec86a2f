/* Strided copies, arithmetic, softmax, one-hot rows and the activations' curvature. */
#include "kernels/conformance/describe.h"

static qd_case_operands copy_columns_plan(const qd_case *c)
{
    qd_strided_copy s = c->columns;
    return described(OPERANDS({"y", QD_UPDATED, .words = qd_strided_words(s, s.y_pitch)},
                              {"x", QD_INPUT, .words = qd_strided_words(s, s.x_pitch), c->values}),
                     "%zu lines of %zu, %zu and %zu apart", s.lines, s.width, s.y_pitch, s.x_pitch);
}

static void copy_columns_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->copy_columns(b, members, s[0], s[1], c->columns);
}

static void copy_columns_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_strided_copy s = c->columns;
    for (size_t line = 0; line < s.lines; line++)
        for (size_t i = 0; i < s.width; i++)
            v[0].value[line * s.y_pitch + i] = v[1].value[line * s.x_pitch + i];
}

OPERATION(copy_columns, .tolerance = 0);

static qd_case_operands elementwise_plan(const qd_case *c)
{
    size_t count = c->arithmetic.count;
    return described(
        OPERANDS({"y", c->arithmetic.in_place ? QD_UPDATED : QD_OUTPUT, .words = count},
                 {"a", QD_INPUT, .words = count, c->values},
                 {"b", QD_INPUT, .words = count, c->values == QD_COARSE ? QD_COARSE : QD_ORDINARY}),
        "%zu values, kind %d%s", count, (int)c->arithmetic.how.kind,
        c->arithmetic.in_place ? ", in place" : "");
}

static void elementwise_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    const qd_span none = {0};
    qd_arithmetic how = c->arithmetic.how;
    b->ops->elementwise(b, members, s[0], how.kind == QD_FILLED ? none : s[!c->arithmetic.in_place],
                        how.kind == QD_SCALED || how.kind == QD_FILLED ? none : s[2],
                        c->arithmetic.count, how);
}

static void elementwise_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_arithmetic how = c->arithmetic.how;
    for (size_t i = 0; i < c->arithmetic.count; i++) {
        double a = v[!c->arithmetic.in_place].value[i], b = v[2].value[i];
        double squares = a * a + b * b;
        const double results[] = {[QD_SUM] = a + b,
                                  [QD_PRODUCT] = a * b,
                                  [QD_SCALED] = a * how.number,
                                  [QD_FILLED] = how.number,
                                  [QD_GUMBEL] = log(2 / (squares < 2e-30 ? 2e-30 : squares))};
        v[0].value[i] = results[how.kind];
        if (how.kind == QD_GUMBEL && isfinite(squares)) /* it rounds several times */
            v[0].scale[i] = 3 + 2 * fabs(v[0].value[i]);
    }
}

OPERATION(elementwise, .tolerance = 1e-7);

static qd_case_operands softmax_plan(const qd_case *c)
{
    qd_axes a = c->axes;
    return described(OPERANDS({"y", QD_OUTPUT, .words = qd_axes_size(a)},
                              {"x", QD_INPUT, .words = qd_axes_size(a), c->values}),
                     "[%d, %d, %d]", a.outer, a.middle, a.inner);
}

static void softmax_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->softmax(b, members, s[0], s[1], c->axes);
}

/* Each value is 1 over the sum of e^(other - itself), which needs no maximum. */
static void softmax_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_axes a = c->axes;
    for (size_t i = 0; i < qd_axes_size(a); i++) {
        const double *first = v[1].value + i - i / a.inner % a.middle * a.inner;
        double sum = 0;
        for (size_t other = 0; other < (size_t)a.middle; other++)
            sum += exp(first[other * a.inner] - v[1].value[i]);
        v[0].value[i] = 1 / sum;
    }
    set_scales(v[0], qd_axes_size(a), 0.1 / a.middle);
}

OPERATION(softmax, .tolerance = 2e-6);

/* From -1 to one past the last class, so that some name none. */
static void make_labels(uint32_t *words, const qd_case *c)
{
    for (int row = 0; row < c->one_hot.rows; row++) {
        float label = (float)(words[row] % (c->one_hot.classes + 2)) - 1;
        memcpy(&words[row], &label, sizeof label);
    }
}

static qd_case_operands one_hot_plan(const qd_case *c)
{
    return described(
        OPERANDS({"y", QD_OUTPUT, .words = (size_t)c->one_hot.rows * c->one_hot.classes},
                 {"labels", QD_INPUT, .words = c->one_hot.rows, QD_BITS, .adjust = make_labels}),
        "%d rows of %d classes", c->one_hot.rows, c->one_hot.classes);
}

static void one_hot_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->one_hot(b, members, s[0], s[1], c->one_hot.rows, c->one_hot.classes);
}

static void one_hot_reference(const qd_operand_view *v, const qd_case *c)
{
    size_t classes = c->one_hot.classes;
    memset(v[0].value, 0, c->one_hot.rows * classes * sizeof *v[0].value);
    for (int row = 0; row < c->one_hot.rows; row++)
        if (v[1].value[row] >= 0 && v[1].value[row] < (double)classes)
            v[0].value[row * classes + (size_t)v[1].value[row]] = 1;
}

OPERATION(one_hot, .tolerance = 0);

static qd_case_operands activation_curvature_plan(const qd_case *c)
{
    size_t count = qd_bias_act_size(c->units);
    return described(
        OPERANDS({"y", QD_OUTPUT, .words = count}, {"at", QD_INPUT, .words = count, c->values}),
        "%zu values, activation %d", count, (int)c->units.activation);
}

static void activation_curvature_queue(qd_backend *b, int members, const qd_span *s,
                                       const qd_case *c)
{
    b->ops->activation_curvature(b, members, s[0], s[1], qd_bias_act_size(c->units),
                                 c->units.activation);
}

static double slope_at(double at, qd_activation activation)
{
    double slope = 1, unused;
    qd_reference_activate_backward(&slope, &unused, &at, (qd_bias_act){1, 1, 1, activation});
    return slope;
}

/* A central difference of the reference's slope, so that no formula is shared with a backend. */
static void activation_curvature_reference(const qd_operand_view *v, const qd_case *c)
{
    const double step = 1e-7;
    for (size_t i = 0; i < qd_bias_act_size(c->units); i++) {
        double at = v[1].value[i], nearby = QD_MIN(step, fabs(at) / 2);
        qd_activation activation = c->units.activation;
        v[0].value[i] =
            (slope_at(at + nearby, activation) - slope_at(at - nearby, activation)) / (2 * nearby);
    }
    set_scales(v[0], qd_bias_act_size(c->units), 1);
}

OPERATION(activation_curvature, .tolerance = 2e-6);
