/* The keys under report. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool enabled, real_samples;
} qd_report_settings;
