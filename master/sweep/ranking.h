/* A sweep's results as the tables of master/report/table.h. No I/O. */
#pragma once

#include "master/sweep/trials.h"

typedef struct {
    const qd_trial *first; /* of the setting's trials */
    int trials, scored;
    double mean, deviation, lowest, highest, tvd; /* NaN where too few are scored */
} qd_setting_result;

/* Best first, for free(). Settings without a score come last, and before them those that lack a
 * seed, since a failed seed may have been a bad one. */
qd_setting_result *qd_trials_rank(const qd_trials *trials, int *count, qd_error *err);
/* False if the trials were scored in different ways, so that their ranks mean nothing. */
bool qd_trials_compare(const qd_trials *trials);

/* `whole` has every digit, full keys and further columns, as a file wants them. */
cJSON *qd_ranking_table(const qd_setting_result *ranked, int count, bool whole);
cJSON *qd_trials_table(const qd_trials *trials);

const char *qd_trial_state_name(qd_trial_state state);
