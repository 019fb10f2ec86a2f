/* The value of dataloader.image_size. */
#pragma once

#include "common/base/bytes.h"
#include "common/config/sections/data.h"

/* False unless the text is auto, square, a side, or WIDTHxHEIGHT. */
bool qd_image_size_parse(const char *text, qd_image_size *size);
void qd_image_size_write(qd_image_size size, qd_bytes *out);
