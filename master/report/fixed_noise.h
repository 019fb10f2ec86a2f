/* Samples whose noise depends on their place alone, so that mixtures and classes can be compared
 * sample by sample. */
#pragma once

#include "common/model/serialize.h"
#include "master/mixture/mixture.h"
#include "master/report/samples_json.h"

typedef struct {
    qd_backend *backend;
    qd_mixture mixture;
    qd_sample_format view;
    qd_model description; /* of a member, for the classes that they all have */
} qd_fixed_noise;

/* For the mixture of that name in the run's folder. Release it whether or not this succeeds. */
bool qd_fixed_noise_open(qd_fixed_noise *source, qd_backend *backend, const char *run_folder,
                         const char *name, qd_error *err);
void qd_fixed_noise_release(qd_fixed_noise *source);

typedef struct {
    uint32_t noise; /* which one; it also picks the member */
    int label;      /* for generators with classes */
} qd_sample_place;

/* For free(): a sample for each place. */
float *qd_fixed_noise_draw(const qd_fixed_noise *source, const qd_sample_place *places, int count,
                           qd_error *err);
