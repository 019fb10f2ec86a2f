#include "master/run/finish.h"

#include "common/base/parallel.h"
#include "master/eval/calibrate.h"
#include "master/eval/ensemble.h"
#include "master/eval/region_scores.h"
#include "master/export/sample_grid.h"
#include "master/rundir/milestones.h"

#include <stdlib.h>
#include <string.h>

/* The FIDs of a table's calibrated mixtures differ mostly by chance, and miss what later iterations
 * add. So an earlier one wins only where the last has gone wrong. */
static const double TABLE_LEAD = 2;

/* More cells share the samples of this many, so that a large grid soon ends. */
enum { FULL_CELLS = 25, FEWEST_CELL_SAMPLES = 200 };

typedef struct {
    qd_run_result *final;
    const qd_config *config;
    const qd_inputs *inputs;
    const qd_collector *collector;
    int threads;
    double cell_share; /* of the usual samples, for each cell's pictures and scores */
    qd_mixture_weights ensemble;
    const char *nearest; /* NULL if the run is to hold no real samples */
} finisher;

static bool link_networks(const qd_collector *collector, int cell, const char *folder,
                          qd_error *err)
{
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        qd_path own, linked;
        if (!qd_collector_network_path(collector, role, cell, &own, err) ||
            !qd_path_format(&linked, err, "%s/%s", folder,
                            qd_network_file_name(collector->grid, role, cell).text) ||
            (!qd_is_file(linked.text) && !qd_file_link(own.text, linked.text, err)))
            return false;
    }
    return true;
}

static qd_sample_source samples_of(const finisher *j, const qd_scored_mixture *rated)
{
    return qd_sample_source_of_mixture(&rated->mixture, &j->inputs->data, j->config);
}

static bool calibrate(const finisher *j, const qd_scored_mixture *rated, qd_calibration_depth depth,
                      int threads, qd_error *err)
{
    return qd_calibrate(&rated->mixture, &j->inputs->data, j->config->general.seed, depth, threads,
                        err);
}

/* A mixture for a region is not calibrated, since that would aim at the shares of all rows. */
static bool save_mixture(const finisher *j, const char *name, const int *cells,
                         const double *weights, int count, qd_scored_mixture *rated, qd_error *err)
{
    bool of_cell = rated != &j->final->ensemble, region = of_cell && j->final->divided;
    qd_path folder;
    *rated = (qd_scored_mixture){.score = QD_NO_SCORE, QD_NO_SCORE, {QD_NO_SCORE}};
    if (!qd_path_format(&folder, err, "%s/%s", j->collector->folder, name) ||
        !qd_folder_make(folder.text, err) ||
        !qd_mixture_init(&rated->mixture, folder.text, count, err))
        return false;
    for (int i = 0; i < count; i++) {
        qd_mixture_add(&rated->mixture,
                       qd_network_file_name(j->collector->grid, QD_GENERATOR, cells[i]).text,
                       weights[i]);
        if (!link_networks(j->collector, cells[i], folder.text, err))
            return false;
    }
    return qd_mixture_save(&rated->mixture, err) &&
           (region || calibrate(j, rated, QD_CALIBRATE_SHARES, 1, err)) &&
           qd_sample_grids_of_mixture(&rated->mixture, j->config, &j->inputs->data,
                                      of_cell ? j->cell_share : 1, err);
}

/* The last task is the ensemble. */
static bool settle_mixture(void *context, int cell, int worker, qd_error *err)
{
    (void)worker;
    const finisher *j = context;
    qd_grid grid = j->collector->grid;
    if (cell == grid.cells)
        return save_mixture(j, "ensemble", j->ensemble.members, j->ensemble.weights,
                            j->ensemble.count, &j->final->ensemble, err);
    qd_scored_mixture *rated = &j->final->cells[cell];
    qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
    bool region = j->final->divided;
    int threads = QD_MAX(j->threads / grid.cells, 1);
    bool ok = save_mixture(j, qd_grid_label(grid, "cell", cell).text, near.cells,
                           j->collector->weights[cell], near.count, rated, err);
    qd_sample_source source = samples_of(j, rated);
    source.count = j->final->cell_samples;
    rated->region_coverage = NAN;
    if (ok && j->config->master.calculate_score)
        ok = region ? qd_region_measure(j->inputs, cell, source, threads, &rated->training_score,
                                        &rated->region_coverage, err)
                    : qd_measure_score(&j->inputs->extractor, &j->inputs->reference, source,
                                       threads, &rated->training_score, err);
    if (!qd_scoring_is_separate(j->inputs, j->config))
        rated->score = rated->rating.score = rated->training_score;
    return ok;
}

/* Without scores, and with regions, every generator gets the same weight. */
static bool choose_ensemble(finisher *j, qd_error *err)
{
    int cells = j->collector->grid.cells;
    qd_path *files = qd_alloc(cells, sizeof *files, err);
    bool ok = files;
    for (int cell = 0; ok && cell < cells; cell++)
        ok = qd_collector_network_path(j->collector, QD_GENERATOR, cell, &files[cell], err);
    ok = ok && (!j->config->master.calculate_score || cells == 1 || j->final->divided ||
                qd_ensemble_fit(j->inputs, j->config, files, cells, j->threads, &j->ensemble, err));
    for (int cell = j->ensemble.count ? cells : 0; cell < cells; cell++)
        qd_mixture_weights_add(&j->ensemble, cell, 1.0 / cells);
    free(files);
    return ok;
}

static bool rate_in_detail(const finisher *j, qd_error *err)
{
    qd_run_result *final = j->final;
    qd_scored_mixture *ensemble = &final->ensemble;
    if (!qd_evaluator_open(&final->evaluator, j->config, j->inputs,
                           j->config->master.score_sample_size, j->threads, err) ||
        !qd_evaluator_rate(&final->evaluator, "the ensemble", samples_of(j, ensemble), j->nearest,
                           &ensemble->rating, err))
        return false;
    ensemble->score = ensemble->rating.score;
    if (final->best < 0)
        return true;
    qd_scored_mixture *best = &final->cells[final->best];
    if (final->cell_count == 1) {
        best->rating = ensemble->rating;
        best->rating.class_frequencies = cJSON_Duplicate(ensemble->rating.class_frequencies, true);
    } else if (!qd_evaluator_rate(&final->evaluator,
                                  qd_grid_label(j->collector->grid, "cell", final->best).text,
                                  samples_of(j, best), NULL, &best->rating, err)) {
        return false;
    }
    best->score = best->rating.score;
    return true;
}

/* It must score `lead` times as well as the result so far. */
static void nominate(qd_run_result *final, qd_candidate candidate, double lead)
{
    qd_score score = candidate.rated->score;
    score.fid *= lead;
    final->candidates[final->candidate_count] = candidate;
    if (!final->result || qd_score_beats(score, final->result->rated->score, final->criterion))
        final->result = &final->candidates[final->candidate_count];
    final->candidate_count++;
}

/* With final scores it is rated on the same noise as the last iteration, to which nothing was
 * fitted. Without, it goes by its stored score, and the last iteration by its best in training. */
static bool nominate_kept(const finisher *j, const char *name, qd_scored_mixture *rated,
                          qd_error *err)
{
    qd_run_result *final = j->final;
    const qd_evaluator *evaluator = &final->evaluator;
    qd_kept_mixture kept = qd_kept_mixture_read(j->collector->folder, name);
    bool is_best = strcmp(name, QD_BEST) == 0;
    qd_path folder;
    *rated = (qd_scored_mixture){.score = QD_NO_SCORE, kept.score, {QD_NO_SCORE}};
    bool is_last = is_best && !j->final->divided && kept.iteration == j->collector->saved.iteration;
    if (is_last && !evaluator->inputs)
        final->ensemble.score = kept.score;
    bool cannot_lead = is_best && j->inputs->data.rows && !evaluator->inputs;
    if (kept.iteration == QD_NO_ITERATION || is_last || cannot_lead)
        return true;
    if (!qd_path_format(&folder, err, "%s/%s", j->collector->folder, name) ||
        !qd_mixture_load(&rated->mixture, folder.text, err) ||
        !calibrate(j, rated, QD_CALIBRATE_SHARES, j->threads, err) ||
        (evaluator->inputs &&
         !qd_measure_score(evaluator->extractor, evaluator->reference, samples_of(j, rated),
                           j->threads, &rated->score, err))) {
        if (err->code == QD_BAD_INPUT)
            qd_warn("%s/ cannot be the result: %s", name, err->message);
        return err->code == QD_BAD_INPUT;
    }
    rated->rating.score = rated->score;
    if (!evaluator->inputs)
        rated->score = kept.score;
    qd_candidate candidate = {.origin = kept.origin, kept.iteration, rated};
    snprintf(candidate.name.text, sizeof candidate.name.text, "%s", name);
    nominate(final, candidate, is_best && j->inputs->data.rows ? TABLE_LEAD : 1);
    return true;
}

/* A table's result is calibrated fully, which changes its pictures and scores. */
static bool complete_table(const finisher *j, qd_scored_mixture *rated, qd_error *err)
{
    qd_evaluator *evaluator = &j->final->evaluator;
    if (!calibrate(j, rated, QD_CALIBRATE_FULLY, j->threads, err) ||
        !qd_sample_grids_of_mixture(&rated->mixture, j->config, &j->inputs->data, 1, err))
        return false;
    if (!evaluator->inputs)
        return true;
    qd_score_set_release(&rated->rating);
    bool ok =
        qd_evaluator_rate(evaluator, "the result", samples_of(j, rated), j->nearest, &rated->rating,
                          err) &&
        qd_evaluator_rate_table(evaluator, "the result", &rated->mixture, &rated->rating, err);
    rated->score = rated->rating.score;
    return ok;
}

/* What the ensemble has already: pictures, every score, and its nearest training samples. */
static bool complete_result(const finisher *j, qd_error *err)
{
    qd_run_result *final = j->final;
    qd_scored_mixture *rated = final->result->rated;
    if (rated == &final->ensemble)
        return true;
    if ((!rated->rating.detailed || j->cell_share < 1) &&
        !qd_sample_grids_of_mixture(&rated->mixture, j->config, &j->inputs->data, 1, err))
        return false;
    if (rated->rating.detailed)
        return qd_sample_metrics_measure(&final->evaluator.sample_metrics, samples_of(j, rated),
                                         j->nearest, rated->rating.details, err);
    return !final->evaluator.inputs ||
           qd_evaluator_rate(&final->evaluator, "the result", samples_of(j, rated), j->nearest,
                             &rated->rating, err);
}

static bool check_copying(const finisher *j, const qd_mixture *mixture, bool *copies, qd_error *err)
{
    const qd_evaluator *evaluator = &j->final->evaluator;
    double details[QD_METRIC_COUNT] = {0};
    qd_sample_source source = qd_sample_source_of_mixture(mixture, &j->inputs->data, j->config);
    bool ok = qd_sample_metrics_measure(&evaluator->sample_metrics, source, NULL, details, err);
    *copies = qd_evaluator_finds_copying(evaluator, details[QD_COPIES]);
    return ok;
}

/* The latest that does not copy, if there is one. */
static bool nominate_milestone(const finisher *j, qd_error *err)
{
    qd_milestone list[QD_MOST_MILESTONES];
    int count = qd_milestones_list(j->collector->folder, list);
    for (const qd_milestone *m = list; m < list + count; m++) {
        qd_path folder;
        qd_mixture mixture = {0};
        bool copies = true;
        bool ok = qd_path_format(&folder, err, "%s/%s", j->collector->folder, m->name.text) &&
                  qd_mixture_load(&mixture, folder.text, err) &&
                  check_copying(j, &mixture, &copies, err);
        qd_mixture_release(&mixture);
        if (!ok && err->code != QD_BAD_INPUT)
            return false;
        if (ok && !copies)
            return nominate_kept(j, m->name.text, &j->final->kept[2], err);
    }
    return true;
}

/* Copies of training pictures score well, so a mixture that makes them gives way to the best one
 * that does not. */
static bool avoid_copies(const finisher *j, qd_error *err)
{
    qd_run_result *final = j->final;
    const qd_candidate *first = final->result, *best = NULL;
    const qd_score_set *rating = &first->rated->rating;
    if (!final->evaluator.inputs || !qd_shape_is_image(j->inputs->data.shape))
        return true;
    bool copies = rating->detailed &&
                  qd_evaluator_finds_copying(&final->evaluator, rating->details[QD_COPIES]);
    if (!rating->detailed && !check_copying(j, &first->rated->mixture, &copies, err))
        return false;
    if (!copies)
        return true;
    if (!nominate_milestone(j, err))
        return false;
    for (const qd_candidate *c = final->candidates; c < final->candidates + final->candidate_count;
         c++) {
        if (isnan(c->rated->score.fid) ||
            (best && !qd_score_beats(c->rated->score, best->rated->score, final->criterion)))
            continue;
        if (!check_copying(j, &c->rated->mixture, &copies, err))
            return false;
        best = copies ? best : c;
    }
    final->result = best ? best : first;
    if (best)
        qd_warn("by iteration %d the run copies training pictures, so its result is from iteration "
                "%d; do not share its later mixtures",
                first->iteration, best->iteration);
    return true;
}

static bool choose_result(const finisher *j, qd_error *err)
{
    qd_run_result *final = j->final;
    int last = j->collector->saved.iteration;
    nominate(final, (qd_candidate){{"ensemble"}, {"ensemble"}, last, &final->ensemble}, 1);
    if (final->best >= 0) {
        qd_label cell = qd_grid_label(j->collector->grid, "cell", final->best);
        nominate(final, (qd_candidate){cell, cell, last, &final->cells[final->best]}, 1);
    }
    if (!nominate_kept(j, QD_BEST, &final->kept[0], err))
        return false;
    /* An earlier result is fully calibrated, so its rival must be too. */
    qd_scored_mixture *rival = j->inputs->data.rows ? final->result->rated : NULL;
    return (!rival || complete_table(j, rival, err)) &&
           nominate_kept(j, QD_PREVIOUS, &final->kept[1], err) &&
           (!rival ? avoid_copies(j, err) && complete_result(j, err)
                   : rival == final->result->rated || complete_table(j, final->result->rated, err));
}

bool qd_run_finish(qd_run_result *final, const qd_config *config, const qd_inputs *inputs,
                   const qd_collector *collector, int threads, qd_error *err)
{
    int cells = collector->grid.cells;
    *final = (qd_run_result){cells, .cells = qd_alloc(cells, sizeof *final->cells, err),
                             .criterion = config->score.type, .best = -1,
                             .divided = qd_trains_on_region(config, collector->saved.iteration)};
    qd_path nearest;
    finisher j = {final,
                  config,
                  inputs,
                  collector,
                  threads,
                  fmin((double)FULL_CELLS / cells, 1),
                  .nearest = config->report.real_samples ? nearest.text : NULL};
    int samples = config->master.score_sample_size;
    final->cell_samples =
        QD_MAX((int)(j.cell_share * samples), QD_MIN(samples, FEWEST_CELL_SAMPLES));
    if (!final->cells ||
        !qd_path_format(&nearest, err, "%s/nearest.safetensors", collector->folder) ||
        !choose_ensemble(&j, err) || !qd_parallel(cells + 1, threads, settle_mixture, &j, err))
        return false;
    double lowest = INFINITY;
    /* A cell that has only a region is no candidate for the result. */
    for (int cell = 0; cell < cells && !final->divided; cell++) {
        double rank = qd_score_rank(final->cells[cell].training_score, final->criterion);
        if (rank < lowest) {
            lowest = rank;
            final->best = cell;
        }
    }
    return (!config->master.calculate_score || rate_in_detail(&j, err)) && choose_result(&j, err);
}

static void release_rated(qd_scored_mixture *rated)
{
    qd_mixture_release(&rated->mixture);
    qd_score_set_release(&rated->rating);
}

void qd_run_result_release(qd_run_result *final)
{
    for (int cell = 0; final->cells && cell < final->cell_count; cell++)
        release_rated(&final->cells[cell]);
    release_rated(&final->ensemble);
    for (size_t i = 0; i < QD_COUNT(final->kept); i++)
        release_rated(&final->kept[i]);
    qd_evaluator_release(&final->evaluator);
    free(final->cells);
    *final = (qd_run_result){0};
}
