/* Checks of the operations that manage memory, order, replay and settings. */
#pragma once

#include "kernels/backend.h"

typedef struct qd_workbench qd_workbench;

typedef struct {
    const char *name;
    size_t slot;
    bool (*run)(qd_workbench *, qd_error *);
} qd_memory_check;

extern const qd_memory_check qd_memory_checks[];
extern const size_t qd_memory_check_count;

bool qd_memory_check_run(const qd_memory_check *, qd_backend *, qd_error *);
