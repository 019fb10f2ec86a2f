#include "master/export/onnx_model.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/formats/scaling.h"
#include "common/model/serialize.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/export/onnx_decode.h"
#include "master/export/onnx_network.h"

#include <math.h>
#include <stdlib.h>

/* Protocol Buffers end at 2 GiB. */
enum { MOST_BYTES = 2000000000 };

typedef struct {
    qd_onnx_graph graph;
    qd_backend *backend;
    qd_model first;
    qd_onnx_value noise, classes, choice;
    qd_onnx_value *rows,
        *outputs; /* of each member so far: its places in the batch, and its samples */
    int count;
    qd_onnx_summary summary;
} assembly;

static bool add_outputs(assembly *e, qd_onnx_value raw, qd_error *err)
{
    qd_onnx_graph *g = &e->graph;
    qd_sizes sizes = qd_onnx_sizes_of(e->first.sample);
    qd_scaling scaling = {0};
    qd_bytes text = {0};
    bool ok = qd_scaling_read(&scaling, e->first.scaling, e->first.sample, err) &&
              qd_onnx_decode(g, &scaling, raw, sizes, err);
    qd_onnx_graph_output(g, "raw", QD_ONNX_FLOAT, sizes, raw);
    qd_json_emit(cJSON_Duplicate(e->first.scaling, true), &text);
    qd_onnx_graph_note(g, "format", "1");
    qd_onnx_graph_note(g, "scaling", qd_bytes_text(&text));
    e->summary.leaves_out =
        scaling.one_hot
            ? "calibration, rejection, the rules that only rejection enforces, and identifiers"
        : scaling.identifier_count ? "identifiers"
                                   : NULL;
    if (e->summary.leaves_out)
        qd_onnx_graph_note(g, "leaves_out", e->summary.leaves_out);
    ok = ok && qd_bytes_check(&text, err);
    qd_bytes_release(&text);
    qd_scaling_release(&scaling);
    return ok;
}

static bool add_network(assembly *e, const qd_model *model, qd_onnx_value noise,
                        qd_onnx_value classes, qd_onnx_value *output, qd_error *err)
{
    if (e->graph.fields.size + model->net.words * sizeof(float) > MOST_BYTES)
        return qd_reject(err, "an ONNX file holds 2 GB at most; export a smaller mixture");
    float *parameters = qd_alloc(model->net.words, sizeof *parameters, err);
    bool ok = parameters && e->backend->ops->download(e->backend, parameters, model->parameters,
                                                      model->net.words, err);
    ok = ok && qd_onnx_network(&e->graph, &model->net, parameters, noise, classes, output, err);
    if (ok && !qd_shape_equal(model->net.output, model->sample))
        *output = qd_onnx_graph_reshape(&e->graph, *output, qd_onnx_sizes_of(model->sample));
    free(parameters);
    return ok;
}

/* The member runs on the rows whose choice is from `low` up to `high`, and on the first row too,
 * since runtimes fail on an empty batch. */
static bool add_chosen(assembly *e, const qd_model *model, double low, double high, qd_error *err)
{
    qd_onnx_graph *g = &e->graph;
    qd_onnx_value from =
        QD_NODE(g, "GreaterOrEqual", e->choice, qd_onnx_graph_float(g, (float)low));
    qd_onnx_value below = QD_NODE(g, "Less", e->choice, qd_onnx_graph_float(g, (float)high));
    qd_onnx_value rows = QD_NODE(g, "NonZero", QD_NODE(g, "And", from, below));
    qd_onnx_value start = qd_onnx_graph_integers(g, QD_SIZES(0)), output;
    e->rows[e->count] = qd_onnx_graph_reshape(g, rows, QD_SIZES(-1));
    qd_onnx_graph_set_integer(g, "axis", 0);
    rows = QD_NODE(g, "Concat", e->rows[e->count], start);
    qd_onnx_value classes = *e->classes.name ? QD_NODE(g, "Gather", e->classes, rows) : e->classes;
    if (!add_network(e, model, QD_NODE(g, "Gather", e->noise, rows), classes, &output, err))
        return false;
    e->outputs[e->count++] =
        QD_NODE(g, "Slice", output, start, qd_onnx_graph_integers(g, QD_SIZES(-1)));
    return true;
}

static qd_onnx_value merge(assembly *e)
{
    qd_onnx_graph *g = &e->graph;
    qd_onnx_graph_set_integer(g, "axis", 0);
    qd_onnx_value samples = qd_onnx_graph_node(g, "Concat", e->outputs, e->count);
    qd_onnx_graph_set_integer(g, "axis", 0);
    qd_onnx_value rows = qd_onnx_graph_reshape(
        g, qd_onnx_graph_node(g, "Concat", e->rows, e->count), QD_SIZES(-1, 1));
    return QD_NODE(g, "ScatterND", samples, rows, samples);
}

static bool load(const assembly *e, const qd_mixture *mixture, int member, qd_model *model,
                 qd_error *err)
{
    qd_path path;
    return qd_interrupt_check(err) &&
           qd_path_format(&path, err, "%s/%s", mixture->folder.text, mixture->files[member]) &&
           qd_model_load_generator(model, e->backend, path.text, err);
}

static bool add_mixture(assembly *e, const qd_mixture *mixture, qd_error *err)
{
    int last = mixture->count - 1;
    while (!(mixture->weights[last] > 0))
        last--;
    e->choice = qd_onnx_graph_input(&e->graph, "choice", QD_ONNX_FLOAT, QD_SIZES(-1));
    double low = 0;
    bool ok = true;
    for (int member = 0; ok && member <= last; member++) {
        if (!(mixture->weights[member] > 0))
            continue;
        qd_model model = {0};
        double high = low + mixture->weights[member];
        ok =
            load(e, mixture, member, &model, err) &&
            ((qd_shape_equal(model.net.input, e->first.net.input) &&
              qd_shape_equal(model.sample, e->first.sample) &&
              cJSON_Compare(model.scaling, e->first.scaling, true)) ||
             qd_reject(err, "%s has other noise or other data than the generators before it",
                       mixture->files[member])) &&
            qd_classes_check_same(mixture->files[member], model.net.classes, "the first generator",
                                  e->first.net.classes, err) &&
            add_chosen(e, &model, e->count ? low : -INFINITY, member < last ? high : INFINITY, err);
        low = high;
        qd_model_release(&model);
    }
    return ok && add_outputs(e, merge(e), err);
}

/* A row's class is the one whose share covers the fractional part of its first value of noise. That
 * part of a standard normal value is uniform to within 1e-8, and tells next to nothing of the
 * value's size, so every class gets noise as it had in training. */
static bool derive_classes(assembly *e, qd_error *err)
{
    qd_onnx_graph *g = &e->graph;
    qd_classes classes = e->first.net.classes;
    float *ends = qd_alloc(classes.count, sizeof *ends, err);
    if (!ends)
        return false;
    double sum = 0;
    for (int i = 0; i < classes.count; i++) {
        sum += classes.shares[i];
        ends[i] = i + 1 < classes.count ? (float)sum : 2;
    }
    qd_onnx_value bounds = qd_onnx_graph_constant(g, QD_ONNX_FLOAT, QD_SIZES(classes.count), ends);
    free(ends);
    qd_onnx_value zero = qd_onnx_graph_integers(g, QD_SIZES(0));
    qd_onnx_value one = qd_onnx_graph_integers(g, QD_SIZES(1));
    qd_onnx_value x = QD_NODE(g, "Slice", QD_NODE(g, "Flatten", e->noise), zero, one, one);
    x = QD_NODE(g, "Sub", x, QD_NODE(g, "Floor", x));
    x = qd_onnx_graph_cast(g, QD_NODE(g, "GreaterOrEqual", x, bounds), QD_ONNX_INT64);
    qd_onnx_graph_set_integer(g, "keepdims", 0);
    e->classes = QD_NODE(g, "ReduceSum", x, one);
    return true;
}

/* Deletes the JSON. */
static bool add_note(assembly *e, const char *key, cJSON *json, qd_error *err)
{
    qd_bytes text = {0};
    qd_json_emit(json, &text);
    qd_onnx_graph_note(&e->graph, key, qd_bytes_text(&text));
    bool ok = qd_bytes_check(&text, err);
    qd_bytes_release(&text);
    return ok;
}

static bool add_classes(assembly *e, bool as_input, qd_error *err)
{
    qd_classes classes = e->first.net.classes;
    e->summary.has_classes = classes.count;
    if (!classes.count)
        return !as_input ||
               qd_reject(err, "--class-input: these generators take no class, because their data "
                              "had no labels or their network has no embedding");
    if (as_input)
        e->classes = qd_onnx_graph_input(&e->graph, "class", QD_ONNX_INT64, QD_SIZES(-1));
    return (as_input || derive_classes(e, err)) &&
           add_note(e, "class_shares", cJSON_CreateDoubleArray(classes.shares, classes.count),
                    err) &&
           (!classes.names ||
            add_note(e, "class_names", cJSON_Duplicate(classes.names, true), err));
}

bool qd_onnx_encode(qd_bytes *out, const qd_mixture *mixture, qd_onnx_inputs inputs,
                    qd_onnx_summary *summary, qd_error *err)
{
    assembly e = {.backend = qd_cpu_open(err),
                  .rows = qd_alloc(mixture->count, sizeof *e.rows, err),
                  .outputs = qd_alloc(mixture->count, sizeof *e.outputs, err)};
    int first = 0;
    while (!(mixture->weights[first] > 0))
        first++;
    qd_onnx_value raw;
    bool ok = e.backend && e.rows && e.outputs && load(&e, mixture, first, &e.first, err);
    if (ok)
        e.noise = qd_onnx_graph_input(&e.graph, "noise", QD_ONNX_FLOAT,
                                      qd_onnx_sizes_of(e.first.net.input));
    ok = ok && add_classes(&e, inputs.classes, err) &&
         (inputs.choice ? add_mixture(&e, mixture, err)
                        : add_network(&e, &e.first, e.noise, e.classes, &raw, err) &&
                              add_outputs(&e, raw, err));
    if (ok)
        qd_onnx_graph_finish(&e.graph, out);
    *summary = e.summary;
    qd_onnx_graph_release(&e.graph);
    qd_model_release(&e.first);
    qd_device_close(e.backend);
    free(e.rows);
    free(e.outputs);
    return ok && qd_bytes_check(out, err);
}
