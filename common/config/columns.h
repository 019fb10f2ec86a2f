/* The value of dataloader.columns. */
#pragma once

#include "common/config/settings.h"

extern const qd_codec qd_columns_codec, qd_lookups_codec, qd_orders_codec;
