/* A network's first parameters. They are drawn on the host, so every device starts alike. */
#include "common/base/rng_keys.h"
#include "common/net/net.h"

#include <stdlib.h>
#include <string.h>

/* Opponents never iterate, so the vectors must be good before a network's first own step. */
enum { POWER_ITERATIONS = 15 };

static void draw_uniform(float *values, size_t count, qd_key key, float bound)
{
    qd_block block = {0};
    for (size_t i = 0; i < count; i++) {
        if (i % 4 == 0)
            block = qd_philox(key, (uint32_t)(i / 4), 0, 0, 0);
        values[i] = (2 * qd_unit(block.word[i % 4]) - 1) * bound;
    }
}

static void draw_normal(float *values, size_t count, qd_key key, float deviation)
{
    draw_uniform(values, count, key, 1);
    for (size_t i = 0; i + 1 < count; i += 2) {
        float radius = deviation * sqrtf(-2 * logf((values[i] + 1) / 2));
        float angle = (float)M_PI * values[i + 1];
        values[i] = radius * cosf(angle);
        values[i + 1] = radius * sinf(angle);
    }
    if (count % 2)
        values[count - 1] = deviation * (float)qd_draw_normal(key, (uint32_t)count);
}

static void draw(const qd_parameter *p, qd_key key, float *values)
{
    qd_initializer how = p->layer->tensors[p->slot].initializer;
    if (how.kind == QD_INIT_UNIFORM)
        draw_uniform(values, p->count, key, how.size);
    else if (how.kind == QD_INIT_NORMAL)
        draw_normal(values, p->count, key, how.size);
    else
        for (size_t i = 0; i < p->count; i++)
            values[i] = how.size;
}

static void make_unit(float *vector, size_t count)
{
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (double)vector[i] * vector[i];
    for (size_t i = 0; i < count; i++)
        vector[i] /= (float)fmax(sqrt(squares), 1e-12);
}

/* v = unit(W^T u), or u = unit(W v). */
static void multiply(const float *weights, qd_axes axes, float *u, float *v, bool into_v)
{
    size_t count = into_v ? (size_t)axes.outer * axes.inner : (size_t)axes.middle;
    memset(into_v ? v : u, 0, count * sizeof *u);
    for (float *part = v; part < v + (size_t)axes.outer * axes.inner; part += axes.inner) {
        for (int row = 0; row < axes.middle; row++, weights += axes.inner) {
            for (int i = 0; i < axes.inner; i++) {
                if (into_v)
                    part[i] += weights[i] * u[row];
                else
                    u[row] += weights[i] * part[i];
            }
        }
    }
    make_unit(into_v ? v : u, count);
}

bool qd_net_initialise(const qd_net *net, qd_backend *backend, qd_span parameters, qd_key key,
                       qd_error *err)
{
    float *values = qd_alloc(net->words, sizeof *values, err);
    if (!values)
        return false;
    for (qd_parameter p = {0}; qd_net_next_parameter(net, &p);)
        draw(&p, qd_key_derive(key, p.cursor, 0, 0), values + p.at);
    for (const qd_layer *layer = net->layers; layer < net->layers + net->count; layer++)
        for (int half = 0; layer->spec.spectral_norm && half < 2 * POWER_ITERATIONS; half++)
            multiply(values + layer->tensors[QD_WEIGHT].at,
                     qd_weight_axes(&layer->tensors[QD_WEIGHT]),
                     values + layer->tensors[QD_SPECTRAL_U].at,
                     values + layer->tensors[QD_SPECTRAL_V].at, half % 2 == 0);
    const qd_layer *head = qd_net_head(net);
    size_t row_bytes = qd_shape_size(net->output) * sizeof *values;
    if (head && net->first_bias)
        memcpy(values + head->tensors[QD_BIAS].at, net->first_bias, row_bytes);
    if (head && net->layout)
        memcpy(values + head->tensors[QD_LAYOUT].at, net->layout, row_bytes);
    backend->ops->upload(backend, parameters, values, net->words);
    free(values);
    return true;
}
