/* metrics.csv. Records come in any order between cells; whole iterations are appended in order.
 *
 * People open that file and save it again while the run goes on. So each row goes first to
 * logs/metrics.journal, from which metrics.csv is restored. An edited file is kept beside it. */
#pragma once

#include "common/grid/grid.h"
#include "common/protocol/metrics_row.h"

#include <sys/stat.h>

typedef struct {
    qd_grid grid;
    qd_path path;  /* the journal, which is the file to sync */
    qd_path table; /* metrics.csv */
    FILE *journal;
    struct stat left; /* the table as it was last written */
    int written;      /* iterations */
    qd_bytes waiting; /* the records of the iterations after those, a whole grid each */
} qd_metrics;

/* Rewind it before adding. Release it whether or not this succeeds. */
bool qd_metrics_init(qd_metrics *metrics, const char *folder, qd_grid grid, qd_error *err);
void qd_metrics_release(qd_metrics *metrics);

/* Cuts both files back to the end of that iteration, and forgets all later records. */
bool qd_metrics_rewind(qd_metrics *metrics, int iteration, qd_error *err);

/* A record for a place that is taken or written is bad input. */
bool qd_metrics_add(qd_metrics *metrics, const qd_cell_metrics *record, qd_error *err);
/* The next iteration's records[cells] if all have come, else NULL. */
const qd_cell_metrics *qd_metrics_complete(const qd_metrics *metrics);
/* Writes that iteration, and forgets it. */
bool qd_metrics_flush(qd_metrics *metrics, qd_error *err);

/* Undoes an edit that came after the last iteration. No rows may be written meanwhile. */
bool qd_metrics_restore(const char *folder, qd_error *err);
