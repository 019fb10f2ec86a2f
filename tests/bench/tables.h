/* What the defaults make of a real table, and how long they take: see docs/quality.md. */
#pragma once

#include "tests/bench/bench.h"

bool qd_quality_on_tables(const qd_bench *, qd_error *);
