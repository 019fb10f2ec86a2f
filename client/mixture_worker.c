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

struct qd_mixture_worker {
    const qd_context *context;
    int count, threads;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    batch *oldest, *newest;
    batch *pending;          /* the newest, while its records are incomplete */
    qd_snapshot **snapshots; /* of that one: for each cell of the grid that is near */
    qd_best_mixture *best;
    bool closing;
    qd_error failure;
    double weights[][QD_MAX_NEIGHBOURHOOD];
};

static void drop_snapshots(qd_mixture_worker *mixture_worker)
{
    for (int cell = 0; cell < mixture_worker->context->grid.cells; cell++) {
        qd_snapshot_drop(mixture_worker->snapshots[cell]);
        mixture_worker->snapshots[cell] = NULL;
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
    qd_mixture_worker *mixture_worker = context;
    qd_cell_metrics *record = &mixture_worker->pending->records[index];
    qd_neighbourhood near = qd_grid_neighbourhood(mixture_worker->context->grid, record->cell);
    const qd_moments *members[QD_MAX_NEIGHBOURHOOD] = {0};
    for (int i = 0; i < near.count; i++) {
        members[i] = mixture_worker->snapshots[near.cells[i]]->moments;
        if (!members[i])
            return true; /* an asynchronous neighbour that has not been scored yet */
    }
    const qd_reference *reference = &mixture_worker->context->reference;
    double weights[QD_MAX_NEIGHBOURHOOD] = {0};
    qd_score score;
    qd_mixture_worker_weights(mixture_worker, index, weights);
    if (!qd_context_may_continue(mixture_worker->context, err) ||
        !fit_weights(mixture_worker->context, record, members, near.count, weights, err) ||
        !qd_mixture_estimate(reference, members, near.count, weights, &score, err))
        return false;
    record->figures[QD_FID] = score.fid;
    record->figures[QD_TVD] = score.tvd;
    record->figures[QD_INCEPTION_SCORE] = score.inception_score;
    qd_mixture_worker_restore(mixture_worker, index, weights);
    return true;
}

/* Only this thread changes the best, so it reads that without the lock. */
static bool keep_best(qd_mixture_worker *mixture_worker, qd_error *err)
{
    qd_score to_beat =
        mixture_worker->best ? qd_cell_metrics_score(&mixture_worker->best->record) : QD_NO_SCORE;
    const qd_cell_metrics *records = mixture_worker->pending->records;
    int leader = -1;
    for (int i = 0; records->iteration && i < mixture_worker->count; i++) {
        if (qd_score_beats(qd_cell_metrics_score(&records[i]), to_beat,
                           mixture_worker->context->config->score.type)) {
            to_beat = qd_cell_metrics_score(&records[i]);
            leader = i;
        }
    }
    if (leader < 0)
        return true;
    double weights[QD_MAX_NEIGHBOURHOOD];
    qd_mixture_worker_weights(mixture_worker, leader, weights);
    qd_best_mixture *beaten = mixture_worker->best,
                    *best = qd_best_mixture_new(mixture_worker->context, &records[leader], weights,
                                                mixture_worker->snapshots, err);
    pthread_mutex_lock(&mixture_worker->lock);
    mixture_worker->best = best;
    pthread_mutex_unlock(&mixture_worker->lock);
    qd_best_mixture_drop(beaten);
    return best;
}

static void *mix(void *context)
{
    qd_mixture_worker *mixture_worker = context;
    pthread_mutex_lock(&mixture_worker->lock);
    while (!mixture_worker->closing) {
        if (!mixture_worker->pending) {
            pthread_cond_wait(&mixture_worker->changed, &mixture_worker->lock);
            continue;
        }
        pthread_mutex_unlock(&mixture_worker->lock);
        qd_error err;
        bool ok = qd_parallel(mixture_worker->count, mixture_worker->threads, fit_cell,
                              mixture_worker, &err) &&
                  keep_best(mixture_worker, &err);
        drop_snapshots(mixture_worker);
        pthread_mutex_lock(&mixture_worker->lock);
        if (!ok)
            mixture_worker->failure = err;
        mixture_worker->pending = NULL;
        pthread_cond_broadcast(&mixture_worker->changed);
    }
    pthread_mutex_unlock(&mixture_worker->lock);
    return NULL;
}

qd_mixture_worker *qd_mixture_worker_new(const qd_context *context, int count, int threads,
                                         qd_error *err)
{
    qd_mixture_worker *mixture_worker =
        qd_alloc(1, sizeof *mixture_worker + count * sizeof *mixture_worker->weights, err);
    if (!mixture_worker)
        return NULL;
    *mixture_worker =
        (qd_mixture_worker){.context = context,
                            .count = count,
                            .threads = threads,
                            .snapshots = qd_alloc(context->grid.cells, sizeof(qd_snapshot *), err),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    int near = qd_grid_neighbourhood(context->grid, 0).count;
    for (int index = 0; index < count; index++)
        for (int i = 0; i < near; i++)
            mixture_worker->weights[index][i] = 1.0 / near;
    if (mixture_worker->snapshots &&
        (pthread_create(&mixture_worker->thread, NULL, mix, mixture_worker) == 0 ||
         qd_fail(err, "cannot start a thread")))
        return mixture_worker;
    free(mixture_worker->snapshots);
    free(mixture_worker);
    return NULL;
}

static void drop_oldest(qd_mixture_worker *mixture_worker)
{
    batch *gone = mixture_worker->oldest;
    mixture_worker->oldest = gone->next;
    free(gone);
}

void qd_mixture_worker_free(qd_mixture_worker *mixture_worker)
{
    if (!mixture_worker)
        return;
    pthread_mutex_lock(&mixture_worker->lock);
    mixture_worker->closing = true;
    pthread_cond_broadcast(&mixture_worker->changed);
    pthread_mutex_unlock(&mixture_worker->lock);
    pthread_join(mixture_worker->thread, NULL);
    while (mixture_worker->oldest)
        drop_oldest(mixture_worker);
    drop_snapshots(mixture_worker);
    qd_best_mixture_drop(mixture_worker->best);
    free(mixture_worker->snapshots);
    free(mixture_worker);
}

static void hold_snapshots(qd_mixture_worker *mixture_worker, const qd_cell_task *tasks)
{
    int near = qd_grid_neighbourhood(mixture_worker->context->grid, 0).count;
    for (int i = 0; i < mixture_worker->count * near; i++) {
        qd_snapshot *snapshot = tasks[i / near].neighbourhood[i % near];
        if (!mixture_worker->snapshots[snapshot->cell])
            mixture_worker->snapshots[snapshot->cell] = qd_snapshot_hold(snapshot);
    }
}

static void weigh_own_generators(qd_mixture_worker *mixture_worker, const qd_cell_task *tasks)
{
    for (int index = 0; index < mixture_worker->count; index++) {
        qd_neighbourhood near =
            qd_grid_neighbourhood(mixture_worker->context->grid, tasks[index].cell);
        for (int i = 0; i < near.count; i++)
            mixture_worker->weights[index][i] = near.cells[i] == tasks[index].cell;
    }
}

bool qd_mixture_worker_submit(qd_mixture_worker *mixture_worker, const qd_cell_task *tasks,
                              qd_error *err)
{
    batch *b = qd_alloc(1, sizeof *b + mixture_worker->count * sizeof *b->records, err);
    if (!b)
        return false;
    for (int i = 0; i < mixture_worker->count; i++)
        b->records[i] = tasks[i].record;
    pthread_mutex_lock(&mixture_worker->lock);
    *(mixture_worker->oldest ? &mixture_worker->newest->next : &mixture_worker->oldest) = b;
    mixture_worker->newest = b;
    const qd_config *config = mixture_worker->context->config;
    if (qd_trains_on_region(config, tasks->record.iteration)) {
        weigh_own_generators(mixture_worker, tasks);
    } else if (qd_iteration_is_scored(config, tasks->record.iteration)) {
        hold_snapshots(mixture_worker, tasks);
        mixture_worker->pending = b;
        pthread_cond_broadcast(&mixture_worker->changed);
    }
    pthread_mutex_unlock(&mixture_worker->lock);
    return true;
}

bool qd_mixture_worker_drain(qd_mixture_worker *mixture_worker, qd_error *err)
{
    pthread_mutex_lock(&mixture_worker->lock);
    while (mixture_worker->pending)
        pthread_cond_wait(&mixture_worker->changed, &mixture_worker->lock);
    bool ok = !mixture_worker->failure.code;
    if (!ok)
        *err = mixture_worker->failure;
    pthread_mutex_unlock(&mixture_worker->lock);
    return ok;
}

qd_best_mixture *qd_mixture_worker_best(qd_mixture_worker *mixture_worker)
{
    pthread_mutex_lock(&mixture_worker->lock);
    qd_best_mixture *best = qd_best_mixture_hold(mixture_worker->best);
    pthread_mutex_unlock(&mixture_worker->lock);
    return best;
}

void qd_mixture_worker_weights(qd_mixture_worker *mixture_worker, int index, double *weights)
{
    pthread_mutex_lock(&mixture_worker->lock);
    memcpy(weights, mixture_worker->weights[index], sizeof *mixture_worker->weights);
    pthread_mutex_unlock(&mixture_worker->lock);
}

void qd_mixture_worker_restore(qd_mixture_worker *mixture_worker, int index, const double *weights)
{
    int near = qd_grid_neighbourhood(mixture_worker->context->grid, 0).count;
    pthread_mutex_lock(&mixture_worker->lock);
    memcpy(mixture_worker->weights[index], weights, near * sizeof *weights);
    pthread_mutex_unlock(&mixture_worker->lock);
}

cJSON *qd_mixture_worker_records(qd_mixture_worker *mixture_worker, int after, bool forget)
{
    cJSON *list = cJSON_CreateArray();
    int listed = 0;
    pthread_mutex_lock(&mixture_worker->lock);
    while (forget && mixture_worker->oldest != mixture_worker->pending &&
           mixture_worker->oldest->records->iteration <= after)
        drop_oldest(mixture_worker);
    for (batch *b = mixture_worker->oldest;
         b != mixture_worker->pending && listed < RECORDS_PER_REPLY; b = b->next)
        for (int i = 0; b->records->iteration > after && i < mixture_worker->count; i++, listed++)
            cJSON_AddItemToArray(list, qd_cell_metrics_to_json(&b->records[i]));
    pthread_mutex_unlock(&mixture_worker->lock);
    return list;
}
