/* The training steps of single networks on made-up data, against PyTorch's. */
#pragma once

#include "tests/bench/bench.h"

bool qd_time_dcgan(const qd_bench *, qd_error *);
bool qd_time_picture_recipe(const qd_bench *, qd_error *);
bool qd_time_table_recipe(const qd_bench *, qd_error *);
