/* `stages`: phases of a run with settings of their own. Iterations are numbered through. */
#pragma once

#include "common/config/settings.h"

extern const qd_codec qd_stages_codec;

typedef struct {
    qd_config config; /* borrows from the run's; do not release it */
    int number;       /* from 1; 0 in a run without stages */
    int end;          /* its last iteration */
} qd_stage_view;

/* The stage that trains `iteration`; the first for 0. */
void qd_stage_at(const qd_config *config, int iteration, qd_stage_view *stage);
