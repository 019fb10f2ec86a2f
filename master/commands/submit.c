#include "master/commands/commands.h"

#include "master/clients/plan.h"
#include "master/launchers/client_script.h"
#include "master/launchers/jobs.h"
#include "master/launchers/shell.h"
#include "master/launchers/submit_script.h"
#include "master/run/prefetch.h"
#include "master/rundir/folder.h"
#include "master/rundir/lock.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static const qd_flag flags[] = {
    [QD_JOB_OPTION_CONFIG] = {"config", "FILE",
                              "the run's settings; launcher.type is slurm or condor", 'f'},
    [QD_JOB_OPTION_SET] = {"set", "KEY=VALUE", "overrides a dotted key; may be repeated", 0},
    [QD_JOB_OPTION_OUT] = {"out", "DIR", "the run folder, which the nodes must see", 0},
    [QD_JOB_OPTION_DEVICE] = {"device", "D", "for the clients; default: by launcher.gpus", 0},
    [QD_JOB_OPTION_THREADS] = {"threads", "N", "for the clients; default: launcher.cpus", 0},
    [QD_JOB_OPTION_DRY_RUN] = {"dry-run", NULL, "print the scripts, and submit nothing", 0},
    [QD_JOB_OPTION_HELP] = {"help", NULL, "print this", 'h'},
    [QD_JOB_OPTION_OWN] = {"resume", "DIR", "go on with this run, in place of --config and --out",
                           0},
    {0},
};

extern const qd_master_command qd_command_submit;

typedef struct {
    qd_job_options job_options;
    qd_config config;
    qd_grid_plan plan;
    qd_path master, folder;
    qd_bytes yaml, script, file, command, printed;
} submission;

static bool load(submission *s, qd_error *err)
{
    const qd_job_options *job_options = &s->job_options;
    qd_path saved;
    if (job_options->own ? job_options->given.path || job_options->out : !job_options->given.path)
        return qd_reject(err, "give either --config FILE or --resume DIR");
    if (job_options->own && !qd_path_format(&saved, err, "%s/config.yml", job_options->own))
        return false;
    if (!qd_config_load(&s->config, job_options->own ? saved.text : job_options->given.path,
                        job_options->given.overrides, job_options->given.override_count, err))
        return false;
    qd_config_expect_data(&s->config);
    if (!qd_client_pool_check(&s->config, &job_options->pool, err) ||
        !qd_grid_plan_make(&s->plan, &s->config, false, false, err))
        return false;
    qd_log_set_level(s->config.general.log_level);
    qd_config_write_yaml(&s->config, &s->yaml);
    qd_launcher_type type = s->plan.launcher.type;
    return type == QD_LAUNCHER_SLURM || type == QD_LAUNCHER_CONDOR ||
           qd_reject(err, "launcher.type: submit needs slurm or condor");
}

static bool choose_folder(submission *s, qd_error *err)
{
    const qd_job_options *job_options = &s->job_options;
    const char *chosen = job_options->own ? job_options->own : job_options->out;
    qd_path made;
    if (job_options->dry_run)
        return qd_path_absolute(&s->folder, chosen ? chosen : "RUN", err);
    if (chosen && qd_run_folder_is_held(chosen))
        return qd_reject(err, "a master is running in %s", chosen);
    return (!job_options->out || qd_run_folder_check(chosen, false, err) ||
            qd_wrap(err, "--out")) &&
           qd_prefetch(&s->config, err) && qd_run_folder_make(&made, chosen, &s->config, err) &&
           qd_path_absolute(&s->folder, made.text, err);
}

static bool save(const submission *s, const char *extension, const qd_bytes *text, qd_error *err)
{
    qd_path path;
    return qd_bytes_check(text, err) &&
           qd_path_format(&path, err, "%s/logs/" QD_SUBMIT_STEM "%s", s->folder.text, extension) &&
           qd_file_write(path.text, text->data, text->size, err) &&
           (text != &s->script || chmod(path.text, 0755) == 0 ||
            qd_fail(err, "cannot make %s a program: %s", path.text, strerror(errno)));
}

static bool hand_over(submission *s, qd_error *err)
{
    bool slurm = s->plan.launcher.type == QD_LAUNCHER_SLURM;
    qd_path log;
    if (!save(s, ".yml", &s->yaml, err) || !save(s, ".sh", &s->script, err) ||
        (s->file.size && !save(s, ".sub", &s->file, err)) ||
        !qd_path_format(&log, err, "%s/logs/" QD_SUBMIT_STEM ".log", s->folder.text))
        return false;
    if (!qd_shell_run(&s->command, log.text, &s->printed, err))
        return qd_wrap(err, "%s did not take the job", slurm ? "Slurm" : "HTCondor");
    const char *id = qd_bytes_text(&s->printed);
    int length = (int)strspn(id, "0123456789.");
    printf("job: %.*s\nrun folder: %s\nlog: %s\n", length, id, s->folder.text, log.text);
    const char *cluster = id[length] == ';' ? id + length + 1 : "";
    qd_info("`master status` shows how far it is. `master stop` ends it after a checkpoint, and "
            "`%s%s%.*s %.*s` at once",
            slurm ? "scancel" : "condor_rm", *cluster ? " --clusters=" : "",
            (int)strcspn(cluster, "\n"), cluster, length, id);
    return true;
}

static bool size_slot(const submission *s, qd_demand *demand, qd_error *err)
{
    const qd_launcher_settings *settings = &s->plan.launcher;
    const qd_client_recipe recipe = {settings, .threads = s->job_options.pool.threads};
    const qd_job_size job = {.cells = qd_grid_plan_cell_count(&s->plan),
                             .clients = settings->clients,
                             .whole_run = true,
                             .gpu = settings->gpus,
                             .threads = qd_client_threads(&recipe) * settings->clients};
    if (settings->type != QD_LAUNCHER_CONDOR || s->job_options.dry_run)
        return true;
    if (!qd_demand_raise_for_data(demand, &s->config, job, err))
        return false;
    qd_condor_advise(settings, *demand, (const char *[]){s->folder.text, s->master.text, NULL});
    return true;
}

static bool submit_run(submission *s, qd_error *err)
{
    qd_submit_script allocation = {&s->plan.launcher, &s->job_options, s->master.text,
                                   s->folder.text};
    if (!load(s, err) || !qd_path_of_self(&s->master, err) || !choose_folder(s, err) ||
        !size_slot(s, &allocation.demand, err) ||
        !qd_submit_script_write_script(&allocation, &s->script, err))
        return false;
    qd_submit_script_write_file(&allocation, &s->file);
    qd_submit_script_write_command(&allocation, &s->command);
    if (!s->job_options.dry_run)
        return hand_over(s, err);
    printf("### " QD_SUBMIT_STEM ".sh\n%s%s%s### to start\n%s", qd_bytes_text(&s->script),
           s->file.size ? "### " QD_SUBMIT_STEM ".sub\n" : "", qd_bytes_text(&s->file),
           qd_bytes_text(&s->command));
    return true;
}

static bool submit(int argc, char **argv, qd_error *err)
{
    submission s = {0};
    bool ok = qd_job_options_parse(&s.job_options, flags, argc, argv, err);
    if (ok && s.job_options.help)
        qd_command_print_help(&qd_command_submit, stdout);
    else
        ok = ok && submit_run(&s, err);
    qd_bytes *texts[] = {&s.yaml, &s.script, &s.file, &s.command, &s.printed};
    for (size_t i = 0; i < QD_COUNT(texts); i++)
        qd_bytes_release(texts[i]);
    qd_grid_plan_release(&s.plan);
    qd_config_release(&s.config);
    qd_job_options_release(&s.job_options);
    return ok;
}

const qd_master_command qd_command_submit = {
    .name = "submit",
    .arguments = "(--config FILE | --resume DIR) [FLAGS]",
    .summary = "Hands a whole run to Slurm or HTCondor, as one job that requeues until it is done.",
    .flags = flags,
    .run = submit,
};
