#include "master/tracking/tracker.h"

#include <stdlib.h>

struct qd_tracker {
    qd_path folder;
};

qd_tracker *qd_tracker_start(const char *folder, const qd_config *config)
{
    (void)config;
    qd_error err;
    qd_tracker *tracker = qd_alloc(1, sizeof *tracker, &err);
    if (tracker && !qd_path_format(&tracker->folder, &err, "%s", folder))
        qd_warn("%s", err.message);
    return tracker;
}

void qd_tracker_finish(qd_tracker *tracker)
{
    free(tracker);
}
