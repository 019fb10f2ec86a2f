/* Running a group of same-shaped networks forward and backward. */
#pragma once

#include "common/graph/arena.h"
#include "common/net/net.h"

/* The buffers between a network's layers. It borrows the net, and lives as long as its arena. */
typedef struct {
    qd_backend *backend;
    const qd_net *net;
    int rows;
    qd_span inputs[QD_MAX_LAYERS]; /* of each layer but the first and the fused activations */
    qd_span kept[QD_MAX_LAYERS];   /* whatever else a layer needs; its kind lays that out */
    qd_span gradients[2];
} qd_pass;

/* For up to `members` networks and `rows` samples each. */
void qd_pass_init(qd_pass *pass, qd_arena *arena, const qd_net *net, int members, int rows,
                  bool with_backward);

typedef enum {
    QD_INFER, /* running statistics, no dropout. With batch norm, no backward pass may follow. */
    QD_TRAIN_FROZEN, /* the batch's statistics, and dropout; the parameters stay as they are */
    QD_TRAIN,        /* the same, and the buffers of batch norm and spectral norm advance */
} qd_mode;

enum { QD_MAX_BATCHES = 2 };
#define QD_NORM_EPSILON 1e-5F
#define QD_NORM_MOMENTUM 0.1F

typedef struct {
    int members, rows;
    qd_span parameters, input, output;
    qd_mode mode;
    /* For modes other than QD_INFER. */
    int batches;     /* equal runs of rows, each with its own statistics */
    qd_span keys;    /* each member's qd_key for dropout */
    uint32_t stream; /* tells apart the networks that share those keys */
    float momentum;  /* of the running statistics */
} qd_flow;

void qd_pass_forward(const qd_pass *pass, qd_flow flow);

/* Follows the forward pass of the same flow, and destroys doutput. dparameters and dinput are
 * optional, and work that only they need is skipped without them. */
void qd_pass_backward(const qd_pass *pass, qd_flow flow, qd_span doutput, qd_span dparameters,
                      qd_span dinput);
