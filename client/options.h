/* The client's command line. */
#pragma once

#include "client/server.h"

typedef struct {
    qd_endpoint endpoint;
    const char *device, *token_file;
    int threads;
    bool no_auth, self_test, help, version;
} qd_client_options;

bool qd_client_options_parse(qd_client_options *options, int argc, char **argv, qd_error *err);
void qd_client_print_help(FILE *out);
