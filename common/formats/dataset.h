/* Decoded training data, as the blob that the master ships. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/shape.h"
#include "common/formats/scaling.h"
#include "kernels/backend.h"

/* How often each class occurs in the data, and what it is called. Both are borrowed. */
typedef struct {
    int count;
    const double *shares;
    const cJSON *names; /* a list of texts; NULL if they are not known */
} qd_classes;

/* `3 classes: "cat", "cow", "dog"`, or "no classes". A long list is cut around the class `focus`.
 */
typedef struct {
    char text[800];
} qd_classes_label;
qd_classes_label qd_classes_label_of(qd_classes classes, int focus);
/* Another count or other names are bad input, and the message lists both, each after its owner.
 * Names that are not known match any. */
bool qd_classes_check_same(const char *owner, qd_classes classes, const char *other_owner,
                           qd_classes others, qd_error *err);
/* Anything but a list of that many texts is bad input. */
bool qd_class_names_check(const cJSON *names, int count, qd_error *err);

typedef struct {
    qd_backend *backend;
    qd_mapping blob;
    qd_shape shape;
    qd_samples samples;
    char *scaling; /* JSON: how the networks' values map back to the data's own */
    int classes;   /* 0 if there are no labels */
    double *class_shares;
    cJSON *class_names;          /* not in the blob, whose digest is the same whatever they are */
    const char *values, *labels; /* within the blob */
    /* Only of a one-hot table: [count, columns] in its own units, which encoding has not blurred. A
     * category that the scaling lacks has the index after its last. */
    const double *rows;
    /* Likewise, for each value of a sample: its qd_layout_code, and the log of a level's share. */
    float *layout, *log_shares;
    int rank_count; /* the values that are no levels */
} qd_dataset;

static inline bool qd_shape_is_image(qd_shape shape)
{
    return !shape.sequence && shape.height * shape.width > 1;
}

/* "grey", "RGB", "RGBA", "grey and alpha", or as in "5-channel". */
typedef struct {
    char text[24];
} qd_channels_label;
qd_channels_label qd_channels_label_of(int channels, bool alpha);

static inline qd_classes qd_dataset_classes(const qd_dataset *data)
{
    return (qd_classes){data->classes, data->class_shares, data->class_names};
}

/* Maps the blob and shares it with the backend. */
bool qd_dataset_open(qd_dataset *data, qd_backend *backend, const qd_digest *digest, qd_error *err);
/* Keeps a copy of the names, one for each class. NULL leaves them unknown. */
bool qd_dataset_name_classes(qd_dataset *data, const cJSON *names, qd_error *err);
void qd_dataset_release(qd_dataset *data);

/* One sample, as the networks are fed it. */
void qd_dataset_sample(const qd_dataset *data, uint32_t index, float *values);
/* From 0 to classes - 1. Only for data with classes. */
int qd_dataset_label(const qd_dataset *data, uint32_t index);

/* Streams samples into a blob, so that a set may be larger than memory. */
typedef struct {
    qd_atomic_file draft;
    qd_shape shape;
    qd_sample_type type;
    qd_bytes scaling, labels;
    qd_bytes class_labels; /* once finished: for each class, the int32_t label that it was given */
    size_t header_size, count, row_bytes;
} qd_dataset_writer;

enum { QD_NO_LABEL = -1, QD_MAX_SAMPLES = INT32_MAX };

/* Samples are floats, or bytes if `scaling` is NULL. Release the writer whether or not this
 * succeeds. */
bool qd_dataset_begin(qd_dataset_writer *writer, qd_shape shape, const char *scaling,
                      qd_error *err);
/* The same for pictures, whose bytes may have a scaling too. */
bool qd_dataset_begin_as(qd_dataset_writer *writer, qd_shape shape, qd_sample_type type,
                         const char *scaling, qd_error *err);
/* For a one-hot table, before its samples: its rows[count, columns]. */
bool qd_dataset_add_rows(qd_dataset_writer *writer, const double *rows, size_t count, int columns,
                         qd_error *err);
/* Labels are any small numbers from 0 up, and are renumbered without gaps. They are kept only if
 * every sample has one. Heeds qd_interrupted. */
bool qd_dataset_add(qd_dataset_writer *writer, const void *sample, int label, qd_error *err);
bool qd_dataset_finish(qd_dataset_writer *writer, qd_digest *digest, qd_error *err);
void qd_dataset_writer_release(qd_dataset_writer *writer);
