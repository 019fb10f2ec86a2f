#include "client/http/views.h"

#include "common/wire/json.h"

int qd_view_own_cell(qd_call *call, const qd_experiment *experiment, int cell)
{
    int index = qd_experiment_index_of(experiment, cell);
    if (index < 0)
        qd_call_refuse(call, 400, "it hosts no such cell; /status lists those that it does");
    return index;
}

bool qd_view_network(const qd_experiment *experiment, qd_role role, qd_span parameters,
                     qd_bytes *out, qd_error *err)
{
    const qd_context *context = &experiment->context;
    return qd_network_encode(out, qd_role_names[role], &context->nets[role], context->data.shape,
                             context->data.scaling, context->backend, parameters, err);
}

cJSON *qd_view_weights(const qd_experiment *experiment, int cell, const double *weights)
{
    qd_grid grid = experiment->context.grid;
    qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
    cJSON *json = cJSON_CreateObject();
    for (int i = 0; i < near.count; i++)
        qd_json_add_exact(json, qd_grid_label(grid, "cell", near.cells[i]).text, weights[i]);
    return json;
}
