#include "common/net/penalty.h"

#include "common/graph/ops.h"

/* No layer with a second-order gradient couples the rows, so the gradient of the logits' sum is
 * each sample's own. */
qd_cotangent qd_gradient_penalty(qd_graph *graph, qd_value x, qd_value logits,
                                 const double weights[2], int rows)
{
    qd_value dx, halves[2];
    qd_cotangent sum = {logits, qd_fill(graph, qd_extent_of(graph, logits), 1)};
    qd_gradients(graph, &sum, 1, &x, 1, &dx);
    for (int i = 0; i < 2; i++)
        halves[i] = qd_scale(graph, qd_batches(graph, dx, i, 1), (float)(weights[i] / rows));
    return (qd_cotangent){dx, qd_join_batches(graph, halves[0], halves[1])};
}

bool qd_gradient_penalty_check(const qd_net *discriminator, qd_error *err)
{
    enum { PARAMETERS, SAMPLES, LABELS, KEYS, GRADIENT };
    qd_graph graph = {0};
    qd_output unused[QD_MAX_TRAINED_TENSORS];
    qd_net_args args = {PARAMETERS, QD_TRAIN,
                        qd_input(&graph, SAMPLES, 0, (qd_extent){discriminator->input, 2}),
                        qd_input(&graph, LABELS, 0, (qd_extent){QD_LABEL_SHAPE, 2}),
                        qd_input(&graph, KEYS, 0, (qd_extent){.fixed = QD_WORDS(qd_key)})};
    qd_cotangent penalty = qd_gradient_penalty(
        &graph, args.x, qd_net_apply(&graph, discriminator, args), (double[]){1, 1}, 1);
    qd_net_gradient(&graph, discriminator, PARAMETERS, &penalty, 1, GRADIENT, unused);
    qd_graph_release(&graph);
    if (graph.failure.code != QD_BAD_INPUT)
        return qd_graph_check(&graph, err);
    return qd_reject(err, "%s has no second-order gradient",
                     qd_layer_label_of(&discriminator->layers[graph.layer].spec, graph.layer).text);
}
