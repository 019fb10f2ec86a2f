#include "common/graph/graph.h"

#include "common/graph/op_table.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void qd_graph_release(qd_graph *graph)
{
    qd_bytes_release(&graph->nodes);
    graph->count = 0;
}

bool qd_graph_check(const qd_graph *graph, qd_error *err)
{
    if (graph->failure.code)
        *err = graph->failure;
    return !graph->failure.code;
}

qd_value qd_graph_reject(qd_graph *graph, const char *format, ...)
{
    if (graph->failure.code)
        return 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(graph->failure.message, sizeof graph->failure.message, format, arguments);
    va_end(arguments);
    graph->failure.code = QD_BAD_INPUT;
    return 0;
}

static qd_node *stored(const qd_graph *graph, qd_value value)
{
    assert(value > 0 && value <= graph->count);
    return (qd_node *)graph->nodes.data + value - 1;
}

qd_node qd_graph_node(const qd_graph *graph, qd_value value)
{
    return value ? *stored(graph, value) : (qd_node){0};
}

qd_value qd_graph_add(qd_graph *graph, qd_node node)
{
    if (graph->failure.code)
        return 0;
    node.layer = graph->layer;
    qd_bytes_append(&graph->nodes, &node, sizeof node);
    return qd_bytes_check(&graph->nodes, &graph->failure) ? ++graph->count : 0;
}

qd_value qd_graph_add_part(qd_graph *graph, qd_value of, qd_extent size)
{
    qd_value part = qd_graph_add(graph, (qd_node){QD_OP_PART, {of}, size});
    if (part) {
        assert(part - of <= QD_MAX_PARTS);
        stored(graph, of)->parts[part - of - 1] = part;
    }
    return part;
}

bool *qd_graph_ancestors(qd_graph *graph, qd_value value)
{
    bool *needed =
        graph->failure.code ? NULL : qd_alloc(value + 1, sizeof *needed, &graph->failure);
    if (needed)
        needed[value] = true;
    for (; needed && value > 0; value--)
        for (int i = 0; i < QD_MAX_INPUTS; i++)
            needed[stored(graph, value)->in[i]] |= needed[value];
    return needed;
}

typedef struct {
    bool varies; /* with any of the values that the gradients are for */
    qd_value gradient;
} adjoint;

static void accumulate(qd_graph *graph, adjoint *a, qd_value gradient)
{
    if (a->varies && gradient)
        a->gradient = a->gradient ? qd_add(graph, a->gradient, gradient) : gradient;
}

static void differentiate(qd_graph *graph, qd_value value, adjoint *adjoints)
{
    qd_node node = qd_graph_node(graph, value);
    qd_value dx[QD_MAX_INPUTS] = {0};
    bool wanted = false;
    for (int i = 0; i < QD_MAX_INPUTS; i++)
        wanted |= adjoints[node.in[i]].varies;
    if (!wanted || !adjoints[value].gradient)
        return;
    graph->layer = node.layer;
    if (qd_ops[node.op].gradient)
        qd_ops[node.op].gradient(graph, &node, value, adjoints[value].gradient, dx);
    else
        qd_graph_reject(graph, "the operation %s has no gradient", qd_ops[node.op].name);
    for (int i = 0; i < QD_MAX_INPUTS; i++)
        accumulate(graph, &adjoints[node.in[i]], dx[i]);
}

void qd_gradients(qd_graph *graph, const qd_cotangent *cotangents, int count, const qd_value *wrt,
                  int wanted, qd_value *gradients)
{
    int last = graph->count;
    for (int i = 0; i < wanted; i++)
        gradients[i] = 0;
    adjoint *adjoints =
        graph->failure.code ? NULL : qd_alloc(last + 1, sizeof *adjoints, &graph->failure);
    if (!adjoints)
        return;
    for (int i = 0; i < wanted; i++)
        adjoints[wrt[i]].varies = true;
    for (qd_value value = 1; value <= last; value++)
        for (int i = 0; i < QD_MAX_INPUTS; i++)
            adjoints[value].varies |= adjoints[stored(graph, value)->in[i]].varies;
    for (int i = 0; i < count; i++)
        accumulate(graph, &adjoints[cotangents[i].value], cotangents[i].gradient);
    for (qd_value value = last; value > 0 && !graph->failure.code; value--)
        differentiate(graph, value, adjoints);
    for (int i = 0; i < wanted; i++)
        gradients[i] = adjoints[wrt[i]].gradient ? adjoints[wrt[i]].gradient
                                                 : qd_fill(graph, qd_extent_of(graph, wrt[i]), 0);
    free(adjoints);
}
