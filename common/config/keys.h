/* Looking up dotted keys in the table of settings. */
#pragma once

#include "common/config/settings.h"

/* The key's row, or the unsupported row that it lies below, or NULL. */
const qd_setting *qd_key_find(const char *key);
/* Whether `key` lies below `section`; every key lies below "". */
bool qd_key_within(const char *key, const char *section);
bool qd_key_is_section(const char *key);
/* The part after the last dot. */
const char *qd_key_leaf(const char *key);
/* Sets the error for a key that is neither a setting nor a section, naming the likeliest one. */
void qd_key_explain_unknown(const char *key, qd_error *err);
