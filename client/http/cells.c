#include "client/http/routes.h"

#include "client/http/views.h"
#include "common/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The index of the own cell that the path names, or -1 with the call refused. */
static int named_cell(qd_call *call, const qd_experiment *experiment)
{
    int64_t cell = -1;
    qd_parse_integer(call->captures[0], 0, QD_MAX_CELLS, &cell);
    return qd_view_own_cell(call, experiment, (int)cell);
}

static void answer_file(qd_call *call, bool encoded, const qd_error *err)
{
    call->status = 200;
    call->content_type = "application/octet-stream";
    if (!encoded)
        qd_call_fail(call, err);
}

static void answer_version(qd_call *call, qd_experiment *experiment, int cell)
{
    int64_t wanted = QD_LATEST;
    int after = -1;
    if (!qd_call_query_number(call, "after", &after))
        return;
    if (strcmp(call->captures[1], "latest") != 0 &&
        !qd_parse_integer(call->captures[1], 0, experiment->config.trainer.n_iterations, &wanted)) {
        qd_call_refuse(call, 400, "a version is 'latest' or one of the run's iterations");
        return;
    }
    /* Read first: a version that is missing although it had been published by then is gone. */
    int published = atomic_load(&experiment->iteration);
    qd_version *version = qd_board_get(&experiment->board, cell, (int)wanted);
    qd_error err;
    if (version && version->iteration > after) {
        call->parcel = qd_parcel_hold(version, &err);
        answer_file(call, call->parcel, &err);
    } else if (!version && wanted <= published) {
        qd_call_refuse(call, 410, "version %d is no longer kept", (int)wanted);
    } else {
        qd_call_not_yet(call);
    }
    qd_version_drop(version);
}

void qd_route_version(qd_call *call)
{
    qd_experiment *experiment = qd_call_borrow(call, true);
    int index = experiment ? named_cell(call, experiment) : -1;
    if (index >= 0)
        answer_version(call, experiment, experiment->cells[index]);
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

static void answer_best(qd_call *call, qd_experiment *experiment, const qd_keepsake *keepsake,
                        int iteration)
{
    const qd_best_mixture *best = keepsake->best;
    int cell = keepsake->version->cell, role = role_named(call->captures[1]), member = 0;
    qd_error err;
    if (!qd_call_query_number(call, "member", &member))
        return;
    if (!best || best->record.cell != cell || best->record.iteration != iteration) {
        qd_call_refuse(call, 410, "its mixture of iteration %d is not kept", iteration);
    } else if (strcmp(call->captures[1], "mixture") == 0) {
        qd_call_json(call, 200, qd_view_weights(experiment, cell, best->weights));
    } else if (role < QD_ROLE_COUNT &&
               member < qd_grid_neighbourhood(experiment->context.grid, cell).count) {
        const qd_bytes *file = &best->networks[member][role];
        qd_bytes_append(&call->body, file->data, file->size);
        answer_file(call, qd_bytes_check(&call->body, &err), &err);
    } else {
        qd_call_refuse(call, 404, "the mixture has no such part");
    }
}

static void answer_keepsake(qd_call *call, qd_experiment *experiment, const qd_keepsake *keepsake)
{
    const qd_version *version = keepsake->version;
    const char *part = call->captures[1];
    qd_error err;
    int role = role_named(part);
    if (role < QD_ROLE_COUNT) {
        qd_span parameters = qd_individual_showcase(version->members[role][0]);
        answer_file(
            call,
            qd_context_encode_network(&experiment->context, role, parameters, &call->body, &err),
            &err);
    } else if (strcmp(part, "state") == 0) {
        answer_file(call, qd_version_encode(version, false, &call->body, &err), &err);
    } else if (strcmp(part, "mixture") == 0) {
        qd_call_json(call, 200, qd_view_weights(experiment, version->cell, keepsake->weights));
    } else {
        qd_call_refuse(call, 404, "a cell has a generator, discriminator, mixture and state");
    }
}

static void answer_part(qd_call *call, qd_experiment *experiment, int index)
{
    int iteration = QD_LATEST, best = QD_NO_ITERATION;
    qd_keepsake keepsake = {0};
    if (!qd_call_query_number(call, "iteration", &iteration) ||
        !qd_call_query_number(call, "best", &best))
        return;
    if (iteration == QD_LATEST) {
        keepsake.version = qd_board_get(&experiment->board, experiment->cells[index], QD_LATEST);
        qd_mixer_weights(experiment->mixer, index, keepsake.weights);
    } else if (!qd_gate_keepsake(&experiment->gate, index, iteration, &keepsake)) {
        qd_call_refuse(call, 410, "iteration %d is not kept", iteration);
        return;
    }
    if (best == QD_NO_ITERATION)
        answer_keepsake(call, experiment, &keepsake);
    else
        answer_best(call, experiment, &keepsake, best);
    qd_keepsake_release(&keepsake);
}

void qd_route_cell_part(qd_call *call)
{
    qd_experiment *experiment = qd_call_borrow(call, true);
    int index = experiment ? named_cell(call, experiment) : -1;
    if (index >= 0)
        answer_part(call, experiment, index);
    qd_service_give_back(call->service, experiment);
}

/* From the query's weights=W,W,..., one for each cell of the neighbourhood. */
static bool read_weights(qd_call *call, int count, double *weights)
{
    char text[QD_MAX_NEIGHBOURHOOD * 32] = "", *next = text;
    double sum = 0;
    qd_call_query(call, "weights", text, sizeof text);
    for (int i = 0; i < count; i++) {
        weights[i] = strtod(next, &next);
        next += *next == ',';
        sum += weights[i] >= 0 ? weights[i] : NAN;
    }
    bool valid = !*next && fabs(sum - 1) < 1e-6;
    if (!valid)
        qd_call_refuse(call, 400, "'weights' must list %d numbers that sum to 1", count);
    return valid;
}

void qd_route_put_state(qd_call *call)
{
    qd_experiment *experiment = qd_call_borrow(call, false);
    if (!experiment)
        return;
    int index = named_cell(call, experiment);
    int near = qd_grid_neighbourhood(qd_grid_of(&experiment->config), 0).count;
    size_t limit = atomic_load(&experiment->state_size_limit);
    bool wanted = experiment->order.restored;
    /* The master does not poll until the states are in, so it hears of a failure only here. */
    bool failed = atomic_load(&experiment->phase) == QD_HAS_FAILED;
    if (failed)
        qd_call_refuse(call, 500, "%s", experiment->failure.message);
    call->ticket = (qd_ticket){experiment->order.run, experiment->order.deployment};
    qd_service_give_back(call->service, experiment);

    double weights[QD_MAX_NEIGHBOURHOOD] = {0};
    qd_bytes state = {0};
    if (failed || index < 0 || !read_weights(call, near, weights))
        return;
    if (!wanted) {
        qd_call_refuse(call, 409, "its order was to start from the seed");
    } else if (!limit) {
        qd_call_not_yet(call);
    } else if (qd_call_read_body(call, (int64_t)limit, &state) &&
               (experiment = qd_call_borrow(call, false))) {
        qd_gate_deliver(&experiment->gate, index, &state, weights);
        qd_service_give_back(call->service, experiment);
        qd_route_status(call);
    }
    qd_bytes_release(&state);
}
