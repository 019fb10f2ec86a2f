/* Reading scores.json, and the mixture that it names as the run's result. */
#pragma once

#include "common/base/file.h"
#include "common/grid/grid.h"

#include <cjson/cJSON.h>

enum { QD_SCORES_FORMAT = 1 };

/* For the caller to delete. A finished run's has a result. One that has no state, or is of a later
 * format, is bad input. */
cJSON *qd_scores_read(const char *run_folder, qd_error *err);
/* Accepts NULL. */
bool qd_scores_say(const cJSON *scores, const char *state);

/* Whether the final scores have other features or other real samples than those of training. */
bool qd_scores_are_separate(const cJSON *scores);

typedef struct {
    qd_label name;      /* of its folder in the run's; an unfinished run may not have that yet */
    const cJSON *entry; /* its scores and weights; NULL unless the run has finished */
} qd_result;

qd_result qd_result_of(const cJSON *scores);

/* The folder itself if it is a mixture's, or a run's result. Anything else is bad input, as is a
 * run that has no result yet. */
bool qd_mixture_folder_of(const char *source, qd_path *folder, qd_error *err);

/* What the master last wrote to logs/status.json, or NULL. */
cJSON *qd_status_read(const char *run_folder);
