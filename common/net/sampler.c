#include "common/net/sampler.h"

#include "common/base/rng_keys.h"

int qd_chunk_rows(qd_shape sample)
{
    return QD_MAX(1, QD_MIN(250, (1 << 20) / qd_shape_size(sample)));
}

void qd_sampler_init(qd_sampler *sampler, qd_arena *arena, const qd_net *generator, int rows)
{
    *sampler = (qd_sampler){generator, .rows = rows};
    qd_forward_init(&sampler->forward, arena, generator, (qd_forward_options){1, rows});
    if (generator->classes.count) {
        sampler->labels = qd_arena_take(arena, 1, rows);
        sampler->host_labels = qd_arena_host(arena, rows, sizeof *sampler->host_labels);
    }
    sampler->key = qd_arena_take(arena, 1, QD_WORDS(qd_key));
    sampler->noise = qd_arena_take(arena, 1, (size_t)rows * qd_shape_size(generator->input));
    sampler->samples = qd_arena_take(arena, 1, (size_t)rows * qd_shape_size(generator->output));
}

int qd_class_at(qd_classes classes, double place)
{
    int label = 0;
    for (; label < classes.count - 1 && place >= classes.shares[label]; label++)
        place -= classes.shares[label];
    return label;
}

void qd_sampler_fill(const qd_sampler *sampler, qd_key key, int rows)
{
    const qd_net *net = sampler->generator;
    qd_backend *backend = sampler->forward.program.backend;
    qd_key for_labels = qd_key_derive(key, 1, 0, 0);
    for (int row = 0; net->classes.count && row < rows; row++)
        sampler->host_labels[row] = (float)qd_class_at(net->classes, qd_draw_unit(for_labels, row));
    backend->ops->upload(backend, sampler->key, &key, QD_WORDS(key));
    backend->ops->normal(backend, 1, sampler->noise, sampler->key,
                         (size_t)rows * qd_shape_size(net->input));
}

void qd_sampler_run(const qd_sampler *sampler, qd_span parameters, int rows)
{
    qd_backend *backend = sampler->forward.program.backend;
    if (sampler->generator->classes.count)
        backend->ops->upload(backend, sampler->labels, sampler->host_labels, rows);
    qd_forward_run(&sampler->forward, (qd_forward_args){1, rows, parameters, sampler->noise,
                                                        sampler->samples, sampler->labels});
}

void qd_sampler_draw(const qd_sampler *sampler, qd_span parameters, qd_key key, int rows)
{
    qd_sampler_fill(sampler, key, rows);
    qd_sampler_run(sampler, parameters, rows);
}
