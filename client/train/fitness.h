/* Fitness: every generator against every discriminator, for a group of cells at once. */
#pragma once

#include "client/train/context.h"
#include "common/net/forward.h"

typedef struct {
    const qd_context *context;
    int rows; /* of a chunk of the fitness batch */
    qd_arena arena;
    qd_forward players[QD_ROLE_COUNT], calibration;
    qd_span weights[QD_ROLE_COUNT], draws, noise, labels, samples, logits, totals;
    /* On the host. */
    qd_span *copies;
    float *sums;
    double *losses;
    struct qd_fitness_evaluator_draw *host_draws;
    qd_forward resnet; /* these two only for a discriminator on pretrained features */
    qd_span pretrained;
} qd_fitness_evaluator;

/* For up to `cells` cells, with up to `players` networks of each role in each. Release the
 * evaluator whether or not this succeeds. */
bool qd_fitness_evaluator_init(qd_fitness_evaluator *evaluator, const qd_context *context,
                               int cells, int players, qd_error *err);
void qd_fitness_evaluator_release(qd_fitness_evaluator *evaluator);

/* One role's networks in a match. Cell c's are at [c * count, (c + 1) * count). */
typedef struct {
    int count;
    const qd_span *weights;
    double *fitness; /* the result; NULL if it is not wanted */
    bool paired;     /* on both sides: each meets only the opponent at its own place */
} qd_population_view;

/* The samples that a cell's networks are rated on. */
typedef struct {
    qd_key noise;       /* and dropout */
    qd_batch_pick real; /* whose classes the generated samples get too */
} qd_eval_batch;

/* Each cell's trial has `samples` real and as many generated samples. */
bool qd_fitness_evaluator_rate(qd_fitness_evaluator *evaluator, int cells,
                               const qd_eval_batch *trials, int samples,
                               const qd_population_view sides[QD_ROLE_COUNT], qd_error *err);

/* Gives one generator of each cell the buffers that suit its weights, by running it on the trial's
 * noise: averaged or mutated weights have had no batches of their own. */
void qd_fitness_evaluator_calibrate(qd_fitness_evaluator *evaluator, int cells,
                                    const qd_eval_batch *trials, qd_span generators);
