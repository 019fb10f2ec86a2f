#include "client/mixture_worker.h"

#include "common/base/parallel.h"
#include "common/base/rng_keys.h"
#include "common/score/mixture_weights.h"

#include <stdlib.h>
#include <string.h>

enum { RECORDS_PER_REPLY = 2048 };

/* One iteration of all the client's cells. */
typedef struct batch {
    struct batch *next;
    qd_cell_metrics records[];
} batch;

struct qd_mixer {
    const qd_context *context;
    int count, threads;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    batch *oldest, *newest;
    batch *pending;        /* the newest, while its records are incomplete */
    qd_version **versions; /* of that one: for each cell of the grid that is near */
    qd_best_mixture *best;
    bool closing;
    qd_error failure;
    double weights[][QD_MAX_NEIGHBOURHOOD];
};

static void drop_versions(qd_mixer *mixer)
{
    for (int cell = 0; cell < mixer->context->grid.cells; cell++) {
        qd_version_drop(mixer->versions[cell]);
        mixer->versions[cell] = NULL;
    }
}

/* The steps that the evolution strategy has earned since the previous scored iteration. */
static bool evolve(const qd_config *config, const qd_cell_metrics *record,
                   const qd_objective *objective, qd_mixture_weights *mix, qd_error *err)
{
    const qd_score_settings *score = &config->score;
    int now = record->iteration, period = QD_MAX(score->period, 1);
    qd_key key = qd_key_derive(
        qd_key_for(config->general.seed, record->cell, 0, QD_FOR_MIXTURE_FIT), 0, 1, 0);
    qd_evolution plan = {(now - 1) / period * period + 1, now, score->mixture_sigma, key};
    if (qd_evolves_at_end(score)) {
        if (now < config->trainer.n_iterations)
            return true;
        plan = (qd_evolution){1, score->optimize_mixture.es_generations,
                              score->optimize_mixture.mixture_sigma, key};
        for (int i = 0; i < mix->count; i++)
            mix->weights[i] = score->optimize_mixture.es_random_init ? qd_draw_unit(key, i) : 1;
        qd_weights_normalise(mix->weights, mix->count);
    }
    return qd_mixture_weights_evolve(mix, objective, plan, err);
}

/* Takes the cell's weights so far. A member whose moments are not finite gets none, unless all are
 * so. */
static bool fit_weights(const qd_context *context, const qd_cell_metrics *record,
                        const qd_moments *const *members, int count, double *weights, qd_error *err)
{
    const qd_score_settings *score = &context->config->score;
    if (score->type == QD_BY_NOTHING || count == 1)
        return true;
    qd_objective objective;
    qd_mixture_weights mix;
    bool ok = qd_objective_init(&objective, &context->reference, score->type, count, err);
    objective.may_continue = qd_context_may_continue;
    objective.context = context;
    for (int i = 0; ok && i < count; i++)
        ok = qd_objective_enter(&objective, i, members[i], err);
    if (ok)
        qd_mixture_weights_of_usable(&mix, &objective, weights);
    if (ok && mix.count) {
        ok = score->mixture_optimizer == QD_MIXTURE_ES
                 ? evolve(context->config, record, &objective, &mix, err)
                 : qd_mixture_weights_solve(&mix, &objective, err);
        memset(weights, 0, count * sizeof *weights);
        for (int i = 0; i < mix.count; i++)
            weights[mix.members[i]] = mix.weights[i];
    }
    qd_objective_release(&objective);
    return ok;
}

static bool fit_cell(void *context, int index, int worker, qd_error *err)
{
    (void)worker;
    qd_mixer *mixer = context;
    qd_cell_metrics *record = &mixer->pending->records[index];
    qd_neighbourhood near = qd_grid_neighbourhood(mixer->context->grid, record->cell);
    const qd_moments *members[QD_MAX_NEIGHBOURHOOD] = {0};
    for (int i = 0; i < near.count; i++) {
        members[i] = mixer->versions[near.cells[i]]->moments;
        if (!members[i])
            return true; /* an asynchronous neighbour that has not been scored yet */
    }
    const qd_reference *reference = &mixer->context->reference;
    double weights[QD_MAX_NEIGHBOURHOOD] = {0};
    qd_score score;
    qd_mixer_weights(mixer, index, weights);
    if (!qd_context_may_continue(mixer->context, err) ||
        !fit_weights(mixer->context, record, members, near.count, weights, err) ||
        !qd_mixture_estimate(reference, members, near.count, weights, &score, err))
        return false;
    record->figures[QD_FID] = score.fid;
    record->figures[QD_TVD] = score.tvd;
    record->figures[QD_INCEPTION_SCORE] = score.inception_score;
    qd_mixer_restore(mixer, index, weights);
    return true;
}

/* Only this thread changes the best, so it reads that without the lock. */
static bool keep_best(qd_mixer *mixer, qd_error *err)
{
    qd_score to_beat = mixer->best ? qd_cell_metrics_score(&mixer->best->record) : QD_NO_SCORE;
    const qd_cell_metrics *records = mixer->pending->records;
    int leader = -1;
    for (int i = 0; records->iteration && i < mixer->count; i++) {
        if (qd_score_beats(qd_cell_metrics_score(&records[i]), to_beat,
                           mixer->context->config->score.type)) {
            to_beat = qd_cell_metrics_score(&records[i]);
            leader = i;
        }
    }
    if (leader < 0)
        return true;
    double weights[QD_MAX_NEIGHBOURHOOD];
    qd_mixer_weights(mixer, leader, weights);
    qd_best_mixture *beaten = mixer->best,
                    *best = qd_best_mixture_new(mixer->context, &records[leader], weights,
                                                mixer->versions, err);
    pthread_mutex_lock(&mixer->lock);
    mixer->best = best;
    pthread_mutex_unlock(&mixer->lock);
    qd_best_mixture_drop(beaten);
    return best;
}

static void *mix(void *context)
{
    qd_mixer *mixer = context;
    pthread_mutex_lock(&mixer->lock);
    while (!mixer->closing) {
        if (!mixer->pending) {
            pthread_cond_wait(&mixer->changed, &mixer->lock);
            continue;
        }
        pthread_mutex_unlock(&mixer->lock);
        qd_error err;
        bool ok = qd_parallel(mixer->count, mixer->threads, fit_cell, mixer, &err) &&
                  keep_best(mixer, &err);
        drop_versions(mixer);
        pthread_mutex_lock(&mixer->lock);
        if (!ok)
            mixer->failure = err;
        mixer->pending = NULL;
        pthread_cond_broadcast(&mixer->changed);
    }
    pthread_mutex_unlock(&mixer->lock);
    return NULL;
}

qd_mixer *qd_mixer_new(const qd_context *context, int count, int threads, qd_error *err)
{
    qd_mixer *mixer = qd_alloc(1, sizeof *mixer + count * sizeof *mixer->weights, err);
    if (!mixer)
        return NULL;
    *mixer = (qd_mixer){.context = context,
                        .count = count,
                        .threads = threads,
                        .versions = qd_alloc(context->grid.cells, sizeof(qd_version *), err),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER};
    int near = qd_grid_neighbourhood(context->grid, 0).count;
    for (int index = 0; index < count; index++)
        for (int i = 0; i < near; i++)
            mixer->weights[index][i] = 1.0 / near;
    if (mixer->versions && (pthread_create(&mixer->thread, NULL, mix, mixer) == 0 ||
                            qd_fail(err, "cannot start a thread")))
        return mixer;
    free(mixer->versions);
    free(mixer);
    return NULL;
}

static void drop_oldest(qd_mixer *mixer)
{
    batch *gone = mixer->oldest;
    mixer->oldest = gone->next;
    free(gone);
}

void qd_mixer_free(qd_mixer *mixer)
{
    if (!mixer)
        return;
    pthread_mutex_lock(&mixer->lock);
    mixer->closing = true;
    pthread_cond_broadcast(&mixer->changed);
    pthread_mutex_unlock(&mixer->lock);
    pthread_join(mixer->thread, NULL);
    while (mixer->oldest)
        drop_oldest(mixer);
    drop_versions(mixer);
    qd_best_mixture_drop(mixer->best);
    free(mixer->versions);
    free(mixer);
}

static void hold_versions(qd_mixer *mixer, const qd_turn *turns)
{
    int near = qd_grid_neighbourhood(mixer->context->grid, 0).count;
    for (int i = 0; i < mixer->count * near; i++) {
        qd_version *version = turns[i / near].neighbourhood[i % near];
        if (!mixer->versions[version->cell])
            mixer->versions[version->cell] = qd_version_hold(version);
    }
}

bool qd_mixer_submit(qd_mixer *mixer, const qd_turn *turns, qd_error *err)
{
    batch *b = qd_alloc(1, sizeof *b + mixer->count * sizeof *b->records, err);
    if (!b)
        return false;
    for (int i = 0; i < mixer->count; i++)
        b->records[i] = turns[i].record;
    pthread_mutex_lock(&mixer->lock);
    *(mixer->oldest ? &mixer->newest->next : &mixer->oldest) = b;
    mixer->newest = b;
    if (qd_iteration_is_scored(mixer->context->config, turns->record.iteration)) {
        hold_versions(mixer, turns);
        mixer->pending = b;
        pthread_cond_broadcast(&mixer->changed);
    }
    pthread_mutex_unlock(&mixer->lock);
    return true;
}

bool qd_mixer_drain(qd_mixer *mixer, qd_error *err)
{
    pthread_mutex_lock(&mixer->lock);
    while (mixer->pending)
        pthread_cond_wait(&mixer->changed, &mixer->lock);
    bool ok = !mixer->failure.code;
    if (!ok)
        *err = mixer->failure;
    pthread_mutex_unlock(&mixer->lock);
    return ok;
}

qd_best_mixture *qd_mixer_best(qd_mixer *mixer)
{
    pthread_mutex_lock(&mixer->lock);
    qd_best_mixture *best = qd_best_mixture_hold(mixer->best);
    pthread_mutex_unlock(&mixer->lock);
    return best;
}

void qd_mixer_weights(qd_mixer *mixer, int index, double *weights)
{
    pthread_mutex_lock(&mixer->lock);
    memcpy(weights, mixer->weights[index], sizeof *mixer->weights);
    pthread_mutex_unlock(&mixer->lock);
}

void qd_mixer_restore(qd_mixer *mixer, int index, const double *weights)
{
    int near = qd_grid_neighbourhood(mixer->context->grid, 0).count;
    pthread_mutex_lock(&mixer->lock);
    memcpy(mixer->weights[index], weights, near * sizeof *weights);
    pthread_mutex_unlock(&mixer->lock);
}

cJSON *qd_mixer_records(qd_mixer *mixer, int after, bool forget)
{
    cJSON *list = cJSON_CreateArray();
    int listed = 0;
    pthread_mutex_lock(&mixer->lock);
    while (forget && mixer->oldest != mixer->pending && mixer->oldest->records->iteration <= after)
        drop_oldest(mixer);
    for (batch *b = mixer->oldest; b != mixer->pending && listed < RECORDS_PER_REPLY; b = b->next)
        for (int i = 0; b->records->iteration > after && i < mixer->count; i++, listed++)
            cJSON_AddItemToArray(list, qd_cell_metrics_to_json(&b->records[i]));
    pthread_mutex_unlock(&mixer->lock);
    return list;
}
