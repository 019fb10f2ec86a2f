#include "common/formats/dataset.h"

#include "common/base/blob.h"
#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/formats/one_hot.h"
#include "common/formats/safetensors.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define KIND "dataset"

enum { ALIGNMENT = 64 };

static const cJSON *first_name(qd_classes classes)
{
    return classes.names ? classes.names->child : NULL;
}

qd_classes_label qd_classes_label_of(qd_classes classes, int focus)
{
    enum { MOST_LISTED = 20, LONGEST = 255 };
    qd_classes_label label = {"no classes"};
    if (classes.count)
        snprintf(label.text, sizeof label.text, "%d class%s", classes.count,
                 classes.count == 1 ? "" : "es");
    size_t before_focus = 0;
    const cJSON *name = first_name(classes);
    for (int i = 0; name && i < focus; i++, name = name->next)
        before_focus += strlen(name->valuestring) + strlen("\"\", ");
    int first =
        focus < MOST_LISTED && before_focus < LONGEST ? 0 : QD_MIN(focus, classes.count - 1);
    name = cJSON_GetArrayItem(classes.names, first);
    for (int listed = 0; name; listed++, name = name->next) {
        size_t used = strlen(label.text), room = sizeof label.text - used;
        if (listed == MOST_LISTED || room < strnlen(name->valuestring, LONGEST) + 32) {
            snprintf(label.text + used, room, ", ...");
            break;
        }
        const char *before = first ? ": ..., " : ": ";
        snprintf(label.text + used, room, "%s\"%.*s\"", listed ? ", " : before, LONGEST,
                 name->valuestring);
    }
    return label;
}

bool qd_classes_check_same(const char *owner, qd_classes classes, const char *other_owner,
                           qd_classes others, qd_error *err)
{
    const cJSON *a = first_name(classes), *b = first_name(others);
    int alike = 0;
    for (; a && b && strcmp(a->valuestring, b->valuestring) == 0; a = a->next, b = b->next)
        alike++;
    return (classes.count == others.count && !(a && b)) ||
           qd_reject(err, "the classes differ: %s has %s; and %s has %s", owner,
                     qd_classes_label_of(classes, alike).text, other_owner,
                     qd_classes_label_of(others, alike).text);
}

bool qd_class_names_check(const cJSON *names, int count, qd_error *err)
{
    const cJSON *name = names && cJSON_IsArray(names) ? names->child : NULL;
    int texts = 0;
    for (; name && cJSON_IsString(name); name = name->next)
        texts++;
    return (texts == count && !name) ||
           qd_reject(err, "'class_names' must be a list of %d texts", count);
}

qd_channels_label qd_channels_label_of(int channels, bool alpha)
{
    static const char *const names[] = {"grey", "grey and alpha", "RGB", "RGBA"};
    qd_channels_label label;
    if (channels - alpha == 1 || channels - alpha == 3)
        snprintf(label.text, sizeof label.text, "%s", names[channels - 1]);
    else
        snprintf(label.text, sizeof label.text, "%d-channel", channels);
    return label;
}

static size_t sample_bytes(qd_shape shape, qd_sample_type type)
{
    return (size_t)qd_shape_size(shape) * (type == QD_SAMPLE_BYTES ? 1 : sizeof(float));
}

/* A sequence's tensor has no axis of channels. */
static void describe(const qd_dataset_writer *writer, size_t count, bool labelled, qd_bytes *out)
{
    qd_shape shape = writer->shape;
    size_t start = count * writer->row_bytes;
    size_t end = start + count * sample_bytes(shape, writer->type);
    qd_bytes_printf(out, "{\"__metadata__\":{\"quadrille_format\":\"%d\",\"kind\":\"" KIND "\",",
                    QD_TENSORS_FORMAT);
    qd_bytes_printf(out, "\"scaling\":");
    qd_json_emit(cJSON_CreateString(qd_bytes_text(&writer->scaling)), out);
    qd_bytes_printf(out, "},\"samples\":{\"dtype\":\"%s\",\"shape\":[%zu,",
                    writer->type == QD_SAMPLE_BYTES ? "U8" : "F32", count);
    if (!shape.sequence)
        qd_bytes_printf(out, "%d,", shape.channels);
    qd_bytes_printf(out, "%d,%d],\"data_offsets\":[%zu,%zu]}", shape.height, shape.width, start,
                    end);
    if (start)
        qd_bytes_printf(
            out, ",\"rows\":{\"dtype\":\"F64\",\"shape\":[%zu,%zu],\"data_offsets\":[0,%zu]}",
            count, writer->row_bytes / sizeof(double), start);
    if (labelled)
        qd_bytes_printf(
            out, ",\"labels\":{\"dtype\":\"I32\",\"shape\":[%zu],\"data_offsets\":[%zu,%zu]}",
            count, end, end + count * sizeof(int32_t));
    qd_bytes_printf(out, "}");
}

bool qd_dataset_begin(qd_dataset_writer *writer, qd_shape shape, const char *scaling, qd_error *err)
{
    return qd_dataset_begin_as(writer, shape, scaling ? QD_SAMPLE_FLOATS : QD_SAMPLE_BYTES,
                               scaling ? scaling : QD_SCALING_OF_BYTES, err);
}

bool qd_dataset_begin_as(qd_dataset_writer *writer, qd_shape shape, qd_sample_type type,
                         const char *scaling, qd_error *err)
{
    *writer = (qd_dataset_writer){.shape = shape, .type = type};
    qd_bytes_printf(&writer->scaling, "%s", scaling);
    /* The count is known only at the end, so the header gets room for the largest. */
    qd_bytes longest = {0};
    writer->row_bytes = qd_scaling_is_one_hot(scaling) ? QD_MAX_COLUMNS * sizeof(double) : 0;
    describe(writer, QD_MAX_SAMPLES, true, &longest);
    writer->header_size = (sizeof(uint64_t) + longest.size) / ALIGNMENT * ALIGNMENT + ALIGNMENT;
    bool ok = qd_bytes_check(&writer->scaling, err) && qd_bytes_check(&longest, err) &&
              qd_blob_begin(&writer->draft, err);
    qd_bytes_release(&longest);
    if (ok)
        fprintf(writer->draft.stream, "%*s", (int)writer->header_size, "");
    return ok;
}

static bool check_written(const qd_dataset_writer *writer, bool written, qd_error *err)
{
    return written || qd_fail(err, "cannot write %s: %s (QUADRILLE_CACHE moves the cache)",
                              writer->draft.temporary.text, strerror(errno));
}

bool qd_dataset_add_rows(qd_dataset_writer *writer, const double *rows, size_t count, int columns,
                         qd_error *err)
{
    writer->row_bytes = columns * sizeof *rows;
    return check_written(
        writer, fwrite(rows, writer->row_bytes, count, writer->draft.stream) == count, err);
}

bool qd_dataset_add(qd_dataset_writer *writer, const void *sample, int label, qd_error *err)
{
    if (writer->count++ == QD_MAX_SAMPLES)
        return qd_reject(err, "there are more than %d samples", QD_MAX_SAMPLES);
    if (label != QD_NO_LABEL)
        qd_bytes_append(&writer->labels, &(int32_t){label}, sizeof(int32_t));
    size_t size = sample_bytes(writer->shape, writer->type);
    return check_written(writer, fwrite(sample, size, 1, writer->draft.stream) == 1, err) &&
           qd_interrupt_check(err);
}

static bool write_labels(qd_dataset_writer *writer, qd_error *err)
{
    int32_t *labels = (int32_t *)writer->labels.data, highest = 0;
    for (size_t i = 0; i < writer->count; i++)
        highest = QD_MAX(highest, labels[i]);
    int32_t *occurring_up_to = qd_alloc((size_t)highest + 1, sizeof *occurring_up_to, err);
    if (!occurring_up_to)
        return false;
    for (size_t i = 0; i < writer->count; i++)
        occurring_up_to[labels[i]] = 1;
    for (int32_t label = 0; label <= highest; label++)
        if (occurring_up_to[label])
            qd_bytes_append(&writer->class_labels, &label, sizeof label);
    for (int32_t label = 1; label <= highest; label++)
        occurring_up_to[label] += occurring_up_to[label - 1];
    for (size_t i = 0; i < writer->count; i++)
        labels[i] = occurring_up_to[labels[i]] - 1;
    free(occurring_up_to);
    fwrite(labels, sizeof *labels, writer->count, writer->draft.stream);
    return qd_bytes_check(&writer->class_labels, err);
}

bool qd_dataset_finish(qd_dataset_writer *writer, qd_digest *digest, qd_error *err)
{
    if (!writer->count)
        return qd_reject(err, "there are no usable samples");
    bool labelled = writer->labels.size == writer->count * sizeof(int32_t);
    uint64_t length = writer->header_size - sizeof length;
    qd_bytes header = {0};
    qd_bytes_append(&header, &length, sizeof length);
    describe(writer, writer->count, labelled, &header);
    bool ok = qd_bytes_check(&header, err) && qd_bytes_check(&writer->labels, err) &&
              (!labelled || write_labels(writer, err)) &&
              check_written(writer, fseek(writer->draft.stream, 0, SEEK_SET) == 0, err);
    if (ok)
        fwrite(header.data, 1, header.size, writer->draft.stream);
    qd_bytes_release(&header);
    return ok && qd_blob_finish(&writer->draft, digest, err);
}

void qd_dataset_writer_release(qd_dataset_writer *writer)
{
    qd_atomic_file_discard(&writer->draft);
    qd_bytes_release(&writer->scaling);
    qd_bytes_release(&writer->labels);
    qd_bytes_release(&writer->class_labels);
}

static bool share_samples(qd_dataset *data, const qd_tensors *file, qd_error *err)
{
    qd_tensor tensor;
    data->values = qd_tensors_find(file, "samples", &tensor, err);
    if (!data->values)
        return false;
    int first = (int)tensor.dims[1], second = (int)tensor.dims[2];
    data->shape = tensor.rank == 3 ? (qd_shape){1, first, second, true}
                                   : (qd_shape){first, second, (int)tensor.dims[3]};
    bool floats = tensor.type == QD_F32 && (uintptr_t)data->values % sizeof(float) == 0;
    if ((tensor.type != QD_U8 && !floats) || !tensor.dims[0] || !qd_shape_valid(data->shape))
        return qd_reject(err, "the samples have an unusable type or shape");
    data->samples = (qd_samples){
        .mem =
            data->backend->ops->share(data->backend, data->values, qd_tensor_bytes(&tensor), err),
        .type = floats ? QD_SAMPLE_FLOATS : QD_SAMPLE_BYTES,
        .count = (uint32_t)tensor.dims[0],
        .size = qd_shape_size(data->shape),
        /* Lines of one value keep mirroring from turning a sequence's columns round. */
        .width = data->shape.sequence ? 1 : data->shape.width,
    };
    return data->samples.mem;
}

static bool find_labels(qd_dataset *data, const qd_tensors *file, qd_error *err)
{
    if (!qd_tensors_has(file, "labels"))
        return true;
    data->labels =
        qd_tensors_need(file, &(qd_tensor){"labels", QD_I32, 1, {data->samples.count}}, err);
    if (!data->labels)
        return false;
    for (uint32_t i = 0; i < data->samples.count; i++) {
        int label = qd_dataset_label(data, i);
        if ((uint32_t)label >= data->samples.count)
            return qd_reject(err, "a label is out of range");
        data->classes = QD_MAX(data->classes, label + 1);
    }
    data->class_shares = qd_alloc(data->classes, sizeof *data->class_shares, err);
    for (uint32_t i = 0; data->class_shares && i < data->samples.count; i++)
        data->class_shares[qd_dataset_label(data, i)]++;
    for (int i = 0; data->class_shares && i < data->classes; i++)
        data->class_shares[i] /= data->samples.count;
    return data->class_shares != NULL;
}

static bool copy_scaling(qd_dataset *data, const qd_tensors *file, qd_error *err)
{
    const char *text = qd_tensors_text(file, "scaling");
    if (!text)
        return qd_reject(err, "the metadata lacks 'scaling'");
    data->scaling = strdup(text);
    return data->scaling || qd_fail(err, "out of memory");
}

static void describe_levels(qd_dataset *data, const qd_scaling *scaling)
{
    for (int i = 0; i < data->samples.size; i++)
        data->layout[i] = QD_FREE_VALUE;
    for (const qd_column *c = scaling->columns; c < scaling->columns + scaling->column_count; c++) {
        for (int i = 0; i < c->block; i++) {
            data->layout[c->first + i] = i ? QD_NEXT_LEVEL : QD_FIRST_LEVEL;
            data->log_shares[c->first + i] = (float)log(fmax(c->shares[i], 1e-9));
        }
        data->rank_count += c->knot_count > 0;
        if (c->block && c->knot_count)
            data->layout[qd_column_rank_place(c)] = QD_GATED_VALUE;
    }
}

static bool find_rows(qd_dataset *data, const qd_tensors *file, qd_error *err)
{
    if (!qd_scaling_is_one_hot(data->scaling))
        return true;
    qd_scaling scaling = {0};
    const void *rows = NULL;
    if (qd_scaling_parse(&scaling, data->scaling, data->shape, err))
        rows = qd_tensors_need(
            file, &(qd_tensor){"rows", QD_F64, 2, {data->samples.count, scaling.column_count}},
            err);
    if (rows && (!scaling.one_hot || (uintptr_t)rows % sizeof(double)))
        qd_error_set(err, QD_BAD_INPUT, "the rows are unusable");
    else if (rows)
        data->layout = qd_alloc(data->samples.size, 2 * sizeof *data->layout, err);
    if (data->layout) {
        data->rows = rows;
        data->log_shares = data->layout + data->samples.size;
        describe_levels(data, &scaling);
    }
    qd_scaling_release(&scaling);
    return data->layout;
}

bool qd_dataset_open(qd_dataset *data, qd_backend *backend, const qd_digest *digest, qd_error *err)
{
    *data = (qd_dataset){.backend = backend};
    qd_tensors file = {0};
    bool ok = qd_blob_map(&data->blob, digest, err) &&
              qd_tensors_parse(&file, data->blob.data, data->blob.size, err) &&
              qd_tensors_check_kind(&file, KIND, err) && share_samples(data, &file, err) &&
              find_labels(data, &file, err) && copy_scaling(data, &file, err) &&
              find_rows(data, &file, err);
    qd_tensors_release(&file);
    if (!ok)
        qd_dataset_release(data);
    return ok || qd_wrap(err, "opening the data");
}

bool qd_dataset_name_classes(qd_dataset *data, const cJSON *names, qd_error *err)
{
    if (!names)
        return true;
    if (!qd_class_names_check(names, data->classes, err))
        return false;
    cJSON_Delete(data->class_names);
    data->class_names = cJSON_Duplicate(names, true);
    return data->class_names || qd_fail(err, "out of memory");
}

void qd_dataset_release(qd_dataset *data)
{
    if (data->samples.mem)
        data->backend->ops->free(data->backend, data->samples.mem);
    qd_mapping_release(&data->blob);
    free(data->scaling);
    free(data->class_shares);
    cJSON_Delete(data->class_names);
    free(data->layout);
    *data = (qd_dataset){0};
}

void qd_dataset_sample(const qd_dataset *data, uint32_t index, float *values)
{
    size_t size = sample_bytes(data->shape, data->samples.type);
    const uint8_t *stored = (const uint8_t *)data->values + index * size;
    if (data->samples.type == QD_SAMPLE_FLOATS)
        memcpy(values, stored, size);
    else
        for (size_t i = 0; i < size; i++)
            values[i] = stored[i] / 127.5F - 1;
}

int qd_dataset_label(const qd_dataset *data, uint32_t index)
{
    int32_t label = 0;
    memcpy(&label, data->labels + index * sizeof label, sizeof label);
    return label;
}
