/* Running a group of same-shaped networks forward, with no gradient. */
#pragma once

#include "common/net/net.h"

/* It lives as long as its arena. */
typedef struct {
    qd_program program;
    qd_span workspace;
} qd_forward;

typedef struct {
    int members, rows; /* at most */
    qd_mode mode;
    uint32_t stream; /* see qd_net_args */
    bool with_features;
    qd_span workspace; /* optional: another's for as many members, to share if it is large enough */
} qd_forward_options;

void qd_forward_init(qd_forward *forward, qd_arena *arena, const qd_net *net,
                     qd_forward_options options);

typedef struct {
    int members, rows;
    qd_span parameters, input, output;
    qd_span labels;     /* for a network with classes */
    qd_span keys;       /* unless it infers: each member's qd_key, for dropout */
    qd_span features;   /* with_features: gets the input of the last layer */
    float momentum;     /* in QD_TRAIN: of the running statistics */
    qd_span pretrained; /* for a network that reads such features */
} qd_forward_args;

void qd_forward_run(const qd_forward *forward, qd_forward_args args);

/* The graph of a network that infers, for those that write it out. Returns its output. */
enum { QD_BIND_PARAMETERS, QD_BIND_INPUT, QD_BIND_LABELS };
qd_value qd_inference_graph(qd_graph *graph, const qd_net *net);
