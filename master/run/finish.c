#include "master/run/finish.h"

#include "common/base/parallel.h"
#include "master/eval/ensemble.h"
#include "master/export/sample_grid.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    qd_verdict *verdict;
    const qd_config *config;
    const qd_inputs *inputs;
    const qd_harvest *harvest;
    int threads;
    qd_mixture_weights ensemble;
    const char *nearest; /* NULL if the run is to hold no real samples */
} jury;

static bool link_networks(const qd_harvest *harvest, int cell, const char *folder, qd_error *err)
{
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        qd_path own, linked;
        if (!qd_harvest_network_path(harvest, role, cell, &own, err) ||
            !qd_path_format(&linked, err, "%s/%s", folder,
                            qd_network_file_name(harvest->grid, role, cell).text) ||
            (!qd_is_file(linked.text) && !qd_file_link(own.text, linked.text, err)))
            return false;
    }
    return true;
}

static qd_source samples_of(const jury *j, const qd_rated_blend *rated)
{
    return qd_source_of_blend(&rated->blend, &j->inputs->data, j->config);
}

static bool save_mixture(const jury *j, const char *name, const int *cells, const double *weights,
                         int count, qd_rated_blend *rated, qd_error *err)
{
    qd_path folder;
    *rated = (qd_rated_blend){.score = QD_NO_SCORE, QD_NO_SCORE, {QD_NO_SCORE}};
    if (!qd_path_format(&folder, err, "%s/%s", j->harvest->folder, name) ||
        !qd_folder_make(folder.text, err) || !qd_blend_init(&rated->blend, folder.text, count, err))
        return false;
    for (int i = 0; i < count; i++) {
        qd_blend_add(&rated->blend,
                     qd_network_file_name(j->harvest->grid, QD_GENERATOR, cells[i]).text,
                     weights[i]);
        if (!link_networks(j->harvest, cells[i], folder.text, err))
            return false;
    }
    return qd_blend_save(&rated->blend, err) &&
           qd_sheets_of_blend(&rated->blend, j->config, &j->inputs->data, err);
}

/* The last task is the ensemble. */
static bool settle_mixture(void *context, int cell, int worker, qd_error *err)
{
    (void)worker;
    const jury *j = context;
    qd_grid grid = j->harvest->grid;
    if (cell == grid.cells)
        return save_mixture(j, "ensemble", j->ensemble.members, j->ensemble.weights,
                            j->ensemble.count, &j->verdict->ensemble, err);
    qd_rated_blend *rated = &j->verdict->cells[cell];
    qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
    bool ok = save_mixture(j, qd_grid_label(grid, "cell", cell).text, near.cells,
                           j->harvest->weights[cell], near.count, rated, err) &&
              (!j->config->master.calculate_score ||
               qd_measure_score(&j->inputs->extractor, &j->inputs->reference, samples_of(j, rated),
                                QD_MAX(j->threads / grid.cells, 1), &rated->training_score, err));
    if (!qd_scoring_uses_onnx(j->config))
        rated->score = rated->rating.score = rated->training_score;
    return ok;
}

/* Without scores, every generator gets the same weight. */
static bool choose_ensemble(jury *j, qd_error *err)
{
    int cells = j->harvest->grid.cells;
    qd_path *files = qd_alloc(cells, sizeof *files, err);
    bool ok = files;
    for (int cell = 0; ok && cell < cells; cell++)
        ok = qd_harvest_network_path(j->harvest, QD_GENERATOR, cell, &files[cell], err);
    ok = ok && (!j->config->master.calculate_score || cells == 1 ||
                qd_ensemble_fit(j->inputs, j->config, files, cells, j->threads, &j->ensemble, err));
    for (int cell = j->ensemble.count ? cells : 0; cell < cells; cell++)
        qd_mixture_weights_add(&j->ensemble, cell, 1.0 / cells);
    free(files);
    return ok;
}

static bool rate_in_detail(const jury *j, qd_error *err)
{
    qd_verdict *verdict = j->verdict;
    qd_rated_blend *ensemble = &verdict->ensemble;
    if (!qd_panel_open(&verdict->panel, j->config, j->inputs, j->config->master.score_sample_size,
                       j->threads, err) ||
        !qd_panel_rate(&verdict->panel, "the ensemble", samples_of(j, ensemble), j->nearest,
                       &ensemble->rating, err))
        return false;
    ensemble->score = ensemble->rating.score;
    if (verdict->best < 0)
        return true;
    qd_rated_blend *best = &verdict->cells[verdict->best];
    if (verdict->cell_count == 1) {
        best->rating = ensemble->rating;
        best->rating.class_frequencies = cJSON_Duplicate(ensemble->rating.class_frequencies, true);
    } else if (!qd_panel_rate(&verdict->panel,
                              qd_grid_label(j->harvest->grid, "cell", verdict->best).text,
                              samples_of(j, best), NULL, &best->rating, err)) {
        return false;
    }
    best->score = best->rating.score;
    return true;
}

static void nominate(qd_verdict *verdict, qd_candidate candidate)
{
    verdict->candidates[verdict->candidate_count] = candidate;
    if (!verdict->result ||
        qd_score_beats(candidate.rated->score, verdict->result->rated->score, verdict->criterion))
        verdict->result = &verdict->candidates[verdict->candidate_count];
    verdict->candidate_count++;
}

/* With final scores it is rated on the same noise as the last iteration, to which nothing was
 * fitted. Without, it goes by its stored score, and the last iteration by its best in training. */
static bool nominate_kept(const jury *j, const char *name, qd_rated_blend *rated, qd_error *err)
{
    qd_verdict *verdict = j->verdict;
    const qd_panel *panel = &verdict->panel;
    qd_kept_mixture kept = qd_kept_mixture_read(j->harvest->folder, name);
    bool is_best = strcmp(name, QD_BEST) == 0;
    qd_path folder;
    *rated = (qd_rated_blend){.score = QD_NO_SCORE, kept.score, {QD_NO_SCORE}};
    bool is_last = is_best && kept.iteration == j->harvest->saved.iteration;
    if (is_last && !panel->inputs)
        verdict->ensemble.score = kept.score;
    if (kept.iteration == QD_NO_ITERATION || is_last)
        return true;
    if (!qd_path_format(&folder, err, "%s/%s", j->harvest->folder, name) ||
        !qd_blend_load(&rated->blend, folder.text, err) ||
        (panel->inputs &&
         !qd_measure_score(panel->extractor, panel->reference, samples_of(j, rated), j->threads,
                           &rated->score, err))) {
        if (err->code == QD_BAD_INPUT)
            qd_warn("%s/ cannot be the result: %s", name, err->message);
        return err->code == QD_BAD_INPUT;
    }
    rated->rating.score = rated->score;
    if (!panel->inputs)
        rated->score = kept.score;
    qd_candidate candidate = {.origin = kept.origin, kept.iteration, rated};
    snprintf(candidate.name.text, sizeof candidate.name.text, "%s", name);
    nominate(verdict, candidate);
    return true;
}

/* What the ensemble has already: pictures, every score, and its nearest training samples. */
static bool complete_result(const jury *j, qd_error *err)
{
    qd_verdict *verdict = j->verdict;
    qd_rated_blend *rated = verdict->result->rated;
    if (rated == &verdict->ensemble)
        return true;
    if (rated->rating.detailed)
        return qd_inspect(&verdict->panel.inspection, samples_of(j, rated), j->nearest,
                          rated->rating.details, err);
    return qd_sheets_of_blend(&rated->blend, j->config, &j->inputs->data, err) &&
           (!verdict->panel.inputs ||
            qd_panel_rate(&verdict->panel, "the result", samples_of(j, rated), j->nearest,
                          &rated->rating, err));
}

static bool choose_result(const jury *j, qd_error *err)
{
    qd_verdict *verdict = j->verdict;
    int last = j->harvest->saved.iteration;
    nominate(verdict, (qd_candidate){{"ensemble"}, {"ensemble"}, last, &verdict->ensemble});
    if (verdict->best >= 0) {
        qd_label cell = qd_grid_label(j->harvest->grid, "cell", verdict->best);
        nominate(verdict, (qd_candidate){cell, cell, last, &verdict->cells[verdict->best]});
    }
    return nominate_kept(j, QD_BEST, &verdict->kept[0], err) &&
           nominate_kept(j, QD_PREVIOUS, &verdict->kept[1], err) && complete_result(j, err);
}

bool qd_verdict_reach(qd_verdict *verdict, const qd_config *config, const qd_inputs *inputs,
                      const qd_harvest *harvest, int threads, qd_error *err)
{
    int cells = harvest->grid.cells;
    *verdict = (qd_verdict){cells, qd_alloc(cells, sizeof *verdict->cells, err),
                            .criterion = config->score.type, .best = -1};
    qd_path nearest;
    jury j = {verdict, config,  inputs,
              harvest, threads, .nearest = config->report.real_samples ? nearest.text : NULL};
    if (!verdict->cells ||
        !qd_path_format(&nearest, err, "%s/nearest.safetensors", harvest->folder) ||
        !choose_ensemble(&j, err) || !qd_parallel(cells + 1, threads, settle_mixture, &j, err))
        return false;
    double lowest = INFINITY;
    for (int cell = 0; cell < cells; cell++) {
        double rank = qd_score_rank(verdict->cells[cell].training_score, verdict->criterion);
        if (rank < lowest) {
            lowest = rank;
            verdict->best = cell;
        }
    }
    return (!config->master.calculate_score || rate_in_detail(&j, err)) && choose_result(&j, err);
}

static void release_rated(qd_rated_blend *rated)
{
    qd_blend_release(&rated->blend);
    qd_rating_release(&rated->rating);
}

void qd_verdict_release(qd_verdict *verdict)
{
    for (int cell = 0; verdict->cells && cell < verdict->cell_count; cell++)
        release_rated(&verdict->cells[cell]);
    release_rated(&verdict->ensemble);
    for (size_t i = 0; i < QD_COUNT(verdict->kept); i++)
        release_rated(&verdict->kept[i]);
    qd_panel_release(&verdict->panel);
    free(verdict->cells);
    *verdict = (qd_verdict){0};
}
