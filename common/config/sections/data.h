/* The keys under dataloader. */
#pragma once

#include "common/base/file.h"
#include "common/base/secret.h"

typedef enum { QD_DATASET_MNIST, QD_DATASET_FASHION_MNIST } qd_dataset_name;

typedef struct {
    qd_dataset_name dataset_name;
    qd_path path;
    bool use_batch, shuffle;
    int batch_size, n_batches;
    qd_digest sha256;
} qd_dataloader_settings;
