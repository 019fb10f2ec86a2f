/* Choosing and opening a backend. */
#pragma once

#include "kernels/backend.h"

/* `device` is auto, cpu, cuda or cuda:N; anything else is bad input. */
bool qd_device_check_name(const char *device, qd_error *err);

/* Only auto falls back to the CPU. `why` gets a phrase that explains the choice.
 * The CUDA plug-in is ../lib/quadrille/libquadrille-cuda.so from the running program, or the file
 * that QUADRILLE_CUDA_PLUGIN names. */
qd_backend *qd_device_open(const char *device, char *why, size_t why_size, qd_error *err);

/* Accepts NULL. */
void qd_device_close(qd_backend *backend);

/* How many GPUs the CUDA plug-in can use; 0 without plug-in, driver or card. */
int qd_device_count_gpus(void);

/* Whether it is the CUDA plug-in's, and so may use TF32 unless configured not to. */
bool qd_device_is_gpu(const qd_backend *backend);
