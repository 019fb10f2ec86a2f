/* Which files at a path hold the data, and in what format. Each sets the source's format, root and
 * files. */
#pragma once

#include "master/data/source/reader.h"

/* Any file or folder. */
bool qd_locate(qd_data_files *source, const char *path, qd_error *err);

/* For these two, finding nothing is no error, and adds no file. */
bool qd_locate_idx(qd_data_files *source, const char *folder, qd_error *err);
bool qd_locate_cifar(qd_data_files *source, const char *folder, qd_error *err);
