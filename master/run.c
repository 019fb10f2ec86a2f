#include "master/run.h"

#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/wire/http.h"
#include "master/coordinator/driver.h"
#include "master/results/folder.h"
#include "master/results/scores.h"
#include "master/results/sheets.h"

#include <sys/resource.h>

typedef struct {
    qd_config *config;
    const qd_roster_options *options;
    qd_path folder;
    qd_inputs inputs;
    qd_roster roster;
    qd_harvest harvest;
    qd_verdict verdict;
} run;

/* There is a connection to each client, and the usual soft limit is 1024 descriptors. */
static void allow_many_connections(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 2 * (rlim_t)QD_MAX_CELLS) {
        limit.rlim_cur = QD_MIN(limit.rlim_max, 2 * (rlim_t)QD_MAX_CELLS);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool find_clients(run *r, qd_error *err)
{
    qd_path logs, log;
    allow_many_connections();
    if (!qd_path_format(&logs, err, "%s/logs", r->folder.text) ||
        !qd_path_format(&log, err, "%s/master.log", logs.text) ||
        (r->config->general.logging_enabled && !qd_log_open_file(log.text, err)) ||
        !qd_http_setup(err) || !qd_roster_gather(&r->roster, r->config, r->options, logs.text, err))
        return false;
    r->config->grid.size = r->roster.grid_size;
    return true;
}

static bool train_and_judge(run *r, qd_error *err)
{
    int64_t start_ms = qd_now_ms();
    if (!qd_run_folder_save_config(r->folder.text, r->config, err) ||
        !qd_sheet_of_real(&r->inputs.data, r->folder.text, err) ||
        !qd_drive(r->config, &r->roster, r->inputs.blobs, &r->harvest, err))
        return false;
    qd_info("trained in %s; %s the mixtures", qd_duration_of(qd_now_ms() - start_ms).text,
            r->config->master.calculate_score ? "scoring" : "saving");
    int threads = r->options->threads ? r->options->threads : qd_core_count();
    return qd_verdict_reach(&r->verdict, r->config, &r->inputs, &r->harvest, threads, err);
}

/* From here on scores.json tells the run's state, however it ends. */
static bool conduct(run *r, qd_error *err)
{
    qd_standing standing = {&r->inputs, &r->roster, &r->harvest, NULL, NULL};
    if (!qd_harvest_init(&r->harvest, r->folder.text, r->config, r->inputs.nets, r->roster.count,
                         err) ||
        !qd_scores_write(&standing, err))
        return false;
    if (!train_and_judge(r, err)) {
        qd_error unwritten;
        if (err->code == QD_BAD_INPUT)
            err->code = QD_FAILED;
        standing.failure = err;
        if (!qd_scores_write(&standing, &unwritten))
            qd_warn("%s", unwritten.message);
        return false;
    }
    standing.verdict = &r->verdict;
    if (!qd_scores_write(&standing, err))
        return false;
    qd_scores_print(&standing, r->config, stdout);
    return true;
}

bool qd_run(qd_config *config, const qd_roster_options *options, const char *folder, qd_error *err)
{
    run r = {.config = config, .options = options};
    bool ok = (!folder || qd_run_folder_check(folder, err) || qd_wrap(err, "--out")) &&
              qd_inputs_prepare(&r.inputs, config, err) &&
              qd_run_folder_make(&r.folder, folder, config, err) && find_clients(&r, err) &&
              conduct(&r, err);
    qd_verdict_release(&r.verdict);
    qd_harvest_release(&r.harvest);
    qd_roster_release(&r.roster);
    qd_inputs_release(&r.inputs);
    return ok;
}
