/* A run's TensorBoard event file, tensorboard/events.out.tfevents.0.quadrille. */
#pragma once

#include "master/rundir/summary.h"

/* PNG files; either may be empty. */
typedef struct {
    qd_bytes generated, real;
} qd_tensorboard_images;

/* Appends what the file lacks, since TensorBoard reads it as it grows. Where the history has been
 * cut back or differs, TensorBoard is told to forget those steps first. */
bool qd_tensorboard_update(const qd_run_summary *run, const qd_tensorboard_images *pictures,
                           qd_error *err);

/* The checksum of a record's length or payload: CRC-32C, masked. */
uint32_t qd_tensorboard_checksum(const void *data, size_t size);
