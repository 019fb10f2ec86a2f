#include "client/http/routes.h"

#include "client/http/request.h"
#include "common/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The index of the own cell that the path names, or -1 with the call refused. */
static int named_cell(qd_server_request *call, const qd_experiment *experiment)
{
    int64_t cell = -1;
    qd_parse_integer(call->captures[0], 0, QD_MAX_CELLS, &cell);
    return qd_view_own_cell(call, experiment, (int)cell);
}

static void answer_file(qd_server_request *call, bool encoded, const qd_error *err)
{
    call->status = 200;
    call->content_type = "application/octet-stream";
    if (!encoded)
        qd_server_request_fail(call, err);
}

static void answer_snapshot(qd_server_request *call, qd_experiment *experiment, int cell)
{
    int64_t wanted = QD_LATEST;
    int after = -1;
    if (!qd_server_request_query_number(call, "after", &after))
        return;
    if (strcmp(call->captures[1], "latest") != 0 &&
        !qd_parse_integer(call->captures[1], 0, experiment->config.trainer.n_iterations, &wanted)) {
        qd_server_request_refuse(call, 400, "a version is 'latest' or one of the run's iterations");
        return;
    }
    /* Read first: a snapshot that is missing although it had been published by then is gone. */
    int published = atomic_load(&experiment->iteration);
    qd_snapshot *snapshot = qd_snapshot_store_get(&experiment->store, cell, (int)wanted);
    qd_error err;
    if (snapshot && snapshot->iteration > after) {
        call->encoded = qd_encoded_snapshot_hold(snapshot, &err);
        answer_file(call, call->encoded, &err);
    } else if (!snapshot && wanted <= published) {
        qd_server_request_refuse(call, 410, "version %d is no longer kept", (int)wanted);
    } else {
        qd_server_request_not_yet(call);
    }
    qd_snapshot_drop(snapshot);
}

void qd_route_snapshot(qd_server_request *call)
{
    qd_experiment *experiment = qd_server_request_borrow(call, true);
    int index = experiment ? named_cell(call, experiment) : -1;
    if (index >= 0)
        answer_snapshot(call, experiment, experiment->cells[index]);
    qd_service_give_back(call->service, experiment);
}

/* QD_ROLE_COUNT for a part that is no network. */
static int role_named(const char *part)
{
    int role = 0;
    while (role < QD_ROLE_COUNT && strcmp(part, qd_role_names[role]) != 0)
        role++;
    return role;
}

static void answer_best(qd_server_request *call, qd_experiment *experiment,
                        const qd_checkpoint_part *checkpoint_part, int iteration)
{
    const qd_best_mixture *best = checkpoint_part->best;
    int cell = checkpoint_part->snapshot->cell, role = role_named(call->captures[1]), member = 0;
    qd_error err;
    if (!qd_server_request_query_number(call, "member", &member))
        return;
    if (!best || best->record.cell != cell || best->record.iteration != iteration) {
        qd_server_request_refuse(call, 410, "its mixture of iteration %d is not kept", iteration);
    } else if (strcmp(call->captures[1], "mixture") == 0) {
        qd_server_request_json(call, 200, qd_view_weights(experiment, cell, best->weights));
    } else if (role < QD_ROLE_COUNT &&
               member < qd_grid_neighbourhood(experiment->context.grid, cell).count) {
        const qd_bytes *file = &best->networks[member][role];
        qd_bytes_append(&call->body, file->data, file->size);
        answer_file(call, qd_bytes_check(&call->body, &err), &err);
    } else {
        qd_server_request_refuse(call, 404, "the mixture has no such part");
    }
}

static void answer_checkpoint_part(qd_server_request *call, qd_experiment *experiment,
                                   const qd_checkpoint_part *checkpoint_part)
{
    const qd_snapshot *snapshot = checkpoint_part->snapshot;
    const char *part = call->captures[1];
    qd_error err;
    int role = role_named(part);
    if (role < QD_ROLE_COUNT) {
        qd_span parameters = qd_individual_eval_weights(snapshot->members[role][0]);
        answer_file(
            call,
            qd_context_encode_network(&experiment->context, role, parameters, &call->body, &err),
            &err);
    } else if (strcmp(part, "state") == 0) {
        answer_file(call, qd_snapshot_encode(snapshot, false, &call->body, &err), &err);
    } else if (strcmp(part, "mixture") == 0) {
        qd_server_request_json(
            call, 200, qd_view_weights(experiment, snapshot->cell, checkpoint_part->weights));
    } else {
        qd_server_request_refuse(call, 404,
                                 "a cell has a generator, discriminator, mixture and state");
    }
}

static void answer_part(qd_server_request *call, qd_experiment *experiment, int index)
{
    int iteration = QD_LATEST, best = QD_NO_ITERATION;
    qd_checkpoint_part checkpoint_part = {0};
    if (!qd_server_request_query_number(call, "iteration", &iteration) ||
        !qd_server_request_query_number(call, "best", &best))
        return;
    if (iteration == QD_LATEST) {
        checkpoint_part.snapshot =
            qd_snapshot_store_get(&experiment->store, experiment->cells[index], QD_LATEST);
        qd_mixture_worker_weights(experiment->mixture_worker, index, checkpoint_part.weights);
    } else if (!qd_run_control_checkpoint_part(&experiment->control, index, iteration,
                                               &checkpoint_part)) {
        qd_server_request_refuse(call, 410, "iteration %d is not kept", iteration);
        return;
    }
    if (best == QD_NO_ITERATION)
        answer_checkpoint_part(call, experiment, &checkpoint_part);
    else
        answer_best(call, experiment, &checkpoint_part, best);
    qd_checkpoint_part_release(&checkpoint_part);
}

void qd_route_cell_part(qd_server_request *call)
{
    qd_experiment *experiment = qd_server_request_borrow(call, true);
    int index = experiment ? named_cell(call, experiment) : -1;
    if (index >= 0)
        answer_part(call, experiment, index);
    qd_service_give_back(call->service, experiment);
}

/* From the query's weights=W,W,..., one for each cell of the neighbourhood. */
static bool read_weights(qd_server_request *call, int count, double *weights)
{
    char text[QD_MAX_NEIGHBOURHOOD * 32] = "", *next = text;
    double sum = 0;
    qd_server_request_query(call, "weights", text, sizeof text);
    for (int i = 0; i < count; i++) {
        weights[i] = strtod(next, &next);
        next += *next == ',';
        sum += weights[i] >= 0 ? weights[i] : NAN;
    }
    bool valid = !*next && fabs(sum - 1) < 1e-6;
    if (!valid)
        qd_server_request_refuse(call, 400, "'weights' must list %d numbers that sum to 1", count);
    return valid;
}

void qd_route_put_state(qd_server_request *call)
{
    qd_experiment *experiment = qd_server_request_borrow(call, false);
    if (!experiment)
        return;
    int index = named_cell(call, experiment);
    int near = qd_grid_neighbourhood(qd_grid_of(&experiment->config), 0).count;
    size_t limit = atomic_load(&experiment->state_size_limit);
    bool wanted = experiment->order.restored;
    /* The master does not poll until the states are in, so it hears of a failure only here. */
    bool failed = atomic_load(&experiment->phase) == QD_HAS_FAILED;
    if (failed)
        qd_server_request_refuse(call, 500, "%s", experiment->failure.message);
    call->run_ref = (qd_run_ref){experiment->order.run, experiment->order.deployment};
    qd_service_give_back(call->service, experiment);

    double weights[QD_MAX_NEIGHBOURHOOD] = {0};
    qd_bytes state = {0};
    if (failed || index < 0 || !read_weights(call, near, weights))
        return;
    if (!wanted) {
        qd_server_request_refuse(call, 409, "its order was to start from the seed");
    } else if (!limit) {
        qd_server_request_not_yet(call);
    } else if (qd_server_request_read_body(call, (int64_t)limit, &state) &&
               (experiment = qd_server_request_borrow(call, false))) {
        qd_run_control_deliver(&experiment->control, index, &state, weights);
        qd_service_give_back(call->service, experiment);
        qd_route_status(call);
    }
    qd_bytes_release(&state);
}
