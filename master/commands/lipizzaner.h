/* What only Lipizzaner's command lines need. */
#pragma once

#include "master/commands/commands.h"

#define QD_CUDA_FLAG "--cuda-device"

/* The --device that Lipizzaner's --cuda-device N stands for. */
typedef struct {
    char text[16];
} qd_cuda_device;
bool qd_cuda_device_parse(qd_cuda_device *device, const char *number, qd_error *err);

/* argv[1] is the command's name, and argv[0] is free to be overwritten. */
bool qd_run_on_cuda_device(const qd_master_command *command, const char *number, int argc,
                           char **argv, qd_error *err);

/* For `train --client`; returns only if it fails. Lipizzaner's clients listen on every address,
 * which takes a token here. Each argument is optional. */
bool qd_become_client(const char *device, const char *threads, const char *token_file,
                      qd_error *err);
