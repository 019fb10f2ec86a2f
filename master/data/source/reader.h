/* What the readers of every format share. */
#pragma once

#include "common/base/log.h"
#include "common/config/config.h"
#include "common/formats/dataset.h"

typedef enum {
    QD_FORMAT_PICTURES,
    QD_FORMAT_IDX, /* the images, then any labels */
    QD_FORMAT_CIFAR,
    QD_FORMAT_NPY,
    QD_FORMAT_TABLE,
    QD_FORMAT_TOY,
} qd_data_files_format;

typedef struct {
    char *path;                  /* in an archive, as if that were a folder */
    size_t member, offset, size; /* its index in an archive, and its place once unpacked */
    bool dropped;                /* only within qd_data_files_keep */
} qd_data_file;

/* The files that hold a data set. Starts zeroed but for `basic`. */
typedef struct {
    bool basic; /* only the pictures of dataloader.formats: basic are looked for */
    qd_data_files_format format;
    qd_path root; /* the file, folder or name that messages give */
    qd_bytes files;
    int count;
    qd_bytes others;     /* a phrase such as "2 .svg, 1 .txt" for the files that are not read */
    qd_bytes manifest;   /* the text of a dataset.json in the root of pictures */
    bool archived;       /* the root is a zip file */
    qd_mapping contents; /* of all the files, once unpacked, or of a root that is the only one */
} qd_data_files;

enum { QD_HIGHEST_LABEL = 1000000 };

/* What held-out folders and arrays are called, in any case. It ends with NULL. */
extern const char *const qd_held_out_words[];

bool qd_data_files_add(qd_data_files *source, const char *path, qd_error *err);
/* The test sees the source as it was before. */
void qd_data_files_keep(qd_data_files *source,
                        bool (*test)(const qd_data_files *source, int index, const void *context),
                        const void *context);
qd_data_file *qd_data_files_at(const qd_data_files *source, int index);
const char *qd_data_files_file(const qd_data_files *source, int index);
/* Its path below the root; "" if it is the root, or lies beside it. */
const char *qd_data_files_name(const qd_data_files *source, int index);
/* A file's contents, wherever they lie. Threads may share the source. */
bool qd_data_files_map(const qd_data_files *source, int index, qd_mapping *contents, qd_error *err);
void qd_data_files_unmap(const qd_data_files *source, qd_mapping *contents);
void qd_data_files_release(qd_data_files *source);

typedef struct {
    qd_dataloader_settings settings;
    qd_shape shape; /* that images must get, with `trained`; zero leaves both to the settings */
    qd_data_files source;
    bool one_hot;   /* whether a table is to be encoded so */
    cJSON *trained; /* the scaling that networks have for this data, or NULL */
    qd_bytes trained_text;
    qd_dataset_writer writer; /* a reader begins and fills it */
    cJSON *label_names;       /* a text for each label from 0; without, they go by their numbers */
    cJSON *class_names;       /* those of the labels that occur, once the data is loaded */
    cJSON *notes;             /* a list of {level, text} */
} qd_reader;

/* Keeps a line for the user, who gets it again whenever the cache stands in for the reader. */
QD_PRINTF(3) void qd_note(qd_reader *reader, qd_log_level level, const char *format, ...);

/* A bar on the terminal. The caller of the reader removes it. */
void qd_show_progress(const char *activity, size_t done, size_t total);

static inline const char *qd_plural(size_t count)
{
    return count == 1 ? "" : "s";
}
