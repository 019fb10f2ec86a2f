/* What the commands that score saved generators share: their common flags, the config, and the
 * real data. */
#pragma once

#include "common/base/flags.h"
#include "common/config/command_line.h"
#include "master/eval/evaluator.h"

enum {
    QD_SCORE_OPTION_CONFIG,
    QD_SCORE_OPTION_LONG_CONFIG,
    QD_SCORE_OPTION_SET,
    QD_SCORE_OPTION_SAMPLE_SIZE,
    QD_SCORE_OPTION_DEVICE,
    QD_SCORE_OPTION_THREADS,
    QD_SCORE_OPTION_JSON,
    QD_SCORE_OPTION_HELP,
    QD_SCORE_OPTION_FLAG_COUNT
};

/* The first rows of a command's table. */
#define QD_SCORE_OPTION_FLAGS                                                                      \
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
    qd_config_flags given;
    int samples;
    bool json, help;
    qd_config config;
    qd_inputs inputs;
    qd_evaluator evaluator; /* for the command to open */
} qd_score_options;

bool qd_score_options_take_flag(qd_score_options *scoring, int flag, const char *value,
                                qd_error *err);
/* Without a file, the config is that of the run which `subject` lies in. */
bool qd_score_options_load_config(qd_score_options *scoring, const char *subject, qd_error *err);
/* Loads the real data and the features, once the config is final. */
bool qd_score_options_prepare(qd_score_options *scoring, qd_error *err);
void qd_score_options_release(qd_score_options *scoring);

/* The start of a command's results, once the evaluator has rated all. The caller deletes it. */
cJSON *qd_score_options_describe(const qd_score_options *scoring);
