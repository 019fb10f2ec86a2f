/* best/ of a run with regions: the whole grid's mixture, of each cell's best generator. */
#pragma once

#include "master/rundir/best.h"

/* Writes it from the checkpoint's states alone, so it does not depend on when checkpoints fall. Its
 * score is against the reference, which is that of all the data. */
bool qd_best_of_regions_install(const char *run_folder, const qd_checkpoint *checkpoint,
                                const qd_config *config, const qd_reference *reference,
                                qd_error *err);
