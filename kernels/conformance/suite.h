/* Checks a backend against the contract in backend.h, on the machine that runs it. */
#pragma once

#include "kernels/backend.h"

#include <stdio.h>

/* In a report: how each failure's line starts, and how the last line ends if there is none. */
#define QD_CONFORMANCE_FAILED "FAILED  "
#define QD_CONFORMANCE_PASSED " passed, 0 failed"

/* Runs every case, and writes a line for each operation and each failure to `report`, which may be
 * NULL. `err` gets the first failure. Nothing else may use the backend meanwhile. On a GPU,
 * products and convolutions run in both precisions. The backend is left with its first settings. */
bool qd_conformance_run(qd_backend *, FILE *report, qd_error *err);

/* Fails if a table of operations of this size has an entry that no case runs. */
bool qd_conformance_covers(size_t table_size, qd_error *err);
