#include "client/train/fitness.h"

#include "client/train/selection.h"
#include "client/train/step_rules.h"
#include "common/graph/ops.h"
#include "common/score/resnet.h"

#include <string.h>

struct qd_fitness_evaluator_draw {
    qd_eval_batch trial;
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

enum { RESNET, SAMPLES_IN, FEATURES_OUT };

static void plan_pretrained(qd_fitness_evaluator *evaluator, int cells)
{
    qd_graph graph = {0};
    qd_arena *arena = &evaluator->arena;
    qd_shape sample = evaluator->context->data.shape;
    qd_value x = qd_input_batch(&graph, SAMPLES_IN, sample);
    qd_output output = {qd_resnet_apply(&graph, RESNET, x, QD_RESNET_STAGES), FEATURES_OUT};
    qd_program_init(&evaluator->resnet.program, arena, &graph, &output, 1, evaluator->rows);
    evaluator->resnet.workspace =
        qd_arena_take(arena, cells, evaluator->resnet.program.workspace_words);
    evaluator->pretrained = qd_arena_take(
        arena, cells, (size_t)evaluator->rows * qd_shape_size(qd_pretrained_shape(sample)));
}

bool qd_fitness_evaluator_init(qd_fitness_evaluator *evaluator, const qd_context *context,
                               int cells, int players, qd_error *err)
{
    const qd_net *generator = &context->nets[QD_GENERATOR];
    int rows = chunk_rows(context);
    *evaluator =
        (qd_fitness_evaluator){.context = context, .rows = rows, .arena.backend = context->backend};
    qd_arena *arena = &evaluator->arena;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        qd_forward_init(&evaluator->players[role], arena, &context->nets[role],
                        (qd_forward_options){cells, rows, QD_TRAIN_FROZEN, role});
        if (cells > 1)
            evaluator->weights[role] = qd_arena_take(arena, cells, context->nets[role].words);
    }
    qd_forward_init(&evaluator->calibration, arena, generator,
                    (qd_forward_options){cells, rows, QD_TRAIN, QD_GENERATOR,
                                         .workspace = evaluator->players[QD_GENERATOR].workspace});
    if (context->nets[QD_DISCRIMINATOR].pretrained)
        plan_pretrained(evaluator, cells);
    if (context->labels.mem)
        evaluator->labels = qd_arena_take(arena, cells, rows);
    evaluator->draws = qd_arena_take(arena, cells, QD_WORDS(struct qd_fitness_evaluator_draw));
    evaluator->draws.stride = QD_WORDS(struct qd_fitness_evaluator_draw);
    evaluator->noise = qd_arena_take(arena, cells, (size_t)rows * qd_shape_size(generator->input));
    evaluator->samples =
        qd_arena_take(arena, cells, (size_t)rows * qd_shape_size(generator->output));
    evaluator->logits = qd_arena_take(arena, cells, rows);
    evaluator->totals = qd_arena_take(arena, cells, table_size(players, players));
    evaluator->copies = qd_arena_host(arena, cells, 2 * sizeof *evaluator->copies);
    evaluator->sums =
        qd_arena_host(arena, cells * evaluator->totals.stride, sizeof *evaluator->sums);
    evaluator->losses = qd_arena_host(arena, players, sizeof *evaluator->losses);
    evaluator->host_draws = qd_arena_host(arena, cells, sizeof *evaluator->host_draws);
    return qd_arena_check(arena, err);
}

void qd_fitness_evaluator_release(qd_fitness_evaluator *evaluator)
{
    qd_arena_release(&evaluator->arena);
    *evaluator = (qd_fitness_evaluator){0};
}

typedef struct {
    qd_fitness_evaluator *evaluator;
    int cells, samples, rows;
    const qd_population_view *sides;
} match;

#define DRAW(evaluator, field)                                                                     \
    qd_span_at((evaluator)->draws, offsetof(struct qd_fitness_evaluator_draw, field) / 4)

/* From noise to samples, or from samples to logits. */
static qd_forward_args args_of(const match *m, qd_role role, qd_span weights)
{
    const qd_fitness_evaluator *evaluator = m->evaluator;
    bool generates = role == QD_GENERATOR;
    return (qd_forward_args){m->cells,
                             m->rows,
                             weights,
                             generates ? evaluator->noise : evaluator->samples,
                             generates ? evaluator->samples : evaluator->logits,
                             evaluator->labels,
                             DRAW(evaluator, trial.noise),
                             .pretrained = evaluator->pretrained};
}

/* Once for each chunk of samples, whatever the number of discriminators. */
static void extract_pretrained(const match *m)
{
    const qd_fitness_evaluator *evaluator = m->evaluator;
    const qd_span bindings[] = {[RESNET] = evaluator->context->resnet,
                                [SAMPLES_IN] = evaluator->samples,
                                [FEATURES_OUT] = evaluator->pretrained};
    if (evaluator->pretrained.mem)
        qd_program_run(&evaluator->resnet.program,
                       (qd_program_args){m->cells, m->rows, evaluator->resnet.workspace, bindings});
}

/* Runs each cell's network number `player`. A group needs its weights side by side. */
static void run_player(const match *m, qd_role role, int player)
{
    qd_fitness_evaluator *evaluator = m->evaluator;
    qd_backend *backend = evaluator->context->backend;
    qd_span *to = evaluator->copies, *from = to + m->cells;
    for (int c = 0; c < m->cells; c++) {
        to[c] = qd_span_from(evaluator->weights[role], c);
        from[c] = m->sides[role].weights[c * m->sides[role].count + player];
    }
    if (m->cells > 1)
        backend->ops->copy_each(backend, m->cells, to, from, evaluator->context->nets[role].words);
    qd_forward_run(&evaluator->players[role],
                   args_of(m, role, m->cells > 1 ? evaluator->weights[role] : *from));
}

static void add_loss(const match *m, qd_role role, size_t row, int discriminator, float target)
{
    const qd_fitness_evaluator *evaluator = m->evaluator;
    qd_backend *backend = evaluator->context->backend;
    qd_span total =
        qd_span_at(evaluator->totals, row * m->sides[QD_DISCRIMINATOR].count + discriminator);
    backend->ops->loss(backend, m->cells, total, (qd_span){0}, evaluator->logits,
                       qd_span_at(DRAW(evaluator, losses), role * QD_WORDS(qd_loss_choice)),
                       m->rows, target, 1.0F / (float)m->samples);
}

/* Sizes the chunk that follows `done` samples, and draws its noise and classes. Chunks are of
 * near-equal size, so that none is too small for batch norm. */
static void start_chunk(match *m, const qd_eval_batch *trials, int done)
{
    qd_fitness_evaluator *evaluator = m->evaluator;
    const qd_context *context = evaluator->context;
    qd_backend *backend = context->backend;
    int left = m->samples - done;
    m->rows = left / ((left + evaluator->rows - 1) / evaluator->rows);
    for (int c = 0; c < m->cells; c++) {
        struct qd_fitness_evaluator_draw *draw = &evaluator->host_draws[c];
        draw->trial = (qd_eval_batch){qd_key_derive(trials[c].noise, done, 0, 0), trials[c].real};
        draw->trial.real.first += done;
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            draw->losses[role] = qd_ranking_loss(context->config, role);
    }
    backend->ops->upload(backend, evaluator->draws, evaluator->host_draws,
                         m->cells * evaluator->draws.stride);
    backend->ops->normal(backend, m->cells, evaluator->noise, DRAW(evaluator, trial.noise),
                         (size_t)m->rows * qd_shape_size(context->nets[QD_GENERATOR].input));
    if (context->labels.mem)
        backend->ops->load_batch(backend, m->cells, evaluator->labels, context->labels,
                                 DRAW(evaluator, trial.real), m->rows);
}

static bool play_chunk(const match *m, qd_error *err)
{
    qd_fitness_evaluator *evaluator = m->evaluator;
    const qd_context *context = evaluator->context;
    qd_backend *backend = context->backend;
    int discriminators = m->sides[QD_DISCRIMINATOR].count;
    if (m->sides[QD_DISCRIMINATOR].fitness) {
        backend->ops->load_batch(backend, m->cells, evaluator->samples, context->samples,
                                 DRAW(evaluator, trial.real), m->rows);
        extract_pretrained(m);
        for (int d = 0; d < discriminators; d++) {
            run_player(m, QD_DISCRIMINATOR, d);
            add_loss(m, QD_DISCRIMINATOR, 0, d, 1);
        }
    }

    for (int g = 0; g < m->sides[QD_GENERATOR].count; g++) {
        if (!qd_context_may_continue(context, err))
            return false;
        run_player(m, QD_GENERATOR, g);
        extract_pretrained(m);
        bool paired = m->sides[QD_GENERATOR].paired;
        for (int d = paired ? g : 0; d < (paired ? g + 1 : discriminators); d++) {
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
    const qd_fitness_evaluator *evaluator = m->evaluator;
    const float *table = evaluator->sums + cell * evaluator->totals.stride;
    qd_population_view side = m->sides[role];
    int opponents = side.paired ? 1 : m->sides[!role].count,
        columns = m->sides[QD_DISCRIMINATOR].count;
    for (int player = 0; side.fitness && player < side.count; player++) {
        for (int i = 0, other = side.paired ? player : 0; i < opponents; i++, other++)
            evaluator->losses[i] =
                role == QD_GENERATOR
                    ? table[table_row(player, role) * columns + other]
                    : (double)table[player] + table[table_row(other, role) * columns + player];
        side.fitness[cell * side.count + player] = qd_fitness_from(
            evaluator->losses, opponents, evaluator->context->config->trainer.fitness_mode);
    }
}

bool qd_fitness_evaluator_rate(qd_fitness_evaluator *evaluator, int cells,
                               const qd_eval_batch *trials, int samples,
                               const qd_population_view sides[QD_ROLE_COUNT], qd_error *err)
{
    qd_backend *backend = evaluator->context->backend;
    match m = {evaluator, cells, samples, 0, sides};
    size_t words = cells * evaluator->totals.stride;
    memset(evaluator->sums, 0, words * sizeof *evaluator->sums);
    backend->ops->upload(backend, evaluator->totals, evaluator->sums, words);

    for (int done = 0; done < samples; done += m.rows) {
        start_chunk(&m, trials, done);
        if (!play_chunk(&m, err))
            return false;
    }
    if (!backend->ops->download(backend, evaluator->sums, evaluator->totals, words, err))
        return false;
    for (int c = 0; c < cells; c++)
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            sum_up(&m, role, c);
    return true;
}

void qd_fitness_evaluator_calibrate(qd_fitness_evaluator *evaluator, int cells,
                                    const qd_eval_batch *trials, qd_span generators)
{
    enum { SAMPLES = 1000 };
    match m = {evaluator, cells, SAMPLES};
    for (int done = 0, chunks = 1; done < SAMPLES; done += m.rows, chunks++) {
        start_chunk(&m, trials, done);
        qd_forward_args args = args_of(&m, QD_GENERATOR, generators);
        args.momentum = 1.0F / (float)chunks; /* which makes it the plain mean */
        qd_forward_run(&evaluator->calibration, args);
    }
}
