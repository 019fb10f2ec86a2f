#include "master/coordinator/schedule.h"

/* Often while a run is young, and then every few minutes; but never for over 1/25 of the time. */
enum { SHORTEST_INTERVAL_MS = 10000, USUAL_INTERVAL_MS = 150000, AGE_SHARE = 4, COST_SHARE = 25 };

static int next_multiple(const qd_schedule *s, int period, int after)
{
    return period ? QD_MIN((QD_MAX(after, 0) / period + 1) * period, s->goal) : s->goal;
}

static int next_by_period(const qd_schedule *s, int after)
{
    return QD_MIN(next_multiple(s, s->period, after), next_multiple(s, s->milestone_period, after));
}

/* A client keeps one iteration at a time, so it may not pass the checkpoint after the next. */
static void regrant(qd_schedule *s, int64_t now_ms)
{
    s->grant.turn++;
    s->grant.keep = s->wanted > s->saved ? QD_MIN(s->wanted, s->goal) : next_by_period(s, s->saved);
    s->grant.until = s->hold_turn ? QD_NO_ITERATION : next_by_period(s, s->grant.keep);
    s->granted_ms = now_ms;
}

void qd_schedule_begin(qd_schedule *schedule, int saved, int goal, int64_t now_ms)
{
    qd_schedule *s = schedule;
    s->earlier_ms += s->sealed_ms - s->deployment_ms;
    s->saved = saved;
    s->first = QD_MAX(saved, 0);
    s->goal = goal;
    s->wanted = QD_NO_ITERATION;
    s->hold_turn = 0;
    s->deployment_ms = s->sealed_ms = now_ms;
    s->interval_ms = QD_MAX(s->interval_ms, SHORTEST_INTERVAL_MS);
    regrant(s, now_ms);
}

bool qd_schedule_is_due(const qd_schedule *schedule, int64_t now_ms)
{
    const qd_schedule *s = schedule;
    return !s->period && !s->hold_turn && s->wanted <= s->saved &&
           now_ms - s->granted_ms >= s->interval_ms;
}

void qd_schedule_hold(qd_schedule *schedule, int64_t now_ms)
{
    schedule->hold_turn = schedule->grant.turn + 1;
    regrant(schedule, now_ms);
}

bool qd_schedule_settle(qd_schedule *schedule, int begun, bool closing, int64_t now_ms)
{
    qd_schedule *s = schedule;
    bool moved = begun > QD_MAX(s->saved, 0);
    if (closing && !moved)
        return false;
    if (closing)
        s->goal = begun;
    else if (moved) /* a checkpoint by period is never passed over */
        s->wanted = QD_MIN(begun, next_by_period(s, s->saved));
    s->hold_turn = 0;
    regrant(s, now_ms);
    return true;
}

void qd_schedule_sealed(qd_schedule *schedule, int64_t cost_ms, int64_t now_ms)
{
    qd_schedule *s = schedule;
    int64_t by_age_ms = (s->earlier_ms + now_ms - s->deployment_ms) / AGE_SHARE;
    s->interval_ms = QD_MAX(QD_MIN(by_age_ms, USUAL_INTERVAL_MS), SHORTEST_INTERVAL_MS);
    s->interval_ms = QD_MAX(s->interval_ms, COST_SHARE * cost_ms);
    s->saved = s->grant.keep;
    s->sealed_ms = now_ms;
    regrant(s, now_ms);
}
