#include "common/net/net.h"

#include "common/net/lowering.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

qd_shape_label qd_shape_label_of(qd_shape shape)
{
    qd_shape_label label;
    if (shape.sequence)
        snprintf(label.text, sizeof label.text, "%d steps of %d", shape.height, shape.width);
    else if (shape.height == 1 && shape.width == 1)
        snprintf(label.text, sizeof label.text, "%d", shape.channels);
    else
        snprintf(label.text, sizeof label.text, "%dx%dx%d", shape.channels, shape.height,
                 shape.width);
    return label;
}

qd_layer_label qd_layer_label_of(const qd_layer_spec *layer, int position)
{
    qd_layer_label label;
    char number[16];
    snprintf(number, sizeof number, "%d", position);
    bool named = *layer->name && strcmp(layer->name, number) != 0;
    snprintf(label.text, sizeof label.text, "layer %d (%s%s%s)", position, layer->type->name,
             named ? ", named " : "", named ? layer->name : "");
    return label;
}

double qd_tensor_values(const qd_layer_tensor *tensor)
{
    double count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count *= tensor->dims[i];
    return count;
}

qd_axes qd_weight_axes(const qd_layer_tensor *weights)
{
    int outer = weights->output_axis ? weights->dims[0] : 1;
    int middle = weights->dims[weights->output_axis];
    return (qd_axes){outer, middle, (int)(qd_tensor_values(weights) / outer / middle)};
}

static qd_value tensor_value(qd_graph *graph, int binding, const qd_layer_tensor *tensor)
{
    return qd_input(graph, binding, tensor->at,
                    (qd_extent){.fixed = (size_t)qd_tensor_values(tensor)});
}

qd_value qd_lower_tensor(qd_lowering *l, qd_slot slot, qd_layer_tensor tensor)
{
    if (qd_tensor_values(&tensor) > QD_MAX_PARAMETERS)
        return qd_graph_reject(l->graph, "it has over %d parameters", QD_MAX_PARAMETERS);
    if (l->declaring) {
        tensor.at = (size_t)l->position * QD_SLOT_COUNT + slot; /* until the layout is known */
        l->declaring->tensors[slot] = tensor;
    }
    return tensor_value(l->graph, l->args->binding, &l->layer->tensors[slot]);
}

bool qd_lower_check(qd_lowering *l, qd_shape out)
{
    return qd_shape_valid(out) ||
           qd_graph_reject(l->graph, "its output of %s is over the limit of %d values",
                           qd_shape_label_of(out).text, QD_MAX_SAMPLE_SIZE);
}

/* The positions that the layer takes its inputs from, and their number. */
static int sources_of(const qd_layer_spec *spec, int position, int *positions)
{
    positions[0] = position - 1;
    for (int i = 0; i < spec->from_count; i++)
        positions[i] = spec->from[i].position;
    return spec->type->sources == QD_NO_SOURCE ? 0 : QD_MAX(spec->from_count, 1);
}

const qd_layer *qd_net_head(const qd_net *net)
{
    const qd_layer *last = &net->layers[QD_MAX(net->count - 1, 0)];
    return net->count && last->spec.type->is_head ? last : NULL;
}

/* A head's layout is a buffer that never changes, and comes last. */
bool qd_net_keeps_statistics(const qd_net *net)
{
    const qd_layer *head = qd_net_head(net);
    return (head ? head->tensors[QD_LAYOUT].at : net->words) > net->trained_words;
}

qd_shape qd_net_latent(const qd_net *net)
{
    const qd_layer *head = qd_net_head(net);
    return head ? (qd_shape){net->input.channels - 2 * head->spec.outputs, 1, 1} : net->input;
}

static qd_value first_values(qd_graph *graph, qd_value x, qd_shape shape)
{
    return qd_slice(graph, x, qd_feature_axes(qd_shape_of(graph, x)), 0, shape);
}

/* outputs[] has those of the layers before. */
static qd_lowering lowering_of(qd_graph *graph, const qd_net_args *args, const qd_layer *layer,
                               int position, qd_value latent, const qd_value *outputs)
{
    int from[QD_MAX_SOURCES];
    qd_lowering l = {graph,    args,
                     layer,    &layer->spec,
                     position, .source_count = sources_of(&layer->spec, position, from)};
    for (int i = 0; i < l.source_count; i++)
        l.sources[i] = from[i] == QD_NETWORK_INPUT ? latent : outputs[from[i]];
    l.in = l.source_count ? qd_shape_of(graph, l.sources[0]) : (qd_shape){1, 1, 1};
    graph->layer = position;
    return l;
}

qd_value qd_net_apply(qd_graph *graph, const qd_net *net, qd_net_args args)
{
    qd_value own[QD_MAX_LAYERS] = {0}, *outputs = args.layer_outputs ? args.layer_outputs : own;
    args.x = qd_reshape(graph, args.x, net->input);
    qd_value latent = first_values(graph, args.x, qd_net_latent(net));
    for (int i = 0; i < net->count; i++) {
        qd_lowering l = lowering_of(graph, &args, &net->layers[i], i, latent, outputs);
        outputs[i] = graph->failure.code ? 0 : l.spec->type->lower(&l, l.sources[0]);
    }
    return outputs[net->count - 1];
}

static bool has_tensors(const qd_layer *layer)
{
    return layer->tensors[QD_WEIGHT].name || layer->tensors[QD_BIAS].name;
}

static bool name_layer(const qd_net *net, qd_layer *layer, qd_error *err)
{
    if (!*layer->spec.name && has_tensors(layer))
        snprintf(layer->spec.name, sizeof layer->spec.name, "%d", (int)(layer - net->layers));
    for (const qd_layer *earlier = net->layers; *layer->spec.name && earlier < layer; earlier++)
        if (strcmp(earlier->spec.name, layer->spec.name) == 0)
            return qd_reject(err, "layer %d is named %s too", (int)(earlier - net->layers),
                             layer->spec.name);
    return true;
}

static bool take_classes(qd_net *net, const qd_layer_spec *spec, qd_error *err)
{
    if (!(spec->type->options & QD_HAS_CLASSES))
        return true;
    if (net->classes.count && net->classes.count != spec->classes)
        return qd_reject(err, "an earlier layer has %d classes", net->classes.count);
    net->classes.count = spec->classes;
    return true;
}

static bool add_layer(qd_net *net, const qd_layer_spec *spec, qd_graph *graph,
                      const qd_net_args *args, qd_value latent, qd_error *err)
{
    int position = net->count;
    qd_layer *layer = &net->layers[position];
    layer->spec = *spec;
    qd_lowering l = lowering_of(graph, args, layer, position, latent, args->layer_outputs);
    l.declaring = layer;
    layer->in = l.in;
    args->layer_outputs[position] = spec->type->lower(&l, l.sources[0]);
    if (!qd_graph_check(graph, err) || !name_layer(net, layer, err) ||
        !take_classes(net, spec, err))
        return l.source_count ? qd_wrap(err, "%s gets %s", qd_layer_label_of(spec, position).text,
                                        qd_shape_label_of(l.in).text)
                              : qd_wrap(err, "%s", qd_layer_label_of(spec, position).text);
    net->output = layer->out = qd_shape_of(graph, args->layer_outputs[position]);
    net->pretrained |= qd_layer_is(spec, "pretrained_features");
    net->count++;
    return true;
}

static bool lay_out(qd_net *net, qd_slot first, qd_slot end, qd_error *err)
{
    for (qd_layer *layer = net->layers; layer < net->layers + net->count; layer++) {
        for (qd_layer_tensor *t = layer->tensors + first; t < layer->tensors + end; t++) {
            if (!t->name)
                continue;
            if ((double)net->words + qd_tensor_values(t) > QD_MAX_PARAMETERS)
                return qd_reject(err, "the network has over %d parameters", QD_MAX_PARAMETERS);
            t->at = net->words;
            net->words += qd_aligned_words((size_t)qd_tensor_values(t));
        }
    }
    return true;
}

/* Takes the noise of a head, if the list has one, off the end of the input. */
static bool leave_latent(qd_shape *input, const qd_layer_list *list, qd_error *err)
{
    for (int i = 0; i < list->count; i++) {
        const qd_layer_spec *spec = &list->layers[i];
        if (!spec->type->is_head)
            continue;
        if (i < list->count - 1)
            return qd_reject(err, "%s must be the last", qd_layer_label_of(spec, i).text);
        int64_t noise = 2 * (int64_t)spec->outputs;
        if (input->sequence || input->height * input->width > 1 || input->channels <= noise)
            return qd_reject(
                err, "%s needs the network's input to be a row of over %lld values, not %s",
                qd_layer_label_of(spec, i).text, (long long)noise, qd_shape_label_of(*input).text);
        input->channels -= (int)noise;
    }
    return true;
}

bool qd_net_build(qd_net *net, qd_shape input, const qd_layer_list *list, qd_error *err)
{
    enum { PARAMETERS, SAMPLES, LABELS };
    if (!qd_shape_valid(input))
        return qd_reject(err, "a network's input has 1 to %d values", QD_MAX_SAMPLE_SIZE);
    memset(net, 0, sizeof *net);
    net->input = net->output = input;
    qd_graph graph = {0};
    qd_value outputs[QD_MAX_LAYERS];
    qd_net_args args = {PARAMETERS, QD_INFER, qd_input_batch(&graph, SAMPLES, input),
                        qd_input_batch(&graph, LABELS, QD_LABEL_SHAPE), .layer_outputs = outputs};
    qd_shape seen = input;
    bool ok = leave_latent(&seen, list, err);
    qd_value latent = first_values(&graph, args.x, seen);
    ok = ok && qd_graph_check(&graph, err);
    for (int i = 0; ok && i < list->count; i++)
        ok = add_layer(net, &list->layers[i], &graph, &args, latent, err);
    qd_graph_release(&graph);
    if (!ok || !lay_out(net, QD_WEIGHT, QD_FIRST_BUFFER, err))
        return false;
    net->trained_words = net->words;
    return lay_out(net, QD_FIRST_BUFFER, QD_SLOT_COUNT, err) &&
           (net->words || qd_reject(err, "the network has no parameters"));
}

bool qd_net_check_connected(const qd_net *net, qd_error *err)
{
    bool taken[1 + QD_MAX_LAYERS] = {0}; /* the input, then each layer */
    for (int i = 0; i < net->count; i++) {
        int from[QD_MAX_SOURCES], count = sources_of(&net->layers[i].spec, i, from);
        while (count--)
            taken[1 + from[count]] = true;
    }
    for (int i = 0; i < net->count - 1; i++)
        if (!taken[1 + i])
            return qd_reject(err, "no layer takes the output of %s; name it in a `from`",
                             qd_layer_label_of(&net->layers[i].spec, i).text);
    return taken[0] || net->pretrained ||
           qd_reject(err, "no layer takes the network's input; name `input` in a `from`");
}

bool qd_net_is_sequential(const qd_net *net)
{
    for (const qd_layer *layer = net->layers; layer < net->layers + net->count; layer++)
        if (layer->spec.from_count || !layer->spec.type->in_sequential ||
            (*layer->spec.name && !has_tensors(layer)))
            return false;
    return true;
}

int qd_net_gradient(qd_graph *graph, const qd_net *net, int binding, const qd_cotangent *cotangents,
                    int count, int gradient_binding, qd_output *outputs)
{
    qd_value tensors[QD_MAX_TRAINED_TENSORS], gradients[QD_MAX_TRAINED_TENSORS];
    int trained = 0;
    for (qd_parameter p = {0}; qd_net_next_parameter(net, &p);) {
        if (p.slot >= QD_FIRST_BUFFER)
            continue;
        tensors[trained] = tensor_value(graph, binding, &p.layer->tensors[p.slot]);
        outputs[trained++] = (qd_output){.binding = gradient_binding, p.at};
    }
    qd_gradients(graph, cotangents, count, tensors, trained, gradients);
    for (int i = 0; i < trained; i++)
        outputs[i].value = gradients[i];
    return trained;
}

double qd_net_cost(const qd_net *net)
{
    double cost = 0;
    for (qd_parameter p = {0}; qd_net_next_parameter(net, &p);) {
        /* Each matrix or filter is used once for each step or place. */
        qd_shape places = p.layer->tensors[p.slot].output_axis ? p.layer->in : p.layer->out;
        if (p.tensor.rank > 1)
            cost += (double)p.count * places.height * (places.sequence ? 1 : places.width);
    }
    return cost;
}

bool qd_net_next_parameter(const qd_net *net, qd_parameter *parameter)
{
    for (int cursor = parameter->cursor; cursor < net->count * QD_SLOT_COUNT; cursor++) {
        const qd_layer *layer = &net->layers[cursor / QD_SLOT_COUNT];
        qd_slot slot = cursor % QD_SLOT_COUNT;
        const qd_layer_tensor *own = &layer->tensors[slot];
        if (!own->name)
            continue;
        qd_tensor tensor = {"", QD_F32, own->rank};
        for (int i = 0; i < own->rank; i++)
            tensor.dims[i] = own->dims[i];
        snprintf(tensor.name, sizeof tensor.name, "%s.%s", layer->spec.name, own->name);
        *parameter =
            (qd_parameter){tensor, own->at, (size_t)qd_tensor_values(own), layer, slot, cursor + 1};
        return true;
    }
    return false;
}

qd_parameter qd_net_parameter_at(const qd_net *net, size_t at)
{
    qd_parameter p = {0};
    while (qd_net_next_parameter(net, &p) && p.at != at)
        continue;
    assert(p.at == at);
    return p;
}
