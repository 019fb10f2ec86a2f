/* One reader for each format. Each begins intake->writer and adds the source's samples. Faults in
 * a file are bad input; the caller names the source. */
#pragma once

#include "master/data/source/reader.h"

bool qd_read_pictures(qd_intake *intake, qd_error *err);
bool qd_read_idx(qd_intake *intake, qd_error *err);
bool qd_read_cifar(qd_intake *intake, qd_error *err);
bool qd_read_npy(qd_intake *intake, qd_error *err);
bool qd_read_table(qd_intake *intake, qd_error *err);
bool qd_read_toy(qd_intake *intake, qd_error *err);
