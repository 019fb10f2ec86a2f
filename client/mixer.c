#include "client/mixer.h"

#include "common/base/keys.h"
#include "common/base/parallel.h"
#include "common/score/mixture.h"

#include <stdlib.h>
#include <string.h>

enum { RECORDS_PER_REPLY = 2048, LONGEST_BACKLOG = 16 };

/* One iteration of all the client's cells. */
typedef struct batch {
    struct batch *next;
    qd_moments *
        *moments; /* for each cell of the grid that is near; NULL if nothing is to be fitted */
    qd_record records[];
} batch;

struct qd_mixer {
    const qd_context *context;
    int count, threads;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    batch *oldest, *newest;
    batch *pending; /* the first whose records are incomplete */
    bool closing;
    qd_error failure;
    double weights[][QD_MAX_NEIGHBOURHOOD];
};

static void drop_moments(const qd_mixer *mixer, batch *b)
{
    for (int cell = 0; b->moments && cell < mixer->context->grid.cells; cell++)
        free(b->moments[cell]);
    free(b->moments);
    b->moments = NULL;
}

/* The steps that the evolution strategy has earned since the previous scored iteration. */
static bool evolve(const qd_config *config, const qd_record *record, const qd_objective *objective,
                   qd_team *team, qd_error *err)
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
        for (int i = 0; i < team->count; i++)
            team->weights[i] = score->optimize_mixture.es_random_init ? qd_draw_unit(key, i) : 1;
        qd_weights_normalise(team->weights, team->count);
    }
    return qd_team_evolve(team, objective, plan, err);
}

/* Takes the cell's weights so far. A member whose moments are not finite gets none, unless all are
 * so. */
static bool fit_weights(const qd_context *context, const qd_record *record,
                        const qd_moments *const *members, int count, double *weights, qd_error *err)
{
    const qd_score_settings *score = &context->config->score;
    if (score->type == QD_BY_NOTHING || count == 1)
        return true;
    qd_objective objective;
    qd_team team;
    bool ok = qd_objective_init(&objective, &context->reference, score->type, count, err);
    for (int i = 0; ok && i < count; i++)
        ok = qd_objective_enter(&objective, i, members[i], err);
    if (ok)
        qd_team_of_usable(&team, &objective, weights);
    if (ok && team.count) {
        ok = score->mixture_optimizer == QD_MIXTURE_ES
                 ? evolve(context->config, record, &objective, &team, err)
                 : qd_team_solve(&team, &objective, err);
        memset(weights, 0, count * sizeof *weights);
        for (int i = 0; i < team.count; i++)
            weights[team.members[i]] = team.weights[i];
    }
    qd_objective_release(&objective);
    return ok;
}

static bool fit_cell(void *context, int index, int worker, qd_error *err)
{
    (void)worker;
    qd_mixer *mixer = context;
    qd_record *record = &mixer->pending->records[index];
    qd_neighbourhood near = qd_grid_neighbourhood(mixer->context->grid, record->cell);
    const qd_moments *members[QD_MAX_NEIGHBOURHOOD] = {0};
    for (int i = 0; i < near.count; i++) {
        members[i] = mixer->pending->moments[near.cells[i]];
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

static void *mix(void *context)
{
    qd_mixer *mixer = context;
    pthread_mutex_lock(&mixer->lock);
    while (!mixer->closing) {
        batch *b = mixer->pending;
        if (!b) {
            pthread_cond_wait(&mixer->changed, &mixer->lock);
            continue;
        }
        pthread_mutex_unlock(&mixer->lock);
        qd_error err;
        bool ok = !b->moments || qd_parallel(mixer->count, mixer->threads, fit_cell, mixer, &err);
        pthread_mutex_lock(&mixer->lock);
        if (!ok)
            mixer->failure = err;
        drop_moments(mixer, b);
        mixer->pending = b->next;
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
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER};
    int near = qd_grid_neighbourhood(context->grid, 0).count;
    for (int index = 0; index < count; index++)
        for (int i = 0; i < near; i++)
            mixer->weights[index][i] = 1.0 / near;
    if (pthread_create(&mixer->thread, NULL, mix, mixer) == 0)
        return mixer;
    free(mixer);
    qd_error_set(err, QD_FAILED, "cannot start a thread");
    return NULL;
}

static void drop_oldest(qd_mixer *mixer)
{
    batch *gone = mixer->oldest;
    mixer->oldest = gone->next;
    drop_moments(mixer, gone);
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
    free(mixer);
}

static bool copy_moments(const qd_mixer *mixer, batch *b, const qd_turn *turns, qd_error *err)
{
    qd_grid grid = mixer->context->grid;
    int near = qd_grid_neighbourhood(grid, 0).count;
    b->moments = qd_alloc(grid.cells, sizeof *b->moments, err);
    for (int i = 0; b->moments && i < mixer->count * near; i++) {
        const qd_version *version = turns[i / near].neighbourhood[i % near];
        if (!version->moments || b->moments[version->cell])
            continue;
        b->moments[version->cell] = qd_moments_copy(version->moments, err);
        if (!b->moments[version->cell])
            return false;
    }
    return b->moments;
}

/* Call with the lock held; releases it. */
static bool unlock_and_report(qd_mixer *mixer, qd_error *err)
{
    bool ok = !mixer->failure.code;
    if (!ok)
        *err = mixer->failure;
    pthread_mutex_unlock(&mixer->lock);
    return ok;
}

static int backlog(const qd_mixer *mixer)
{
    int count = 0;
    for (const batch *b = mixer->pending; b && (b = b->next);)
        count += b->moments != NULL;
    return count;
}

/* Call with the lock held. Evolved weights depend on every scored iteration, so to leave one out
 * would make them depend on the machine's speed. */
static void catch_up(qd_mixer *mixer)
{
    const qd_score_settings *score = &mixer->context->config->score;
    if (score->mixture_optimizer == QD_MIXTURE_ES && !qd_evolves_at_end(score)) {
        while (backlog(mixer) >= LONGEST_BACKLOG)
            pthread_cond_wait(&mixer->changed, &mixer->lock);
        return;
    }
    for (batch *behind = mixer->pending; behind && behind->next; behind = behind->next)
        drop_moments(mixer, behind->next);
}

bool qd_mixer_submit(qd_mixer *mixer, const qd_turn *turns, qd_error *err)
{
    batch *b = qd_alloc(1, sizeof *b + mixer->count * sizeof *b->records, err);
    if (!b)
        return false;
    for (int i = 0; i < mixer->count; i++)
        b->records[i] = turns[i].record;
    if (qd_iteration_is_scored(mixer->context->config, turns->record.iteration) &&
        !copy_moments(mixer, b, turns, err)) {
        drop_moments(mixer, b);
        free(b);
        return false;
    }
    pthread_mutex_lock(&mixer->lock);
    if (b->moments)
        catch_up(mixer);
    *(mixer->oldest ? &mixer->newest->next : &mixer->oldest) = b;
    mixer->newest = b;
    if (!mixer->pending)
        mixer->pending = b;
    pthread_cond_broadcast(&mixer->changed);
    return unlock_and_report(mixer, err);
}

bool qd_mixer_drain(qd_mixer *mixer, qd_error *err)
{
    pthread_mutex_lock(&mixer->lock);
    while (mixer->pending)
        pthread_cond_wait(&mixer->changed, &mixer->lock);
    return unlock_and_report(mixer, err);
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
            cJSON_AddItemToArray(list, qd_record_to_json(&b->records[i]));
    pthread_mutex_unlock(&mixer->lock);
    return list;
}
