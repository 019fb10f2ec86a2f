/* Keeps what a slow extractor made of real samples in the cache. */
#pragma once

#include "master/eval/feature_stats.h"

/* As qd_measure. `subject` stands for the extractor and the data together. */
qd_moments *qd_feature_cache_measure(const qd_digest *subject, const qd_extractor *extractor,
                                     qd_sample_source source, float *features, int kept,
                                     int threads, qd_error *err);
