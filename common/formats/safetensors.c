#include "common/formats/safetensors.h"

#include "common/base/json.h"
#include "common/base/text.h"

#include <stdio.h>
#include <string.h>

#define METADATA "__metadata__"
#define FORMAT_KEY "quadrille_format"

enum { MAX_HEADER_BYTES = 16 << 20 };

static const char *const type_names[] = {"F32", "F64", "I32", "U8", NULL};
static const size_t type_sizes[] = {4, 8, 4, 1};

size_t qd_tensor_bytes(const qd_tensor *tensor)
{
    size_t bytes = type_sizes[tensor->type];
    for (int i = 0; i < tensor->rank; i++)
        bytes *= (size_t)tensor->dims[i];
    return bytes;
}

static bool read_range(const cJSON *entry, size_t limit, size_t *begin, size_t *end)
{
    const cJSON *offsets = qd_json_item(entry, "data_offsets");
    const cJSON *first = cJSON_GetArrayItem(offsets, 0), *second = cJSON_GetArrayItem(offsets, 1);
    if (!qd_json_is_integer(first, 0, (double)limit) ||
        !qd_json_is_integer(second, first->valuedouble, (double)limit))
        return false;
    *begin = (size_t)first->valuedouble;
    *end = (size_t)second->valuedouble;
    return true;
}

static bool check_ranges(const qd_tensors *file, qd_error *err)
{
    size_t covered = 0, begin = 0, end = 0;
    for (const cJSON *entry = file->header->child; entry; entry = entry->next) {
        if (strcmp(entry->string, METADATA) == 0)
            continue;
        if (!read_range(entry, file->size, &begin, &end))
            return qd_reject(err, "tensor '%s' lies outside the file, which may be cut short",
                             entry->string);
        covered += end - begin;
    }
    return covered == file->size ||
           qd_reject(err, "the tensors cover %zu bytes, but the file holds %zu", covered,
                     file->size);
}

bool qd_tensors_parse(qd_tensors *file, const void *bytes, size_t size, qd_error *err)
{
    const char *text = bytes;
    uint64_t length = 0;
    *file = (qd_tensors){0};
    if (size > sizeof length)
        memcpy(&length, bytes, sizeof length);
    if (length < 2 || length > MAX_HEADER_BYTES || text[sizeof length] != '{')
        return qd_reject(err, "not a safetensors file");
    if (length > size - sizeof length)
        return qd_reject(err, "the file is cut short within its header");
    file->header = qd_json_parse(text + sizeof length, length, err);
    if (!file->header)
        return qd_wrap(err, "safetensors header");
    file->data = text + sizeof length + length;
    file->size = size - sizeof length - length;
    if (check_ranges(file, err))
        return true;
    qd_tensors_release(file);
    return false;
}

void qd_tensors_release(qd_tensors *file)
{
    cJSON_Delete(file->header);
    *file = (qd_tensors){0};
}

bool qd_tensors_has(const qd_tensors *file, const char *name)
{
    return qd_json_item(file->header, name);
}

static bool describe(const qd_tensors *file, const char *name, qd_tensor *tensor, size_t *begin,
                     qd_error *err)
{
    const cJSON *entry = qd_json_item(file->header, name), *shape = qd_json_item(entry, "shape");
    size_t end = 0;
    if (!read_range(entry, file->size, begin, &end))
        return qd_reject(err, "there is no tensor '%s'", name);
    const char *type_name = qd_json_text(entry, "dtype");
    int type = qd_name_index(type_names, type_name);
    if (type < 0)
        return qd_reject(err, "tensor '%s' has type %s; save it as F32", name,
                         type_name ? type_name : "(none)");
    *tensor = (qd_tensor){.type = (qd_dtype)type};
    snprintf(tensor->name, sizeof tensor->name, "%s", name);
    double bytes = (double)type_sizes[type];
    for (const cJSON *dim = shape ? shape->child : NULL; dim; dim = dim->next) {
        if (tensor->rank == QD_MAX_RANK || !qd_json_is_integer(dim, 0, INT32_MAX))
            return qd_reject(err, "tensor '%s' has an unusable shape", name);
        tensor->dims[tensor->rank++] = dim->valueint;
        bytes *= dim->valuedouble;
    }
    return bytes == (double)(end - *begin) ||
           qd_reject(err, "the shape of tensor '%s' does not match its size", name);
}

const void *qd_tensors_find(const qd_tensors *file, const char *name, qd_tensor *found,
                            qd_error *err)
{
    size_t begin = 0;
    return describe(file, name, found, &begin, err) ? file->data + begin : NULL;
}

typedef struct {
    char text[96];
} signature;

static signature signature_of(const qd_tensor *tensor)
{
    signature s;
    int used = snprintf(s.text, sizeof s.text, "%s[", type_names[tensor->type]);
    for (int i = 0; i < tensor->rank; i++)
        used += snprintf(s.text + used, sizeof s.text - used, "%s%d", i ? ", " : "",
                         (int)tensor->dims[i]);
    snprintf(s.text + used, sizeof s.text - used, "]");
    return s;
}

const void *qd_tensors_need(const qd_tensors *file, const qd_tensor *wanted, qd_error *err)
{
    qd_tensor found;
    const void *data = qd_tensors_find(file, wanted->name, &found, err);
    if (!data)
        return NULL;
    signature is = signature_of(&found), should_be = signature_of(wanted);
    if (strcmp(is.text, should_be.text) == 0)
        return data;
    qd_error_set(err, QD_BAD_INPUT, "tensor '%s' is %s, not %s", wanted->name, is.text,
                 should_be.text);
    return NULL;
}

const char *qd_tensors_text(const qd_tensors *file, const char *key)
{
    return qd_json_text(qd_json_item(file->header, METADATA), key);
}

cJSON *qd_tensors_json(const qd_tensors *file, const char *key, qd_error *err)
{
    const char *text = qd_tensors_text(file, key);
    if (!text) {
        qd_error_set(err, QD_BAD_INPUT, "the metadata lacks '%s'", key);
        return NULL;
    }
    cJSON *json = qd_json_parse(text, strlen(text), err);
    if (!json)
        qd_error_prefix(err, "metadata '%s'", key);
    return json;
}

bool qd_tensors_check_kind(const qd_tensors *file, const char *kind, qd_error *err)
{
    const char *found = qd_tensors_text(file, "kind");
    int64_t format = 0;
    if (!found || !qd_parse_integer(qd_tensors_text(file, FORMAT_KEY), 1, INT32_MAX, &format))
        return qd_reject(err, "it lacks the metadata of a Quadrille %s", kind);
    if (format > QD_NEWEST_TENSORS_FORMAT)
        return qd_reject(err, "its format %d is newer than this program's %d; upgrade Quadrille",
                         (int)format, QD_NEWEST_TENSORS_FORMAT);
    return strcmp(found, kind) == 0 || qd_reject(err, "it holds a %s, not a %s", found, kind);
}

typedef struct {
    size_t bytes;
    const void *host;
    qd_backend *backend;
    qd_span device;
} source;

void qd_writer_init(qd_tensor_writer *writer, const char *kind)
{
    *writer = (qd_tensor_writer){.header = cJSON_CreateObject()};
    writer->metadata = cJSON_AddObjectToObject(writer->header, METADATA);
    qd_writer_text(writer, FORMAT_KEY, qd_decimal_of(QD_TENSORS_FORMAT).text);
    qd_writer_text(writer, "kind", kind);
}

void qd_writer_set_format(qd_tensor_writer *writer, int format)
{
    cJSON *stored = cJSON_GetObjectItem(writer->metadata, FORMAT_KEY);
    writer->sources.failed |= !stored || !cJSON_SetValuestring(stored, qd_decimal_of(format).text);
}

void qd_writer_text(qd_tensor_writer *writer, const char *key, const char *text)
{
    writer->sources.failed |= !cJSON_AddStringToObject(writer->metadata, key, text);
}

void qd_writer_json(qd_tensor_writer *writer, const char *key, cJSON *json)
{
    qd_bytes text = {0};
    qd_json_emit(json, &text);
    writer->sources.failed |= text.failed;
    qd_writer_text(writer, key, qd_bytes_text(&text));
    qd_bytes_release(&text);
}

/* The entry is written as text, since cJSON is several times slower at whole numbers. */
static void add(qd_tensor_writer *writer, const qd_tensor *tensor, source from)
{
    qd_bytes entry = {0};
    from.bytes = qd_tensor_bytes(tensor);
    qd_bytes_printf(&entry, "{\"dtype\":\"%s\",\"shape\":[", type_names[tensor->type]);
    for (int i = 0; i < tensor->rank; i++)
        qd_bytes_printf(&entry, "%s%lld", i ? "," : "", (long long)tensor->dims[i]);
    qd_bytes_printf(&entry, "],\"data_offsets\":[%zu,%zu]}", writer->size,
                    writer->size + from.bytes);
    writer->sources.failed |=
        entry.failed || !cJSON_AddRawToObject(writer->header, tensor->name, entry.data);
    qd_bytes_release(&entry);
    writer->size += from.bytes;
    qd_bytes_append(&writer->sources, &from, sizeof from);
}

void qd_writer_host(qd_tensor_writer *writer, const qd_tensor *tensor, const void *data)
{
    add(writer, tensor, (source){.host = data});
}

void qd_writer_device(qd_tensor_writer *writer, const qd_tensor *tensor, qd_backend *backend,
                      qd_span data)
{
    add(writer, tensor, (source){.backend = backend, .device = data});
}

bool qd_writer_finish(qd_tensor_writer *writer, qd_bytes *out, qd_error *err)
{
    qd_bytes header = {0};
    qd_json_emit(writer->header, &header);
    qd_bytes_printf(&header, "%*s", (int)(-header.size % 8), "");
    uint64_t length = header.size;
    qd_bytes_append(out, &length, sizeof length);
    qd_bytes_append(out, header.data, header.size);
    char *data = qd_bytes_extend(out, writer->size);
    bool ok = qd_bytes_check(&header, err) && qd_bytes_check(&writer->sources, err) &&
              qd_bytes_check(out, err);
    const source *sources = (const source *)writer->sources.data;
    for (size_t i = 0; ok && i < writer->sources.size / sizeof *sources; i++) {
        const source *from = &sources[i];
        if (from->backend)
            ok = from->backend->ops->peek(from->backend, data, from->device, from->bytes / 4, err);
        else
            memcpy(data, from->host, from->bytes);
        data += from->bytes;
    }
    qd_bytes_release(&header);
    qd_bytes_release(&writer->sources);
    *writer = (qd_tensor_writer){0};
    return ok;
}
