/* The R1 and R2 gradient penalties: weight / 2 times the batch's mean of the squared norm of the
 * logit's gradient with respect to the sample. */
#pragma once

#include "common/net/net.h"

/* x holds two batches of `rows`, with a weight each, and the logits come from it. Gives the
 * penalties as a cotangent, to carry back to the parameters beside the loss's. */
qd_cotangent qd_gradient_penalty(qd_graph *graph, qd_value x, qd_value logits,
                                 const double weights[2], int rows);

/* A discriminator with a layer that has no second-order gradient is bad input. */
bool qd_gradient_penalty_check(const qd_net *discriminator, qd_error *err);
