/* Running a group of same-shaped networks forward and backward. */
#pragma once

#include "common/net/arena.h"
#include "common/net/net.h"

/* The buffers between a network's layers. It borrows the net, and lives as long as its arena. */
typedef struct {
    qd_backend *backend;
    const qd_net *net;
    qd_span inputs[QD_MAX_LAYERS]; /* of each layer but the first and the activations */
    qd_span gradients[2];
} qd_pass;

/* For up to `members` networks and `rows` samples each. */
void qd_pass_init(qd_pass *pass, qd_arena *arena, const qd_net *net, int members, int rows,
                  bool with_backward);

typedef struct {
    int members, rows;
    qd_span parameters, input, output;
} qd_flow;

void qd_pass_forward(const qd_pass *pass, qd_flow flow);

/* Follows the forward pass of the same flow, and destroys doutput. dparameters and dinput are
 * optional, and work that only they need is skipped without them. */
void qd_pass_backward(const qd_pass *pass, qd_flow flow, qd_span doutput, qd_span dparameters,
                      qd_span dinput);
