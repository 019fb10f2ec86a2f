/* metrics.csv. Records come in any order between cells; whole iterations are appended in order. */
#pragma once

#include "common/grid/grid.h"
#include "common/wire/record.h"

typedef struct {
    qd_grid grid;
    qd_path path;
    FILE *file;
    int written;      /* iterations */
    qd_bytes waiting; /* the records of the iterations after those, a whole grid each */
} qd_metrics;

/* Opens or makes the file; rewind it before adding. Release it whether or not this succeeds. */
bool qd_metrics_init(qd_metrics *metrics, const char *folder, qd_grid grid, qd_error *err);
void qd_metrics_release(qd_metrics *metrics);

/* Cuts the file back to the end of that iteration, and forgets all later records. */
bool qd_metrics_rewind(qd_metrics *metrics, int iteration, qd_error *err);

/* A record for a place that is taken or written is bad input. */
bool qd_metrics_add(qd_metrics *metrics, const qd_record *record, qd_error *err);
/* The next iteration's records[cells] if all have come, else NULL. */
const qd_record *qd_metrics_complete(const qd_metrics *metrics);
/* Writes that iteration, and forgets it. */
bool qd_metrics_flush(qd_metrics *metrics, qd_error *err);
