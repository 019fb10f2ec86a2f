/* Choosing and opening a backend. */
#pragma once

#include "kernels/backend.h"

/* `device` is auto, cpu, cuda or cuda:N; anything else is bad input. */
bool qd_device_check_name(const char *device, qd_error *err);

/* Only auto falls back to the CPU. `why` gets a phrase that explains the choice.
 * The CUDA plug-in is ../lib/quadrille/libquadrille-cuda.so from the running program, or the file
 * that QUADRILLE_CUDA_PLUGIN names. QUADRILLE_FP32=1 keeps it from using TF32. */
qd_backend *qd_device_open(const char *device, char *why, size_t why_size, qd_error *err);

/* Accepts NULL. */
void qd_device_close(qd_backend *backend);

/* How many GPUs the CUDA plug-in can use; 0 without plug-in, driver or card. */
int qd_device_count_gpus(void);

/* Whether products and convolutions may round their inputs to 10 mantissa bits. */
bool qd_device_uses_tf32(const qd_backend *backend);
