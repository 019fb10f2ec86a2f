/* history/iteration-N: the generators of a run on pictures, at about ten evenly spaced iterations.
 * Each is an ordinary mixture folder with a best.json, which qd_kept_mixture_read reads. */
#pragma once

#include "common/formats/dataset.h"
#include "master/rundir/best.h"

#define QD_HISTORY "history"
/* For fnmatch, with FNM_EXTMATCH. */
#define QD_MILESTONE_NAMES QD_HISTORY "/iteration-[1-9]*([0-9])"

/* Only a run that is extended would have more. */
enum { QD_MOST_MILESTONES = 16 };

/* The iterations between two of them; 0 for a run that keeps none. It depends on no timing. */
int qd_milestone_period(const qd_config *config, const qd_dataset *data);

static inline bool qd_is_milestone(const qd_config *config, int period, int iteration)
{
    return period && (iteration % period == 0 || iteration == config->trainer.n_iterations);
}

typedef struct {
    qd_label name;   /* of its folder, from the run's */
    qd_label origin; /* the cell whose mixture it is */
    int iteration;
} qd_milestone;

/* Gives those that are whole, the latest first, and returns their number. */
int qd_milestones_list(const char *run_folder, qd_milestone list[QD_MOST_MILESTONES]);

/* Keeps the mixture of the record's cell, or once there are regions the whole grid's, from a
 * checkpoint of the record's iteration that has all its parts. If something of a user's has the
 * name, that stays, with a warning. */
bool qd_milestone_save(const char *run_folder, const qd_checkpoint *checkpoint,
                       const qd_cell_metrics *record, const qd_config *config, qd_error *err);
/* Removes any draft and those after that iteration, and then the most crowded beyond the limit. */
bool qd_milestones_prune(const char *run_folder, int last, qd_error *err);
/* While a copy of the run has too many, removes those that the run has given up. */
bool qd_milestones_prune_copy(const char *copy, const char *run_folder, qd_error *err);
