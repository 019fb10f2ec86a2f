/* `stages`: phases of a run with settings of their own. Iterations are numbered through. */
#pragma once

#include "common/config/settings.h"

extern const qd_codec qd_stages_codec;

/* The settings that a stage can set. `key` below is an index into them. */
extern const char *const qd_stage_keys[QD_STAGE_KEYS];
/* Lets the config's own value hold in every stage, and says whether a stage had one. The stages
 * keep their lengths, since trainer.n_iterations cuts them short or lengthens the last. */
bool qd_stages_unset(qd_config *config, int key);
/* Whether the config's own value holds in no stage. */
bool qd_stages_hide(const qd_config *config, int key);

typedef struct {
    qd_config config; /* borrows from the run's; do not release it */
    int number;       /* from 1; 0 in a run without stages */
    int end;          /* its last iteration */
} qd_stage_view;

/* The stage that trains `iteration`; the first for 0. */
void qd_stage_at(const qd_config *config, int iteration, qd_stage_view *stage);
