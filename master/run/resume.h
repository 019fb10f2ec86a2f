/* What must stay the same for a run to go on from its checkpoint. */
#pragma once

#include "master/eval/inputs.h"
#include "master/rundir/checkpoint.h"

/* Refuses, by its key, a setting that the checkpoint cannot take. Else prepares the inputs with
 * the run's own feature extractor, and refuses other data. Release them either way. */
bool qd_resume_prepare(qd_inputs *inputs, qd_config *config, const qd_checkpoint *checkpoint,
                       const char *run_folder, qd_error *err);

/* Saves the extractor in the run folder, since another computer would train a different one. */
bool qd_resume_keep_extractor(const qd_inputs *inputs, const char *run_folder, qd_error *err);
