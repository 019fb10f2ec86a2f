/* Keeps what the commands write away from the data that a run was trained on. */
#pragma once

#include "common/config/config.h"

typedef struct {
    const char *source;      /* a run, or something in one */
    const qd_config *config; /* which may name more data; or NULL */
} qd_training_data;

/* Rejects a file that exists and is training data. */
bool qd_training_data_check_file(qd_training_data data, const char *file, qd_error *err);
/* Rejects a new picture too, if it would lie in a folder of training data. */
bool qd_training_data_check_picture(qd_training_data data, const char *file, qd_error *err);
