/* A cell against its own region: its score there, its best generator, and when a neighbour's
 * networks replace its own. */
#pragma once

#include "client/train/recombination.h"
#include "common/protocol/metrics_row.h"

/* Measures the regions of the cells that the client hosts. The other two need that. */
bool qd_region_references_measure(qd_context *context, const int *cells, int count, qd_error *err);

/* Scores the snapshot's moments against its region, for the record, and
 * makes its generator the best if that is so. */
bool qd_region_rate(const qd_context *context, qd_snapshot *snapshot, qd_cell_metrics *record,
                    qd_error *err);

/* The cell at `own` goes on alone, unless it is not `sound`, has collapsed, or does clearly worse
 * on its region than a neighbour. It then starts from the neighbour that does best there. */
bool qd_region_parentage(const qd_context *context, int iteration,
                         qd_snapshot *const *neighbourhood, const bool *sound, int count, int own,
                         qd_parentage *parentage, qd_error *err);
