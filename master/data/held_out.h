/* The pictures that a set keeps apart for testing: those in folders or NPZ arrays named test, val
 * and the like, and those of dataloader.test_path. */
#pragma once

#include "master/data/source/reader.h"

/* Leaves the source with its other files, and logs what is held out. If all would be, none is. */
void qd_keep_training_files(qd_data_files *source, const qd_dataloader_settings *settings);
/* Leaves it with the files that are held out by name. Where there are none, it is false and leaves
 * the source as it is. */
bool qd_keep_held_out_files(qd_data_files *source);
