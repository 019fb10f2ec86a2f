#include "client/engine.h"

#include "client/train/memory_plan.h"
#include "common/base/parallel.h"

#include <stdlib.h>

struct qd_engine {
    qd_context *context;
    int cells, group_size, workers, threads;
    int callers; /* that the backend is configured for */
    qd_cell_task *tasks;
    int iteration;
    qd_workspace *workspaces[]; /* one a worker */
};

/* The rest is for what the backend and its libraries allocate on their own. */
static size_t budget_of(qd_backend *backend)
{
    return backend->ops->available_bytes(backend) / 8 * 7;
}

/* With one workspace, for one cell at a time. */
static size_t least_bytes(qd_memory_plan need)
{
    return need.fixed + need.workspace + need.group_cell;
}

static bool fits(const qd_context *context, int cells, int rows, size_t budget)
{
    return least_bytes(qd_memory_plan_of(context, cells, rows)) <= budget;
}

static bool explain_shortage(const qd_context *context, int cells, size_t budget, qd_error *err)
{
    int rows = context->workload.rows, fitting = 0;
    for (int too_large = rows; too_large - fitting > 1;) {
        int middle = fitting + (too_large - fitting) / 2;
        *(fits(context, cells, middle, budget) ? &fitting : &too_large) = middle;
    }
    qd_memory_plan need = qd_memory_plan_of(context, cells, rows);
    char advice[160] = "no batch size would fit: use more clients or smaller networks";
    if (fitting)
        snprintf(advice, sizeof advice,
                 "%sthe largest dataloader.batch_size that would fit is %d; auto picks one",
                 context->config->dataloader.use_batch ? "" : "with dataloader.use_batch: true, ",
                 fitting);
    return qd_fail(err,
                   "hosting %d cell%s and stepping one at a time with batches of %d needs %.1f MB, "
                   "and %s has %.1f MB to spare; %s",
                   cells, cells == 1 ? "" : "s", rows, (double)least_bytes(need) / 1e6,
                   context->backend->name, (double)budget / 1e6, advice);
}

bool qd_engine_choose_batch(const qd_context *context, int cells, int *rows, qd_error *err)
{
    size_t budget = budget_of(context->backend);
    for (*rows = context->workload.rows; *rows > 0; *rows /= 2)
        if (fits(context, cells, *rows, budget))
            return true;
    return explain_shortage(context, cells, budget, err);
}

static int divide_up(int total, int part)
{
    return (total + part - 1) / part;
}

/* A CPU thread keeps one cell in its cache; a GPU needs them all to be busy. */
static bool lay_out(qd_engine *e, const qd_context *context, int threads, qd_error *err)
{
    size_t budget = budget_of(context->backend);
    qd_memory_plan need = qd_memory_plan_of(context, e->cells, context->workload.rows);
    if (least_bytes(need) > budget)
        return explain_shortage(context, e->cells, budget, err);
    size_t room = budget - need.fixed;
    e->workers = e->group_size = 1;
    if (context->backend->concurrent) {
        e->workers = (int)QD_MIN((size_t)QD_MIN(threads, e->cells),
                                 room / (need.workspace + need.group_cell));
        return true;
    }
    int most = (int)QD_MIN((size_t)e->cells, (room - need.workspace) / need.group_cell);
    int groups = divide_up(e->cells, most);
    e->group_size = divide_up(e->cells, groups);
    if (groups > 1)
        qd_info("stepping %d cells in %d groups, to fit the device's memory", e->cells, groups);
    return true;
}

/* Only a concurrent backend has threads to deal anew, and it has no recordings. */
static bool expect_callers(qd_engine *e, int callers, qd_error *err)
{
    qd_backend *backend = e->context->backend;
    qd_backend_settings settings = {e->threads, callers, e->context->config->trainer.strict_fp32};
    if (callers != e->callers && !backend->ops->configure(backend, settings, err))
        return false;
    e->callers = callers;
    return true;
}

qd_engine *qd_engine_new(qd_context *context, int cells, int threads, qd_error *err)
{
    qd_engine *e = qd_alloc(1, sizeof *e + threads * sizeof(qd_workspace *), err);
    if (!e)
        return NULL;
    *e = (qd_engine){context, cells, .threads = threads};
    bool ok = lay_out(e, context, threads, err) && expect_callers(e, e->workers, err);
    for (int i = 0; ok && i < e->workers; i++) {
        e->workspaces[i] = qd_workspace_new(context, e->group_size, err);
        ok = e->workspaces[i];
    }
    if (ok)
        return e;
    qd_engine_free(e);
    return NULL;
}

void qd_engine_free(qd_engine *engine)
{
    for (int i = 0; engine && i < engine->workers; i++)
        qd_workspace_free(engine->workspaces[i]);
    free(engine);
}

static bool advance_group(void *engine, int group, int worker, qd_error *err)
{
    const qd_engine *e = engine;
    int first = group * e->group_size;
    return qd_workspace_advance(e->workspaces[worker], e->tasks + first,
                                QD_MIN(e->group_size, e->cells - first), e->iteration, err);
}

/* The first cell takes the steps, on all the threads, and the others get its results. */
static bool advance_as_one_gan(qd_engine *e, qd_cell_task *tasks, int iteration, qd_error *err)
{
    if (!expect_callers(e, 1, err) ||
        !qd_workspace_advance(e->workspaces[0], tasks, 1, iteration, err))
        return false;
    for (qd_cell_task *task = tasks + 1; task < tasks + e->cells; task++) {
        task->record = tasks->record;
        task->record.cell = task->cell;
        for (int role = 0; iteration && role < QD_ROLE_COUNT; role++)
            task->record.figures[QD_PARENT + role] = task->cell;
        task->snapshot = qd_snapshot_copy(e->context, tasks->snapshot, task->cell, err);
        if (!task->snapshot)
            return false;
    }
    return true;
}

bool qd_engine_advance(qd_engine *engine, qd_cell_task *tasks, int iteration, qd_error *err)
{
    if (qd_trains_as_one_gan(engine->context->config, iteration))
        return advance_as_one_gan(engine, tasks, iteration, err);
    engine->tasks = tasks;
    engine->iteration = iteration;
    return expect_callers(engine, engine->workers, err) &&
           qd_parallel(divide_up(engine->cells, engine->group_size), engine->workers, advance_group,
                       engine, err);
}
