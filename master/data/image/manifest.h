/* StyleGAN's dataset.json. Beside one, subfolders are only shards, and it gives the classes. */
#pragma once

#include "master/data/source/reader.h"

/* Fills a label for each of the source's files, unless it has no such manifest, which `found`
 * tells. If any file lacks a class, none has one. */
bool qd_manifest_labels(qd_reader *reader, int *labels, bool *found, qd_error *err);
