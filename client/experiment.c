#include "client/experiment.h"

#include "client/engine.h"
#include "client/exchange.h"
#include "client/train/region_selection.h"
#include "common/base/blob.h"
#include "common/base/clock.h"

#include <stdlib.h>

/* What only the experiment's own thread uses. */
typedef struct {
    qd_experiment *experiment;
    qd_exchange *exchange;
    qd_engine *engine;
    qd_cell_task *tasks; /* one a cell */
    int iteration;
    int64_t next_check_ms; /* of the data, while cells diverge */
} worker;

static bool worker_init(worker *w, qd_error *err)
{
    qd_experiment *x = w->experiment;
    const qd_host *host = x->host;
    if (!qd_snapshot_store_init(&x->store, x->context.grid.cells, err) ||
        (qd_has_regions(&x->config) &&
         !qd_region_references_measure(&x->context, x->cells, x->cell_count, err)))
        return false;
    w->engine = qd_engine_new(&x->context, x->cell_count, host->threads, err);
    w->tasks = qd_alloc(x->cell_count, sizeof *w->tasks, err);
    if (!w->engine || !w->tasks)
        return false;
    for (int i = 0; i < x->cell_count; i++)
        w->tasks[i].cell = x->cells[i];
    x->mixture_worker = qd_mixture_worker_new(&x->context, x->cell_count, host->threads, err);
    if (x->mixture_worker)
        w->exchange = qd_exchange_new(&x->context, &x->order, &host->token, &x->store, err);
    return w->exchange;
}

static void drop_neighbourhoods(worker *w)
{
    for (int i = 0; w->tasks && i < w->experiment->cell_count; i++) {
        for (int place = 0; place < QD_MAX_NEIGHBOURHOOD; place++) {
            qd_snapshot_drop(w->tasks[i].neighbourhood[place]);
            w->tasks[i].neighbourhood[place] = NULL;
        }
    }
}

static void take_neighbourhoods(worker *w)
{
    qd_experiment *x = w->experiment;
    for (qd_cell_task *task = w->tasks; task < w->tasks + x->cell_count; task++) {
        qd_neighbourhood near = qd_grid_neighbourhood(x->context.grid, task->cell);
        for (int place = 0; place < near.count; place++)
            task->neighbourhood[place] =
                qd_snapshot_store_get(&x->store, near.cells[place], QD_LATEST);
    }
}

static void worker_release(worker *w)
{
    drop_neighbourhoods(w);
    for (int i = 0; w->tasks && i < w->experiment->cell_count; i++)
        qd_snapshot_drop(w->tasks[i].snapshot);
    qd_engine_free(w->engine);
    qd_exchange_free(w->exchange);
    free(w->tasks);
}

static void publish(worker *w)
{
    qd_experiment *x = w->experiment;
    drop_neighbourhoods(w);
    for (qd_cell_task *task = w->tasks; task < w->tasks + x->cell_count; task++) {
        qd_snapshot_store_post(&x->store, task->snapshot, x->config.grid.synchronous);
        task->snapshot = NULL;
    }
    atomic_store(&x->iteration, w->iteration);
    atomic_store(&x->ready, true);
    atomic_store(&x->phase, QD_RUNNING);
}

static bool restore_cell(worker *w, int index, qd_error *err)
{
    qd_experiment *x = w->experiment;
    qd_bytes state = {0};
    double weights[QD_MAX_NEIGHBOURHOOD] = {0};
    atomic_store(&x->waiting, true);
    bool delivered = qd_run_control_await_state(&x->control, index, &state, weights);
    atomic_store(&x->waiting, false);
    if (!delivered)
        return qd_context_may_continue(&x->context, err);
    qd_snapshot *snapshot =
        qd_snapshot_restore(&x->context, x->cells[index], &state, x->order.earlier_rate, err);
    w->tasks[index].snapshot = snapshot;
    qd_mixture_worker_restore(x->mixture_worker, index, weights);
    bool ok = snapshot && x->host->backend->ops->finish(x->host->backend, err) &&
              (snapshot->iteration == w->iteration ||
               qd_fail(err, "it is of iteration %d, not %d", snapshot->iteration, w->iteration));
    qd_bytes_release(&state);
    return ok || qd_wrap(err, "the state of %s",
                         qd_grid_label(x->context.grid, "cell", x->cells[index]).text);
}

static bool restore(worker *w, qd_error *err)
{
    qd_experiment *x = w->experiment;
    atomic_store(&x->state_size_limit, qd_snapshot_size_limit(&x->context));
    for (int i = 0; i < x->cell_count; i++)
        if (!restore_cell(w, i, err))
            return false;
    return true;
}

static bool exchange(worker *w, qd_error *err)
{
    const qd_experiment *x = w->experiment;
    /* The last exchange always waits, so that the final weights are those of the saved networks. */
    if (w->iteration == x->config.trainer.n_iterations)
        return qd_exchange_await(w->exchange, w->iteration, err);
    if (!x->config.grid.synchronous)
        return qd_exchange_refresh(w->exchange, err);
    return (w->iteration == 0 && !x->order.restored) ||
           qd_exchange_await(w->exchange, w->iteration, err);
}

/* The data is a mapping of a file in the cache, which something else may have written to. */
static bool check_data(qd_experiment *x, qd_error *err)
{
    int64_t start_ms = qd_now_ms();
    atomic_store(&x->waiting, true);
    x->damaged_data = !qd_blob_is_intact(&x->context.data.blob, &x->order.blobs[QD_BLOB_DATA]);
    atomic_store(&x->waiting, false);
    atomic_store(&x->check_ms, (int)(qd_now_ms() - start_ms));
    return !x->damaged_data || qd_fail(err, "the data in its cache has been damaged");
}

static bool keep(worker *w, qd_error *err)
{
    qd_experiment *x = w->experiment;
    qd_checkpoint_part *checkpoint_parts = qd_alloc(x->cell_count, sizeof *checkpoint_parts, err);
    bool ok =
        checkpoint_parts && qd_mixture_worker_drain(x->mixture_worker, err) && check_data(x, err);
    for (int i = 0; ok && i < x->cell_count; i++) {
        checkpoint_parts[i].snapshot = qd_snapshot_store_get(&x->store, x->cells[i], QD_LATEST);
        checkpoint_parts[i].best = qd_mixture_worker_best(x->mixture_worker);
        qd_mixture_worker_weights(x->mixture_worker, i, checkpoint_parts[i].weights);
    }
    if (ok)
        qd_run_control_keep(&x->control, w->iteration, checkpoint_parts);
    free(checkpoint_parts);
    return ok;
}

static qd_run_control_decision await_control(const worker *w, bool last)
{
    qd_experiment *x = w->experiment;
    atomic_store(&x->waiting, true);
    qd_run_control_decision decision = qd_run_control_await(&x->control, w->iteration, last);
    atomic_store(&x->waiting, false);
    return decision;
}

/* After the last iteration, this returns only when the experiment is stopped. */
static bool pass_control(worker *w, qd_error *err)
{
    qd_experiment *x = w->experiment;
    bool last = w->iteration == x->config.trainer.n_iterations;
    if (last) {
        if (!qd_mixture_worker_drain(x->mixture_worker, err))
            return false;
        atomic_store(&x->phase, QD_FINISHED);
    }
    while (await_control(w, last) == QD_CONTROL_KEEP)
        if (!keep(w, err))
            return false;
    return qd_context_may_continue(&x->context, err);
}

/* The last iteration's mixtures are fitted meanwhile. They hold snapshots that the store holds too
 * until the next are published, so they cost no memory. */
static bool advance(worker *w, qd_error *err)
{
    qd_experiment *x = w->experiment;
    if (!qd_engine_advance(w->engine, w->tasks, w->iteration, err) ||
        !qd_mixture_worker_drain(x->mixture_worker, err))
        return false;
    /* Damaged data must not pass for a learning rate that is too high. */
    enum { CHECK_SHARE = 25 };
    bool diverged = false;
    for (int i = 0; w->iteration && i < x->cell_count; i++)
        diverged |= qd_cell_metrics_diverged(&w->tasks[i].record);
    if (!diverged || qd_now_ms() < w->next_check_ms)
        return true;
    bool intact = check_data(x, err);
    w->next_check_ms = qd_now_ms() + (int64_t)CHECK_SHARE * atomic_load(&x->check_ms);
    return intact;
}

/* Returns once it has failed or been stopped. */
static void iterate(worker *w, qd_error *err)
{
    qd_experiment *x = w->experiment;
    for (w->iteration = x->order.start;; w->iteration++) {
        bool restoring = x->order.restored && w->iteration == x->order.start;
        if (!(restoring ? restore(w, err) : advance(w, err)))
            return;
        publish(w);
        if (!exchange(w, err)) {
            x->unreachable = qd_exchange_unreachable(w->exchange);
            return;
        }
        take_neighbourhoods(w);
        if ((!restoring && !qd_mixture_worker_submit(x->mixture_worker, w->tasks, err)) ||
            !pass_control(w, err))
            return;
    }
}

static bool choose_batch(qd_experiment *x, qd_error *err)
{
    int rows = 0;
    if (!qd_engine_choose_batch(&x->context, x->cell_count, &rows, err))
        return false;
    atomic_store(&x->batch_size, rows);
    atomic_store(&x->waiting, true);
    return true;
}

static void *run(void *experiment)
{
    qd_experiment *x = experiment;
    worker w = {.experiment = x};
    qd_error *err = &x->failure;
    pthread_setname_np(pthread_self(), "experiment");
    qd_warnings_forget(); /* its master hears of those that follow */
    qd_info("run %.8s: hosting %d of %d cells, from iteration %d of %d", x->order.run.text,
            x->cell_count, qd_grid_of(&x->config).cells, x->order.start,
            x->config.trainer.n_iterations);
    if (qd_context_init(&x->context, x->host->backend, &x->config, x->order.blobs,
                        x->order.class_names, &x->stop, err)) {
        x->context.progress = &x->progress;
        if (!x->config.dataloader.batch_size && x->order.managed) {
            if (choose_batch(x, err))
                return NULL;
        } else if (worker_init(&w, err)) {
            iterate(&w, err);
        }
    }
    worker_release(&w);
    qd_log(err->code == QD_INTERRUPTED ? QD_LOG_INFO : QD_LOG_ERROR, "run %.8s: %s",
           x->order.run.text,
           err->code == QD_INTERRUPTED && atomic_load(&x->phase) == QD_FINISHED ? "finished"
                                                                                : err->message);
    atomic_store(&x->phase, QD_HAS_FAILED);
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
    x->unreachable = -1;
    if (qd_experiment_request_from_json(&x->order, &x->config, order, err) &&
        list_own_cells(x, err) &&
        qd_run_control_init(&x->control, x->cell_count, x->order.start,
                            x->order.managed ? QD_NO_ITERATION : INT32_MAX, err))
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
    if (experiment->started) {
        qd_run_control_close(&experiment->control);
        pthread_join(experiment->thread, NULL);
    }
    qd_run_control_release(&experiment->control);
    qd_mixture_worker_free(experiment->mixture_worker);
    qd_snapshot_store_release(&experiment->store);
    qd_context_release(&experiment->context);
    qd_experiment_request_release(&experiment->order);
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
