/* The trials that a sweep: section stands for. */
#pragma once

#include "master/launchers/job_options.h"

/* The column that names a setting's file, in a sweep over a folder of configs. */
#define QD_CONFIG_COLUMN "config"

typedef enum {
    QD_TRIAL_UNFINISHED,
    QD_TRIAL_FINISHED,
    QD_TRIAL_FAILED,
    QD_TRIAL_TIMED_OUT,
} qd_trial_state;

typedef struct {
    char name[144];       /* of its run folder; only equal configs share one */
    const cJSON *setting; /* the swept keys, each with its value as YAML */
    int64_t seed;
    qd_bytes config;      /* resolved, as YAML */
    qd_digest inputs;     /* equal for trials with the same data and extractor */
    bool local;           /* it starts clients on its own machine */
    qd_trial_state state; /* and from here on, what became of it */
    double score, tvd;    /* of its result; NaN if there is none */
    bool higher_wins;     /* the score is an inception score, not an FID */
    char features[NAME_MAX + 32], commit[64];
} qd_trial;

typedef struct {
    cJSON *settings;
    qd_trial *at; /* those of one setting are adjacent */
    int count;
} qd_trials;

/* Checks every trial's config. Settings that come to the same config count once. Release the
 * trials whether or not this succeeds. */
bool qd_trials_plan(qd_trials *trials, const qd_config *base, const qd_job_options *job_options,
                    qd_error *err);
/* The one trial that trains `setting` with sweep.final. */
bool qd_trials_plan_final(qd_trials *trials, const cJSON *setting, const qd_config *base,
                          const qd_job_options *job_options, qd_error *err);
void qd_trials_release(qd_trials *trials);
