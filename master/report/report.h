/* report.html: the files in page/, with the run's figures as JSON inside. */
#pragma once

#include "master/report/exhibits.h"

typedef struct {
    bool real_samples;
    double seconds_left; /* NaN if that is not known */
    const char *note;    /* shown with the run's warnings; may be NULL */
} qd_report_options;

bool qd_report_write(const qd_dossier *run, const qd_exhibits *exhibits, qd_report_options options,
                     const char *path, qd_error *err);
