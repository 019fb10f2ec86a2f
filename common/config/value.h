/* One setting's value: from YAML, to YAML, and what it may be. */
#pragma once

#include "common/config/settings.h"
#include "common/config/tree.h"

enum { QD_MIN_SUBNET_BITS = 16, QD_MAX_PORT = 65535 };

/* Checks the value and stores it in `field`, which is 8 bytes for a setting that has none in
 * qd_config. An error names neither place nor key. */
bool qd_value_read(const qd_setting *setting, const qd_tree *value, void *field, qd_error *err);
/* Reads the value, and keeps nothing. */
bool qd_value_check(const qd_setting *setting, const qd_tree *value, qd_error *err);
/* Appends one line's worth of YAML, or nothing for a field that is not set. */
void qd_value_write(const qd_setting *setting, const void *field, qd_bytes *out);
/* Appends the text as a YAML scalar on one line. */
void qd_text_write(const char *text, qd_bytes *out);

/* What is allowed, as a phrase such as "a whole number from 1 to 64". */
typedef struct {
    char text[256];
} qd_phrase;
qd_phrase qd_value_describe(const qd_setting *setting);
