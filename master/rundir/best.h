/* The two mixtures that outlast later iterations, as ordinary mixture folders with a best.json:
 * best/, the best-scoring of any cell and iteration, and previous/, the result that a run had
 * before it was extended. */
#pragma once

#include "common/protocol/metrics_row.h"
#include "master/rundir/checkpoint.h"

#define QD_BEST "best"
#define QD_PREVIOUS "previous"

typedef struct {
    int iteration;   /* of its networks; QD_NO_ITERATION if the folder is absent */
    qd_label origin; /* the mixture that it was then: a cell's, or the ensemble */
    qd_score score;  /* on the features that guide the run */
    int chosen_at;   /* of previous/: the iterations that the run had when it finished with it; else
                        -1 */
    bool milestone;  /* it was written for history/ */
} qd_kept_mixture;

qd_kept_mixture qd_kept_mixture_read(const char *run_folder, const char *name);

/* In the place of a cell: the mixture in which every cell has the same weight. */
enum { QD_WHOLE_GRID = -1 };

/* Gives an empty draft of the run's mixture of that name. */
bool qd_kept_mixture_begin(qd_path *draft, const char *run_folder, const char *name,
                           const qd_config *config, qd_error *err);
bool qd_kept_mixture_copy(const char *draft, const qd_checkpoint *checkpoint, qd_grid grid,
                          qd_role role, int cell, qd_error *err);
/* Once the draft has its networks. The weights are those of the cell's neighbourhood, and members
 * without weight are left out. */
bool qd_kept_mixture_finish(const char *draft, qd_grid grid, int cell, const double *weights,
                            qd_kept_mixture about, qd_error *err);
/* The last two steps, for a cell's mixture in the checkpoint. A milestone gets no
 * discriminators. */
bool qd_kept_mixture_fill(const char *draft, const qd_checkpoint *checkpoint, qd_grid grid,
                          int cell, qd_kept_mixture about, qd_error *err);

/* A new best/ comes from a client in parts: the weights, then each member's networks. */
int qd_best_part_count(qd_grid grid);
/* The entry of qd_part_names, and the member's place in the neighbourhood. */
int qd_best_part_kind(int part, int *member);

typedef struct {
    qd_cell_metrics record; /* which mixture; its iteration is 0 if there is none */
    double weights[QD_MAX_NEIGHBOURHOOD];
} qd_best_draft;

/* Takes them in order. What a client should not have sent is bad input. */
bool qd_best_add(qd_best_draft *draft, const char *run_folder, const qd_config *config, int part,
                 const qd_bytes *body, qd_error *err);
/* A draft from the first cell's mixture, for a run that has no score yet. */
bool qd_best_draft_unscored(const char *run_folder, const qd_checkpoint *checkpoint,
                            const qd_config *config, qd_error *err);
/* Makes a whole draft best/, if the checkpoint of iteration `saved` covers it, and removes any
 * other. So a master that is killed just after a checkpoint loses none. */
bool qd_best_install(const char *run_folder, int saved, const qd_config *config, qd_error *err);

/* False if previous/ holds a mixture that a user put there. */
bool qd_previous_is_own(const char *run_folder);
/* Copies one of the run's mixtures to a kept one. One that cannot be read is bad input. */
bool qd_kept_mixture_duplicate(const char *run_folder, const char *from, const char *to,
                               qd_kept_mixture about, const qd_config *config, qd_error *err);
