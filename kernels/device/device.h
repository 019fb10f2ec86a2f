/* Choosing and opening a backend. */
#pragma once

#include "kernels/backend.h"

#include <limits.h>

/* `device` is auto, cpu, cuda or cuda:N; anything else is bad input. */
bool qd_device_check_name(const char *device, qd_error *err);
/* The GPU that a valid name asks for first, or -1 for cpu. */
int qd_device_gpu_index(const char *device);

/* Only auto falls back to the CPU. `why` gets a phrase that explains the choice.
 * The CUDA plug-in is ../lib/quadrille/libquadrille-cuda.so from the running program, or the file
 * that QUADRILLE_CUDA_PLUGIN names. This takes a GPU on trust, as only tests may: for work, see
 * common/gpu/first_use.h. */
qd_backend *qd_device_open(const char *device, char *why, size_t why_size, qd_error *err);

typedef bool qd_gpu_test(int index, void *context, qd_error *err);
/* The same, but a GPU that `accept` refuses counts as one that does not open. */
qd_backend *qd_device_open_if(const char *device, qd_gpu_test *accept, void *context, char *why,
                              size_t why_size, qd_error *err);

/* Accepts NULL. */
void qd_device_close(qd_backend *backend);

/* How many GPUs the CUDA plug-in can use; 0 without plug-in, driver or card. */
int qd_device_count_gpus(void);

/* What a GPU's results depend on. */
typedef struct {
    char plugin[PATH_MAX]; /* its file */
    char text[1024];       /* lines that name the driver, the card and the libraries */
} qd_gpu_identity;

/* Leaves the card free for other processes. */
bool qd_device_identify(int index, qd_gpu_identity *identity, qd_error *err);

/* Whether it is the CUDA plug-in's, and so may use TF32 unless configured not to. */
bool qd_device_is_gpu(const qd_backend *backend);
