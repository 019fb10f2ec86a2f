/* The keys under trainer and trainer.params, and those under grid. */
#pragma once

#include <stdbool.h>

enum { QD_MAX_GRID_SIDE = 64, QD_MAX_CELLS = 4096, QD_MAX_POPULATION = 64, QD_MAX_RADIUS = 4 };

typedef enum { QD_TRAINER_QUADRILLE, QD_TRAINER_LIPIZZANER_GAN } qd_trainer_name;
typedef enum { QD_TORUS, QD_RING } qd_topology;
typedef enum { QD_FITNESS_AVERAGE, QD_FITNESS_BEST, QD_FITNESS_WORST } qd_fitness_mode;
typedef enum { QD_EXACT_PROPORTION, QD_INDEPENDENT_PROBABILITY } qd_sampling_mode;
typedef enum { QD_REPLACE_IF_BETTER, QD_REPLACE_ALWAYS } qd_replacement;

typedef struct {
    int size;
    qd_topology topology;
    int radius;
    bool synchronous;
} qd_grid_settings;

typedef struct {
    qd_trainer_name name;
    int n_iterations;
    qd_sampling_mode mixture_generator_samples_mode;
    int population_size, tournament_size, n_replacements;
    qd_replacement replacement;
    double default_adam_learning_rate, adam_betas[2], ema_decay;
    double alpha, mutation_probability;
    int discriminator_skip_each_nth_step;
    int fitness_sample_size;
    qd_fitness_mode fitness_mode;
    bool strict_fp32;
} qd_trainer_settings;
