#include "master/sweep/sweep.h"

#include "common/base/interrupt.h"
#include "common/config/launcher.h"
#include "master/launchers/shell.h"
#include "master/report/table.h"
#include "master/run/prefetch.h"
#include "master/rundir/folder.h"
#include "master/rundir/lock.h"
#include "master/sweep/ranking.h"
#include "master/sweep/runner.h"
#include "master/sweep/tables.h"
#include "master/sweep/trial_folder.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const qd_config *base;
    const qd_job_options *job_options;
    qd_launcher_settings launcher;
    qd_path folder;
    qd_run_lock *lock;
    qd_trials trials, final;
    qd_setting_result *ranked;
} sweep;

static bool has_trial(const char *folder)
{
    qd_error ignored;
    qd_listing names;
    qd_path record;
    bool found = false;
    qd_listing_init(&names, folder, &ignored);
    for (int i = 0; !found && i < names.count; i++)
        found = qd_path_format(&record, &ignored, "%s/%s/logs/trial.json", folder,
                               names.entries[i]->d_name) &&
                qd_is_file(record.text);
    qd_listing_release(&names);
    return found;
}

/* The lock and the launchers write and remove files of these names. Before the first trial they can
 * only be a user's. */
static bool check_logs(const char *folder, qd_error *err)
{
    qd_path logs;
    qd_listing names = {0};
    bool ok = has_trial(folder) || (qd_path_format(&logs, err, "%s/logs", folder) &&
                                    qd_listing_init(&names, logs.text, err));
    for (int i = 0; ok && i < names.count; i++) {
        const char *name = names.entries[i]->d_name;
        ok = fnmatch("@(stop|status.json|trial-+([0-9]).log)", name, FNM_EXTMATCH) != 0 ||
             qd_reject(err, "%s/%s is no sweep's, and would be replaced; choose another --out",
                       logs.text, name);
    }
    qd_listing_release(&names);
    return ok;
}

/* By default it is named after the config, so that the same command finds it again. */
static bool choose_folder(sweep *s, qd_error *err)
{
    const char *config = s->job_options->given.path ? s->job_options->given.path : "sweep";
    const char *name = strrchr(config, '/') ? strrchr(config, '/') + 1 : config;
    const char *dot = strrchr(name, '.');
    qd_path usual;
    if (!qd_path_format(&usual, err, "%s/sweeps/%.*s", s->base->general.output_dir.text,
                        (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name)), name) ||
        !qd_path_absolute(&s->folder, s->job_options->out ? s->job_options->out : usual.text, err))
        return false;
    if (qd_run_folder_has_scores(s->folder.text))
        return qd_reject(err, "%s holds a run; a sweep needs a folder of its own", s->folder.text);
    return qd_sweep_tables_check(s->folder.text, err) && check_logs(s->folder.text, err);
}

static bool take_folder(sweep *s, qd_error *err)
{
    qd_path logs;
    if (!qd_path_format(&logs, err, "%s/logs", s->folder.text) || !qd_folder_make(logs.text, err))
        return false;
    s->lock = qd_run_lock_take(s->folder.text, err);
    return s->lock;
}

static bool fetch_for(const sweep *s, const qd_trial *trial, qd_error *err)
{
    qd_path path;
    qd_config config = {0};
    bool ok = qd_path_format(&path, err, "%s/%s/" QD_TRIAL_CONFIG, s->folder.text, trial->name) &&
              qd_config_load(&config, path.text, NULL, 0, err) && qd_prefetch(&config, err);
    qd_config_release(&config);
    return ok;
}

/* Once for each kind of data and extractor. A trial whose inputs cannot be had will fail by itself;
 * but if that goes for all, it is the user's mistake, and better said at once. */
static bool fetch(const sweep *s, const qd_runner *runner, qd_error *err)
{
    enum { ATTEMPTS = 8 }; /* a trial's own network may be what does not fit the data */
    bool any = !runner->count || runner->count < s->trials.count;
    for (int i = 0; i < runner->count; i++) {
        const char *kind = runner->trials[i]->inputs.text;
        int first = 0, attempts = 0;
        while (strcmp(runner->trials[first]->inputs.text, kind) != 0)
            first++;
        bool fetched = first < i;
        for (int next = i; !fetched && next < runner->count && attempts < ATTEMPTS; next++) {
            const qd_trial *trial = runner->trials[next];
            if (strcmp(trial->inputs.text, kind) != 0 ||
                (next > i && trial->setting == runner->trials[next - 1]->setting))
                continue;
            attempts++;
            fetched = fetch_for(s, trial, err);
            any |= fetched;
            if (!qd_interrupt_check(err))
                return false;
        }
    }
    return any;
}

static bool print_plan(const qd_runner *runner, qd_error *err)
{
    qd_bytes text = {0};
    bool ok = qd_runner_describe(runner, &text, err);
    if (ok)
        fputs(qd_bytes_text(&text), stdout);
    qd_bytes_release(&text);
    return ok;
}

static bool run_unfinished(const sweep *s, qd_trials *trials, int timeout_seconds, qd_error *err)
{
    qd_runner runner = {.folder = s->folder.text,
                        .launcher = &s->launcher,
                        .options = s->job_options->pool,
                        .parallel = s->base->sweep.parallel,
                        .timeout_seconds = timeout_seconds,
                        .trials = qd_alloc(trials->count, sizeof *runner.trials, err)};
    bool ok = runner.trials, dry = s->job_options->dry_run;
    for (qd_trial *trial = trials->at; ok && trial < trials->at + trials->count; trial++) {
        qd_trial_read(trial, s->folder.text);
        if (trial->state == QD_TRIAL_FINISHED)
            continue;
        runner.trials[runner.count++] = trial;
        ok = dry || qd_trial_save(trial, s->folder.text, err);
    }
    if (ok && trials == &s->trials)
        qd_info("Sweep: %d trial%s in %s; %d finished before", trials->count,
                trials->count == 1 ? "" : "s", s->folder.text, trials->count - runner.count);
    ok = ok &&
         (dry ? print_plan(&runner, err) : fetch(s, &runner, err) && qd_runner_run(&runner, err));
    free(runner.trials);
    return ok;
}

static bool report(sweep *s, qd_error *err)
{
    int count = 0;
    s->ranked = qd_trials_rank(&s->trials, &count, err);
    if (!s->ranked ||
        !qd_sweep_table_save(s->folder.text, QD_RANKING_TABLE,
                             qd_ranking_table(s->ranked, count, true), err) ||
        !qd_sweep_table_save(s->folder.text, QD_TRIALS_TABLE, qd_trials_table(&s->trials), err))
        return false;
    const qd_trial *best = s->ranked->first;
    if (!qd_trials_compare(&s->trials))
        qd_warn("the trials were scored on different features or by different measures, so their "
                "ranks mean nothing; sweep.csv says which has which");
    else if (s->ranked->scored)
        printf("%s of each trial's result, over its seeds (features: %s)\n",
               best->higher_wins ? "Inception score" : "FID", best->features);
    cJSON *table = qd_ranking_table(s->ranked, count, false);
    if (table)
        qd_table_print(table, stdout);
    cJSON_Delete(table);
    printf("table: %s/sweep.csv\n", s->folder.text);
    fflush(stdout);
    return true;
}

static bool train_best(sweep *s, qd_error *err)
{
    if (!s->ranked->scored || !qd_trials_compare(&s->trials))
        return qd_fail(err, "no setting is known to be the best, so sweep.final is not trained");
    qd_info("Training the best setting with sweep.final");
    if (!qd_trials_plan_final(&s->final, s->ranked->first->setting, s->base, s->job_options, err) ||
        !run_unfinished(s, &s->final, 0, err))
        return false;
    printf("final run: %s/%s\n", s->folder.text, s->final.at->name);
    return true;
}

static bool check_all_finished(const sweep *s, qd_error *err)
{
    int left = s->final.count && s->final.at->state != QD_TRIAL_FINISHED;
    for (int i = 0; i < s->trials.count; i++)
        left += s->trials.at[i].state != QD_TRIAL_FINISHED;
    return !left || qd_fail(err, "%d of %d trials did not finish; the same command resumes them",
                            left, s->trials.count + s->final.count);
}

static bool plan(sweep *s, qd_error *err)
{
    const qd_sweep_settings *section = &s->base->sweep;
    if (!section->seeds && !section->grid && !section->random && !*section->configs.text)
        return qd_reject(err, "there is nothing to sweep: give sweep.seeds, sweep.grid, "
                              "sweep.random or sweep.configs");
    if (!qd_launcher_resolve(&s->launcher, s->base, err) || !choose_folder(s, err) ||
        !qd_trials_plan(&s->trials, s->base, s->job_options, err))
        return false;
    if (s->job_options->pool.local)
        s->launcher.type = QD_LAUNCHER_LOCAL;
    /* A mistake in it should show before the trials, not after them. */
    bool ok = !section->final ||
              qd_trials_plan_final(&s->final, s->trials.at->setting, s->base, s->job_options, err);
    qd_trials_release(&s->final);
    return ok;
}

bool qd_sweep(const qd_config *base, const qd_job_options *job_options, qd_error *err)
{
    sweep s = {.base = base, .job_options = job_options};
    bool ok = plan(&s, err) && (job_options->dry_run || take_folder(&s, err)) &&
              run_unfinished(&s, &s.trials, base->sweep.timeout_seconds, err);
    if (ok && !job_options->dry_run)
        ok = report(&s, err) && (!base->sweep.final || train_best(&s, err)) &&
             check_all_finished(&s, err);
    free(s.ranked);
    qd_trials_release(&s.final);
    qd_trials_release(&s.trials);
    qd_run_lock_free(s.lock);
    return ok;
}
