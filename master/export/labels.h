/* The files beside generated samples that give their classes: a batch's labels.csv, or an array's
 * labels and the classes' names. */
#pragma once

#include "master/export/destination.h"

/* Starts zeroed. */
typedef struct {
    const qd_destination *to;
    const qd_class_choice *classes;
    bool exact_texts;
    qd_atomic_file drafts[QD_COMPANION_COUNT];
} qd_label_writer;

/* With its first three fields set, and for that many samples. These do nothing for a destination
 * that has no such files. Discard the writer whether or not they succeed. */
bool qd_label_writer_open(qd_label_writer *writer, int count, qd_error *err);
void qd_label_writer_add(const qd_label_writer *writer, int sample, int label);
bool qd_label_writer_commit(qd_label_writer *writer, qd_error *err);
void qd_label_writer_discard(qd_label_writer *writer);
