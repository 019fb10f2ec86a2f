/* Finding and decoding the user's data into a blob, for qd_dataset_open. The result is cached by
 * the files' contents and the settings. Every fault in a file is bad input. All heed
 * qd_interrupted. */
#pragma once

#include "common/formats/dataset.h"

#include "common/config/config.h"

/* What the config's dataloader section names. */
bool qd_data_load(const qd_config *config, qd_digest *digest, qd_error *err);
/* The same, and opens it, with the names of any classes. Release the data whether or not this
 * succeeds. */
bool qd_data_open(qd_dataset *data, qd_backend *backend, const qd_config *config, qd_digest *digest,
                  qd_error *err);
/* The recipe that it will get, as far as the config and the files' first bytes tell. */
qd_recipe qd_data_expected_recipe(const qd_config *config);
/* The held-out data, in the training data's shape and scaling and without labels: that of
 * dataloader.test_path, or else the pictures that dataloader.hold_out keeps from training. Where
 * there is none, the digest's text is empty. */
bool qd_data_load_test(const qd_config *config, const qd_dataset *training, qd_digest *digest,
                       qd_error *err);
/* All the pictures at a path, likewise. */
bool qd_data_load_images(const qd_config *config, const char *path, const qd_dataset *training,
                         qd_digest *digest, qd_error *err);
