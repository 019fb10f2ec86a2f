#include "client/train/hyperparameters.h"

#include "common/base/json.h"
#include "common/base/rng_keys.h"
#include "common/grid/selection_schedule.h"

qd_hyperparameters qd_hyperparameters_first(const qd_config *config, int cell, qd_key key)
{
    /* The initial weights draw from the key itself. */
    key = qd_key_derive(key, 0, 0, 0);
    return (qd_hyperparameters){.learning_rate = qd_first_learning_rate(config, cell),
                                .loss_draw = qd_draw_below(key, 0, QD_MUSTANG_COUNT)};
}

cJSON *qd_hyperparameters_to_json(const qd_hyperparameters *hyperparameters)
{
    cJSON *json = cJSON_CreateObject();
    qd_json_add_exact(json, "learning_rate", hyperparameters->learning_rate);
    qd_json_add_exact(json, "steps", (double)hyperparameters->steps);
    cJSON_AddNumberToObject(json, "loss_draw", hyperparameters->loss_draw);
    return json;
}

bool qd_hyperparameters_from_json(qd_hyperparameters *hyperparameters, const cJSON *json,
                                  qd_error *err)
{
    hyperparameters->learning_rate = qd_json_number(json, "learning_rate");
    if (!(hyperparameters->learning_rate >= 0) ||
        !qd_json_is_integer(qd_json_item(json, "steps"), 0, 1e15))
        return qd_reject(err, "an individual lacks its learning rate or step count");
    hyperparameters->steps = (int64_t)qd_json_number(json, "steps");
    return qd_json_integer(json, "loss_draw", 0, QD_MUSTANG_COUNT - 1, &hyperparameters->loss_draw,
                           err);
}
