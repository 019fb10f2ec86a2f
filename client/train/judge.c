#include "client/train/judge.h"

#include "client/train/selection.h"
#include "common/net/sampler.h"

#include <stdlib.h>
#include <string.h>

struct qd_judge_draw {
    qd_key noise;
    qd_batch_pick real;
};

/* A cell's totals are a table with a column for each discriminator. Row 0 holds the losses on real
 * samples; then each generator has a row of its own losses and one of the discriminators'. */
static size_t table_row(int generator, qd_role whose)
{
    return 1 + 2 * (size_t)generator + whose;
}

static size_t table_size(int generators, int discriminators)
{
    return table_row(generators, QD_GENERATOR) * discriminators;
}

bool qd_judge_init(qd_judge *judge, const qd_context *context, int cells, int players,
                   qd_error *err)
{
    const qd_net *generator = &context->nets[QD_GENERATOR];
    int rows =
        QD_MIN(qd_chunk_rows(context->data.shape), context->config->trainer.fitness_sample_size);
    *judge = (qd_judge){.context = context, .rows = rows, .arena.backend = context->backend};
    qd_arena *arena = &judge->arena;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        qd_pass_init(&judge->passes[role], arena, &context->nets[role], cells, rows, false);
        judge->weights[role] = qd_arena_take(arena, cells, context->nets[role].words);
    }
    judge->draws = qd_arena_take(arena, cells, QD_WORDS(struct qd_judge_draw));
    judge->draws.stride = QD_WORDS(struct qd_judge_draw);
    judge->noise = qd_arena_take(arena, cells, (size_t)rows * qd_shape_size(generator->input));
    judge->samples = qd_arena_take(arena, cells, (size_t)rows * qd_shape_size(generator->output));
    judge->logits = qd_arena_take(arena, cells, rows);
    judge->totals = qd_arena_take(arena, cells, table_size(players, players));
    judge->copies = qd_alloc(cells, 2 * sizeof *judge->copies, err);
    judge->sums = qd_alloc(cells * judge->totals.stride, sizeof *judge->sums, err);
    judge->losses = qd_alloc(players, sizeof *judge->losses, err);
    judge->host_draws = qd_alloc(cells, sizeof *judge->host_draws, err);
    return judge->copies && judge->sums && judge->losses && judge->host_draws &&
           qd_arena_check(arena, err);
}

void qd_judge_release(qd_judge *judge)
{
    qd_arena_release(&judge->arena);
    free(judge->copies);
    free(judge->sums);
    free(judge->losses);
    free(judge->host_draws);
    *judge = (qd_judge){0};
}

typedef struct {
    qd_judge *judge;
    int cells, rows;
    qd_side sides[QD_ROLE_COUNT];
} match;

/* Runs each cell's network number `player`: noise to samples, or samples to logits. */
static void run_player(const match *m, qd_role role, int player)
{
    qd_judge *judge = m->judge;
    qd_backend *backend = judge->context->backend;
    qd_span *to = judge->copies, *from = to + m->cells;
    for (int c = 0; c < m->cells; c++) {
        to[c] = qd_span_from(judge->weights[role], c);
        from[c] = m->sides[role].weights[c * m->sides[role].count + player];
    }
    backend->ops->copy_each(backend, m->cells, to, from, judge->context->nets[role].words);
    bool generates = role == QD_GENERATOR;
    qd_pass_forward(&judge->passes[role], (qd_flow){m->cells, m->rows, judge->weights[role],
                                                    generates ? judge->noise : judge->samples,
                                                    generates ? judge->samples : judge->logits});
}

static void add_loss(const match *m, size_t row, int discriminator, float target)
{
    const qd_judge *judge = m->judge;
    qd_backend *backend = judge->context->backend;
    qd_span total =
        qd_span_at(judge->totals, row * m->sides[QD_DISCRIMINATOR].count + discriminator);
    backend->ops->bce(backend, m->cells, total, (qd_span){0}, judge->logits, m->rows, target,
                      1.0F / (float)judge->context->config->trainer.fitness_sample_size);
}

static bool play_chunk(const match *m, qd_error *err)
{
    qd_judge *judge = m->judge;
    const qd_context *context = judge->context;
    qd_backend *backend = context->backend;
    int discriminators = m->sides[QD_DISCRIMINATOR].count;
    if (m->sides[QD_DISCRIMINATOR].fitness) {
        backend->ops->batch(backend, m->cells, judge->samples, context->data.samples,
                            qd_span_at(judge->draws, offsetof(struct qd_judge_draw, real) / 4),
                            m->rows);
        for (int d = 0; d < discriminators; d++) {
            run_player(m, QD_DISCRIMINATOR, d);
            add_loss(m, 0, d, 1);
        }
    }
    backend->ops->normal(backend, m->cells, judge->noise, judge->draws,
                         (size_t)m->rows * qd_shape_size(context->nets[QD_GENERATOR].input));
    for (int g = 0; g < m->sides[QD_GENERATOR].count; g++) {
        if (!qd_context_may_continue(context, err))
            return false;
        run_player(m, QD_GENERATOR, g);
        for (int d = 0; d < discriminators; d++) {
            run_player(m, QD_DISCRIMINATOR, d);
            for (int role = 0; role < QD_ROLE_COUNT; role++)
                if (m->sides[role].fitness)
                    add_loss(m, table_row(g, role), d, role == QD_GENERATOR ? 1 : 0);
        }
    }
    return true;
}

static void sum_up(const match *m, qd_role role, int cell)
{
    const qd_judge *judge = m->judge;
    const float *table = judge->sums + cell * judge->totals.stride;
    qd_side side = m->sides[role];
    int opponents = m->sides[!role].count, columns = m->sides[QD_DISCRIMINATOR].count;
    for (int player = 0; side.fitness && player < side.count; player++) {
        for (int other = 0; other < opponents; other++)
            judge->losses[other] =
                role == QD_GENERATOR
                    ? table[table_row(player, role) * columns + other]
                    : (double)table[player] + table[table_row(other, role) * columns + player];
        side.fitness[cell * side.count + player] =
            qd_fitness_from(judge->losses, opponents, judge->context->config->trainer.fitness_mode);
    }
}

bool qd_judge_rate(qd_judge *judge, int cells, const qd_key *keys, qd_side generators,
                   qd_side discriminators, qd_error *err)
{
    qd_backend *backend = judge->context->backend;
    match m = {judge, cells, 0, {generators, discriminators}};
    size_t words = cells * judge->totals.stride;
    memset(judge->sums, 0, words * sizeof *judge->sums);
    backend->ops->upload(backend, judge->totals, judge->sums, words);

    int total = judge->context->config->trainer.fitness_sample_size;
    for (int done = 0; done < total; done += m.rows) {
        m.rows = QD_MIN(judge->rows, total - done);
        for (int c = 0; c < cells; c++)
            judge->host_draws[c] = (struct qd_judge_draw){qd_key_derive(keys[c], done, 0, 0),
                                                          {keys[c], (uint32_t)done, true}};
        backend->ops->upload(backend, judge->draws, judge->host_draws, cells * judge->draws.stride);
        if (!play_chunk(&m, err))
            return false;
    }
    if (!backend->ops->download(backend, judge->sums, judge->totals, words, err))
        return false;
    for (int c = 0; c < cells; c++)
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            sum_up(&m, role, c);
    return true;
}
