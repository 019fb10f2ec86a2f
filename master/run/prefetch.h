/* What a command does before it has other masters do the training. */
#pragma once

#include "common/config/config.h"

/* Gives the config the networks and the image size that the run will take from start_from. */
void qd_config_follow_warm_start(qd_config *config);
/* Gives it the default number of cells for a table or pictures, which a grid's plan needs. */
void qd_config_expect_data(qd_config *config);
/* Downloads and decodes the data, and makes the extractor, so that later masters find them in the
 * cache. Nodes often have no way out to the internet. */
bool qd_prefetch(qd_config *config, qd_error *err);
