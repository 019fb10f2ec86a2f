/* best/ once a run's cells have turned to their regions. */
#pragma once

#include "master/rundir/best.h"

#define QD_BEFORE_REGIONS "before-regions"

/* Makes best/ the whole grid's mixture of each cell's best generator in the checkpoint, unless the
 * best mixture of the shared iterations scores better against the reference, which is that of all
 * the data. That one is kept as before-regions/, so the choice does not depend on when checkpoints
 * fall. */
bool qd_best_of_regions_install(const char *run_folder, const qd_checkpoint *checkpoint,
                                const qd_config *config, const qd_reference *reference,
                                qd_error *err);
