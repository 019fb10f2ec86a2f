/* One reader for each format. Each begins reader->writer and adds the source's samples. Faults in
 * a file are bad input; the caller names the source. */
#pragma once

#include "master/data/source/reader.h"

bool qd_read_pictures(qd_reader *reader, qd_error *err);
bool qd_read_idx(qd_reader *reader, qd_error *err);
bool qd_read_cifar(qd_reader *reader, qd_error *err);
bool qd_read_npy(qd_reader *reader, qd_error *err);
bool qd_read_table(qd_reader *reader, qd_error *err);
bool qd_read_toy(qd_reader *reader, qd_error *err);
