/* The keys for scores and mixtures: under trainer.params, master and ensemble_optimization. */
#pragma once

#include "common/base/crypto.h"
#include "common/base/file.h"

/* What a mixture's weights are fitted to. */
typedef enum { QD_BY_FID, QD_BY_INCEPTION_SCORE, QD_BY_TVD, QD_BY_NOTHING } qd_criterion;
typedef enum { QD_MIXTURE_EXACT, QD_MIXTURE_ES } qd_mixture_optimizer;

typedef struct {
    bool enabled;
    qd_criterion type;
    int score_sample_size, period;
    qd_path features; /* auto, classifier, random, raw, or a .safetensors or .onnx file */
    qd_digest sha256;
    qd_digest kept; /* no key sets this: the extractor that has guided a resumed run so far */
    qd_mixture_optimizer mixture_optimizer;
    double mixture_sigma;
    struct {
        int es_generations, es_score_sample_size;
        bool es_random_init;
        double mixture_sigma;
    } optimize_mixture;
} qd_score_settings;

static inline bool qd_evolves_at_end(const qd_score_settings *score)
{
    return score->mixture_optimizer == QD_MIXTURE_ES && score->optimize_mixture.es_generations;
}

/* How many of a generator's samples a client measures in a scored iteration. */
static inline int qd_score_sample_count(const qd_score_settings *score, bool last_iteration)
{
    return last_iteration && qd_evolves_at_end(score) ? score->optimize_mixture.es_score_sample_size
                                                      : score->score_sample_size;
}

typedef enum { QD_ENSEMBLE_EXACT, QD_ENSEMBLE_GREEDY, QD_ENSEMBLE_GA } qd_ensemble_algorithm;
typedef enum {
    QD_MODE_USUAL,
    QD_MODE_ITERATIVE,
    QD_MODE_RANDOM,
    QD_MODE_FIXED_SIZE,
    QD_MODE_FREE_SIZE
} qd_ensemble_mode;

typedef struct {
    qd_ensemble_algorithm algorithm;
    int frequency_show_information;
    qd_criterion fitness_metric; /* QD_BY_NOTHING: as the run's score.type suggests */
    qd_ensemble_mode mode;
    int ensemble_size, min_ensemble_size, max_ensemble_size;
    int patience; /* max_iterations_without_improvemets */
    int population_size, n_generations, n_fitness_evaluations;
    double crossover_probability, mutation_probability;
} qd_ensemble_settings;

typedef struct {
    bool calculate_score;
    int score_sample_size;
    qd_ensemble_settings ensemble;
} qd_master_settings;
