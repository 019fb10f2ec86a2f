#include "master/sweep/sizing.h"

#include "common/base/interrupt.h"
#include "common/grid/grid.h"
#include "master/data/load.h"
#include "master/launchers/client_script.h"
#include "master/run/prefetch.h"
#include "master/sweep/trial_folder.h"

#include <string.h>

/* `data` is loaded if it is empty. */
static bool size_trial(const qd_runner *runner, const qd_trial *trial, qd_digest *data,
                       qd_demand *demand, qd_error *err)
{
    const qd_client_recipe recipe = {runner->launcher, .threads = runner->options.threads};
    qd_path path;
    qd_config config = {0};
    bool ok = qd_path_format(&path, err, "%s/%s/" QD_TRIAL_CONFIG, runner->folder, trial->name) &&
              qd_config_load(&config, path.text, NULL, 0, err);
    if (ok)
        qd_config_follow_warm_start(&config);
    ok = ok && (*data->text || qd_data_load(&config, data, err));
    if (ok) {
        const qd_job_size job = {.cells = qd_grid_of(&config).cells,
                                 .clients = 1,
                                 .whole_run = true,
                                 .gpu = runner->launcher->gpus,
                                 .threads = qd_client_threads(&recipe)};
        config.dataloader.sha256 = *data;
        ok = qd_demand_raise_for_data(demand, &config, job, err);
    }
    qd_config_release(&config);
    return ok;
}

bool qd_sweep_size_jobs(const qd_runner *runner, qd_demand *demand, qd_error *err)
{
    qd_digest data = {""};
    for (int i = 0; runner->launcher->type == QD_LAUNCHER_CONDOR && i < runner->count; i++) {
        const qd_trial *trial = runner->trials[i], *before = i ? runner->trials[i - 1] : NULL;
        if (before && strcmp(trial->inputs.text, before->inputs.text) != 0)
            *data.text = '\0';
        else if (before && trial->setting == before->setting)
            continue;
        /* A trial that cannot be sized will fail by itself, and say why. */
        if (!size_trial(runner, trial, &data, demand, err) && !qd_interrupt_check(err))
            return false;
    }
    return true;
}
