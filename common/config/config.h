/* A run's settings. One table (settings.c) drives parsing, defaults, checks and the reference. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/secret.h"

#include <cjson/cJSON.h>
#include <stdint.h>

enum { QD_MAX_GRID_SIDE = 64, QD_MAX_CELLS = 4096, QD_MAX_POPULATION = 64, QD_MAX_RADIUS = 4 };

typedef enum { QD_TRAINER_QUADRILLE, QD_TRAINER_LIPIZZANER_GAN } qd_trainer_name;
typedef enum { QD_TORUS, QD_RING } qd_topology;
typedef enum { QD_FITNESS_AVERAGE, QD_FITNESS_BEST, QD_FITNESS_WORST } qd_fitness_mode;
typedef enum { QD_EXACT_PROPORTION, QD_INDEPENDENT_PROBABILITY } qd_sampling_mode;
typedef enum { QD_REPLACE_IF_BETTER, QD_REPLACE_ALWAYS } qd_replacement;
typedef enum { QD_DATASET_MNIST, QD_DATASET_FASHION_MNIST } qd_dataset_name;
typedef enum { QD_NETWORK_FOUR_LAYER_PERCEPTRON } qd_network_name;
typedef enum { QD_IMAGE_PNG, QD_IMAGE_JPG } qd_image_format;

/* One entry of client_nodes. */
typedef struct {
    char address[256];
    int first_port, last_port;
} qd_node;

/* Fields carry their keys' names; docs/config.md gives the meanings. An `auto` number is 0. */
typedef struct {
    struct {
        int size;
        qd_topology topology;
        int radius;
        bool synchronous;
    } grid;
    struct { /* trainer and trainer.params */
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
    } trainer;
    struct { /* trainer.params.score */
        bool enabled;
        int score_sample_size, period;
        qd_path features; /* auto, classifier, random, raw, or a .safetensors file */
        qd_digest sha256;
    } score;
    struct {
        qd_dataset_name dataset_name;
        qd_path path;
        bool use_batch, shuffle;
        int batch_size, n_batches;
        qd_digest sha256;
    } dataloader;
    struct {
        qd_network_name name;
        int latent_size;
    } network;
    struct {
        bool calculate_score;
        int score_sample_size;
    } master;
    struct { /* general and general.logging */
        qd_path output_dir;
        int64_t seed;
        bool logging_enabled;
        qd_log_level log_level;
        qd_image_format image_format;
    } general;
    struct { /* general.distribution */
        bool auto_discover;
        qd_node *client_nodes;
        int client_node_count;
        int client_timeout_seconds;
        struct {
            char name[256], subnet[32]; /* the subnet as A.B.C.D/BITS, its host bits zero */
            int first_port, last_port;
            int expected_clients, wait_seconds;
        } discovery;
    } distribution;
    bool launcher_local; /* launcher.type is local; overrides client_nodes and discovery */
} qd_config;

/* Reads `path` (NULL: defaults alone), then applies each "KEY=VALUE" of `overrides`. Mistakes are
 * bad input, named by file, line and key. Logs a line for each switched-on key that has no effect
 * here. Release the config whether or not this succeeds. */
bool qd_config_load(qd_config *config, const char *path, const char *const *overrides,
                    int override_count, qd_error *err);
void qd_config_release(qd_config *config);

/* Every setting that has an effect, as YAML that loads back to the same config. Text that is not
 * UTF-8, which loading never yields, marks `out` as failed. */
void qd_config_write_yaml(const qd_config *config, qd_bytes *out);

/* The settings that clients need, as one flat object of dotted key: text. No path or address is
 * among them. Reading applies the same checks as loading, and opens no file; keys that are left
 * out get their defaults. */
cJSON *qd_config_to_json(const qd_config *config);
bool qd_config_from_json(qd_config *config, const cJSON *json, qd_error *err);

/* The text of docs/config.md. */
void qd_config_write_reference(qd_bytes *out);

const char *qd_trainer_name_text(qd_trainer_name name);
