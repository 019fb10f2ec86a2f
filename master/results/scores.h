/* scores.json, and the same results for people. */
#pragma once

#include "master/clients/roster.h"
#include "master/results/verdict.h"

typedef struct {
    const qd_inputs *inputs;
    const qd_roster *roster;
    const qd_harvest *harvest;
    const qd_verdict *verdict; /* NULL unless the run finished */
    const qd_error *failure;   /* NULL unless it failed or was interrupted */
} qd_standing;

bool qd_scores_write(const qd_standing *standing, qd_error *err);
/* For a finished run. */
void qd_scores_print(const qd_standing *standing, const qd_config *config, FILE *out);

/* The folder of a run's best mixture: the ensemble, unless a cell beat it. A run that did not
 * finish gives its best so far, and is bad input without one. */
bool qd_scores_best_mixture(const char *run_folder, qd_path *folder, qd_error *err);
