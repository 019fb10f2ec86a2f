/* Making the feature extractor that trainer.params.score.features names. */
#pragma once

#include "common/formats/dataset.h"

/* Stores it as a blob. Replaces a choice of `auto` by what it stands for. `data` is the
 * blob `data_digest`. */
bool qd_features_store(qd_path *choice, const qd_dataset *data, const qd_digest *data_digest,
                       qd_digest *digest, qd_error *err);
/* Only replaces `auto`, by the features that can guide a run on this data. */
void qd_features_resolve(qd_path *choice, const qd_dataset *data);
