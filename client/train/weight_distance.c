#include "client/train/weight_distance.h"

enum { SUM_WORDS = 4 + QD_SCRATCH_WORDS };

static int pair_count(const qd_weight_distance *weight_distance)
{
    return weight_distance->near * (weight_distance->near - 1) / 2;
}

bool qd_weight_distance_init(qd_weight_distance *weight_distance, const qd_context *context,
                             int cells, qd_error *err)
{
    *weight_distance = (qd_weight_distance){context, qd_grid_neighbourhood(context->grid, 0).count,
                                            .arena.backend = context->backend};
    for (int i = 0; i < 2; i++)
        weight_distance->pair[i] = qd_arena_take(
            &weight_distance->arena, cells, QD_MAX(context->nets[0].words, context->nets[1].words));
    weight_distance->minus_one = qd_arena_take(&weight_distance->arena, 1, 1);
    weight_distance->minus_one.stride = 0;
    weight_distance->squares = qd_arena_take(&weight_distance->arena, cells,
                                             (size_t)pair_count(weight_distance) * SUM_WORDS);
    weight_distance->copies =
        qd_arena_host(&weight_distance->arena, cells, 2 * sizeof *weight_distance->copies);
    weight_distance->host =
        qd_arena_host(&weight_distance->arena, cells * weight_distance->squares.stride,
                      sizeof *weight_distance->host);
    return qd_arena_check(&weight_distance->arena, err);
}

void qd_weight_distance_release(qd_weight_distance *weight_distance)
{
    qd_arena_release(&weight_distance->arena);
    *weight_distance = (qd_weight_distance){0};
}

static void fetch(const qd_weight_distance *weight_distance, int cells, const qd_span *weights,
                  int place, int side, size_t words)
{
    qd_backend *backend = weight_distance->context->backend;
    qd_span *to = weight_distance->copies, *from = to + cells;
    for (int c = 0; c < cells; c++) {
        to[c] = qd_span_from(weight_distance->pair[side], c);
        from[c] =
            weights[(c * weight_distance->near + place) * weight_distance->context->population];
    }
    backend->ops->copy_each(backend, cells, to, from, words);
}

bool qd_weight_distance_measure(qd_weight_distance *weight_distance, qd_role role, int cells,
                                const qd_span *weights, double *distances, qd_error *err)
{
    qd_backend *backend = weight_distance->context->backend;
    size_t words = weight_distance->context->nets[role].trained_words;
    qd_span square = weight_distance->squares;
    backend->ops->upload(backend, weight_distance->minus_one, &(float){-1}, 1);
    for (int first = 1; first < weight_distance->near; first++) {
        fetch(weight_distance, cells, weights, first, 0, words);
        for (int second = 0; second < first; second++, square.offset += SUM_WORDS) {
            fetch(weight_distance, cells, weights, second, 1, words);
            backend->ops->add_scaled(backend, cells, weight_distance->pair[1],
                                     weight_distance->pair[0], weight_distance->minus_one, words);
            backend->ops->sum_squares(backend, cells, square, weight_distance->pair[1], words);
        }
    }
    if (!backend->ops->download(backend, weight_distance->host, weight_distance->squares,
                                cells * weight_distance->squares.stride, err))
        return false;
    for (int c = 0; c < cells; c++) {
        distances[c] = 0;
        for (size_t pair = 0; pair < (size_t)pair_count(weight_distance); pair++)
            distances[c] +=
                sqrt((double)weight_distance
                         ->host[c * weight_distance->squares.stride + pair * SUM_WORDS]) /
                pair_count(weight_distance);
    }
    return true;
}
