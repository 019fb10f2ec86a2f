/* What a grid gives for its cost: see docs/quality.md. */
#pragma once

#include "tests/bench/bench.h"

bool qd_quality_on_mnist(const qd_bench *, qd_error *);
bool qd_quality_on_fashion(const qd_bench *, qd_error *);
bool qd_quality_on_points(const qd_bench *, qd_error *);
bool qd_quality_at_wrong_rates(const qd_bench *, qd_error *);
/* All four. */
bool qd_quality(const qd_bench *, qd_error *);
