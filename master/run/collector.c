#include "master/run/collector.h"

#include "common/base/clock.h"
#include "master/rundir/folder.h"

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
        .config = config,
        .part_size_limit =
            config->trainer.population_size * (MOST_SECTIONS * pair_bytes + QD_MAX_JSON_BYTES),
        .progress = {config->trainer.n_iterations, .criterion = config->score.type,
                     .best = QD_NO_SCORE},
        .saved = *saved,
        .earlier = INT32_MAX,
    };
    *saved = (qd_checkpoint){0};
    return harvest->owners && qd_metrics_init(&harvest->metrics, folder, grid, err) &&
           qd_harvest_rewind(harvest, false, err);
}

void qd_harvest_release(qd_harvest *harvest)
{
    qd_metrics_release(&harvest->metrics);
    qd_checkpoint_release(&harvest->saved);
    qd_checkpoint_release(&harvest->next);
    free(harvest->owners);
    *harvest = (qd_harvest){0};
}

bool qd_harvest_rewind(qd_harvest *harvest, bool verify, qd_error *err)
{
    qd_checkpoint *saved = &harvest->saved;
    qd_checkpoint_release(&harvest->next);
    if (!qd_checkpoint_abandon(harvest->folder, err) ||
        (verify && !qd_checkpoint_find(saved, harvest->folder, err)) ||
        !qd_best_install(harvest->folder, saved->iteration, harvest->config, err))
        return false;
    int done = QD_MAX(saved->iteration, 0);
    harvest->to_beat = qd_kept_mixture_read(harvest->folder, QD_BEST).score;
    harvest->leader.iteration = harvest->best.record.iteration = 0;
    harvest->diverged_iterations = 0;
    qd_progress_restart(&harvest->progress, done, qd_now_ms());
    qd_progress_note_score(&harvest->progress, harvest->to_beat);
    return qd_metrics_rewind(&harvest->metrics, done, err);
}

static bool take_iteration(qd_harvest *harvest, const qd_cell_metrics *all, int keep, qd_error *err)
{
    bool all_diverged = true;
    for (int cell = 0; cell < harvest->grid.cells; cell++) {
        if (qd_score_beats(qd_cell_metrics_score(&all[cell]), harvest->to_beat,
                           harvest->config->score.type)) {
            harvest->leader = all[cell];
            harvest->to_beat = qd_cell_metrics_score(&all[cell]);
        }
        all_diverged &= qd_cell_metrics_diverged(&all[cell]);
    }
    if (all->iteration <= keep)
        harvest->best.record = harvest->leader;
    if (!qd_metrics_flush(&harvest->metrics, err))
        return false;
    qd_progress *progress = &harvest->progress;
    qd_progress_note_score(progress, harvest->to_beat);
    qd_progress_advance(progress, qd_now_ms());
    harvest->diverged_iterations = all_diverged ? harvest->diverged_iterations + 1 : 0;
    return harvest->diverged_iterations < QD_MIN(HOPELESS_ITERATIONS, progress->iterations) ||
           qd_fail(err,
                   "every cell's training has ended in NaN since iteration %d. Lower "
                   "trainer.params.default_adam_learning_rate, or try another network.loss",
                   progress->done + 1 - harvest->diverged_iterations);
}

bool qd_harvest_record(qd_harvest *harvest, const qd_cell_metrics *record, int keep, qd_error *err)
{
    if (!harvest->warned_of_divergence && qd_cell_metrics_diverged(record)) {
        harvest->warned_of_divergence = true;
        qd_warn(
            "%s diverged in iteration %d, and kept its earlier networks; if that goes on, lower "
            "trainer.params.default_adam_learning_rate",
            qd_grid_label(harvest->grid, "cell", record->cell).text, record->iteration);
    }
    if (!qd_metrics_add(&harvest->metrics, record, err))
        return false;
    for (const qd_cell_metrics *all; (all = qd_metrics_complete(&harvest->metrics));)
        if (!take_iteration(harvest, all, keep, err))
            return false;
    return true;
}

bool qd_harvest_part(qd_harvest *harvest, int cell, int part, const qd_bytes *body, qd_error *err)
{
    return (harvest->next.weights ||
            qd_checkpoint_begin(&harvest->next, harvest->folder, harvest->grid, err)) &&
           qd_checkpoint_add(&harvest->next, harvest->grid, part, cell, body, err);
}

int qd_harvest_best_owner(const qd_harvest *harvest, int keep)
{
    const qd_cell_metrics *best = &harvest->best.record;
    return best->iteration && harvest->metrics.written >= keep ? harvest->owners[best->cell] : -1;
}

/* Training has gone on meanwhile, so the leader may be of a later iteration by now. */
static bool update_best(qd_harvest *harvest, qd_error *err)
{
    int saved = harvest->saved.iteration;
    bool unscored = !harvest->best.record.iteration &&
                    isnan(qd_score_rank(qd_kept_mixture_read(harvest->folder, QD_BEST).score,
                                        harvest->config->score.type));
    if (harvest->leader.iteration <= saved)
        harvest->leader.iteration = 0;
    harvest->best.record = harvest->leader;
    return (!unscored ||
            qd_best_draft_unscored(harvest->folder, &harvest->saved, harvest->config, err)) &&
           qd_best_install(harvest->folder, saved, harvest->config, err);
}

bool qd_harvest_seal(qd_harvest *harvest, int iteration, qd_error *err)
{
    int earlier = harvest->saved.iteration;
    if (!qd_path_sync(harvest->metrics.path.text, err) ||
        !qd_checkpoint_seal(&harvest->next, harvest->folder, iteration, harvest->config, err))
        return false;
    qd_checkpoint_release(&harvest->saved);
    harvest->saved = harvest->next;
    harvest->next = (qd_checkpoint){0};
    harvest->earlier = earlier;
    return update_best(harvest, err) &&
           (qd_backup_is_busy(harvest->backup) ||
            qd_checkpoints_prune(harvest->folder, iteration, earlier, err));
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
    bool ok = qd_run_folder_clear_mixtures(harvest->folder, harvest->config, err);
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
