/* A trial's run folder, as the sweep writes and reads it. */
#pragma once

#include "master/sweep/trials.h"

/* Within the run folder. */
#define QD_TRIAL_CONFIG "logs/trial.yml"

/* Writes the trial's config, and logs/trial.json with its setting and the code's version. */
bool qd_trial_save(const qd_trial *trial, const char *sweep_folder, qd_error *err);
/* Takes in what the folder says of the trial. Unless that has finished, its state stays. */
void qd_trial_read(qd_trial *trial, const char *sweep_folder);
