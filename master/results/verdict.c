#include "master/results/verdict.h"

#include "common/base/keys.h"
#include "common/base/parallel.h"
#include "common/score/meter.h"
#include "common/score/mixture.h"
#include "master/results/sheets.h"

#include <stdlib.h>

typedef struct {
    qd_verdict *verdict;
    const qd_config *config;
    const qd_inputs *inputs;
    const qd_harvest *harvest;
    qd_meter *meters;     /* one a worker */
    qd_moments **moments; /* of each cell's generator, to fit the ensemble to */
    double *ensemble_weights;
} jury;

/* A generator has the same noise in every mixture, so that their scores differ less by chance. */
static bool measure(const jury *j, int worker, int cell, qd_purpose purpose, int count,
                    qd_moments *moments, qd_error *err)
{
    qd_path path;
    qd_model model = {0};
    bool ok = qd_harvest_network_path(j->harvest, QD_GENERATOR, cell, &path, err) &&
              qd_model_load_generator(&model, j->inputs->backend, path.text, err) &&
              (model.net.words == j->inputs->nets[QD_GENERATOR].words ||
               qd_fail(err, "%s is not this run's network", path.text)) &&
              qd_meter_add_generated(&j->meters[worker], model.parameters,
                                     qd_key_for(j->config->general.seed, cell, 0, purpose), count,
                                     moments, err);
    qd_model_release(&model);
    return ok;
}

static bool measure_for_ensemble(void *context, int cell, int worker, qd_error *err)
{
    jury *j = context;
    j->moments[cell] = qd_meter_new_moments(&j->meters[worker], err);
    return j->moments[cell] && measure(j, worker, cell, QD_FOR_ENSEMBLE_FIT,
                                       j->config->master.score_sample_size, j->moments[cell], err);
}

static bool score_blend(const jury *j, int worker, const int *cells, qd_rated_blend *rated,
                        qd_error *err)
{
    const qd_config *config = j->config;
    int shares[QD_MAX_CELLS];
    qd_mixture_share(rated->blend.weights, rated->blend.count, config->master.score_sample_size,
                     config->trainer.mixture_generator_samples_mode,
                     qd_key_for(config->general.seed, 0, 1, QD_FOR_FINAL_SCORE), shares);
    qd_moments *moments = qd_meter_new_moments(&j->meters[worker], err);
    bool ok = moments;
    for (int i = 0; ok && i < rated->blend.count; i++)
        ok =
            !shares[i] || measure(j, worker, cells[i], QD_FOR_FINAL_SCORE, shares[i], moments, err);
    ok = ok && qd_score_of(&j->inputs->reference, moments, &rated->score, err);
    free(moments);
    return ok;
}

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

/* Task 0 is the ensemble, and the others are the cells. */
static bool settle_mixture(void *context, int task, int worker, qd_error *err)
{
    const jury *j = context;
    qd_grid grid = j->harvest->grid;
    qd_rated_blend *rated = task ? &j->verdict->cells[task - 1] : &j->verdict->ensemble;
    qd_neighbourhood near = qd_grid_neighbourhood(grid, QD_MAX(task - 1, 0));
    int candidates = task ? near.count : grid.cells, cells[QD_MAX_CELLS] = {0};
    qd_path folder;
    rated->score = (qd_score){NAN, NAN};
    if (!qd_path_format(&folder, err, "%s/%s", j->harvest->folder,
                        task ? qd_grid_label(grid, "cell", task - 1).text : "ensemble") ||
        !qd_folder_make(folder.text, err) ||
        !qd_blend_init(&rated->blend, folder.text, candidates, err))
        return false;
    for (int i = 0; i < candidates; i++) {
        int cell = task ? near.cells[i] : i;
        double weight = task ? j->harvest->weights[task - 1][i] : j->ensemble_weights[i];
        if (!task && weight == 0)
            continue;
        cells[rated->blend.count] = cell;
        qd_blend_add(&rated->blend, qd_network_file_name(grid, QD_GENERATOR, cell).text, weight);
        if (!link_networks(j->harvest, cell, folder.text, err))
            return false;
    }
    return qd_blend_save(&rated->blend, err) &&
           qd_sheets_of_blend(&rated->blend, j->config, &j->inputs->data, err) &&
           (!j->config->master.calculate_score || score_blend(j, worker, cells, rated, err));
}

static bool fit_ensemble(jury *j, int threads, qd_error *err)
{
    int cells = j->harvest->grid.cells;
    for (int cell = 0; cell < cells; cell++)
        j->ensemble_weights[cell] = 1.0 / cells;
    if (!j->config->master.calculate_score)
        return true;
    for (int i = 0; i < threads; i++)
        if (!qd_meter_init(&j->meters[i], &j->inputs->extractor, &j->inputs->nets[QD_GENERATOR],
                           err))
            return false;
    return cells == 1 ||
           (qd_parallel(cells, threads, measure_for_ensemble, j, err) &&
            qd_mixture_fit(&j->inputs->reference, (const qd_moments *const *)j->moments, cells,
                           j->ensemble_weights, err));
}

bool qd_verdict_reach(qd_verdict *verdict, const qd_config *config, const qd_inputs *inputs,
                      const qd_harvest *harvest, int threads, qd_error *err)
{
    int cells = harvest->grid.cells;
    threads = QD_MIN(threads, cells + 1);
    *verdict = (qd_verdict){
        .cell_count = cells, .cells = qd_alloc(cells, sizeof *verdict->cells, err), .best = -1};
    jury j = {verdict,
              config,
              inputs,
              harvest,
              qd_alloc(threads, sizeof *j.meters, err),
              qd_alloc(cells, sizeof *j.moments, err),
              qd_alloc(cells, sizeof *j.ensemble_weights, err)};
    bool ok = verdict->cells && j.meters && j.moments && j.ensemble_weights &&
              fit_ensemble(&j, threads, err) &&
              qd_parallel(cells + 1, threads, settle_mixture, &j, err);
    double lowest = INFINITY;
    for (int cell = 0; ok && cell < cells; cell++) {
        if (verdict->cells[cell].score.fid < lowest) {
            lowest = verdict->cells[cell].score.fid;
            verdict->best = cell;
        }
    }
    for (int i = 0; j.meters && i < threads; i++)
        qd_meter_release(&j.meters[i]);
    for (int cell = 0; j.moments && cell < cells; cell++)
        free(j.moments[cell]);
    free(j.meters);
    free(j.moments);
    free(j.ensemble_weights);
    return ok;
}

void qd_verdict_release(qd_verdict *verdict)
{
    for (int cell = 0; verdict->cells && cell < verdict->cell_count; cell++)
        qd_blend_release(&verdict->cells[cell].blend);
    qd_blend_release(&verdict->ensemble.blend);
    free(verdict->cells);
    *verdict = (qd_verdict){0};
}
