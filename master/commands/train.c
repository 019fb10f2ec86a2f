#include "master/commands/commands.h"

#include "common/base/flags.h"
#include "common/base/parallel.h"
#include "kernels/device.h"
#include "master/run.h"

#include <stdlib.h>

enum { CONFIG, SET, OUT, LOCAL, DEVICE, THREADS, TOKEN_FILE, CHECK, REFERENCE, VERSION, HELP };

static const qd_flag flags[] = {
    [CONFIG] = {"config", "FILE", "the run's settings, in YAML; every key is optional", 'f'},
    [SET] = {"set", "KEY=VALUE", "overrides a dotted key with a YAML value; may be repeated", 0},
    [OUT] = {"out", "DIR", "the run folder; default: <output_dir>/<trainer>/master/<time>", 0},
    [LOCAL] = {"local", NULL, "start clients here, whichever the config names", 0},
    [DEVICE] = {"device", "D", "for local clients: auto (default), cpu, cuda or cuda:N", 0},
    [THREADS] = {"threads", "N", "for local clients and the final scores", 0},
    [TOKEN_FILE] = {"token-file", "FILE", "the clients' token; or set " QD_TOKEN_VARIABLE, 0},
    [CHECK] = {"check", NULL, "print the resolved config; reads no data, contacts no client", 0},
    [REFERENCE] = {"config-reference", NULL, "describe every config key", 0},
    [VERSION] = {"version", NULL, "print the version", 0},
    [HELP] = {"help", NULL, "print this", 'h'},
    {0},
};

typedef struct {
    const char *config, *out;
    const char **overrides;
    int override_count;
    qd_roster_options roster;
    int instead; /* the flag that asks for something other than a run, or 0 */
} request;

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    request *r = context;
    switch (flag) {
    case CONFIG:
        if (r->config)
            return qd_reject(err, "give one file; it can !include others");
        r->config = value;
        break;
    case SET:
        r->overrides[r->override_count++] = value;
        break;
    case OUT:
        r->out = value;
        break;
    case LOCAL:
        r->roster.local = true;
        break;
    case DEVICE:
        r->roster.device = value;
        return qd_device_check_name(value, err);
    case THREADS:
        return qd_flag_integer(value, 1, QD_MAX_THREADS, &r->roster.threads, err);
    case TOKEN_FILE:
        r->roster.token_file = value;
        break;
    default:
        r->instead = QD_MAX(r->instead, flag);
    }
    return true;
}

static void print_help(FILE *out)
{
    fputs(
        "usage: master --config FILE [FLAGS]\n       master COMMAND [FLAGS]; each takes --help\n\n",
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

static bool check_or_run(const request *r, qd_error *err)
{
    qd_config config = {0};
    qd_bytes text = {0};
    bool ok = qd_config_load(&config, r->config, r->overrides, r->override_count, err) &&
              qd_roster_check(&config, &r->roster, err);
    if (ok && r->instead == CHECK) {
        qd_config_write_yaml(&config, &text);
        ok = print(&text, err);
    } else if (ok) {
        qd_log_set_level(config.general.log_level);
        ok = qd_run(&config, &r->roster, r->out, err);
    }
    qd_config_release(&config);
    return ok;
}

static bool obey(const request *r, qd_error *err)
{
    qd_bytes text = {0};
    switch (r->instead) {
    case HELP:
        print_help(stdout);
        return true;
    case VERSION:
        puts("quadrille-master " QD_VERSION);
        return true;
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
        return qd_reject(err, "say what to run, for example --config configs/grid.yml");
    }
    request r = {.overrides = qd_alloc(argc, sizeof *r.overrides, err), .roster.device = "auto"};
    bool ok = r.overrides && qd_flags_parse(flags, argc, argv, take_flag, &r, err) && obey(&r, err);
    free(r.overrides);
    return ok;
}

const qd_master_command qd_command_train = {
    .name = "train",
    .arguments = "--config FILE [FLAGS]",
    .summary = "Trains a grid of GANs, and writes its mixtures and scores. The default.",
    .flags = flags,
    .run = train,
};
