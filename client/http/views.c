#include "client/http/views.h"

#include "common/base/json.h"

int qd_view_own_cell(qd_server_request *call, const qd_experiment *experiment, int cell)
{
    int index = qd_experiment_index_of(experiment, cell);
    if (index < 0)
        qd_server_request_refuse(call, 400,
                                 "it hosts no such cell; /status lists those that it does");
    return index;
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
