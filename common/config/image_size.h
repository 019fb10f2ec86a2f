/* The value of dataloader.image_size. */
#pragma once

#include "common/config/settings.h"

extern const qd_codec qd_image_size_codec;
