/* logs/status.json: how a running grid stands, for `master status`. */
#pragma once

#include "master/run/deployment.h"

/* A failure is left for a write that matters to report. */
void qd_status_write(const qd_deployment *deployment, const qd_run_context *context,
                     const qd_coordinator *coordinator);
