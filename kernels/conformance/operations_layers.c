/* Transposing, upsampling, dropout and the LSTM's cell. */
#include "kernels/conformance/describe.h"

static qd_case_operands transpose_plan(const qd_case *c)
{
    qd_axes a = c->axes;
    return described(OPERANDS({"dst", QD_OUTPUT, .words = qd_axes_size(a)},
                              {"src", QD_INPUT, .words = qd_axes_size(a), c->values}),
                     "[%d, %d, %d]", a.outer, a.middle, a.inner);
}

static void transpose_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->transpose(b, members, s[0], s[1], c->axes);
}

static void transpose_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_axes a = c->axes;
    const double *next = v[1].value;
    for (int outer = 0; outer < a.outer; outer++)
        for (int middle = 0; middle < a.middle; middle++)
            for (int inner = 0; inner < a.inner; inner++)
                v[0].value[(middle * a.outer + outer) * a.inner + inner] = *next++;
}

OPERATION(transpose, .tolerance = 0);

static qd_case_operands with_zoom(qd_case_operands plan, qd_upsample_shape z)
{
    return described(plan, "[%d, %d, %d] by %d and %d", z.planes, z.height, z.width, z.scale_y,
                     z.scale_x);
}

static qd_case_operands upsample_plan(const qd_case *c)
{
    return with_zoom(OPERANDS({"y", QD_OUTPUT, .words = qd_upsample_output_size(c->zoom)},
                              {"x", QD_INPUT, .words = qd_upsample_input_size(c->zoom), c->values}),
                     c->zoom);
}

static void upsample_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->upsample(b, members, s[0], s[1], c->zoom);
}

static void upsample_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_reference_upsample(v[0].value, v[1].value, c->zoom);
}

OPERATION(upsample, .tolerance = 0);

static qd_case_operands upsample_backward_plan(const qd_case *c)
{
    return with_zoom(
        OPERANDS({"dx", QD_OUTPUT, .words = qd_upsample_input_size(c->zoom)},
                 {"dy", QD_INPUT, .words = qd_upsample_output_size(c->zoom), c->values}),
        c->zoom);
}

static void upsample_backward_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->upsample_backward(b, members, s[0], s[1], c->zoom);
}

static void upsample_backward_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_reference_upsample_backward(v[0].value, v[1].value, c->zoom);
    qd_reference_upsample_backward(v[0].scale, magnitudes(v[1], qd_upsample_output_size(c->zoom)),
                                   c->zoom);
}

OPERATION(upsample_backward, .tolerance = 1e-6);

static qd_case_operands dropout_plan(const qd_case *c)
{
    return described(OPERANDS({"y", QD_OUTPUT, .words = c->dropout.count},
                              {"x", QD_INPUT, .words = c->dropout.count, c->values},
                              {"keys", QD_INPUT, .words = QD_WORDS(qd_key), QD_BITS}),
                     "%zu values, stream %u, rate %g", c->dropout.count, c->dropout.stream,
                     c->dropout.rate);
}

static void dropout_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->dropout(b, members, s[0], s[1], s[2], c->dropout.count, c->dropout.stream,
                    c->dropout.rate);
}

static void dropout_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_reference_dropout(v[0].value, v[1].value, v[2].words, c->dropout.count, c->dropout.stream,
                         c->dropout.rate);
}

OPERATION(dropout, .tolerance = 3e-7);

/* Both directions have the step as their first three operands. */
static qd_reference_lstm step_of(const qd_operand_view *v, const qd_case *c)
{
    return (qd_reference_lstm){v[0].value, v[1].value, v[2].value, c->lstm.rows, c->lstm.hidden};
}

static size_t cells_of(const qd_case *c)
{
    return (size_t)c->lstm.rows * c->lstm.hidden;
}

static qd_case_operands lstm_cell_plan(const qd_case *c)
{
    size_t cells = cells_of(c);
    return described(OPERANDS({"gates", QD_UPDATED, .words = 4 * cells, c->values},
                              {"previous_cell", QD_INPUT, .words = cells},
                              {"cell", QD_OUTPUT, .words = cells}, {"h", QD_OUTPUT, .words = cells},
                              {"recurrent", QD_INPUT, .words = 4 * cells},
                              {"bias", QD_INPUT, .words = 4 * c->lstm.hidden}),
                     "%d rows of %d", c->lstm.rows, c->lstm.hidden);
}

static void lstm_cell_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->lstm_cell(b, members, s[3], (qd_lstm_step){s[0], s[1], s[2]}, s[4], s[5], c->lstm.rows,
                      c->lstm.hidden);
}

static void lstm_cell_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_reference_lstm_cell(v[3].value, step_of(v, c), v[4].value, v[5].value);
    set_scales(v[0], 4 * cells_of(c), 1);
    set_scales(v[2], cells_of(c), 1);
    set_scales(v[3], cells_of(c), 1);
}

OPERATION(lstm_cell, .tolerance = 1e-6);

static qd_case_operands lstm_cell_backward_plan(const qd_case *c)
{
    size_t cells = cells_of(c);
    return described(OPERANDS({"gates", QD_INPUT, .words = 4 * cells},
                              {"previous_cell", QD_INPUT, .words = cells},
                              {"cell", QD_INPUT, .words = cells, c->values},
                              {"dgates", QD_OUTPUT, .words = 4 * cells},
                              {"dprevious_cell", QD_OUTPUT, .words = cells},
                              {"dh", QD_INPUT, .words = cells, .optional = true},
                              {"later_dh", QD_INPUT, .words = cells, .optional = true},
                              {"later_dcell", QD_INPUT, .words = cells, .optional = true}),
                     "%d rows of %d, operands 0x%x left out", c->lstm.rows, c->lstm.hidden,
                     c->left_out);
}

static void lstm_cell_backward_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->lstm_cell_backward(b, members, s[3], s[4], s[5], s[6], s[7],
                               (qd_lstm_step){s[0], s[1], s[2]}, c->lstm.rows, c->lstm.hidden);
}

static double value_or_zero(qd_operand_view view, size_t i)
{
    return view.present ? view.value[i] : 0;
}

static void lstm_cell_backward_reference(const qd_operand_view *v, const qd_case *c)
{
    for (size_t i = 0; i < cells_of(c); i++) {
        v[5].value[i] = value_or_zero(v[5], i) + value_or_zero(v[6], i);
        v[7].value[i] = value_or_zero(v[7], i);
    }
    qd_reference_lstm_cell_backward(v[3].value, v[4].value, v[5].value, v[7].value, step_of(v, c));
    set_scales(v[3], 4 * cells_of(c), 1);
    set_scales(v[4], cells_of(c), 1);
}

OPERATION(lstm_cell_backward, .tolerance = 2e-6);
