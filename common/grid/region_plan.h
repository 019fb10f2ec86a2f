/* Whether a run divides its data among the cells, and from which iteration on. */
#pragma once

#include "common/formats/dataset.h"
#include "common/grid/grid.h"

/* Regions that the config asks for, and that the other settings or the data rule out, are bad
 * input. The grid's size need not be known. `conditional`: whether a network takes a class. */
bool qd_regions_check(const qd_config *config, const qd_dataset *data, bool conditional,
                      qd_error *err);

/* Once the grid's size and the period of scores are known. If there are to be regions, it replaces
 * the `auto`s of grid.regions and grid.shared_iterations. An `auto` that stays stands for none. */
bool qd_regions_plan(qd_config *config, const qd_dataset *data, bool conditional, qd_error *err);

/* The cells of the largest square grid that these cores train with regions in about the time of the
 * default grid; 0 if none is better than that. The period of scores must be known. */
int qd_cells_for_cores(const qd_config *config, const qd_dataset *data, bool conditional,
                       int cores);
