/* The layers that work along a sequence. Samples are [rows, steps, values]; in here the arrays are
 * [steps, rows, values], so that each step is one matrix. */
#include "common/net/stage.h"

static void swap_steps(const qd_stage *s, qd_span to, qd_span from, int values, bool to_time_major)
{
    int steps = s->layer->in.height;
    s->ops->transpose(s->backend, s->members, to, from,
                      to_time_major ? (qd_axes){s->rows, steps, values}
                                    : (qd_axes){steps, s->rows, values});
}

static qd_span step_back(qd_span span, size_t words)
{
    span.offset -= words;
    return span;
}

typedef struct {
    /* The words before `hidden` and `cells` are never written: they are the state before step 0,
     * whatever the number of rows. */
    qd_span inputs, gates, hidden, cells, recurrent;
    qd_span dhidden, dgates, dinputs, dcells[2];
    size_t words;
} lstm;

static lstm lstm_in(qd_span kept, const qd_layer *layer, int most_rows, bool with_backward)
{
    size_t steps = layer->in.height, state = (size_t)most_rows * layer->out.width;
    size_t inputs = (size_t)most_rows * qd_shape_size(layer->in);
    lstm l = {0};
    l.inputs = qd_span_carve(kept, &l.words, inputs);
    l.gates = qd_span_carve(kept, &l.words, steps * 4 * state);
    l.recurrent = qd_span_carve(kept, &l.words, 4 * state);
    qd_span_carve(kept, &l.words, state);
    l.hidden = qd_span_carve(kept, &l.words, steps * state);
    qd_span_carve(kept, &l.words, state);
    l.cells = qd_span_carve(kept, &l.words, steps * state);
    if (with_backward) {
        l.dhidden = qd_span_carve(kept, &l.words, steps * state);
        l.dgates = qd_span_carve(kept, &l.words, steps * 4 * state);
        l.dinputs = qd_span_carve(kept, &l.words, inputs);
        for (int i = 0; i < 2; i++)
            l.dcells[i] = qd_span_carve(kept, &l.words, state);
    }
    return l;
}

static size_t lstm_words(const qd_layer *layer, int rows, bool with_backward)
{
    return lstm_in((qd_span){0}, layer, rows, with_backward).words;
}

static qd_lstm_step step_of(const lstm *l, size_t state, int t)
{
    qd_span cell = qd_span_at(l->cells, t * state);
    return (qd_lstm_step){qd_span_at(l->gates, t * state * 4), step_back(cell, state), cell};
}

static void lstm_forward(const qd_stage *s)
{
    int steps = s->layer->in.height, inputs = s->layer->in.width, hidden = s->layer->out.width;
    size_t state = (size_t)s->rows * hidden;
    lstm l = lstm_in(s->kept, s->layer, s->most_rows, false);
    swap_steps(s, l.inputs, s->x, inputs, true);
    qd_dense_forward(s, l.gates, l.inputs, qd_stage_parameter(s, QD_WEIGHT),
                     (qd_dense){steps * s->rows, inputs, 4 * hidden});
    s->ops->activate(s->backend, s->members, l.gates, qd_stage_parameter(s, QD_BIAS),
                     (qd_bias_act){steps * s->rows, 4 * hidden, 1});
    for (int t = 0; t < steps; t++) {
        qd_span h = qd_span_at(l.hidden, t * state);
        qd_dense_forward(s, l.recurrent, step_back(h, state),
                         qd_stage_parameter(s, QD_RECURRENT_WEIGHT),
                         (qd_dense){s->rows, hidden, 4 * hidden});
        s->ops->lstm_cell(s->backend, s->members, h, step_of(&l, state, t), l.recurrent,
                          qd_stage_parameter(s, QD_RECURRENT_BIAS), s->rows, hidden);
    }
    swap_steps(s, s->y, l.hidden, hidden, false);
}

static void lstm_backward(const qd_stage *s)
{
    int steps = s->layer->in.height, inputs = s->layer->in.width, hidden = s->layer->out.width;
    size_t state = (size_t)s->rows * hidden;
    lstm l = lstm_in(s->kept, s->layer, s->most_rows, true);
    qd_span later_dh = {0}, later_dcell = {0};
    swap_steps(s, l.dhidden, s->dy, hidden, true);
    for (int t = steps - 1; t >= 0; t--) {
        qd_span dgates = qd_span_at(l.dgates, t * state * 4);
        s->ops->lstm_cell_backward(s->backend, s->members, dgates, l.dcells[t % 2],
                                   qd_span_at(l.dhidden, t * state), later_dh, later_dcell,
                                   step_of(&l, state, t), s->rows, hidden);
        later_dh = t ? l.recurrent : (qd_span){0};
        later_dcell = l.dcells[t % 2];
        qd_dense_input_gradient(s, later_dh, dgates, qd_stage_parameter(s, QD_RECURRENT_WEIGHT),
                                (qd_dense){s->rows, hidden, 4 * hidden});
    }
    qd_dense entry = {steps * s->rows, inputs, 4 * hidden};
    if (s->dparameters.mem) {
        qd_dense_weight_gradient(s, qd_stage_gradient(s, QD_WEIGHT), l.dgates, l.inputs, entry);
        qd_dense_weight_gradient(s, qd_stage_gradient(s, QD_RECURRENT_WEIGHT), l.dgates,
                                 step_back(l.hidden, state),
                                 (qd_dense){entry.rows, hidden, entry.outputs});
        s->ops->activate_backward(s->backend, s->members, l.dgates, qd_stage_gradient(s, QD_BIAS),
                                  l.gates, (qd_bias_act){entry.rows, entry.outputs, 1});
        s->ops->transpose(s->backend, s->members, qd_stage_gradient(s, QD_RECURRENT_BIAS),
                          qd_stage_gradient(s, QD_BIAS), (qd_axes){1, 1, entry.outputs});
    }
    if (s->dx.mem) {
        qd_dense_input_gradient(s, l.dinputs, l.dgates, qd_stage_parameter(s, QD_WEIGHT), entry);
        swap_steps(s, s->dx, l.dinputs, inputs, false);
    }
}

const qd_stage_ops qd_lstm_ops = {lstm_forward, lstm_backward, lstm_words};

/* The input, then room for its gradient, of which only the last step is ever written. */
static size_t last_step_words(const qd_layer *layer, int rows, bool with_backward)
{
    return (size_t)rows * qd_shape_size(layer->in) * (1 + with_backward);
}

static size_t earlier_steps(const qd_layer *layer, int rows)
{
    return (size_t)rows * (layer->in.height - 1) * layer->in.width;
}

static void last_step_forward(const qd_stage *s)
{
    int values = s->layer->in.width;
    swap_steps(s, s->kept, s->x, values, true);
    s->ops->transpose(s->backend, s->members, s->y,
                      qd_span_at(s->kept, earlier_steps(s->layer, s->rows)),
                      (qd_axes){1, s->rows, values});
}

static void last_step_backward(const qd_stage *s)
{
    int values = s->layer->in.width;
    qd_span last = qd_span_at(s->kept, last_step_words(s->layer, s->most_rows, false) +
                                           earlier_steps(s->layer, s->most_rows));
    s->ops->transpose(s->backend, s->members, last, s->dy, (qd_axes){1, s->rows, values});
    swap_steps(s, s->dx, step_back(last, earlier_steps(s->layer, s->rows)), values, false);
}

const qd_stage_ops qd_last_step_ops = {last_step_forward, last_step_backward, last_step_words};
