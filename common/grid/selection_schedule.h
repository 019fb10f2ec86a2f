/* When cells choose among their neighbours, and how they start out. */
#pragma once

#include "common/config/config.h"

#define QD_SCORE_SELECTION_NEEDS "scores, gradients and a population_size of 1"

/* Whether the config asks for selection by score but lacks what that needs. */
bool qd_loss_stands_in_for_score(const qd_config *config);
/* Whether cells choose by score, at some time of the run. */
bool qd_selects_by_score(const qd_config *config);
/* Iterations between two such choices. score.period must be resolved. */
int qd_choice_period(const qd_config *config);
/* The first iteration from this one on after which such a choice falls. */
int qd_next_choice(const qd_config *config, int iteration);
/* Whether this iteration starts with a choice, by score or by loss. */
bool qd_selects_at(const qd_config *config, int iteration);

/* The configured rate, or with selection by score the cell's rung on a ladder around it. */
double qd_first_learning_rate(const qd_config *config, int cell);
/* That rate is the configured one times lr_spread to this power. */
int qd_first_rung(const qd_config *config, int cell);

/* Logs what selection by score will do. For cells that start afresh it adds their rates, and warns
 * of a race that cannot pick a good one. */
void qd_selection_announce(const qd_config *config, bool from_the_start);
