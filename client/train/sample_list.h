/* The list of samples that batches are picked from, where that is not simply the data. It has one
 * part for the whole data, and then one for each region. */
#pragma once

#include "common/grid/regions.h"

/* Starts zeroed. */
typedef struct {
    qd_bytes indices; /* uint32_t; empty if the data needs no list */
    uint32_t *starts; /* of the whole data's part, of each cell's, and the end */
} qd_sample_list;

/* `conditional`: whether a network takes a class, in which case the samples of rare classes are
 * listed several times. Release the list whether or not this succeeds. */
bool qd_sample_list_init(qd_sample_list *list, const qd_config *config, const qd_dataset *data,
                         bool conditional, const qd_regions *regions, qd_error *err);
void qd_sample_list_release(qd_sample_list *list);
