/* A set of jobs under a scheduler. They end when the master does, however that happens. */
#pragma once

#include "master/clients/subprocess.h"
#include "master/launchers/jobs.h"

typedef struct {
    const qd_scheduler *scheduler;
    qd_job_spec spec;
    char name[24];
    /* Private to the user, seen by the nodes, and removed at the end. It lies beside the folder
     * that holds the logs, so that no secret is ever in a run folder. */
    qd_path folder;
    qd_job *jobs;
    int started; /* jobs that the scheduler has been given */
    qd_subprocess guardian;
    qd_path log; /* of the scheduler's commands */
    int64_t next_query_ms, query_pause_ms;
    int marks; /* files that jobs had left in the folder at the last look */
    bool query_failed;
} qd_job_array;

/* Touches nothing. The spec's pointers must last. Release it whether or not this succeeds. */
bool qd_job_array_init(qd_job_array *batch, const qd_job_spec *spec, qd_error *err);
/* Appends the files and commands that it would use. */
bool qd_job_array_describe(const qd_job_array *batch, qd_bytes *out, qd_error *err);

/* Makes the folder and the scripts. */
bool qd_job_array_prepare(qd_job_array *batch, qd_error *err);
/* Starts the jobs that may start, and brings `jobs` up to date. Call it often: it spares the
 * scheduler, and asks less often while nothing changes. */
bool qd_job_array_advance(qd_job_array *batch, qd_error *err);

/* The exit status of an ended job's script, or -1 if that left none. */
int qd_job_array_status(const qd_job_array *batch, int job);
/* Says how an ended job ended, and quotes its log. */
void qd_job_array_explain(const qd_job_array *batch, int job, char *how, size_t how_size);

/* Cancels the jobs, and waits a while for that. If the scheduler does not answer, the cancelling
 * goes on in the background. Accepts a zeroed batch. */
void qd_job_array_release(qd_job_array *batch);
