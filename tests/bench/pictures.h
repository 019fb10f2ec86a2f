/* The defaults on pictures, which pictures.py measures. */
#pragma once

#include "tests/bench/bench.h"

bool qd_quality_on_pictures(const qd_bench *bench, qd_error *err);
