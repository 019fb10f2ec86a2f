/* A set of like jobs, numbered from 0, and what a scheduler's adapter says about running them. */
#pragma once

#include "common/base/bytes.h"
#include "common/config/launcher.h"
#include "master/launchers/demand.h"

typedef enum { QD_JOB_WAITING, QD_JOB_RUNNING, QD_JOB_ENDED } qd_job_phase;

typedef struct {
    qd_job_phase phase;
    char state[400]; /* in the scheduler's words, with its reason */
    off_t log_start; /* what lies before is from earlier runs */
} qd_job;

typedef struct {
    const qd_launcher_settings *settings;
    const char *noun; /* what a job is; job N logs to NOUN-N.log */
    qd_path logs;     /* an absolute path */
    int count;
    int at_once;             /* 0 is all */
    const char *body;        /* Bash, which finds the job's number in $index */
    const char *const *args; /* under Swarm, the client's flags in place of a body */
    qd_demand demand;        /* of each job, for HTCondor */
} qd_job_spec;

/* The commands are for /bin/sh. They find the set's unique $name, its $noun, the folder for its
 * $logs, and its private $folder, which holds job.sh and the adapter's own file. */
typedef struct {
    const char *title;
    bool queues;        /* jobs may wait for hours, and then start */
    bool limits_itself; /* it takes all jobs at once, and heeds at_once */
    bool shows_output;  /* of a job, on a terminal */
    const char *index;  /* how job.sh learns its number; NULL if there is no job.sh */
    void (*write_head)(const qd_job_spec *spec, qd_bytes *out); /* of job.sh; optional */
    const char *file;                                           /* optional */
    void (*write_file)(const qd_job_spec *spec, qd_bytes *out);
    const char *functions; /* shell functions for the commands; optional */
    void (*write_before_start)(const qd_job_spec *spec, qd_bytes *out); /* optional */
    const char *start;    /* starts the jobs from $first to $last */
    const char *query;    /* prints "NUMBER STATE [REASON]" for each job that it knows */
    const char *farewell; /* runs once before the cancelling; optional */
    const char *cancel;   /* ends all, and is repeated while anything is left */
    const char *left;     /* prints what is left, and fails if it cannot tell */
    const char *const *running, *const *ended; /* states; any other is waiting */
} qd_scheduler;

extern const qd_scheduler qd_slurm, qd_condor, qd_tmux, qd_swarm;

/* NULL for a type that has none. */
const qd_scheduler *qd_scheduler_for(qd_launcher_type type);

/* Appends a submit file's requests for `clients` clients in one slot, and the user's own lines. The
 * demand is the slot's. */
void qd_condor_write_requests(const qd_launcher_settings *settings, int clients, qd_demand demand,
                              qd_bytes *out);
/* Logs what is asked for by estimate, and which of the absolute paths a job is unlikely to see. The
 * list ends with NULL. */
void qd_condor_advise(const qd_launcher_settings *settings, qd_demand demand,
                      const char *const *paths);

/* Appends the first line of a job's script. Set-up lines may need what a login defines. */
void qd_script_write_interpreter(const qd_launcher_settings *settings, qd_bytes *out);
/* Appends the user's set-up lines. The first that fails ends the script. */
void qd_script_write_setup(const qd_launcher_settings *settings, qd_bytes *out);
/* Appends lines that give a job the master's working directory, paths and cache. */
bool qd_script_write_surroundings(const qd_launcher_settings *settings, qd_bytes *out,
                                  qd_error *err);

/* Replaces `summary` by one such as "2 running, 2 pending (Resources)"; true if that is news. */
bool qd_jobs_summarise(const qd_job *jobs, int count, qd_bytes *summary);
/* Appends what each job asks for, such as " (2 CPUs, 1 GPU, 4096 MB, 1h)", or nothing. */
void qd_resources_describe(const qd_launcher_settings *settings, qd_bytes *out);
