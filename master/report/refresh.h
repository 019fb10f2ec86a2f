/* Keeps what is derived from a run folder current: report.html, the TensorBoard events, the CSVs of
 * individuals, and the run's rows in the index. It reads the folder's files on a thread of its own,
 * so it needs no telling when they grow or are cut back. Its failures are warnings. */
#pragma once

#include "common/config/config.h"

typedef struct qd_refresher qd_refresher;

/* Call it once config.yml and scores.json are written. Copies what it needs. May return NULL. */
qd_refresher *qd_refresher_start(const char *folder, const qd_config *config);
/* Call it after the last scores.json, however the run ends: updates everything once more, and
 * frees the refresher. Accepts NULL. */
void qd_refresher_finish(qd_refresher *refresher);
