/* The keys under report. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool real_samples;
} qd_report_settings;
