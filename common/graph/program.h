/* A graph, planned: the nodes that its outputs need, in order, each with a place in memory. */
#pragma once

#include "common/graph/arena.h"
#include "common/graph/graph.h"

/* A value that is to end up `offset` words into the span of that number. */
typedef struct {
    qd_value value;
    int binding;
    size_t offset;
} qd_output;

/* Of a value: in a binding or the workspace, `offset` words and `row_words` for each row in. */
enum { QD_NOWHERE = -2, QD_IN_WORKSPACE = -1 };

typedef struct {
    int binding;
    size_t offset, row_words;
} qd_location;

typedef struct {
    qd_location value, scratch;
    bool copies; /* its first input, to work on in place */
} qd_planned_node;

/* It lives as long as its arena. */
typedef struct {
    qd_backend *backend;
    int count, most_rows;
    qd_node *nodes; /* these two by value, up to `count` */
    qd_planned_node *plan;
    /* For each member. A workspace holds nothing between runs, so programs may share one. */
    size_t workspace_words;
} qd_program;

/* For batches of up to `most_rows`. A failure, the graph's too, becomes the arena's. No output's
 * memory may overlap an input's. Releases the graph. */
void qd_program_init(qd_program *program, qd_arena *arena, qd_graph *graph,
                     const qd_output *outputs, int count, int most_rows);

typedef struct {
    int members, rows;
    qd_span workspace;
    const qd_span *bindings;
    float momentum; /* of batch norm's running statistics */
    /* To run in two goes, with the host filling an input between them: the first node to run, and
     * the first not to. 0 is the start, and the end. */
    qd_value first, end;
} qd_program_args;

/* Queues its operations. With the same arguments they are the same, so they may be recorded. */
void qd_program_run(const qd_program *program, qd_program_args args);
