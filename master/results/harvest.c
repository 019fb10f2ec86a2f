#include "master/results/harvest.h"

#include "common/base/clock.h"
#include "master/checkpoint/best.h"
#include "master/results/folder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A state holds each individual's weights, two moments and an average. */
enum { MOST_SECTIONS = 4, HOPELESS_ITERATIONS = 3 };

bool qd_harvest_init(qd_harvest *harvest, const char *folder, const qd_config *config,
                     const qd_net nets[QD_ROLE_COUNT], qd_checkpoint *saved, qd_error *err)
{
    qd_grid grid = qd_grid_of(config);
    size_t pair_bytes = sizeof(float) * (nets[QD_GENERATOR].words + nets[QD_DISCRIMINATOR].words);
    *harvest = (qd_harvest){
        .folder = folder,
        .grid = grid,
        .owners = qd_alloc(grid.cells, sizeof *harvest->owners, err),
        .marks = qd_alloc(grid.cells, sizeof *harvest->marks, err),
        .part_size_limit =
            config->trainer.population_size * (MOST_SECTIONS * pair_bytes + QD_MAX_JSON_BYTES),
        .progress.iterations = config->trainer.n_iterations,
        .saved = *saved,
        .earlier = INT32_MAX,
    };
    *saved = (qd_checkpoint){0};
    return harvest->owners && harvest->marks &&
           qd_metrics_init(&harvest->metrics, folder, grid, err) &&
           qd_harvest_rewind(harvest, false, err);
}

void qd_harvest_release(qd_harvest *harvest)
{
    qd_metrics_release(&harvest->metrics);
    qd_checkpoint_release(&harvest->saved);
    qd_checkpoint_release(&harvest->next);
    free(harvest->owners);
    free(harvest->marks);
    *harvest = (qd_harvest){0};
}

bool qd_harvest_rewind(qd_harvest *harvest, bool verify, qd_error *err)
{
    qd_checkpoint *saved = &harvest->saved;
    qd_checkpoint_release(&harvest->next);
    if (!qd_checkpoint_abandon(harvest->folder, err) ||
        (verify && !qd_checkpoint_find(saved, harvest->folder, err)))
        return false;
    int done = QD_MAX(saved->iteration, 0);
    memset(harvest->marks, 0, harvest->grid.cells * sizeof *harvest->marks);
    harvest->diverged_iterations = 0;
    qd_progress_init(&harvest->progress, done, harvest->progress.iterations, qd_now_ms());
    return qd_metrics_rewind(&harvest->metrics, done, err);
}

static bool diverged(const qd_record *record)
{
    return !isfinite(record->figures[QD_LOSS] + record->figures[QD_LOSS + 1]);
}

static bool take_iteration(qd_harvest *harvest, const qd_record *all, qd_error *err)
{
    double best_fid = NAN;
    bool all_diverged = true;
    for (int cell = 0; cell < harvest->grid.cells; cell++) {
        best_fid = fmin(best_fid, all[cell].figures[QD_FID]);
        all_diverged &= diverged(&all[cell]);
    }
    if (!qd_metrics_flush(&harvest->metrics, err))
        return false;
    qd_progress *progress = &harvest->progress;
    qd_progress_advance(progress, best_fid, qd_now_ms());
    harvest->diverged_iterations = all_diverged ? harvest->diverged_iterations + 1 : 0;
    return harvest->diverged_iterations < QD_MIN(HOPELESS_ITERATIONS, progress->iterations) ||
           qd_fail(err,
                   "every cell's training has ended in NaN since iteration %d. Lower "
                   "trainer.params.default_adam_learning_rate, or try another network.loss",
                   progress->done + 1 - harvest->diverged_iterations);
}

bool qd_harvest_record(qd_harvest *harvest, const qd_record *record, int keep, qd_error *err)
{
    if (!harvest->warned_of_divergence && diverged(record)) {
        harvest->warned_of_divergence = true;
        qd_warn(
            "%s diverged in iteration %d, and kept its earlier networks; if that goes on, lower "
            "trainer.params.default_adam_learning_rate",
            qd_grid_label(harvest->grid, "cell", record->cell).text, record->iteration);
    }
    struct qd_cell_marks *marks = &harvest->marks[record->cell];
    if (marks->last.iteration == keep)
        marks->kept = marks->last;
    marks->last = *record;
    if (!qd_metrics_add(&harvest->metrics, record, err))
        return false;
    for (const qd_record *all; (all = qd_metrics_complete(&harvest->metrics));)
        if (!take_iteration(harvest, all, err))
            return false;
    return true;
}

bool qd_harvest_part(qd_harvest *harvest, int cell, int part, const qd_bytes *body, qd_error *err)
{
    return (harvest->next.weights ||
            qd_checkpoint_begin(&harvest->next, harvest->folder, harvest->grid, err)) &&
           qd_checkpoint_add(&harvest->next, harvest->grid, part, cell, body, err);
}

static bool consider_as_best(const qd_harvest *harvest, const qd_config *config, qd_error *err)
{
    int iteration = harvest->saved.iteration;
    qd_score *scores = qd_alloc(harvest->grid.cells, sizeof *scores, err);
    for (int cell = 0; scores && cell < harvest->grid.cells; cell++) {
        const struct qd_cell_marks *marks = &harvest->marks[cell];
        const qd_record *record = marks->last.iteration == iteration ? &marks->last : &marks->kept;
        const double *figures = record->figures;
        scores[cell] = iteration && record->iteration == iteration
                           ? (qd_score){figures[QD_FID], NAN, figures[QD_INCEPTION_SCORE]}
                           : (qd_score){NAN, NAN, NAN};
    }
    bool ok = scores && qd_best_consider(harvest->folder, &harvest->saved, config, scores, err);
    free(scores);
    return ok;
}

bool qd_harvest_seal(qd_harvest *harvest, int iteration, const qd_config *config, qd_error *err)
{
    int earlier = harvest->saved.iteration;
    if (!qd_path_sync(harvest->metrics.path.text, err) ||
        !qd_checkpoint_seal(&harvest->next, harvest->folder, iteration, config, err))
        return false;
    qd_checkpoint_release(&harvest->saved);
    harvest->saved = harvest->next;
    harvest->next = (qd_checkpoint){0};
    harvest->earlier = earlier;
    if (!consider_as_best(harvest, config, err) ||
        (!qd_backup_is_busy(harvest->backup) &&
         !qd_checkpoints_prune(harvest->folder, iteration, earlier, err)))
        return false;
    qd_backup_start(harvest->backup, iteration);
    return true;
}

bool qd_harvest_finish_backup(qd_harvest *harvest, qd_error *err)
{
    while (qd_backup_is_busy(harvest->backup))
        qd_sleep_ms(10);
    return (harvest->earlier >= harvest->saved.iteration ||
            qd_checkpoints_prune(harvest->folder, harvest->saved.iteration, harvest->earlier,
                                 err)) &&
           qd_backup_finish(harvest->backup, harvest->saved.iteration, err);
}

qd_label qd_network_file_name(qd_grid grid, qd_role role, int cell)
{
    return qd_part_file_name(grid, (int)role, cell);
}

bool qd_harvest_network_path(const qd_harvest *harvest, qd_role role, int cell, qd_path *path,
                             qd_error *err)
{
    return qd_path_format(path, err, "%s/%s/%s", harvest->folder,
                          qd_grid_label(harvest->grid, "cell", cell).text,
                          qd_network_file_name(harvest->grid, role, cell).text);
}

bool qd_harvest_place_networks(qd_harvest *harvest, qd_error *err)
{
    qd_grid grid = harvest->grid;
    harvest->weights = harvest->saved.weights;
    bool ok = qd_run_folder_clear(harvest->folder, QD_CLEAR_MIXTURES, err);
    for (int i = 0; ok && i < grid.cells * QD_ROLE_COUNT; i++) {
        int cell = i / QD_ROLE_COUNT, role = i % QD_ROLE_COUNT;
        qd_path folder, from, to;
        ok = qd_path_format(&folder, err, "%s/%s", harvest->folder,
                            qd_grid_label(grid, "cell", cell).text) &&
             qd_folder_make(folder.text, err) &&
             qd_checkpoint_path(&harvest->saved, grid, role, cell, &from, err) &&
             qd_harvest_network_path(harvest, role, cell, &to, err) &&
             qd_file_copy(from.text, to.text, err);
    }
    return ok;
}
