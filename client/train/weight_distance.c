#include "client/train/weight_distance.h"

enum { SUM_WORDS = 4 + QD_SCRATCH_WORDS };

static int pair_count(const qd_ruler *ruler)
{
    return ruler->near * (ruler->near - 1) / 2;
}

bool qd_ruler_init(qd_ruler *ruler, const qd_context *context, int cells, qd_error *err)
{
    *ruler = (qd_ruler){context, qd_grid_neighbourhood(context->grid, 0).count,
                        .arena.backend = context->backend};
    for (int i = 0; i < 2; i++)
        ruler->pair[i] = qd_arena_take(&ruler->arena, cells,
                                       QD_MAX(context->nets[0].words, context->nets[1].words));
    ruler->minus_one = qd_arena_take(&ruler->arena, 1, 1);
    ruler->minus_one.stride = 0;
    ruler->squares = qd_arena_take(&ruler->arena, cells, (size_t)pair_count(ruler) * SUM_WORDS);
    ruler->copies = qd_arena_host(&ruler->arena, cells, 2 * sizeof *ruler->copies);
    ruler->host = qd_arena_host(&ruler->arena, cells * ruler->squares.stride, sizeof *ruler->host);
    return qd_arena_check(&ruler->arena, err);
}

void qd_ruler_release(qd_ruler *ruler)
{
    qd_arena_release(&ruler->arena);
    *ruler = (qd_ruler){0};
}

static void fetch(const qd_ruler *ruler, int cells, const qd_span *weights, int place, int side,
                  size_t words)
{
    qd_backend *backend = ruler->context->backend;
    qd_span *to = ruler->copies, *from = to + cells;
    for (int c = 0; c < cells; c++) {
        to[c] = qd_span_from(ruler->pair[side], c);
        from[c] = weights[(c * ruler->near + place) * ruler->context->population];
    }
    backend->ops->copy_each(backend, cells, to, from, words);
}

bool qd_ruler_measure(qd_ruler *ruler, qd_role role, int cells, const qd_span *weights,
                      double *distances, qd_error *err)
{
    qd_backend *backend = ruler->context->backend;
    size_t words = ruler->context->nets[role].trained_words;
    qd_span square = ruler->squares;
    backend->ops->upload(backend, ruler->minus_one, &(float){-1}, 1);
    for (int first = 1; first < ruler->near; first++) {
        fetch(ruler, cells, weights, first, 0, words);
        for (int second = 0; second < first; second++, square.offset += SUM_WORDS) {
            fetch(ruler, cells, weights, second, 1, words);
            backend->ops->add_scaled(backend, cells, ruler->pair[1], ruler->pair[0],
                                     ruler->minus_one, words);
            backend->ops->sum_squares(backend, cells, square, ruler->pair[1], words);
        }
    }
    if (!backend->ops->download(backend, ruler->host, ruler->squares, cells * ruler->squares.stride,
                                err))
        return false;
    for (int c = 0; c < cells; c++) {
        distances[c] = 0;
        for (size_t pair = 0; pair < (size_t)pair_count(ruler); pair++)
            distances[c] +=
                sqrt((double)ruler->host[c * ruler->squares.stride + pair * SUM_WORDS]) /
                pair_count(ruler);
    }
    return true;
}
