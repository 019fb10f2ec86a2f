/* What the config tests share: one config, loaded from text. */
#pragma once

#include "tests/support/check.h"

#include "common/config/config.h"

static qd_config config;

static inline bool load_path(const char *path, const char *const *overrides, int count)
{
    qd_config_release(&config);
    return qd_config_load(&config, path, overrides, count, &err);
}

/* Loads the text as the file a.yml. */
static inline bool load(const char *text)
{
    return load_path(scratch_file("a.yml", text), NULL, 0);
}

/* Loads the defaults with one --set. */
static inline bool set(const char *override)
{
    return load_path(NULL, &override, 1);
}

#define assert_refused(call, part) assert_fails(call, QD_BAD_INPUT, part)
