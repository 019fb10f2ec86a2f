/* Finding the image files in a folder or an archive. */
#pragma once

#include "master/data/source/reader.h"

/* Leaves the source with those below its root, at any depth, in an order that depends on their
 * names alone, and counts the others. An archive has been listed before. Follows links, and passes
 * over hidden files and the folders of runs and mixtures. */
bool qd_find_pictures(qd_data_files *source, qd_error *err);
