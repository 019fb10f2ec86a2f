/* The cases that are Python scripts, since they need the data and the scorers in ../shared. */
#pragma once

#include "tests/bench/bench.h"

bool qd_quality_on_pictures(const qd_bench *, qd_error *);
bool qd_time_to_score(const qd_bench *, qd_error *);
