/* Drawing samples from one generator, a chunk at a time. */
#pragma once

#include "common/net/forward.h"

typedef struct {
    const qd_net *generator;
    qd_forward forward;
    int rows; /* the most in a chunk */
    qd_span key, noise;
    qd_span samples; /* the latest chunk */
    /* For a generator with classes: the chunk's, which come in the data's shares. */
    qd_span labels;
    float *host_labels;
} qd_sampler;

/* As many samples as keep a chunk's buffers small. It depends on the shape alone. */
int qd_chunk_rows(qd_shape sample);

void qd_sampler_init(qd_sampler *sampler, qd_arena *arena, const qd_net *generator, int rows);
void qd_sampler_draw(const qd_sampler *sampler, qd_span parameters, qd_key key, int rows);

/* The two halves of a draw, between which a caller may change `noise` and `host_labels`. */
void qd_sampler_fill(const qd_sampler *sampler, qd_key key, int rows);
void qd_sampler_run(const qd_sampler *sampler, qd_span parameters, int rows);

/* The class whose share covers that place from 0 to 1. */
int qd_class_at(qd_classes classes, double place);
