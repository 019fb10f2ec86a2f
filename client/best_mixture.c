#include "client/best_mixture.h"

#include <stdlib.h>
#include <string.h>

qd_best_mixture *qd_best_mixture_new(const qd_context *context, const qd_cell_metrics *record,
                                     const double *weights, qd_snapshot *const *snapshots,
                                     qd_error *err)
{
    qd_best_mixture *best = qd_alloc(1, sizeof *best, err);
    if (!best)
        return NULL;
    atomic_init(&best->references, 1);
    best->record = *record;
    memcpy(best->weights, weights, sizeof best->weights);
    qd_neighbourhood near = qd_grid_neighbourhood(context->grid, record->cell);
    for (int i = 0; i < near.count; i++) {
        for (int role = 0; role < QD_ROLE_COUNT; role++) {
            if (!qd_context_encode_network(
                    context, role,
                    qd_individual_eval_weights(snapshots[near.cells[i]]->members[role][0]),
                    &best->networks[i][role], err)) {
                qd_best_mixture_drop(best);
                return NULL;
            }
        }
    }
    return best;
}

qd_best_mixture *qd_best_mixture_hold(qd_best_mixture *best)
{
    if (best)
        atomic_fetch_add(&best->references, 1);
    return best;
}

void qd_best_mixture_drop(qd_best_mixture *best)
{
    if (!best || atomic_fetch_sub(&best->references, 1) > 1)
        return;
    for (int i = 0; i < QD_MAX_NEIGHBOURHOOD; i++)
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            qd_bytes_release(&best->networks[i][role]);
    free(best);
}
