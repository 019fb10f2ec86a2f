#include "client/train/fitness.h"

#include "client/train/hyperparameters.h"
#include "client/train/selection.h"

#include <string.h>

struct qd_judge_draw {
    qd_trial trial;
    qd_loss_choice losses[QD_ROLE_COUNT];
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

/* A batch, or more where that takes little memory. It is the same on every device, since batch
 * norm and the noise depend on it. */
static int chunk_rows(const qd_context *context)
{
    enum { MOST_ROWS = 1000, CHEAP_WORDS = 4 << 20 };
    int64_t words = 1;
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        for (int i = 0; i < context->nets[role].count; i++)
            words += qd_shape_size(context->nets[role].layers[i].out);
    int wanted = QD_MAX(context->config->trainer.fitness_sample_size, context->workload.rows);
    return (int)QD_MIN(QD_MIN(wanted, MOST_ROWS),
                       QD_MAX(context->workload.rows, CHEAP_WORDS / words));
}

bool qd_judge_init(qd_judge *judge, const qd_context *context, int cells, int players,
                   qd_error *err)
{
    const qd_net *generator = &context->nets[QD_GENERATOR];
    int rows = chunk_rows(context);
    *judge = (qd_judge){.context = context, .rows = rows, .arena.backend = context->backend};
    qd_arena *arena = &judge->arena;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        qd_pass_init(&judge->passes[role], arena, &context->nets[role], cells, rows, false);
        if (cells > 1)
            judge->weights[role] = qd_arena_take(arena, cells, context->nets[role].words);
    }
    judge->draws = qd_arena_take(arena, cells, QD_WORDS(struct qd_judge_draw));
    judge->draws.stride = QD_WORDS(struct qd_judge_draw);
    judge->noise = qd_arena_take(arena, cells, (size_t)rows * qd_shape_size(generator->input));
    judge->samples = qd_arena_take(arena, cells, (size_t)rows * qd_shape_size(generator->output));
    judge->logits = qd_arena_take(arena, cells, rows);
    judge->totals = qd_arena_take(arena, cells, table_size(players, players));
    judge->copies = qd_arena_host(arena, cells, 2 * sizeof *judge->copies);
    judge->sums = qd_arena_host(arena, cells * judge->totals.stride, sizeof *judge->sums);
    judge->losses = qd_arena_host(arena, players, sizeof *judge->losses);
    judge->host_draws = qd_arena_host(arena, cells, sizeof *judge->host_draws);
    return qd_arena_check(arena, err);
}

void qd_judge_release(qd_judge *judge)
{
    qd_arena_release(&judge->arena);
    *judge = (qd_judge){0};
}

typedef struct {
    qd_judge *judge;
    int cells, samples, rows;
    const qd_side *sides;
} match;

#define DRAW(judge, field) qd_span_at((judge)->draws, offsetof(struct qd_judge_draw, field) / 4)

/* From noise to samples, or from samples to logits. */
static qd_flow flow_of(const match *m, qd_role role, qd_span weights)
{
    const qd_judge *judge = m->judge;
    bool generates = role == QD_GENERATOR;
    return (qd_flow){m->cells,
                     m->rows,
                     weights,
                     generates ? judge->noise : judge->samples,
                     generates ? judge->samples : judge->logits,
                     QD_TRAIN_FROZEN,
                     1,
                     DRAW(judge, trial.noise),
                     role};
}

/* Runs each cell's network number `player`. A group needs its weights side by side. */
static void run_player(const match *m, qd_role role, int player)
{
    qd_judge *judge = m->judge;
    qd_backend *backend = judge->context->backend;
    qd_span *to = judge->copies, *from = to + m->cells;
    for (int c = 0; c < m->cells; c++) {
        to[c] = qd_span_from(judge->weights[role], c);
        from[c] = m->sides[role].weights[c * m->sides[role].count + player];
    }
    if (m->cells > 1)
        backend->ops->copy_each(backend, m->cells, to, from, judge->context->nets[role].words);
    qd_pass_forward(&judge->passes[role],
                    flow_of(m, role, m->cells > 1 ? judge->weights[role] : *from));
}

static void add_loss(const match *m, qd_role role, size_t row, int discriminator, float target)
{
    const qd_judge *judge = m->judge;
    qd_backend *backend = judge->context->backend;
    qd_span total =
        qd_span_at(judge->totals, row * m->sides[QD_DISCRIMINATOR].count + discriminator);
    backend->ops->loss(backend, m->cells, total, (qd_span){0}, judge->logits,
                       qd_span_at(DRAW(judge, losses), role * QD_WORDS(qd_loss_choice)), m->rows,
                       target, 1.0F / (float)m->samples);
}

/* Sizes the chunk that follows `done` samples, and draws its noise. Chunks are of near-equal size,
 * so that none is too small for batch norm. */
static void start_chunk(match *m, const qd_trial *trials, int done)
{
    qd_judge *judge = m->judge;
    const qd_context *context = judge->context;
    qd_backend *backend = context->backend;
    int left = m->samples - done;
    m->rows = left / ((left + judge->rows - 1) / judge->rows);
    for (int c = 0; c < m->cells; c++) {
        struct qd_judge_draw *draw = &judge->host_draws[c];
        draw->trial = (qd_trial){qd_key_derive(trials[c].noise, done, 0, 0), trials[c].real};
        draw->trial.real.first += done;
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            draw->losses[role] = qd_ranking_loss(context->config, role);
    }
    backend->ops->upload(backend, judge->draws, judge->host_draws, m->cells * judge->draws.stride);
    backend->ops->normal(backend, m->cells, judge->noise, DRAW(judge, trial.noise),
                         (size_t)m->rows * qd_shape_size(context->nets[QD_GENERATOR].input));
}

static bool play_chunk(const match *m, qd_error *err)
{
    qd_judge *judge = m->judge;
    const qd_context *context = judge->context;
    qd_backend *backend = context->backend;
    int discriminators = m->sides[QD_DISCRIMINATOR].count;
    if (m->sides[QD_DISCRIMINATOR].fitness) {
        backend->ops->load_batch(backend, m->cells, judge->samples, context->data.samples,
                                 DRAW(judge, trial.real), m->rows);
        for (int d = 0; d < discriminators; d++) {
            run_player(m, QD_DISCRIMINATOR, d);
            add_loss(m, QD_DISCRIMINATOR, 0, d, 1);
        }
    }

    for (int g = 0; g < m->sides[QD_GENERATOR].count; g++) {
        if (!qd_context_may_continue(context, err))
            return false;
        run_player(m, QD_GENERATOR, g);
        for (int d = 0; d < discriminators; d++) {
            run_player(m, QD_DISCRIMINATOR, d);
            for (int role = 0; role < QD_ROLE_COUNT; role++)
                if (m->sides[role].fitness)
                    add_loss(m, role, table_row(g, role), d, role == QD_GENERATOR ? 1 : 0);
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

bool qd_judge_rate(qd_judge *judge, int cells, const qd_trial *trials, int samples,
                   const qd_side sides[QD_ROLE_COUNT], qd_error *err)
{
    qd_backend *backend = judge->context->backend;
    match m = {judge, cells, samples, 0, sides};
    size_t words = cells * judge->totals.stride;
    memset(judge->sums, 0, words * sizeof *judge->sums);
    backend->ops->upload(backend, judge->totals, judge->sums, words);

    for (int done = 0; done < samples; done += m.rows) {
        start_chunk(&m, trials, done);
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

void qd_judge_calibrate(qd_judge *judge, int cells, const qd_trial *trials, qd_span generators)
{
    enum { SAMPLES = 1000 };
    match m = {judge, cells, SAMPLES};
    for (int done = 0, chunks = 1; done < SAMPLES; done += m.rows, chunks++) {
        start_chunk(&m, trials, done);
        qd_flow flow = flow_of(&m, QD_GENERATOR, generators);
        flow.mode = QD_TRAIN;
        flow.momentum = 1.0F / (float)chunks; /* which makes it the plain mean */
        qd_pass_forward(&judge->passes[QD_GENERATOR], flow);
    }
}
