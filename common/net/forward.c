#include "common/net/forward.h"

#include "common/graph/ops.h"

enum { KEYS = QD_BIND_LABELS + 1, OUTPUT, FEATURES };

static qd_net_args bound_args(qd_graph *graph, const qd_net *net)
{
    qd_net_args args = {QD_BIND_PARAMETERS, .x = qd_input_batch(graph, QD_BIND_INPUT, net->input)};
    if (net->classes.count)
        args.labels = qd_input_batch(graph, QD_BIND_LABELS, QD_LABEL_SHAPE);
    return args;
}

qd_value qd_inference_graph(qd_graph *graph, const qd_net *net)
{
    return qd_net_apply(graph, net, bound_args(graph, net));
}

void qd_forward_init(qd_forward *forward, qd_arena *arena, const qd_net *net,
                     qd_forward_options options)
{
    qd_graph graph = {0};
    qd_value layers[QD_MAX_LAYERS];
    qd_net_args args = bound_args(&graph, net);
    args.mode = options.mode;
    args.keys = qd_input(&graph, KEYS, 0, (qd_extent){.fixed = QD_WORDS(qd_key)});
    args.stream = options.stream;
    args.layer_outputs = layers;
    qd_output outputs[2] = {{qd_net_apply(&graph, net, args), OUTPUT}};
    outputs[1] = (qd_output){net->count > 1 ? layers[net->count - 2] : args.x, FEATURES};
    qd_program_init(&forward->program, arena, &graph, outputs, 1 + options.with_features,
                    options.rows);
    size_t words = forward->program.workspace_words;
    forward->workspace = options.workspace.mem && options.workspace.stride >= words
                             ? options.workspace
                             : qd_arena_take(arena, options.members, words);
}

void qd_forward_run(const qd_forward *forward, qd_forward_args args)
{
    const qd_span bindings[] = {[QD_BIND_PARAMETERS] = args.parameters,
                                [QD_BIND_INPUT] = args.input,
                                [QD_BIND_LABELS] = args.labels,
                                [KEYS] = args.keys,
                                [OUTPUT] = args.output,
                                [FEATURES] = args.features,
                                [QD_BIND_PRETRAINED] = args.pretrained};
    qd_program_run(&forward->program, (qd_program_args){args.members, args.rows, forward->workspace,
                                                        bindings, args.momentum});
}
