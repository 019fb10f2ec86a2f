/* What the user is told about a set of pictures once it has been read. */
#pragma once

#include "master/data/image/conversion.h"
#include "master/data/image/picture_set.h"

void qd_note_skipped_pictures(const qd_picture_set *set);
void qd_note_conversion(const qd_picture_set *set, const qd_conversion *conversion);
