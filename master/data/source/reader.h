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

/* The files that hold a data set. Starts zeroed. */
typedef struct {
    qd_data_files_format format;
    qd_path root; /* the file, folder or name that messages give */
    qd_bytes paths;
    int count;
} qd_data_files;

bool qd_data_files_add(qd_data_files *source, const char *path, qd_error *err);
const char *qd_data_files_file(const qd_data_files *source, int index);
/* Its path below the root; "" if it is the root, or lies beside it. */
const char *qd_data_files_name(const qd_data_files *source, int index);
void qd_data_files_release(qd_data_files *source);

typedef struct {
    qd_dataloader_settings settings;
    qd_shape shape; /* that images must get; zero leaves it to the settings */
    qd_data_files source;
    bool one_hot;   /* whether a table is to be encoded so */
    cJSON *trained; /* the scaling that networks have for this table, or NULL */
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
