#include "client/http/routes.h"

#include "client/http/views.h"
#include "common/base/text.h"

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
    if (version && version->iteration > after)
        answer_file(call, qd_version_encode(version, &call->body, &err), &err);
    else if (!version && wanted <= published)
        qd_call_refuse(call, 410, "version %d is no longer kept", (int)wanted);
    else
        qd_call_not_yet(call);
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

static void answer_part(qd_call *call, qd_experiment *experiment, int index)
{
    if (strcmp(call->captures[1], "mixture") == 0) {
        qd_call_json(call, 200, qd_view_weights(experiment, index));
        return;
    }
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        if (strcmp(call->captures[1], qd_role_names[role]) != 0)
            continue;
        qd_version *version = qd_board_get(&experiment->board, experiment->cells[index], QD_LATEST);
        qd_span parameters = qd_individual_showcase(version->members[role][0]);
        qd_error err;
        answer_file(call, qd_view_network(experiment, role, parameters, &call->body, &err), &err);
        qd_version_drop(version);
        return;
    }
    qd_call_refuse(call, 404, "a cell has a generator, a discriminator and a mixture");
}

void qd_route_cell_part(qd_call *call)
{
    qd_experiment *experiment = qd_call_borrow(call, true);
    int index = experiment ? named_cell(call, experiment) : -1;
    if (index >= 0)
        answer_part(call, experiment, index);
    qd_service_give_back(call->service, experiment);
}
