/* The arguments of a command that is about one run. */
#pragma once

#include "common/base/file.h"
#include "common/base/flags.h"

typedef struct {
    qd_path folder;
    bool help;
} qd_run_argument;

extern const qd_flag qd_run_argument_flags[];

/* The folder that is named, or else the one run under ./output that has a living master. */
bool qd_run_argument_parse(qd_run_argument *choice, int argc, char **argv, qd_error *err);
