/* report.html: the files in page/, with the run's figures as JSON inside. */
#pragma once

#include "master/report/samples.h"

/* Only a page for sharing holds this. */
#define QD_SHARED_PAGE_MARK "id=\"figures\">{\"shared\":true,"

typedef struct {
    bool real_samples;   /* false makes a page for sharing; the samples must be made likewise */
    double seconds_left; /* NaN if that is not known */
    const char *note;    /* shown with the run's warnings, unless it is shared; may be NULL */
} qd_report_options;

/* Bad input if a file of that name is no report. */
bool qd_report_check(const char *path, qd_error *err);
bool qd_report_write(const qd_run_summary *run, const qd_report_samples *report_samples,
                     qd_report_options options, const char *path, qd_error *err);
