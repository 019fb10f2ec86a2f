#include "client/train/footprint.h"

#include "client/train/coevolution.h"

/* A backend that only counts what is asked of it. Building a real workshop on it keeps the plan
 * from ever drifting from the allocations. */
typedef struct {
    qd_backend backend;
    size_t bytes;
} tally;

static qd_mem *count_alloc(qd_backend *backend, size_t words, qd_error *err)
{
    (void)err;
    ((tally *)backend)->bytes += 4 * words;
    return (qd_mem *)backend;
}

static void ignore_free(qd_backend *backend, qd_mem *mem)
{
    (void)backend;
    (void)mem;
}

static size_t workshop_bytes(const qd_context *context, int group_size, int rows)
{
    static const qd_backend_ops ops = {.alloc = count_alloc, .free = ignore_free};
    tally counter = {.backend = {.ops = &ops, .concurrent = context->backend->concurrent}};
    qd_error ignored; /* the real workshop will meet the same fault, and report it */
    qd_context trial = *context;
    trial.backend = trial.extractor.model.backend = &counter.backend;
    trial.workload.rows = rows;
    qd_workshop_free(qd_workshop_new(&trial, group_size, &ignored));
    return counter.bytes;
}

qd_footprint qd_footprint_of(const qd_context *context, int cells, int rows)
{
    /* An own cell has versions k - 1 and k while it makes k + 1; a neighbour has one and its
     * successor. */
    int near = qd_grid_neighbourhood(context->grid, 0).count;
    size_t versions = 3 * cells + 2 * QD_MIN(context->grid.cells - cells, cells * (near - 1));
    size_t words =
        context->species[QD_GENERATOR].state_words + context->species[QD_DISCRIMINATOR].state_words;
    size_t one = workshop_bytes(context, 1, rows), two = workshop_bytes(context, 2, rows);
    size_t each = two > one ? QD_MIN(two - one, one) : one;
    return (qd_footprint){4 * words * context->population * versions, one - each, QD_MAX(each, 1)};
}
