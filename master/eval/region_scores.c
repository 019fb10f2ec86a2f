#include "master/eval/region_scores.h"

#include "master/eval/feature_stats.h"
#include "master/eval/kid_prdc.h"

#include <stdlib.h>

enum { MOST_SAMPLES = 2000 };

bool qd_region_measure(const qd_inputs *inputs, int cell, qd_sample_source generated, int threads,
                       qd_score *score, double *coverage, qd_error *err)
{
    const qd_extractor *extractor = &inputs->extractor;
    qd_region region = qd_region_of(&inputs->regions, cell);
    int count = (int)QD_MIN(region.count, (uint32_t)QD_MIN(generated.count, MOST_SAMPLES));
    size_t values = (size_t)count * extractor->features;
    qd_sample_source real = qd_sample_source_of_data(&inputs->data, 0, count);
    real.region = region;
    generated.count = count;
    generated.uncalibrated = true;
    qd_reference reference = {0};
    qd_manifold manifold = {0};
    float *features = qd_alloc(2 * values, sizeof *features, err);
    qd_moments *made =
        features ? qd_measure(extractor, generated, features + values, count, threads, err) : NULL;
    qd_moments *given = made ? qd_measure(extractor, real, features, count, threads, err) : NULL;
    bool ok = given && qd_reference_init(&reference, given, err) &&
              qd_score_of(&reference, made, score, err);
    qd_prdc overlap = {.coverage = NAN};
    if (ok && isfinite(score->fid))
        ok = qd_manifold_init(&manifold, inputs->backend,
                              (qd_points){features, count, extractor->features}, NULL, threads,
                              err) &&
             qd_prdc_of(inputs->backend, &manifold,
                        (qd_points){features + values, count, extractor->features}, threads,
                        &overlap, err);
    *coverage = overlap.coverage;
    qd_manifold_release(&manifold);
    qd_reference_release(&reference);
    free(made);
    free(features);
    return ok;
}
