/* What the programs find in the CUDA plug-in. Plain C, with nothing from the CUDA toolkit. */
#pragma once

#include "kernels/backend.h"

#define QD_CUDA_PLUGIN_SYMBOL "qd_cuda_plugin_entry"

/* Raise this when a type in backend.h or the meaning of an operation changes. */
enum { QD_CUDA_PLUGIN_VERSION = 9 };

typedef struct {
    /* These three stay first in every version. */
    uint32_t version, ops_size, backend_size;
    /* At least 1, or 0 and the reason. */
    int (*count_gpus)(qd_error *);
    /* Names the card itself and the versions of CUDA's libraries, without occupying the card. */
    bool (*identify)(int index, char *text, size_t size, qd_error *);
    qd_backend *(*open)(int index, qd_error *);
} qd_cuda_plugin;

/* The plug-in's one exported symbol. */
__attribute__((visibility("default"))) const qd_cuda_plugin *qd_cuda_plugin_entry(void);
