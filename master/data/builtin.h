/* The sets that dataloader.dataset_name names. */
#pragma once

#include "master/data/source/reader.h"

/* Finds the set below `output_dir`, downloading it if need be, and sets what it implies in the
 * reader's settings. */
bool qd_locate_named(qd_reader *reader, const char *output_dir, qd_error *err);
