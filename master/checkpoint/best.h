/* best/: the best-scoring mixture of any checkpoint so far, as an ordinary mixture folder. */
#pragma once

#include "common/score/frechet.h"
#include "master/checkpoint/checkpoint.h"

/* scores[cells] are of the checkpoint's mixtures, NaN where there is none. Until a checkpoint has a
 * score, each replaces the one before with its first cell's mixture. */
bool qd_best_consider(const char *run_folder, const qd_checkpoint *checkpoint,
                      const qd_config *config, const qd_score *scores, qd_error *err);
