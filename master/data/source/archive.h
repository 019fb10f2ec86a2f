/* Zip archives, which NPZ files are too. Their names never become paths on the disk. */
#pragma once

#include "master/data/source/reader.h"

/* Adds the files in the archive that is the source's root, in the order that a folder would give.
 */
bool qd_archive_list(qd_data_files *source, qd_error *err);
/* Unpacks those that the source still has into a nameless file in the cache, which it then maps.
 * The limits are checked before anything is unpacked. */
bool qd_archive_unpack(qd_data_files *source, qd_error *err);
