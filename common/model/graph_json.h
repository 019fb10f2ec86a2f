/* A network's inference graph as JSON, which the Python module interprets. docs/development.md has
 * the format. */
#pragma once

#include "common/net/net.h"

/* NULL if memory runs out. */
cJSON *qd_graph_to_json(const qd_net *net);
