/* When checkpoints are taken, as the grant that every client gets.
 *
 * A checkpoint by period is known in advance. For one at short notice the schedule holds: no client
 * may begin a further iteration, each says which it has begun, and the furthest is the one to keep.
 * Training goes on while a checkpoint is collected. */
#pragma once

#include "common/protocol/protocol.h"

#include <stdint.h>

typedef struct {
    /* The caller fills in these, and zeroes the rest. */
    int period;           /* 0 goes by the timer */
    int milestone_period; /* its multiples are checkpoints too, unless it is 0 */

    qd_grant grant;
    int saved;     /* the last checkpoint, or QD_NO_ITERATION */
    int goal;      /* where this deployment ends, with a checkpoint */
    int wanted;    /* by the timer, if it is past `saved` */
    int hold_turn; /* of the grant that began the hold; 0 without one */
    int first;     /* the iteration that the deployment started from */
    int64_t deployment_ms, granted_ms, sealed_ms;
    int64_t
        earlier_ms; /* how long the deployments before this one ran until their last checkpoints */
    int64_t interval_ms;
} qd_schedule;

void qd_schedule_begin(qd_schedule *schedule, int saved, int goal, int64_t now_ms);
/* Whether the timer wants a hold. */
bool qd_schedule_is_due(const qd_schedule *schedule, int64_t now_ms);
void qd_schedule_hold(qd_schedule *schedule, int64_t now_ms);
/* Ends the hold. `begun` is the furthest of any client. With `closing` the deployment ends there;
 * the result is false if that leaves nothing to save. */
bool qd_schedule_settle(qd_schedule *schedule, int begun, bool closing, int64_t now_ms);
/* The checkpoint of grant.keep is on disk, and took this long. */
void qd_schedule_sealed(qd_schedule *schedule, int64_t cost_ms, int64_t now_ms);
