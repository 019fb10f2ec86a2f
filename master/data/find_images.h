/* Finding the image files in a folder. */
#pragma once

#include "master/data/source/reader.h"

/* Adds them at any depth, in an order that depends on their names alone. Follows links, and passes
 * over hidden files and the folders of runs and mixtures. `others` gets a phrase such as "2 .gif, 1
 * .txt", or nothing. */
bool qd_find_pictures(qd_data_files *source, const char *folder, qd_bytes *others, qd_error *err);
