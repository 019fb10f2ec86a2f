#include "master/export/onnx_model.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/formats/scaling.h"
#include "common/model/serialize.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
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
} assembly;

static qd_onnx_value decode_bytes(qd_onnx_graph *g, qd_onnx_value x)
{
    x = QD_NODE(g, "Clip", x, qd_onnx_graph_float(g, -1), qd_onnx_graph_float(g, 1));
    x = QD_NODE(g, "Add", x, qd_onnx_graph_float(g, 1));
    x = QD_NODE(g, "Mul", x, qd_onnx_graph_float(g, 127.5F));
    return qd_onnx_graph_cast(g, QD_NODE(g, "Round", x), QD_ONNX_UINT8);
}

enum { KNOTS, RISES, FIRST_KNOT, SPANS, LAST_SPAN, UNITS, LOWEST, HIGHEST, TABLE_COUNT };

/* The first two have a value for each span between knots, and the others one for each column. */
static void add_tables(qd_onnx_graph *g, const qd_scaling *scaling,
                       qd_onnx_value tables[TABLE_COUNT])
{
    qd_bytes lists[TABLE_COUNT] = {{0}};
    double first = 0;
    for (const qd_column *c = scaling->columns; c < scaling->columns + scaling->column_count; c++) {
        int spans = c->knot_count - 1;
        double own[TABLE_COUNT] = {
            [FIRST_KNOT] = first,    [SPANS] = spans,
            [LAST_SPAN] = spans - 1, [UNITS] = c->decimals < 0 ? -1 : pow(10, c->decimals),
            [LOWEST] = c->min,       [HIGHEST] = c->max};
        for (int table = FIRST_KNOT; table < TABLE_COUNT; table++)
            qd_bytes_append(&lists[table], &own[table], sizeof(double));
        qd_bytes_append(&lists[KNOTS], c->knots, spans * sizeof(double));
        for (int i = 0; i < spans; i++)
            qd_bytes_append(&lists[RISES], &(double){c->knots[i + 1] - c->knots[i]},
                            sizeof(double));
        first += spans;
    }
    for (int table = 0; table < TABLE_COUNT; table++) {
        g->fields.failed |= lists[table].failed;
        tables[table] = qd_onnx_graph_constant(
            g, QD_ONNX_DOUBLE, QD_SIZES((int64_t)(lists[table].size / sizeof(double))),
            lists[table].data);
        qd_bytes_release(&lists[table]);
    }
}

/* qd_column_decode, step for step. */
static qd_onnx_value decode_columns(qd_onnx_graph *g, qd_onnx_value x, const qd_scaling *scaling)
{
    qd_onnx_value tables[TABLE_COUNT], zero = qd_onnx_graph_double(g, 0);
    add_tables(g, scaling, tables);
    qd_onnx_value place = qd_onnx_graph_cast(g, x, QD_ONNX_DOUBLE);
    place = QD_NODE(g, "Add", place, qd_onnx_graph_double(g, QD_REACH));
    place = QD_NODE(g, "Div", place, qd_onnx_graph_double(g, 2 * QD_REACH));
    place = QD_NODE(g, "Clip", place, zero, qd_onnx_graph_double(g, 1));
    place = QD_NODE(g, "Mul", place, tables[SPANS]);
    qd_onnx_value below =
        qd_onnx_graph_cast(g, qd_onnx_graph_cast(g, place, QD_ONNX_INT64), QD_ONNX_DOUBLE);
    below = QD_NODE(g, "Min", below, tables[LAST_SPAN]);
    qd_onnx_value index =
        qd_onnx_graph_cast(g, QD_NODE(g, "Add", below, tables[FIRST_KNOT]), QD_ONNX_INT64);
    qd_onnx_value value = QD_NODE(g, "Sub", place, below);
    value = QD_NODE(g, "Mul", value, QD_NODE(g, "Gather", tables[RISES], index));
    value = QD_NODE(g, "Add", value, QD_NODE(g, "Gather", tables[KNOTS], index));
    qd_onnx_value rounded = QD_NODE(g, "Mul", value, tables[UNITS]);
    rounded = QD_NODE(g, "Div", QD_NODE(g, "Round", rounded), tables[UNITS]);
    value = QD_NODE(g, "Where", QD_NODE(g, "Greater", tables[UNITS], zero), rounded, value);
    return QD_NODE(g, "Min", QD_NODE(g, "Max", value, tables[LOWEST]), tables[HIGHEST]);
}

static bool add_outputs(assembly *e, qd_onnx_value raw, qd_error *err)
{
    qd_onnx_graph *g = &e->graph;
    qd_sizes sizes = qd_onnx_sizes_of(e->first.sample);
    qd_scaling scaling = {0};
    qd_bytes text = {0};
    bool ok = qd_scaling_read(&scaling, e->first.scaling, e->first.sample, err);
    if (ok && scaling.kind == QD_DATA_BYTES)
        qd_onnx_graph_output(g, "samples", QD_ONNX_UINT8, sizes, decode_bytes(g, raw));
    else if (ok)
        qd_onnx_graph_output(g, "samples", QD_ONNX_DOUBLE, sizes, decode_columns(g, raw, &scaling));
    qd_onnx_graph_output(g, "raw", QD_ONNX_FLOAT, sizes, raw);
    qd_json_emit(cJSON_Duplicate(e->first.scaling, true), &text);
    qd_onnx_graph_note(g, "format", "1");
    qd_onnx_graph_note(g, "scaling", qd_bytes_text(&text));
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
              model.net.classes.count == e->first.net.classes.count &&
              cJSON_Compare(model.scaling, e->first.scaling, true)) ||
             qd_reject(err, "%s has other noise or other data than the generators before it",
                       mixture->files[member])) &&
            add_chosen(e, &model, e->count ? low : -INFINITY, member < last ? high : INFINITY, err);
        low = high;
        qd_model_release(&model);
    }
    return ok && add_outputs(e, merge(e), err);
}

static bool add_class_input(assembly *e, qd_error *err)
{
    qd_classes classes = e->first.net.classes;
    qd_bytes text = {0};
    e->classes = qd_onnx_graph_input(&e->graph, "class", QD_ONNX_INT64, QD_SIZES(-1));
    qd_json_emit(cJSON_CreateDoubleArray(classes.shares, classes.count), &text);
    qd_onnx_graph_note(&e->graph, "class_shares", qd_bytes_text(&text));
    bool ok = qd_bytes_check(&text, err);
    qd_bytes_release(&text);
    return ok;
}

bool qd_onnx_encode(qd_bytes *out, const qd_mixture *mixture, bool choose, qd_error *err)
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
    if (ok && e.first.net.classes.count)
        ok = add_class_input(&e, err);
    ok = ok && (choose ? add_mixture(&e, mixture, err)
                       : add_network(&e, &e.first, e.noise, e.classes, &raw, err) &&
                             add_outputs(&e, raw, err));
    if (ok)
        qd_onnx_graph_finish(&e.graph, out);
    qd_onnx_graph_release(&e.graph);
    qd_model_release(&e.first);
    qd_device_close(e.backend);
    free(e.rows);
    free(e.outputs);
    return ok && qd_bytes_check(out, err);
}
