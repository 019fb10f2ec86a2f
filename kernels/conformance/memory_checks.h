/* Checks of the operations that manage memory, order, replay and settings. */
#pragma once

#include "kernels/backend.h"

typedef struct qd_workbench qd_workbench;

typedef struct {
    const char *name;
    size_t slot;
    bool (*run)(qd_workbench *, qd_error *);
} qd_protocol_check;

extern const qd_protocol_check qd_protocol_checks[];
extern const size_t qd_protocol_check_count;

bool qd_protocol_check_run(const qd_protocol_check *, qd_backend *, qd_error *);
