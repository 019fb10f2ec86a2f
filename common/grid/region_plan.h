/* Whether a run divides its data among the cells, and from which iteration on. */
#pragma once

#include "common/formats/dataset.h"
#include "common/grid/grid.h"

/* Regions that the config asks for, and that the other settings or the data rule out, are bad
 * input. The grid's size need not be known. `conditional`: whether a network takes a class. */
bool qd_regions_check(const qd_config *config, const qd_dataset *data, bool conditional,
                      qd_error *err);

/* Once the grid's size and the period of scores are known. If there are to be regions, it replaces
 * the `auto`s of grid.regions and of the shared start. An `auto` that stays stands for none. */
bool qd_regions_plan(qd_config *config, const qd_dataset *data, bool conditional, qd_error *err);

/* Of a run that starts as one GAN: the part before the regions. */
enum { QD_ONE_GAN_PERCENT = 80 };

/* If it had regions. */
bool qd_would_start_as_one_gan(const qd_config *config);

/* These two need the period of scores. Whether grid.regions: auto divides the data, at this size
 * and length. */
bool qd_regions_pay(const qd_config *config, const qd_dataset *data, bool conditional);
/* The cells of the largest square grid with regions that is worth training on a machine with this
 * many cores; 0 if there is none. */
int qd_local_cells(const qd_config *config, const qd_dataset *data, bool conditional, int cores);
