#include "common/net/sampler.h"

int qd_chunk_rows(qd_shape sample)
{
    return QD_MAX(1, QD_MIN(250, (1 << 20) / qd_shape_size(sample)));
}

void qd_sampler_init(qd_sampler *sampler, qd_arena *arena, const qd_net *generator, int rows)
{
    qd_pass_init(&sampler->pass, arena, generator, 1, rows, false);
    sampler->rows = rows;
    sampler->key = qd_arena_take(arena, 1, QD_WORDS(qd_key));
    sampler->noise = qd_arena_take(arena, 1, (size_t)rows * qd_shape_size(generator->input));
    sampler->samples = qd_arena_take(arena, 1, (size_t)rows * qd_shape_size(generator->output));
}

void qd_sampler_draw(const qd_sampler *sampler, qd_span parameters, qd_key key, int rows)
{
    qd_backend *backend = sampler->pass.backend;
    backend->ops->upload(backend, sampler->key, &key, QD_WORDS(key));
    backend->ops->normal(backend, 1, sampler->noise, sampler->key,
                         (size_t)rows * qd_shape_size(sampler->pass.net->input));
    qd_pass_forward(&sampler->pass,
                    (qd_flow){1, rows, parameters, sampler->noise, sampler->samples});
}
