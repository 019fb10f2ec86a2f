/* The master's commands. Each file NAME.c in this folder that has no header defines
 * qd_command_NAME, and the build lists them. */
#pragma once

#include "common/base/flags.h"

typedef struct {
    const char *name;
    const char *alias;     /* Lipizzaner's name for it, if that differs */
    const char *arguments; /* as the usage line has them */
    const char *summary;   /* one sentence */
    const qd_flag *flags;
    bool (*run)(int argc, char **argv, qd_error *err); /* argv[0] is skipped */
} qd_master_command;

/* Ends with NULL. */
extern const qd_master_command *const qd_master_commands[];

void qd_command_print_help(const qd_master_command *command, FILE *out);

/* Runs the command that the first argument names, or without one `train`. --cuda-device N may come
 * before it. Changes argv. */
bool qd_command_dispatch(int argc, char **argv, qd_error *err);
