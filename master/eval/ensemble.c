#include "master/eval/ensemble.h"

#include "common/base/interrupt.h"
#include "common/base/parallel.h"
#include "common/base/rng_keys.h"
#include "master/eval/ensemble_ga.h"
#include "master/eval/ensemble_subsets.h"
#include "master/eval/feature_stats.h"

#include <stdlib.h>

#define PARAMS "ensemble_optimization.params."

/* The more generators there are, the more of them share an ensemble, and the fewer samples each
 * needs for the same accuracy. */
enum { SAMPLES_IN_ALL = 100000, FEWEST_SAMPLES = 200, MOST_SAMPLES = 10000 };

qd_criterion qd_ensemble_criterion(const qd_config *config)
{
    if (config->master.ensemble.fitness_metric != QD_BY_NOTHING)
        return config->master.ensemble.fitness_metric;
    return config->score.type == QD_BY_NOTHING ? QD_BY_FID : config->score.type;
}

bool qd_ensemble_check(const qd_ensemble_settings *settings, qd_error *err)
{
    bool ga = settings->algorithm == QD_ENSEMBLE_GA, fixed = settings->mode == QD_MODE_FIXED_SIZE;
    if (settings->algorithm != QD_ENSEMBLE_EXACT && settings->mode != QD_MODE_USUAL &&
        ga != (fixed || settings->mode == QD_MODE_FREE_SIZE))
        return qd_reject(err, PARAMS "mode: the algorithm %s",
                         ga ? "ga takes reo-gen or nreo-gen" : "greedy takes iterative or random");
    if (ga && fixed && !settings->ensemble_size && !settings->max_ensemble_size)
        return qd_reject(err, PARAMS "mode: reo-gen needs " PARAMS "ensemble_size");
    if (ga && fixed && settings->max_ensemble_size &&
        settings->ensemble_size > settings->max_ensemble_size)
        return qd_reject(err, PARAMS "ensemble_size: %d is more than the largest size, %d",
                         settings->ensemble_size, settings->max_ensemble_size);
    if (ga && !fixed && settings->max_ensemble_size &&
        settings->min_ensemble_size > settings->max_ensemble_size)
        return qd_reject(err, PARAMS "min_ensemble_size: %d is more than the largest size, %d",
                         settings->min_ensemble_size, settings->max_ensemble_size);
    return true;
}

/* Tries each generator once, and keeps it if the best weights with it beat those without. */
static bool search_greedily(const qd_objective *objective, const qd_ensemble_settings *settings,
                            qd_key key, qd_mixture_weights *mix, qd_error *err)
{
    const qd_mixture_weights pool = *mix;
    int limit = settings->max_ensemble_size ? settings->max_ensemble_size : pool.count;
    *mix = (qd_mixture_weights){.cost = INFINITY};
    for (int tried = 0, misses = 0; tried < pool.count && mix->count < limit &&
                                    (!settings->patience || misses <= settings->patience);) {
        qd_mixture_weights trial = *mix;
        int next =
            settings->mode == QD_MODE_RANDOM ? (int)qd_shuffled(key, tried, pool.count) : tried;
        qd_mixture_weights_add(&trial, pool.members[next], 0);
        if (!qd_interrupt_check(err) || !qd_mixture_weights_solve(&trial, objective, err))
            return false;
        qd_mixture_weights_prune(&trial);
        bool helps = trial.cost < mix->cost - objective->tolerance;
        misses = helps ? 0 : misses + 1;
        if (helps)
            *mix = trial;
        tried++;
        if (settings->frequency_show_information &&
            tried % settings->frequency_show_information == 0)
            qd_info("tried %d of %d generators: %s with %d", tried, pool.count,
                    qd_objective_describe(objective, mix->cost).text, mix->count);
    }
    return true;
}

bool qd_ensemble_search(const qd_objective *objective, const qd_ensemble_settings *settings,
                        qd_key key, int threads, qd_mixture_weights *mix, qd_error *err)
{
    qd_mixture_weights_of_usable(mix, objective, NULL);
    if (!mix->count)
        return true;
    bool ok = settings->algorithm == QD_ENSEMBLE_GA
                  ? qd_genetic_search(objective, settings, key, threads, mix, err)
              : settings->algorithm == QD_ENSEMBLE_GREEDY
                  ? search_greedily(objective, settings, key, mix, err)
                  : qd_subset_search(objective, settings->max_ensemble_size, threads, mix, err);
    double weights[QD_MAX_CELLS] = {0};
    for (int i = 0; i < mix->count; i++)
        weights[mix->members[i]] = mix->weights[i];
    mix->count = 0;
    for (int member = 0; member < objective->count; member++)
        if (weights[member] > 0)
            qd_mixture_weights_add(mix, member, weights[member]);
    return ok;
}

typedef struct {
    const qd_inputs *inputs;
    const qd_config *config;
    const qd_path *files;
    int threads_each;
    qd_objective objective;
} candidate_job;

static bool measure_candidate(void *context, int index, int worker, qd_error *err)
{
    (void)worker;
    candidate_job *a = context;
    qd_mixture mixture = {0};
    qd_sample_source source = qd_sample_source_of_mixture(&mixture, &a->inputs->data, a->config);
    source.count = QD_MIN(QD_MIN(source.count, MOST_SAMPLES),
                          QD_MAX(SAMPLES_IN_ALL / a->objective.count, FEWEST_SAMPLES));
    source.uncalibrated = true;
    source.key = qd_key_for(a->config->general.seed, index, 0, QD_FOR_ENSEMBLE_FIT);
    qd_moments *moments =
        qd_mixture_of_file(&mixture, a->files[index].text, err)
            ? qd_measure(&a->inputs->extractor, source, NULL, 0, a->threads_each, err)
            : NULL;
    bool ok = moments && qd_objective_enter(&a->objective, index, moments, err);
    free(moments);
    qd_mixture_release(&mixture);
    return ok;
}

bool qd_ensemble_fit(const qd_inputs *inputs, const qd_config *config, const qd_path *files,
                     int count, int threads, qd_mixture_weights *mix, qd_error *err)
{
    candidate_job a = {inputs, config, files, QD_MAX(threads / count, 1)};
    bool ok = qd_objective_init(&a.objective, &inputs->reference, qd_ensemble_criterion(config),
                                count, err) &&
              qd_parallel(count, threads, measure_candidate, &a, err) &&
              qd_ensemble_search(&a.objective, &config->master.ensemble,
                                 qd_key_for(config->general.seed, 0, 1, QD_FOR_ENSEMBLE_FIT),
                                 threads, mix, err);
    qd_objective_release(&a.objective);
    return ok;
}
