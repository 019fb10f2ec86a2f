/* The flags that every command with a config takes: --config, --set, --device and --threads. The
 * flags of the short names become overrides. */
#pragma once

#include "common/config/config.h"

typedef struct {
    const char *path; /* may be NULL */
    const char **overrides;
    int override_count;
    const char *device; /* for the caller to start as "auto" */
    int threads;        /* 0 unless it was given */
} qd_config_flags;

/* Takes the flag with that long name, if it is one of these. The value is borrowed. */
bool qd_config_flags_take(qd_config_flags *flags, const char *name, const char *value,
                          qd_error *err);
/* Whether an override names that key, in full or by its short name. */
bool qd_config_flags_set(const qd_config_flags *flags, const char *key);
bool qd_config_flags_load(const qd_config_flags *flags, qd_config *config, qd_error *err);
void qd_config_flags_release(qd_config_flags *flags);
