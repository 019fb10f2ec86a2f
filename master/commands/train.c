#include "master/commands/commands.h"

#include "common/base/build.h"
#include "common/base/flags.h"
#include "common/config/command_line.h"
#include "common/config/short_names.h"
#include "master/commands/lipizzaner.h"
#include "master/eval/ensemble.h"
#include "master/run/run.h"
#include "master/rundir/folder.h"

#include <stdlib.h>
#include <string.h>

#define PLUS_ONE(...) +1 /* NOLINT(bugprone-macro-parentheses) */

enum {
    MINUTES = QD_EACH_SHORT_NAME(PLUS_ONE),
    CONFIG,
    SET,
    OUT,
    OVERWRITE,
    RESUME,
    LOCAL,
    DEVICE,
    THREADS,
    TOKEN_FILE,
    CONFIGURATION_FILE,
    DISTRIBUTED,
    MASTER,
    CUDA_DEVICE,
    /* Each of these asks for something other than a run. */
    CLIENT,
    DRY_RUN,
    CHECK,
    REFERENCE,
    VERSION,
    HELP,
};

#define SHORT_FLAG(name, flag, value, key, help) {flag, value, help, 0},

static const qd_flag flags[] = {
    QD_EACH_SHORT_NAME(SHORT_FLAG) /* and then, at MINUTES: */
    {"minutes", "M", "train for about this long, in place of --iterations", 0},
    [CONFIG] = {"config", "FILE", "the run's settings, in YAML; every key is optional", 0},
    [SET] = {"set", "KEY=VALUE", "overrides a dotted key with a YAML value; may be repeated", 0},
    [OUT] = {"out", "DIR", "the run folder; default: <output_dir>/<trainer>/master/<time>", 0},
    [OVERWRITE] = {"overwrite", NULL, "replace the run that --out holds", 0},
    [RESUME] = {"resume", "DIR", "go on with that run; with --config, start it if there is none",
                0},
    [LOCAL] = {"local", NULL, "start clients here, whichever the config names", 0},
    [DEVICE] = {"device", "D", "for local clients: auto (default), cpu, cuda or cuda:N", 0},
    [THREADS] = {"threads", "N", "for local clients and the final scores", 0},
    [TOKEN_FILE] = {"token-file", "FILE", "the clients' token; or set " QD_TOKEN_VARIABLE, 0},
    [CONFIGURATION_FILE] = {"configuration-file", "FILE",
                            "Lipizzaner's --config; `train -f FILE` alone runs on this machine",
                            'f'},
    [DISTRIBUTED] = {"distributed", NULL, "Lipizzaner's: use the config's clients", 0},
    [MASTER] = {"master", NULL, "Lipizzaner's: the default role", 0},
    [CUDA_DEVICE] = {"cuda-device", "N", "Lipizzaner's --device cuda:N", 0},
    [CLIENT] = {"client", NULL, "Lipizzaner's: become the client program", 0},
    [DRY_RUN] = {"dry-run", NULL, "print the launcher's scripts; starts nothing", 0},
    [CHECK] = {"check", NULL, "print the resolved config; reads no data, contacts no client", 0},
    [REFERENCE] = {"config-reference", NULL, "describe every config key", 0},
    [VERSION] = {"version", NULL, "print the version", 0},
    [HELP] = {"help", NULL, "print this", 'h'},
    {NULL, "PATH"},
};

typedef struct {
    const char *values[QD_COUNT(flags)]; /* "" for a given flag that takes none */
    const char *data;
    qd_config_flags given;
    qd_path saved; /* the config of a run that is resumed */
    bool named;    /* by the word `train` */
    qd_cuda_device cuda_device;
    qd_run_options run;
    int instead; /* the flag that asks for something other than a run, or 0 */
} request;

static bool take_data(request *r, const char *path, qd_error *err)
{
    const char *extension = strrchr(path, '.');
    if (r->data)
        return qd_reject(err,
                         "give one path to learn from, not %s and %s; for many pictures, give "
                         "their folder",
                         r->data, path);
    if (extension && (strcmp(extension, ".yml") == 0 || strcmp(extension, ".yaml") == 0))
        return qd_reject(err, "%s is no data; did you mean --config %s?", path, path);
    r->data = path;
    return qd_config_flags_take(&r->given, "data", path, err);
}

static bool take_minutes(request *r, const char *value, qd_error *err)
{
    enum { MOST_MINUTES = 1000000 };
    char *end = NULL;
    r->run.minutes = strtod(value, &end);
    return (!*end && r->run.minutes > 0 && r->run.minutes <= MOST_MINUTES) ||
           qd_reject(err, "'%s' is not a number above 0 and up to %d", value, MOST_MINUTES);
}

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    request *r = context;
    if (flag == QD_OPERAND || strcmp(flags[flag].name, "data") == 0)
        return take_data(r, value, err);
    r->values[flag] = flags[flag].value ? value : "";
    switch (flag) {
    case MINUTES:
        return take_minutes(r, value, err);
    case RESUME:
        return *value || qd_reject(err, "the run folder's name is empty");
    case CUDA_DEVICE:
        r->given.device = r->cuda_device.text;
        return qd_cuda_device_parse(&r->cuda_device, value, err);
    default:
        r->instead = flag >= CLIENT ? QD_MAX(r->instead, flag) : r->instead;
        return qd_config_flags_take(&r->given, flags[flag].name, value, err);
    }
}

static void print_help(FILE *out)
{
    fputs("usage: master train PATH [FLAGS]\n       master --config FILE [FLAGS]\n"
          "       master --resume DIR [FLAGS]\n"
          "       master COMMAND [FLAGS]; each takes --help\n\n",
          out);
    for (const qd_master_command *const *command = qd_master_commands; *command; command++)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputc('\n', out);
    qd_flags_print(flags, out);
    fputs(
        "\nExit status: 0 done, 1 the run failed, 2 bad usage, config or data, 130 interrupted.\n",
        out);
}

/* Releases the text. */
static bool print(qd_bytes *text, qd_error *err)
{
    bool ok = qd_bytes_check(text, err);
    if (ok)
        fputs(qd_bytes_text(text), stdout);
    qd_bytes_release(text);
    return ok;
}

/* Settles the run folder, and the file that the config comes from. */
static bool choose_source(request *r, qd_error *err)
{
    const char *resumed = r->values[RESUME];
    r->run.folder = resumed ? resumed : r->values[OUT];
    r->run.overwrite = r->values[OVERWRITE];
    r->run.changed = r->given.override_count && !r->given.path;
    if (resumed && (r->values[OUT] || r->run.overwrite))
        return qd_reject(err, "--resume goes on in its own folder, without --out or --overwrite; "
                              "to branch a run, copy its folder and resume the copy");
    if (r->run.overwrite && !r->run.folder)
        return qd_reject(err, "--overwrite needs --out");
    r->run.resume = resumed && qd_run_folder_holds_run(resumed);
    if (!r->run.resume)
        return !resumed || r->given.path ||
               qd_reject(err, "--resume: %s holds no run%s", resumed,
                         qd_is_folder(resumed) ? ": a run's folder has config.yml and checkpoint/"
                                               : "; there is no such folder");
    if (r->run.minutes && !r->given.path)
        return qd_reject(err, "--minutes is for a new run; extend this one with --iterations");
    r->run.minutes = 0;
    if (r->given.path)
        qd_info("%s holds a run, which goes on with its own config.yml, not %s", resumed,
                r->given.path);
    r->given.path = r->saved.text;
    return qd_path_format(&r->saved, err, "%s/config.yml", resumed);
}

/* Without --distributed Lipizzaner trains where it is started, whichever clients its file lists. */
static bool is_undistributed(const request *r, const qd_config *config)
{
    return r->named && r->values[CONFIGURATION_FILE] && !r->values[DISTRIBUTED] &&
           !r->values[MASTER] && !config->launcher.type;
}

static bool check_minutes(const request *r, const qd_config *config, qd_error *err)
{
    bool counted = qd_config_flags_set(&r->given, "trainer.n_iterations");
    return !r->run.minutes || !(counted || config->general.stage_count) ||
           qd_reject(err, "--minutes decides the number of iterations, so leave out %s",
                     config->general.stage_count ? "the stages" : "--iterations");
}

static bool check_or_run(request *r, qd_error *err)
{
    qd_config config = {0};
    qd_bytes text = {0};
    bool ok = choose_source(r, err) && qd_config_flags_load(&r->given, &config, err);
    r->run.pool.local = r->values[LOCAL] || is_undistributed(r, &config);
    r->run.pool.device = r->given.device;
    r->run.pool.threads = r->given.threads;
    r->run.pool.token_file = r->values[TOKEN_FILE];
    ok = ok && check_minutes(r, &config, err) && qd_ensemble_check(&config.master.ensemble, err) &&
         qd_client_pool_check(&config, &r->run.pool, err);
    if (ok && r->instead == CHECK) {
        qd_config_write_yaml(&config, &text);
        ok = print(&text, err);
    } else if (ok && r->instead == DRY_RUN) {
        ok = qd_client_pool_dry_run(&config, &r->run.pool, r->run.folder, stdout, err);
    } else if (ok) {
        qd_log_set_level(config.general.log_level);
        ok = qd_run(&config, &r->run, err);
    }
    qd_config_release(&config);
    return ok;
}

static bool obey(request *r, qd_error *err)
{
    qd_bytes text = {0};
    switch (r->instead) {
    case HELP:
        print_help(stdout);
        return true;
    case VERSION:
        qd_build_print("quadrille-master", stdout);
        return true;
    case CLIENT:
        return r->values[MASTER] ? qd_reject(err, "give --master or --client, not both")
                                 : qd_become_client(r->given.device, r->values[THREADS],
                                                    r->values[TOKEN_FILE], err);
    case REFERENCE:
        qd_config_write_reference(&text);
        return print(&text, err);
    default:
        return check_or_run(r, err);
    }
}

static bool train(int argc, char **argv, qd_error *err)
{
    if (argc < 2) {
        print_help(stderr);
        return qd_reject(err, "say what to run, for example: master train my-pictures");
    }
    request r = {.given.device = "auto", .named = strcmp(argv[0], "train") == 0};
    bool ok = qd_flags_parse(flags, argc, argv, take_flag, &r, err) && obey(&r, err);
    qd_config_flags_release(&r.given);
    return ok;
}

const qd_master_command qd_command_train = {
    .name = "train",
    .arguments = "[PATH] [FLAGS]",
    .summary = "Trains a grid of GANs, and writes its mixtures and scores. The default.",
    .flags = flags,
    .run = train,
};
