#include "client/train/memory_plan.h"

#include "client/train/coevolution.h"

/* A backend that only counts what is asked of it. Building a real workspace on it keeps the plan
 * from ever drifting from the allocations. */
typedef struct {
    qd_backend backend;
    size_t bytes, rounding;
} tally;

/* A GPU rounds each large block up to a multiple of this. */
enum { PAGE_BYTES = 2 << 20 };

static qd_mem *count_alloc(qd_backend *backend, size_t words, qd_error *err)
{
    (void)err;
    tally *counter = (tally *)backend;
    counter->bytes += 4 * words;
    if (!backend->concurrent && 4 * words > PAGE_BYTES / 2)
        counter->rounding += PAGE_BYTES;
    return (qd_mem *)backend;
}

static void ignore_free(qd_backend *backend, qd_mem *mem)
{
    (void)backend;
    (void)mem;
}

static tally count_workspace(const qd_context *context, int group_size, int rows)
{
    static const qd_backend_ops ops = {.alloc = count_alloc, .free = ignore_free};
    tally counter = {.backend = {.ops = &ops, .concurrent = context->backend->concurrent}};
    qd_error ignored; /* the real workspace will meet the same fault, and report it */
    qd_context trial = *context;
    trial.backend = trial.extractor.model.backend = &counter.backend;
    trial.workload.rows = rows;
    qd_workspace_free(qd_workspace_new(&trial, group_size, &ignored));
    return counter;
}

qd_memory_plan qd_memory_plan_of(const qd_context *context, int cells, int rows)
{
    /* An own cell has snapshots k - 1 and k while it makes k + 1, and one more for a checkpoint; a
     * neighbour has one and its successor. */
    int near = qd_grid_neighbourhood(context->grid, 0).count;
    size_t snapshots = 4 * cells + 2 * QD_MIN(context->grid.cells - cells, cells * (near - 1));
    size_t snapshot = 0;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        size_t bytes = 4 * context->pool[role].state_words;
        bool rounded = !context->backend->concurrent && bytes > PAGE_BYTES / 2;
        snapshot += context->population *
                    (rounded ? (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES : bytes);
    }
    /* A lone cell needs less than its share of a group, so the slope comes from two and three. */
    tally two = count_workspace(context, 2, rows), three = count_workspace(context, 3, rows);
    size_t each =
        three.bytes > two.bytes ? QD_MIN(three.bytes - two.bytes, two.bytes / 2) : two.bytes / 2;
    return (qd_memory_plan){snapshot * snapshots, two.bytes - 2 * each + three.rounding,
                            QD_MAX(each, 1)};
}
