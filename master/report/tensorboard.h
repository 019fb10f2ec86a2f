/* A run's TensorBoard event file, tensorboard/events.out.tfevents.0.quadrille. */
#pragma once

#include "master/rundir/summary.h"

/* PNG files; either may be empty. */
typedef struct {
    qd_bytes generated, real;
} qd_event_pictures;

/* Appends what the file lacks, since TensorBoard reads it as it grows. Where the history has been
 * cut back or differs, TensorBoard is told to forget those steps first. */
bool qd_events_update(const qd_dossier *run, const qd_event_pictures *pictures, qd_error *err);

/* The checksum of a record's length or payload: CRC-32C, masked. */
uint32_t qd_event_checksum(const void *data, size_t size);
