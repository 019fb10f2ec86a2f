/* Networks in safetensors files. */
#pragma once

#include "common/net/net.h"

/* Adds each weight and bias, with `prefix` before its name. */
void qd_parameters_write(qd_tensor_writer *writer, const char *prefix, const qd_net *net,
                         qd_backend *backend, qd_span parameters);
/* A tensor that is missing, of another shape or not finite is bad input. */
bool qd_parameters_read(const qd_tensors *file, const char *prefix, const qd_net *net,
                        qd_backend *backend, qd_span parameters, qd_error *err);

/* The metadata that makes a file usable with no config: layers and sample shape. */
void qd_description_write(qd_tensor_writer *writer, const qd_net *net, qd_shape sample);
bool qd_description_read(const qd_tensors *file, qd_net *net, qd_shape *sample, qd_error *err);

/* A whole file: the description, the data set's scaling and the parameters. */
bool qd_network_encode(qd_bytes *out, const char *kind, const qd_net *net, qd_shape sample,
                       const char *scaling, qd_backend *backend, qd_span parameters, qd_error *err);

/* A network with its parameters on a device. */
typedef struct {
    qd_backend *backend;
    qd_net net;
    qd_shape sample;
    /* Of a generator: its data set's. */
    cJSON *scaling;
    double *class_shares;
    cJSON *class_names;

    qd_span parameters;
} qd_model;

/* Takes the parameters for model->net, which the caller has filled in, from the file. */
bool qd_model_read_parameters(qd_model *model, const qd_tensors *file, qd_error *err);
/* Only the layers, sample shape and classes, of a generator or a discriminator. Release the model
 * whether or not this succeeds. */
bool qd_model_load_description(qd_model *model, const char *path, qd_error *err);
/* Release the model whether or not this succeeds. */
bool qd_model_load_generator(qd_model *model, qd_backend *backend, const char *path, qd_error *err);
void qd_model_release(qd_model *model);
