/* What the readers of every format share. */
#pragma once

#include "common/base/log.h"
#include "common/config/config.h"
#include "common/formats/dataset.h"

typedef enum {
    QD_ORIGIN_PICTURES,
    QD_ORIGIN_IDX, /* the images, then any labels */
    QD_ORIGIN_CIFAR,
    QD_ORIGIN_NPY,
    QD_ORIGIN_TABLE,
    QD_ORIGIN_TOY,
} qd_origin_format;

/* The files that hold a data set. Starts zeroed. */
typedef struct {
    qd_origin_format format;
    qd_path root; /* the file, folder or name that messages give */
    qd_bytes paths;
    int count;
} qd_origin;

bool qd_origin_add(qd_origin *source, const char *path, qd_error *err);
const char *qd_origin_file(const qd_origin *source, int index);
/* Its path below the root; "" if it is the root, or lies beside it. */
const char *qd_origin_name(const qd_origin *source, int index);
void qd_origin_release(qd_origin *source);

typedef struct {
    qd_dataloader_settings settings;
    qd_shape shape; /* that images must get; zero leaves it to the settings */
    qd_origin source;
    cJSON *trained;           /* for a table: the scaling of settings.generators, or NULL */
    qd_dataset_writer writer; /* a reader begins and fills it */
    cJSON *notes;             /* a list of {level, text} */
} qd_intake;

/* Keeps a line for the user, who gets it again whenever the cache stands in for the reader. */
QD_PRINTF(3) void qd_note(qd_intake *intake, qd_log_level level, const char *format, ...);

/* A bar on the terminal. The caller of the reader removes it. */
void qd_show_progress(const char *activity, size_t done, size_t total);

static inline const char *qd_plural(size_t count)
{
    return count == 1 ? "" : "s";
}
