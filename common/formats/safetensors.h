/* The safetensors format: named arrays, and a map of texts. */
#pragma once

#include "common/base/bytes.h"
#include "kernels/backend.h"

#include <cjson/cJSON.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Arrays are stored as they lie in memory, which must be little-endian."
#endif

/* A file has the first format, unless a reader of that would misread it. */
enum { QD_MAX_RANK = 4, QD_TENSORS_FORMAT = 1, QD_NEWEST_TENSORS_FORMAT = 2 };

typedef enum { QD_F32, QD_F64, QD_I32, QD_U8 } qd_dtype;

typedef struct {
    char name[96];
    qd_dtype type;
    int rank;
    int64_t dims[QD_MAX_RANK];
} qd_tensor;

size_t qd_tensor_bytes(const qd_tensor *tensor);

/* A parsed file. It borrows the file's bytes. */
typedef struct {
    cJSON *header;
    const char *data;
    size_t size;
} qd_tensors;

/* Faults in the file are bad input, here and below. */
bool qd_tensors_parse(qd_tensors *file, const void *bytes, size_t size, qd_error *err);
void qd_tensors_release(qd_tensors *file);

bool qd_tensors_has(const qd_tensors *file, const char *name);
/* Describes the named tensor, and returns its data, which may be unaligned. */
const void *qd_tensors_find(const qd_tensors *file, const char *name, qd_tensor *found,
                            qd_error *err);
/* The data of a tensor that must have exactly this name, type and shape. */
const void *qd_tensors_need(const qd_tensors *file, const qd_tensor *wanted, qd_error *err);

/* NULL if the metadata lacks the key. */
const char *qd_tensors_text(const qd_tensors *file, const char *key);
/* The key's text as JSON, which the caller deletes. */
cJSON *qd_tensors_json(const qd_tensors *file, const char *key, qd_error *err);
/* Checks that Quadrille wrote the file, as this kind of thing, in a format that it can read. */
bool qd_tensors_check_kind(const qd_tensors *file, const char *kind, qd_error *err);

/* Collects tensors, then writes them in order. Sources must last until then. */
typedef struct {
    cJSON *header, *metadata;
    qd_bytes sources;
    size_t size;
} qd_tensor_writer;

void qd_writer_init(qd_tensor_writer *writer, const char *kind);
void qd_writer_set_format(qd_tensor_writer *writer, int format);
void qd_writer_text(qd_tensor_writer *writer, const char *key, const char *text);
/* Stores the value as text, and deletes it. */
void qd_writer_json(qd_tensor_writer *writer, const char *key, cJSON *json);
void qd_writer_host(qd_tensor_writer *writer, const qd_tensor *tensor, const void *data);
void qd_writer_device(qd_tensor_writer *writer, const qd_tensor *tensor, qd_backend *backend,
                      qd_span data);
/* Appends the file to out, and releases the writer. Device memory is read with `peek`. */
bool qd_writer_finish(qd_tensor_writer *writer, qd_bytes *out, qd_error *err);
