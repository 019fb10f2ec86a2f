#include "master/run/collector.h"

#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/grid/regions.h"
#include "master/rundir/best_of_regions.h"
#include "master/rundir/folder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A state holds each individual's weights, two moments and an average. */
enum { MOST_SECTIONS = 4, HOPELESS_ITERATIONS = 3 };

bool qd_collector_init(qd_collector *collector, const char *folder, const qd_config *config,
                       const qd_net nets[QD_ROLE_COUNT], const qd_reference *reference,
                       qd_checkpoint *saved, qd_error *err)
{
    qd_grid grid = qd_grid_of(config);
    size_t pair_bytes = sizeof(float) * (nets[QD_GENERATOR].words + nets[QD_DISCRIMINATOR].words);
    *collector = (qd_collector){
        .folder = folder,
        .grid = grid,
        .owners = qd_alloc(grid.cells, sizeof *collector->owners, err),
        .config = config,
        .reference = reference,
        .part_size_limit =
            config->trainer.population_size * (MOST_SECTIONS * pair_bytes + QD_MAX_JSON_BYTES),
        .progress = {config->trainer.n_iterations, .criterion = config->score.type,
                     .best = QD_NO_SCORE},
        .saved = *saved,
        .earlier = INT32_MAX,
    };
    if (qd_has_regions(config)) /* the best generator, and two sets of moments */
        collector->part_size_limit +=
            pair_bytes + QD_MAX_JSON_BYTES + 2 * qd_moments_bytes(reference->moments);
    *saved = (qd_checkpoint){0};
    return collector->owners && qd_metrics_init(&collector->metrics, folder, grid, err) &&
           qd_collector_rewind(collector, false, err);
}

void qd_collector_release(qd_collector *collector)
{
    qd_metrics_release(&collector->metrics);
    qd_checkpoint_release(&collector->saved);
    qd_checkpoint_release(&collector->next);
    free(collector->owners);
    *collector = (qd_collector){0};
}

static bool install_best(qd_collector *collector, qd_error *err)
{
    const qd_checkpoint *saved = &collector->saved;
    if (!qd_best_install(collector->folder, saved->iteration, collector->config, err))
        return false;
    if (!qd_trains_on_region(collector->config, saved->iteration))
        return true;
    if (!qd_best_of_regions_install(collector->folder, saved, collector->config,
                                    collector->reference, err))
        return false;
    qd_progress_note_score(&collector->progress,
                           qd_kept_mixture_read(collector->folder, QD_BEST).score);
    return true;
}

bool qd_collector_rewind(qd_collector *collector, bool verify, qd_error *err)
{
    qd_checkpoint *saved = &collector->saved;
    qd_checkpoint_release(&collector->next);
    if (!qd_checkpoint_abandon(collector->folder, err) ||
        (verify && !qd_checkpoint_find(saved, collector->folder, err)) ||
        !install_best(collector, err) ||
        !qd_milestones_prune(collector->folder, saved->iteration, err))
        return false;
    int done = QD_MAX(saved->iteration, 0);
    collector->to_beat = qd_kept_mixture_read(collector->folder, QD_BEST).score;
    collector->leader.iteration = collector->best.record.iteration = 0;
    memset(collector->milestones, 0, sizeof collector->milestones);
    collector->diverged_iterations = 0;
    qd_progress_restart(&collector->progress, done, qd_now_ms());
    qd_progress_note_score(&collector->progress, collector->to_beat);
    return qd_metrics_rewind(&collector->metrics, done, err);
}

/* Without scores it is the first cell's. */
static void note_milestone(qd_collector *collector, const qd_cell_metrics *all)
{
    const qd_cell_metrics *best = all;
    for (int cell = 1; cell < collector->grid.cells; cell++)
        if (qd_score_beats(qd_cell_metrics_score(&all[cell]), qd_cell_metrics_score(best),
                           collector->config->score.type))
            best = &all[cell];
    collector->milestones[collector->milestones[0].iteration != 0] = *best;
}

/* A client's cells then each take steps, but use its threads better than one GAN does. */
static void expect_regions(qd_collector *collector)
{
    int hosted = 0;
    for (int cell = 0; cell < collector->grid.cells; cell++)
        hosted += collector->owners[cell] == collector->owners[0];
    collector->progress.slower_after = collector->config->grid.shared_iterations;
    collector->progress.slowdown = 1 + (hosted - 1) * 2 / 3.0;
}

static bool take_iteration(qd_collector *collector, const qd_cell_metrics *all, int keep,
                           qd_error *err)
{
    bool all_diverged = true;
    for (int cell = 0; cell < collector->grid.cells; cell++) {
        /* A score on a region says nothing of the whole data. */
        if (!qd_trains_on_region(collector->config, all->iteration) &&
            qd_score_beats(qd_cell_metrics_score(&all[cell]), collector->to_beat,
                           collector->config->score.type)) {
            collector->leader = all[cell];
            collector->to_beat = qd_cell_metrics_score(&all[cell]);
        }
        all_diverged &= qd_cell_metrics_diverged(&all[cell]);
    }
    if (all->iteration <= keep)
        collector->best.record = collector->leader;
    if (qd_is_milestone(collector->config, collector->milestone_period, all->iteration))
        note_milestone(collector, all);
    if (!qd_metrics_flush(&collector->metrics, err))
        return false;
    qd_progress *progress = &collector->progress;
    if (qd_starts_as_one_gan(collector->config))
        expect_regions(collector);
    qd_progress_note_score(progress, collector->to_beat);
    qd_progress_advance(progress, qd_now_ms());
    if (!qd_trains_on_region(collector->config, all->iteration) &&
        qd_trains_on_region(collector->config, all->iteration + 1) &&
        all->iteration < progress->iterations)
        qd_info("the cells turn to their regions; the best score now follows the checkpoints");
    collector->diverged_iterations = all_diverged ? collector->diverged_iterations + 1 : 0;
    return collector->diverged_iterations < QD_MIN(HOPELESS_ITERATIONS, progress->iterations) ||
           qd_fail(err,
                   "every cell's training has ended in NaN since iteration %d. Lower "
                   "trainer.params.default_adam_learning_rate, or try another network.loss",
                   progress->done + 1 - collector->diverged_iterations);
}

bool qd_collector_record(qd_collector *collector, const qd_cell_metrics *record, int keep,
                         qd_error *err)
{
    if (!collector->warned_of_divergence && qd_cell_metrics_diverged(record)) {
        collector->warned_of_divergence = true;
        qd_warn(
            "%s diverged in iteration %d, and kept its earlier networks; if that goes on, lower "
            "trainer.params.default_adam_learning_rate",
            qd_grid_label(collector->grid, "cell", record->cell).text, record->iteration);
    }
    if (!qd_metrics_add(&collector->metrics, record, err))
        return false;
    for (const qd_cell_metrics *all; (all = qd_metrics_complete(&collector->metrics));)
        if (!take_iteration(collector, all, keep, err))
            return false;
    return true;
}

bool qd_collector_part(qd_collector *collector, int cell, int part, const qd_bytes *body,
                       qd_error *err)
{
    return (collector->next.weights ||
            qd_checkpoint_begin(&collector->next, collector->folder, collector->grid, err)) &&
           qd_checkpoint_add(&collector->next, collector->grid, part, cell, body, err);
}

int qd_collector_best_owner(const qd_collector *collector, int keep)
{
    const qd_cell_metrics *best = &collector->best.record;
    return best->iteration && collector->metrics.written >= keep ? collector->owners[best->cell]
                                                                 : -1;
}

/* Training has gone on meanwhile, so the leader may be of a later iteration by now. */
static bool update_best(qd_collector *collector, qd_error *err)
{
    int saved = collector->saved.iteration;
    bool unscored = !qd_trains_on_region(collector->config, saved) &&
                    !collector->best.record.iteration &&
                    isnan(qd_score_rank(qd_kept_mixture_read(collector->folder, QD_BEST).score,
                                        collector->config->score.type));
    if (collector->leader.iteration <= saved)
        collector->leader.iteration = 0;
    collector->best.record = collector->leader;
    return (!unscored ||
            qd_best_draft_unscored(collector->folder, &collector->saved, collector->config, err)) &&
           install_best(collector, err);
}

/* This goes before the checkpoint, so that a master that is killed in between writes it again. */
static bool save_milestone(qd_collector *collector, int iteration, qd_error *err)
{
    qd_cell_metrics record = collector->milestones[0];
    if (!record.iteration || record.iteration != iteration)
        return true;
    collector->milestones[0] = collector->milestones[1];
    collector->milestones[1].iteration = 0;
    return qd_milestone_save(collector->folder, &collector->next, &record, collector->config,
                             err) &&
           qd_milestones_prune(collector->folder, iteration, err);
}

bool qd_collector_seal(qd_collector *collector, int iteration, qd_error *err)
{
    int earlier = collector->saved.iteration;
    if (!qd_path_sync(collector->metrics.path.text, err) ||
        !save_milestone(collector, iteration, err) ||
        !qd_checkpoint_seal(&collector->next, collector->folder, iteration, collector->config, err))
        return false;
    qd_checkpoint_release(&collector->saved);
    collector->saved = collector->next;
    collector->next = (qd_checkpoint){0};
    collector->earlier = earlier;
    return update_best(collector, err) &&
           (qd_backup_is_busy(collector->backup) ||
            qd_checkpoints_prune(collector->folder, iteration, earlier, err));
}

bool qd_collector_finish_backup(qd_collector *collector, qd_error *err)
{
    while (qd_backup_is_busy(collector->backup))
        qd_sleep_ms(10);
    return (collector->earlier >= collector->saved.iteration ||
            qd_checkpoints_prune(collector->folder, collector->saved.iteration, collector->earlier,
                                 err)) &&
           qd_backup_finish(collector->backup, collector->saved.iteration, err);
}

qd_label qd_network_file_name(qd_grid grid, qd_role role, int cell)
{
    return qd_part_file_name(grid, (int)role, cell);
}

bool qd_collector_network_path(const qd_collector *collector, qd_role role, int cell, qd_path *path,
                               qd_error *err)
{
    return qd_path_format(path, err, "%s/%s/%s", collector->folder,
                          qd_grid_label(collector->grid, "cell", cell).text,
                          qd_network_file_name(collector->grid, role, cell).text);
}

static bool place_cell(void *context, int cell, int worker, qd_error *err)
{
    (void)worker;
    const qd_collector *collector = context;
    qd_path folder, from, to;
    bool ok = qd_path_format(&folder, err, "%s/%s", collector->folder,
                             qd_grid_label(collector->grid, "cell", cell).text) &&
              qd_folder_make(folder.text, err);
    for (int role = 0; ok && role < QD_ROLE_COUNT; role++)
        ok = qd_checkpoint_path(&collector->saved, collector->grid, role, cell, &from, err) &&
             qd_collector_network_path(collector, role, cell, &to, err) &&
             qd_file_copy(from.text, to.text, err);
    return ok;
}

bool qd_collector_place_networks(qd_collector *collector, int threads, qd_error *err)
{
    collector->weights = collector->saved.weights;
    return qd_run_folder_clear_mixtures(collector->folder, collector->config, err) &&
           qd_parallel(collector->grid.cells, threads, place_cell, collector, err);
}
