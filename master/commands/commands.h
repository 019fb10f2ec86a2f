/* The master's commands. Each parses its own flags; argv[0] is skipped. */
#pragma once

#include "kernels/error.h"

bool qd_command_train(int argc, char **argv, qd_error *err);
bool qd_command_generate(int argc, char **argv, qd_error *err);
