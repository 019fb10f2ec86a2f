#include "common/protocol/metrics_row.h"

#include "common/base/json.h"

const char *const qd_figure_names[QD_FIGURE_COUNT] = {
    "generator_loss",
    "discriminator_loss",
    "generator_fitness",
    "discriminator_fitness",
    "generator_learning_rate",
    "discriminator_learning_rate",
    "generator_parent",
    "discriminator_parent",
    "generators_replaced",
    "discriminators_replaced",
    "fid",
    "tvd",
    "inception_score",
    "generator_distance",
    "discriminator_distance",
    "seconds",
};

cJSON *qd_cell_metrics_to_json(const qd_cell_metrics *record)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "iteration", record->iteration);
    cJSON_AddNumberToObject(json, "cell", record->cell);
    for (int i = 0; i < QD_FIGURE_COUNT; i++)
        qd_json_add_exact(json, qd_figure_names[i], record->figures[i]);
    return json;
}

bool qd_cell_metrics_from_json(qd_cell_metrics *record, const cJSON *json, int cell_count,
                               qd_error *err)
{
    for (int i = 0; i < QD_FIGURE_COUNT; i++)
        record->figures[i] = qd_json_number(json, qd_figure_names[i]);
    int parent = 0;
    return qd_json_integer(json, "iteration", 1, INT32_MAX, &record->iteration, err) &&
           qd_json_integer(json, "cell", 0, cell_count - 1, &record->cell, err) &&
           qd_json_integer(json, qd_figure_names[QD_PARENT], 0, cell_count - 1, &parent, err) &&
           qd_json_integer(json, qd_figure_names[QD_PARENT + 1], 0, cell_count - 1, &parent, err);
}
