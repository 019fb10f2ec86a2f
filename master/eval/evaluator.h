/* The final scores: every one that applies, beside what real samples get against other real ones.
 */
#pragma once

#include "master/eval/kid_prdc.h"
#include "master/eval/sample_metrics.h"
#include "master/eval/setup.h"
#include "master/eval/table_scores.h"

enum { QD_MOST_DETAIL_SAMPLES = 10000 };

typedef struct {
    const qd_inputs *inputs;
    int threads;
    int samples, detail_samples;
    qd_features_name features;
    bool separate;                 /* see qd_scoring_is_separate */
    const qd_extractor *extractor; /* each is the run's, or the one below */
    const qd_reference *reference;
    qd_extractor own_extractor;
    qd_reference own_reference;
    float *real; /* [detail_samples, features] */
    qd_manifold manifold;
    qd_sample_metrics sample_metrics;
    qd_table_scorer table;
    qd_score_set floor;
} qd_evaluator;

/* For sets of this many samples. It must not move. Release it whether or not this succeeds. */
bool qd_evaluator_open(qd_evaluator *evaluator, const qd_config *config, const qd_inputs *inputs,
                       int samples, int threads, qd_error *err);
void qd_evaluator_release(qd_evaluator *evaluator);

/* The name is for warnings, and the optional file is qd_sample_metrics_measure's. Release the
 * rating whether or not this succeeds. */
bool qd_evaluator_rate(qd_evaluator *evaluator, const char *name, qd_sample_source source,
                       const char *nearest_path, qd_score_set *rating, qd_error *err);

/* Whether a share of copies is clearly above that of real samples. */
bool qd_evaluator_finds_copying(const qd_evaluator *evaluator, double share);

/* Adds the scores of a one-hot table to that rating of a mixture. */
bool qd_evaluator_rate_table(const qd_evaluator *evaluator, const char *name,
                             const qd_mixture *mixture, qd_score_set *rating, qd_error *err);

/* Adds the sample counts, the floor and the warnings. */
void qd_evaluator_add_to(cJSON *object, const qd_evaluator *evaluator);
/* One or two ratings beside the floor. */
void qd_evaluator_print(const qd_evaluator *evaluator, const char *const *names,
                        const qd_score_set *const *ratings, int count, FILE *out);
