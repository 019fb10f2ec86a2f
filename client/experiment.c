#include "client/experiment.h"

#include "client/engine.h"
#include "client/exchange.h"

#include <stdlib.h>

/* What only the experiment's own thread, and the workers it starts, use. */
typedef struct {
    qd_experiment *experiment;
    qd_exchange *exchange;
    qd_engine *engine;
    qd_turn *turns; /* one a cell */
    int iteration;
} engine;

static bool engine_init(engine *e, qd_error *err)
{
    qd_experiment *x = e->experiment;
    const qd_host *host = x->host;
    if (!qd_context_init(&x->context, host->backend, &x->config, x->order.blobs, &x->stop, err) ||
        !qd_board_init(&x->board, x->context.grid.cells, err))
        return false;
    e->engine = qd_engine_new(&x->context, x->cell_count, host->threads, err);
    e->turns = qd_alloc(x->cell_count, sizeof *e->turns, err);
    if (!e->engine || !e->turns)
        return false;
    for (int i = 0; i < x->cell_count; i++)
        e->turns[i].cell = x->cells[i];
    x->mixer = qd_mixer_new(&x->context, x->cell_count, host->threads, err);
    if (x->mixer)
        e->exchange = qd_exchange_new(&x->context, &x->order, &host->token, &x->board, err);
    return e->exchange;
}

static void drop_neighbourhoods(engine *e)
{
    for (int i = 0; e->turns && i < e->experiment->cell_count; i++) {
        for (int place = 0; place < QD_MAX_NEIGHBOURHOOD; place++) {
            qd_version_drop(e->turns[i].neighbourhood[place]);
            e->turns[i].neighbourhood[place] = NULL;
        }
    }
}

static void take_neighbourhoods(engine *e)
{
    qd_experiment *x = e->experiment;
    for (qd_turn *turn = e->turns; turn < e->turns + x->cell_count; turn++) {
        qd_neighbourhood near = qd_grid_neighbourhood(x->context.grid, turn->cell);
        for (int place = 0; place < near.count; place++)
            turn->neighbourhood[place] = qd_board_get(&x->board, near.cells[place], QD_LATEST);
    }
}

static void engine_release(engine *e)
{
    drop_neighbourhoods(e);
    for (int i = 0; e->turns && i < e->experiment->cell_count; i++)
        qd_version_drop(e->turns[i].version);
    qd_engine_free(e->engine);
    qd_exchange_free(e->exchange);
    free(e->turns);
}

static void publish(engine *e)
{
    qd_experiment *x = e->experiment;
    drop_neighbourhoods(e);
    for (qd_turn *turn = e->turns; turn < e->turns + x->cell_count; turn++) {
        qd_board_post(&x->board, turn->version, x->config.grid.synchronous);
        turn->version = NULL;
    }
    atomic_store(&x->iteration, e->iteration);
    atomic_store(&x->ready, true);
    atomic_store(&x->phase, QD_RUNNING);
}

static bool exchange(engine *e, qd_error *err)
{
    const qd_config *config = &e->experiment->config;
    /* The last exchange always waits, so that the final weights are those of the saved networks. */
    if (e->iteration == config->trainer.n_iterations)
        return qd_exchange_await(e->exchange, e->iteration, err);
    if (!config->grid.synchronous)
        return qd_exchange_refresh(e->exchange, err);
    return e->iteration == 0 || qd_exchange_await(e->exchange, e->iteration, err);
}

static bool iterate(engine *e, qd_error *err)
{
    qd_experiment *x = e->experiment;
    for (;; e->iteration++) {
        if (!qd_engine_advance(e->engine, e->turns, e->iteration, err))
            return false;
        publish(e);
        if (!exchange(e, err))
            return false;
        take_neighbourhoods(e);
        if (!qd_mixer_submit(x->mixer, e->turns, err))
            return false;
        if (e->iteration == x->config.trainer.n_iterations)
            return qd_mixer_drain(x->mixer, err);
    }
}

static void *run(void *experiment)
{
    qd_experiment *x = experiment;
    engine e = {.experiment = x};
    qd_info("run %.8s: hosting %d of %d cells for %d iterations", x->order.run.text, x->cell_count,
            qd_grid_of(&x->config).cells, x->config.trainer.n_iterations);
    bool ok = engine_init(&e, &x->failure) && iterate(&e, &x->failure);
    engine_release(&e);
    qd_log(ok || x->failure.code == QD_INTERRUPTED ? QD_LOG_INFO : QD_LOG_ERROR, "run %.8s: %s",
           x->order.run.text, ok ? "finished" : x->failure.message);
    atomic_store(&x->phase, ok ? QD_FINISHED : QD_HAS_FAILED);
    return NULL;
}

static bool list_own_cells(qd_experiment *x, qd_error *err)
{
    int cells = qd_grid_of(&x->config).cells;
    x->cells = qd_alloc(cells, sizeof *x->cells, err);
    for (int cell = 0; x->cells && cell < cells; cell++)
        if (x->order.owners[cell] == x->order.self)
            x->cells[x->cell_count++] = cell;
    return x->cells;
}

qd_experiment *qd_experiment_new(const qd_host *host, const cJSON *order, qd_error *err)
{
    qd_experiment *x = qd_alloc(1, sizeof *x, err);
    if (!x)
        return NULL;
    x->host = host;
    if (qd_order_from_json(&x->order, &x->config, order, err) && list_own_cells(x, err))
        return x;
    qd_experiment_free(x);
    return NULL;
}

bool qd_experiment_start(qd_experiment *experiment, qd_error *err)
{
    experiment->started = pthread_create(&experiment->thread, NULL, run, experiment) == 0;
    return experiment->started || qd_fail(err, "cannot start a thread");
}

void qd_experiment_free(qd_experiment *experiment)
{
    if (!experiment)
        return;
    atomic_store(&experiment->stop, true);
    if (experiment->started)
        pthread_join(experiment->thread, NULL);
    qd_mixer_free(experiment->mixer);
    qd_board_release(&experiment->board);
    qd_context_release(&experiment->context);
    qd_order_release(&experiment->order);
    qd_config_release(&experiment->config);
    free(experiment->cells);
    free(experiment);
}

int qd_experiment_index_of(const qd_experiment *experiment, int cell)
{
    for (int i = 0; i < experiment->cell_count; i++)
        if (experiment->cells[i] == cell)
            return i;
    return -1;
}
