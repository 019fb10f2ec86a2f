/* runs.sqlite in an output folder: a copy of what its run folders say. */
#pragma once

#include "master/rundir/summary.h"

#define QD_INDEX_FILE "runs.sqlite"

typedef struct qd_index qd_index;

/* Makes the folder and the file if need be. */
qd_index *qd_index_open(const char *output_dir, qd_error *err);
/* Accepts NULL. */
void qd_index_close(qd_index *index);

/* Adds the run, or replaces what is known of its folder. Its history must have been read. */
bool qd_index_record(qd_index *index, const qd_run_summary *run, qd_error *err);
/* Reads the folders of the runs that are listed as running, whose masters may have been killed. */
bool qd_index_catch_up(qd_index *index, qd_error *err);
/* Reads every run folder that is below the output folder or already listed, and drops the runs
 * whose folders are gone. A damaged index is set aside. */
bool qd_index_rebuild(const char *output_dir, qd_error *err);

/* Every run as an object of key: text, oldest first. The keys are the columns of the table `runs`,
 * the result's iteration and further scores, and the dotted settings. */
cJSON *qd_index_list(qd_index *index, qd_error *err);
