/* Where generated samples go, and what they may replace there. */
#pragma once

#include "master/export/batch.h"

typedef enum { QD_AS_PNG, QD_AS_JPG, QD_AS_NPY, QD_AS_CSV, QD_AS_FITS } qd_export_format;

/* The names of all but QD_AS_FITS, which is a file for each image, CSV for rows, and NPY for
 * sequences. */
extern const char *const qd_export_names[];

static inline bool qd_export_is_picture(qd_export_format format)
{
    return format == QD_AS_PNG || format == QD_AS_JPG;
}

typedef struct {
    const char *path; /* of a folder, or of the one file */
    qd_export_format format;
    bool overwrite;
    qd_training_data training; /* which even `overwrite` leaves alone */
    bool images;               /* which a folder of training data would take in */
    bool labelled;
    const qd_batch *batch; /* NULL if all samples go to one file */
} qd_destination;

/* The format that the path's extension names, or QD_AS_FITS if the path stands for a folder. The
 * extension of a format that cannot be written is bad input. */
bool qd_destination_named_format(const char *path, qd_export_format *format, qd_error *err);

/* The rest need a format other than QD_AS_FITS. The file that gets a sample, from 0. */
bool qd_destination_file(const qd_destination *to, int sample, qd_path *file, qd_error *err);

/* What lies beside a labelled array NAME.npy: NAME-labels.npy and NAME-classes.csv. */
typedef enum { QD_ARRAY_LABELS, QD_ARRAY_CLASSES, QD_COMPANION_COUNT } qd_companion;
bool qd_destination_companion(const qd_destination *to, qd_companion which, qd_path *file,
                              qd_error *err);

/* Changes nothing. What is in the way, and may not be replaced, is bad input. */
bool qd_destination_check(const qd_destination *to, qd_error *err);
/* After the check: makes the folders, and removes an earlier batch of pictures. */
bool qd_destination_prepare(const qd_destination *to, qd_error *err);
