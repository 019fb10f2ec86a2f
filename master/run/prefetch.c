#include "master/run/prefetch.h"

#include "master/data/load.h"
#include "master/run/warm_start.h"

void qd_config_follow_warm_start(qd_config *config)
{
    qd_warm_start warm_start = {0};
    qd_error ignored; /* a run that is resumed needs no source, and any other will report it */
    if (*config->general.start_from.text)
        qd_warm_start_find(&warm_start, config, &ignored);
    qd_warm_start_release(&warm_start);
}

void qd_config_expect_data(qd_config *config)
{
    config->grid.default_cells = qd_data_expected_recipe(config) != QD_PLAIN_RECIPE;
}

bool qd_prefetch(qd_config *config, qd_error *err)
{
    qd_config_follow_warm_start(config);
    qd_inputs inputs = {0};
    bool ok = qd_inputs_prepare(&inputs, config, err);
    qd_inputs_release(&inputs);
    return ok;
}
