/* The arguments of a command that is about one run. */
#pragma once

#include "common/base/file.h"
#include "common/base/flags.h"

typedef struct {
    qd_path folder;
    bool help;
} qd_run_choice;

extern const qd_flag qd_run_choice_flags[];

/* The folder that is named, or else the one run under ./output that has a living master. */
bool qd_run_choose(qd_run_choice *choice, int argc, char **argv, qd_error *err);
