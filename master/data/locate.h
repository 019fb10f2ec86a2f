/* Which files hold the data that a config names. */
#pragma once

#include "common/config/config.h"

bool qd_locate_images(qd_path *images, const qd_config *config, qd_error *err);
/* The labels beside an image file, by the usual naming; an empty path if there are none. */
bool qd_locate_labels(qd_path *labels, const char *images, qd_error *err);
