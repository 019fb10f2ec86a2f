/* One layer's share of a pass. Only pass.c and the layers' own files include this. */
#pragma once

#include "common/net/pass.h"

typedef struct {
    qd_backend *backend;
    const qd_backend_ops *ops;
    const qd_flow *flow;
    const qd_layer *layer;
    int index, members, rows;
    int most_rows; /* what `kept` was sized for */
    qd_span x, y, kept;
    /* Going backward. dy may be destroyed; the other two are optional. */
    qd_span dy, dx, dparameters;
} qd_stage;

/* What a kind of layer does. Adding a weighted layer's bias is left to the pass, which fuses it
 * with the activation that follows. */
typedef struct {
    void (*forward)(const qd_stage *);
    void (*backward)(const qd_stage *);
    size_t (*kept_words)(const qd_layer *, int rows, bool with_backward); /* optional */
} qd_stage_ops;

extern const qd_stage_ops qd_weighted_ops, qd_lstm_ops, qd_last_step_ops;

static inline qd_span qd_stage_parameter(const qd_stage *s, qd_slot slot)
{
    return qd_span_at(s->flow->parameters, s->layer->at[slot]);
}

static inline qd_span qd_stage_gradient(const qd_stage *s, qd_slot slot)
{
    return qd_span_at(s->dparameters, s->layer->at[slot]);
}

/* The next `words` of a buffer that is being divided; `used` counts them. */
static inline qd_span qd_span_carve(qd_span whole, size_t *used, size_t words)
{
    *used += qd_aligned_words(words);
    return qd_span_at(whole, *used - qd_aligned_words(words));
}

static inline qd_conv_shape qd_stage_window(const qd_stage *s, qd_shape large, qd_shape small)
{
    const qd_layer_spec *spec = &s->layer->spec;
    return (qd_conv_shape){s->rows,      large.channels, large.height, large.width,  small.channels,
                           small.height, small.width,    spec->kernel, spec->stride, spec->padding};
}

/* y[rows, outputs] = x[rows, inputs] * weights[outputs, inputs]^T, and its two gradients, each
 * of which is skipped if it has nowhere to go. */
typedef struct {
    int rows, inputs, outputs;
} qd_dense;

void qd_dense_forward(const qd_stage *s, qd_span y, qd_span x, qd_span weights, qd_dense);
void qd_dense_weight_gradient(const qd_stage *s, qd_span dweights, qd_span dy, qd_span x, qd_dense);
void qd_dense_input_gradient(const qd_stage *s, qd_span dx, qd_span dy, qd_span weights, qd_dense);
