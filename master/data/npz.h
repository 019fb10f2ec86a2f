/* Which arrays of an NPZ file are samples, and which their labels. Their names tell. */
#pragma once

#include "master/data/image/picture_set.h"

/* Of the archive's arrays, keeps those of samples and their labels. Unless there is just one array
 * of samples for training, that is bad input. */
bool qd_npz_keep_samples(qd_data_files *source, qd_error *err);
bool qd_npz_is_labels(const qd_data_files *source, int file);
/* As test_images and y_val are. */
bool qd_npz_is_held_out(const qd_data_files *source, int file);

/* Labels the set's pictures from `first` on, which are all of one array. Labels that are no classes
 * are left out with a warning. */
bool qd_npz_label(qd_picture_set *set, int first, qd_error *err);
