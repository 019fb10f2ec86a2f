/* The client's command line. */
#pragma once

#include "client/service.h"
#include "common/base/flags.h"

typedef struct {
    qd_endpoint endpoint;
    const char *device, *token_file;
    const char *watchdog; /* a file, "-" for standard input, or NULL */
    int threads, watchdog_seconds;
    bool no_auth, self_test, help, version;
} qd_client_options;

extern const qd_flag qd_client_flags[];

bool qd_client_options_parse(qd_client_options *options, int argc, char **argv, qd_error *err);
void qd_client_print_help(FILE *out);
