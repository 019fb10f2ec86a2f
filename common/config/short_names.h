/* The settings that most runs need have a short name, which is a flag of `master train` too. */
#pragma once

#include <stdbool.h>

/* X(name, flag, the flag's value, key, help) */
#define QD_EACH_SHORT_NAME(X)                                                                      \
    X("data", "data", "PATH", "dataloader.path", "the pictures, table or array to learn")          \
    X("test_data", "test-data", "PATH", "dataloader.test_path", "held-out data to score against")  \
    X("target", "target", "COLUMN", "dataloader.target", "the column that `utility` predicts")     \
    X("image_size", "image-size", "SIZE", "dataloader.image_size", "a side, or such as 96x64")     \
    X("grid", "grid", "N", "grid.size", "cells along a side of the grid")                          \
    X("iterations", "iterations", "N", "trainer.n_iterations", "how long to train")                \
    X("batch_size", "batch-size", "N", "dataloader.batch_size", "samples in a training step")      \
    X("learning_rate", "learning-rate", "RATE", "trainer.params.default_adam_learning_rate",       \
      "the rate that networks start with")                                                         \
    X("network", "network", "NAME", "network.name", "the generator and discriminator")             \
    X("seed", "seed", "S", "general.seed", "the source of all randomness")

/* The key that a short name stands for; any other stays. `grid` and `network` are sections too, and
 * count as short names only before a `scalar`. */
const char *qd_key_in_full(const char *key, bool scalar);
/* NULL unless the flag is a short name's. */
const char *qd_key_of_flag(const char *flag);
