/* A folder with a file for each sample. The files count from 1 without a gap, in the folder itself
 * or in each class's subfolder, and labels.csv may list them. */
#pragma once

#include "common/base/file.h"
#include "master/export/class_choice.h"
#include "master/rundir/training_data.h"

#define QD_BATCH_LIST "labels.csv"

typedef struct {
    const char *folder, *extension;
    int count;   /* of the samples */
    int run;     /* how many in a row have one class */
    bool listed; /* whether it has a labels.csv */
    /* Those that the samples go to in turn; "" is the folder itself. */
    char (*subfolders)[NAME_MAX + 1];
    int subfolder_count;
} qd_batch;

/* Fills in the rest from the first four fields. Warns of a class whose name no folder can have.
 * Release the batch whether or not this succeeds. */
bool qd_batch_arrange(qd_batch *batch, const qd_class_choice *classes, qd_error *err);
void qd_batch_release(qd_batch *batch);

/* The file of a sample, from 0. */
bool qd_batch_file(const qd_batch *batch, int sample, qd_path *file, qd_error *err);
/* Appends a sample's line to labels.csv, after the header if it is the first. */
void qd_batch_list(const qd_batch *batch, int sample, const char *class_name, bool exact,
                   FILE *out);

/* Changes nothing. What is in the way, and may not be replaced, is bad input. */
bool qd_batch_check(const qd_batch *batch, bool overwrite, qd_training_data training,
                    qd_error *err);
/* After the check: makes the folders, and with `overwrite` removes an earlier batch. */
bool qd_batch_prepare(const qd_batch *batch, bool overwrite, qd_error *err);
