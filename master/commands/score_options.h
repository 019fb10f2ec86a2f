/* What the commands that score saved generators share: their common flags, the config, and the
 * real data. */
#pragma once

#include "common/base/flags.h"
#include "master/eval/evaluator.h"

enum {
    QD_SITTING_CONFIG,
    QD_SITTING_LONG_CONFIG,
    QD_SITTING_SET,
    QD_SITTING_SAMPLE_SIZE,
    QD_SITTING_DEVICE,
    QD_SITTING_THREADS,
    QD_SITTING_JSON,
    QD_SITTING_HELP,
    QD_SITTING_FLAG_COUNT
};

/* The first rows of a command's table. */
#define QD_SITTING_FLAGS                                                                           \
    {"config", "FILE", "names the data and the features; default: the run's config.yml", 'f'},     \
        {"configuration-file", "FILE", "the same, as Lipizzaner spells it", 0},                    \
        {"set", "KEY=VALUE", "overrides a dotted key with a YAML value; may be repeated", 0},      \
        {"sample-size", "N", "samples behind a score; default: master.score_sample_size", 0},      \
        {"device", "D", "for the generators: auto (default), cpu, cuda or cuda:N", 0},             \
        {"threads", "N", "default: one for each core", 0},                                         \
        {"json", NULL, "print the results as JSON", 0},                                            \
    {                                                                                              \
        "help", NULL, "print this", 'h'                                                            \
    }

/* Starts as zeros, and must not move. */
typedef struct {
    const char *config_path, *device;
    qd_bytes overrides;
    int samples, threads;
    bool json, help;
    qd_config config;
    qd_inputs inputs;
    qd_panel panel; /* for the command to open */
} qd_sitting;

bool qd_sitting_take_flag(qd_sitting *sitting, int flag, const char *value, qd_error *err);
/* Without a file, the config is that of the run which `subject` lies in. */
bool qd_sitting_load_config(qd_sitting *sitting, const char *subject, qd_error *err);
/* Loads the real data and the features, once the config is final. */
bool qd_sitting_prepare(qd_sitting *sitting, qd_error *err);
void qd_sitting_release(qd_sitting *sitting);

/* The start of a command's results, once the panel has rated all. The caller deletes it. */
cJSON *qd_sitting_describe(const qd_sitting *sitting);
