#include "client/options.h"

#include "common/base/parallel.h"
#include "kernels/device/device.h"

enum {
    LISTEN,
    DEVICE,
    THREADS,
    TOKEN_FILE,
    NO_AUTH,
    LIFELINE,
    LIFELINE_SECONDS,
    SELF_TEST,
    VERSION,
    HELP
};

const qd_flag qd_client_flags[] = {
    [LISTEN] = {"listen", "HOST[:PORT]", "default: 127.0.0.1, and the first free port from 5000",
                0},
    [DEVICE] = {"device", "D", "auto (default), cpu, cuda or cuda:N", 0},
    [THREADS] = {"threads", "N", "default: one for each core", 0},
    [TOKEN_FILE] = {"token-file", "FILE", "the run's token; or set " QD_TOKEN_VARIABLE, 0},
    [NO_AUTH] = {"no-auth", NULL, "listen beyond loopback without a token", 0},
    [LIFELINE] = {"lifeline", "FILE",
                  "exit once FILE is removed or stays untouched; - is the input", 0},
    [LIFELINE_SECONDS] = {"lifeline-seconds", "N", "how long it may stay untouched; default: 300",
                          0},
    [SELF_TEST] = {"self-test", NULL, "check every operation on the device, and exit", 0},
    [VERSION] = {"version", NULL, "print the version", 0},
    [HELP] = {"help", NULL, "print this", 'h'},
    {0},
};

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    qd_client_options *options = context;
    switch (flag) {
    case LISTEN:
        return qd_endpoint_parse(&options->endpoint, value, err);
    case DEVICE:
        options->device = value;
        return qd_device_check_name(value, err);
    case THREADS:
        return qd_flag_integer(value, 1, QD_MAX_THREADS, &options->threads, err);
    case TOKEN_FILE:
        options->token_file = value;
        return true;
    case LIFELINE:
        options->watchdog = value;
        return true;
    case LIFELINE_SECONDS:
        return qd_flag_integer(value, 1, INT32_MAX, &options->watchdog_seconds, err);
    default:
        options->no_auth |= flag == NO_AUTH;
        options->self_test |= flag == SELF_TEST;
        options->version |= flag == VERSION;
        options->help |= flag == HELP;
        return true;
    }
}

bool qd_client_options_parse(qd_client_options *options, int argc, char **argv, qd_error *err)
{
    *options = (qd_client_options){
        .endpoint = {"127.0.0.1", QD_FIRST_FREE_PORT, true},
        .device = "auto",
        .threads = qd_core_count(),
        .watchdog_seconds = 300,
    };
    return qd_flags_parse(qd_client_flags, argc, argv, take_flag, options, err);
}

void qd_client_print_help(FILE *out)
{
    fputs("usage: client [FLAGS]\n\n"
          "Trains cells of a Quadrille grid for a master, one run after another.\n\n",
          out);
    qd_flags_print(qd_client_flags, out);
}
