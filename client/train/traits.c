#include "client/train/traits.h"

#include "common/base/json.h"
#include "common/base/rng_keys.h"
#include "common/grid/selection_schedule.h"

qd_traits qd_traits_first(const qd_config *config, int cell, qd_key key)
{
    /* The initial weights draw from the key itself. */
    key = qd_key_derive(key, 0, 0, 0);
    return (qd_traits){.learning_rate = qd_first_learning_rate(config, cell),
                       .loss_draw = qd_draw_below(key, 0, QD_MUSTANG_COUNT)};
}

cJSON *qd_traits_to_json(const qd_traits *traits)
{
    cJSON *json = cJSON_CreateObject();
    qd_json_add_exact(json, "learning_rate", traits->learning_rate);
    qd_json_add_exact(json, "steps", (double)traits->steps);
    cJSON_AddNumberToObject(json, "loss_draw", traits->loss_draw);
    return json;
}

bool qd_traits_from_json(qd_traits *traits, const cJSON *json, qd_error *err)
{
    traits->learning_rate = qd_json_number(json, "learning_rate");
    if (!(traits->learning_rate >= 0) || !qd_json_is_integer(qd_json_item(json, "steps"), 0, 1e15))
        return qd_reject(err, "an individual lacks its learning rate or step count");
    traits->steps = (int64_t)qd_json_number(json, "steps");
    return qd_json_integer(json, "loss_draw", 0, QD_MUSTANG_COUNT - 1, &traits->loss_draw, err);
}
