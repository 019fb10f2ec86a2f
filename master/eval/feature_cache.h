/* Keeps what a slow extractor made of real samples in the cache. */
#pragma once

#include "master/eval/feature_stats.h"

/* As qd_measure. `subject` stands for the extractor and the data together. */
qd_moments *qd_memo_measure(const qd_digest *subject, const qd_extractor *extractor,
                            qd_source source, float *features, int kept, qd_error *err);
