/* The list general.distribution.client_nodes. */
#pragma once

#include "common/config/config.h"
#include "common/config/tree.h"

/* Errors name their place, and the entry as key[INDEX]. */
bool qd_nodes_read(qd_config *config, const qd_branch *list, const char *key, qd_error *err);
/* Appends each entry as a new line. */
void qd_nodes_write(const qd_config *config, int indent, qd_bytes *out);
