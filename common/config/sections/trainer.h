/* The keys under trainer and trainer.params, and those under grid. */
#pragma once

#include <stdbool.h>

enum { QD_MAX_GRID_SIDE = 64, QD_MAX_CELLS = 4096, QD_MAX_POPULATION = 64, QD_MAX_RADIUS = 4 };

/* Stands for `auto` until the data is known, where 0 is a value of its own. */
enum { QD_AUTO_COUNT = -1 };

typedef enum {
    QD_TRAINER_QUADRILLE,
    QD_TRAINER_LIPIZZANER_GAN,
    QD_TRAINER_LIPIZZANER_WGAN,
    QD_TRAINER_BACKPROP,
    QD_TRAINER_PARALLEL_EA,
    QD_TRAINER_ALTERNATING_EA,
    QD_TRAINER_PARALLEL_NES,
} qd_trainer_name;

typedef enum { QD_TORUS, QD_RING } qd_topology;
typedef enum { QD_START_AUTO, QD_START_WITH_RACE, QD_START_WITH_ONE_GAN } qd_shared_start;
typedef enum {
    QD_REGIONS_AUTO,
    QD_REGIONS_NONE,
    QD_REGIONS_CLUSTERS,
    QD_REGIONS_LABELS
} qd_region_kind;
typedef enum { QD_FITNESS_AVERAGE, QD_FITNESS_BEST, QD_FITNESS_WORST } qd_fitness_mode;
typedef enum { QD_EXACT_PROPORTION, QD_INDEPENDENT_PROBABILITY } qd_sampling_mode;
typedef enum { QD_SELECT_BY_SCORE, QD_SELECT_BY_LOSS } qd_selection;
typedef enum { QD_REPLACE_IF_BETTER, QD_REPLACE_ALWAYS } qd_replacement;
typedef enum {
    QD_CONSTANT,
    QD_LINEAR_DECAY,
    QD_COSINE_DECAY,
    QD_EXPONENTIAL_DECAY
} qd_rate_schedule;

typedef struct {
    int size;
    qd_topology topology;
    int radius;
    bool synchronous;
    qd_region_kind regions;
    qd_shared_start shared_start;
    int shared_iterations;
    /* No key sets these: how many cells suit the data if the master starts the clients, and how
     * many if it does so on its own machine; or 0. */
    int default_cells, local_cells;
} qd_grid_settings;

typedef struct {
    bool brightness, saturation, contrast, translation, cutout;
    double probability;
} qd_augment_settings;

typedef struct {
    qd_trainer_name name;
    int n_iterations, passes_per_iteration;
    qd_sampling_mode mixture_generator_samples_mode;
    bool strict_fp32, calculate_net_weights_dist, enable_selection;
    int population_size, tournament_size, n_replacements, selection_period, race_iterations;
    qd_selection selection;
    qd_replacement replacement;
    double default_adam_learning_rate, lr_spread, adam_betas[2], ema_decay;
    qd_rate_schedule lr_schedule;
    double final_lr_factor, warmup_iterations;
    double max_gradient_norm, weight_decay, weight_clip;
    double r1_weight, r2_weight;
    int penalty_period;
    qd_augment_settings augment;
    double oversampling;
    double alpha, sigma, mutation_probability;
    int discriminator_skip_each_nth_step;
    int fitness_sample_size;
    qd_fitness_mode fitness_mode;
} qd_trainer_settings;

static inline bool qd_trainer_uses_gradients(const qd_trainer_settings *trainer)
{
    return trainer->name < QD_TRAINER_PARALLEL_EA;
}

/* The individuals of each role that a cell owns. */
static inline int qd_trainer_population(const qd_trainer_settings *trainer)
{
    return trainer->name == QD_TRAINER_PARALLEL_NES ? 1 : trainer->population_size;
}

static inline bool qd_trainer_penalises(const qd_trainer_settings *trainer)
{
    return qd_trainer_uses_gradients(trainer) && (trainer->r1_weight > 0 || trainer->r2_weight > 0);
}
