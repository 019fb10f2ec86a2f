/* The LSTM. Samples are [rows, steps, values]; in here the arrays are [steps, rows, values], so
 * that each step is one matrix. */
#include "common/graph/arena.h"
#include "common/graph/op_table.h"

typedef struct {
    int rows, steps, inputs, hidden;
    size_t state; /* the words of one step's hidden values */
} lstm_sizes;

static lstm_sizes sizes_of(int rows, qd_shape in, qd_shape out)
{
    return (lstm_sizes){rows, in.height, in.width, out.width, (size_t)rows * out.width};
}

/* Divides a span into a few aligned arrays. */
static qd_span carve(qd_span *rest, size_t words)
{
    qd_span taken = *rest;
    *rest = qd_span_at(*rest, qd_aligned_words(words));
    return taken;
}

static qd_extent room_for(int batches, int words_a_row)
{
    enum { MOST_ARRAYS = 8 };
    return (qd_extent){{words_a_row, 1, 1}, batches, MOST_ARRAYS * qd_aligned_words(1)};
}

/* What the backward pass needs. `hidden` and `cells` begin with the zeros before step 0. */
typedef struct {
    qd_span inputs, gates, hidden, cells;
} history;

static history history_in(qd_span room, lstm_sizes s)
{
    history h = {.inputs = carve(&room, (size_t)s.steps * s.rows * s.inputs)};
    h.gates = carve(&room, s.steps * s.state * 4);
    h.hidden = carve(&room, (s.steps + 1) * s.state);
    h.cells = carve(&room, (s.steps + 1) * s.state);
    return h;
}

static qd_lstm_step step_of(history h, lstm_sizes s, int t)
{
    return (qd_lstm_step){qd_span_at(h.gates, t * s.state * 4), qd_span_at(h.cells, t * s.state),
                          qd_span_at(h.cells, (t + 1) * s.state)};
}

qd_value qd_lstm(qd_graph *g, qd_value x, qd_lstm_values p, int hidden)
{
    qd_extent in = qd_extent_of(g, x);
    qd_value y =
        qd_graph_add(g, (qd_node){QD_OP_LSTM,
                                  {x, p.weights, p.bias, p.recurrent_weights, p.recurrent_bias},
                                  {qd_with_features(in.shape, hidden), in.batches},
                                  .scratch = room_for(in.batches, 4 * hidden)});
    int steps = in.shape.height;
    qd_graph_add_part(g, y,
                      room_for(in.batches, qd_shape_size(in.shape) + (6 * steps + 2) * hidden));
    return y;
}

static void multiply(const qd_op_call *c, qd_span y, qd_span a, qd_span b, qd_matmul_shape shape)
{
    c->ops->matmul(c->backend, c->members, y, a, b, shape);
}

void qd_run_lstm(const qd_op_call *c)
{
    lstm_sizes s = sizes_of(qd_call_rows(c), qd_input_extent(c, 0).shape, c->node->size.shape);
    history h = history_in(c->parts[0], s);
    int gates = 4 * s.hidden;
    qd_call_fill(c, h.hidden, s.state, 0);
    qd_call_fill(c, h.cells, s.state, 0);
    c->ops->transpose(c->backend, c->members, h.inputs, c->in[0],
                      (qd_axes){s.rows, s.steps, s.inputs});
    multiply(c, h.gates, h.inputs, c->in[1],
             (qd_matmul_shape){s.steps * s.rows, gates, s.inputs, .transpose_b = true});
    c->ops->activate(c->backend, c->members, h.gates, c->in[2],
                     (qd_bias_act){s.steps * s.rows, gates, 1});
    for (int t = 0; t < s.steps; t++) {
        multiply(c, c->scratch, qd_span_at(h.hidden, t * s.state), c->in[3],
                 (qd_matmul_shape){s.rows, gates, s.hidden, .transpose_b = true});
        c->ops->lstm_cell(c->backend, c->members, qd_span_at(h.hidden, (t + 1) * s.state),
                          step_of(h, s, t), c->scratch, c->in[4], s.rows, s.hidden);
    }
    c->ops->transpose(c->backend, c->members, c->y, qd_span_at(h.hidden, s.state),
                      (qd_axes){s.steps, s.rows, s.hidden});
}

/* Both biases have the same gradient. */
void qd_lstm_gradient(qd_graph *g, const qd_node *node, qd_value y, qd_value dy, qd_value *dx)
{
    (void)y;
    qd_extent in = qd_extent_of(g, node->in[0]);
    int words = qd_shape_size(in.shape) + (5 * in.shape.height + 3) * node->size.shape.width;
    dx[0] = qd_graph_add(g, (qd_node){QD_OP_LSTM_DX,
                                      {dy, node->parts[0], node->in[1], node->in[3]},
                                      in,
                                      .scratch = room_for(in.batches, words)});
    for (int i = 1; i <= 3; i++)
        dx[i] = qd_graph_add_part(g, dx[0], qd_extent_of(g, node->in[i]));
    dx[4] = dx[2];
}

void qd_run_lstm_dx(const qd_op_call *c)
{
    lstm_sizes s = sizes_of(qd_call_rows(c), c->node->size.shape, qd_input_extent(c, 0).shape);
    history h = history_in(c->in[1], s);
    int gates = 4 * s.hidden, all = s.steps * s.rows;
    qd_span room = c->scratch, later_dh = {0}, later_dcell = {0};
    qd_span dhidden = carve(&room, s.steps * s.state), dgates = carve(&room, s.steps * s.state * 4);
    qd_span dinputs = carve(&room, (size_t)all * s.inputs), recurrent = carve(&room, s.state);
    qd_span dcells[] = {room, qd_span_at(room, qd_aligned_words(s.state))};
    c->ops->transpose(c->backend, c->members, dhidden, c->in[0],
                      (qd_axes){s.rows, s.steps, s.hidden});
    for (int t = s.steps - 1; t >= 0; t--) {
        qd_span own = qd_span_at(dgates, t * s.state * 4);
        c->ops->lstm_cell_backward(c->backend, c->members, own, dcells[t % 2],
                                   qd_span_at(dhidden, t * s.state), later_dh, later_dcell,
                                   step_of(h, s, t), s.rows, s.hidden);
        later_dh = recurrent;
        later_dcell = dcells[t % 2];
        if (t)
            multiply(c, later_dh, own, c->in[3], (qd_matmul_shape){s.rows, s.hidden, gates});
    }
    if (c->parts[0].mem) {
        multiply(c, c->parts[0], dgates, h.inputs,
                 (qd_matmul_shape){gates, s.inputs, all, .transpose_a = true});
        c->ops->activate_backward(c->backend, c->members, dgates, c->parts[1], h.gates,
                                  (qd_bias_act){all, gates, 1});
        multiply(c, c->parts[2], dgates, h.hidden,
                 (qd_matmul_shape){gates, s.hidden, all, .transpose_a = true});
    }
    multiply(c, dinputs, dgates, c->in[2], (qd_matmul_shape){all, s.inputs, gates});
    c->ops->transpose(c->backend, c->members, c->y, dinputs, (qd_axes){s.steps, s.rows, s.inputs});
}
