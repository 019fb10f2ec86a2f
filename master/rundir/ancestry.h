/* Whether one run folder goes on from another, so that it may be copied over it. Two folders of one
 * lineage can still have been trained apart; their metrics tell, since those hold the time that
 * each iteration took. */
#pragma once

typedef enum {
    QD_SAME_POINT,
    QD_AHEAD, /* it has the other's iterations, and more */
    QD_BEHIND,
    QD_DIVERGED,
    QD_UNRELATED,
} qd_ancestry;

/* How `folder` stands to `other`. It reads scores.json, the metrics, checkpoint/run.json and the
 * names in checkpoint/, and judges by those that are there. */
qd_ancestry qd_ancestry_of(const char *folder, const char *other);
