/* Parts of a config that are kept as one line of YAML, and read again when they are used. */
#pragma once

#include "common/config/tree.h"

/* Appends the tree in flow style, so that it reads back the same. */
void qd_yaml_inline_write(const qd_tree *tree, qd_bytes *out);
/* The same as a text for free(). */
bool qd_yaml_inline_keep(char **kept, const qd_tree *tree, qd_error *err);
/* What follows "key:" for a kept text, which may be NULL. */
void qd_yaml_inline_write_kept(const char *kept, qd_bytes *out);
