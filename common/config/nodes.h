/* The list general.distribution.client_nodes. */
#pragma once

#include "common/config/settings.h"

extern const qd_codec qd_nodes_codec;
