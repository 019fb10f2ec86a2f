/* Gives a run its regions, and keeps them in its folder. */
#pragma once

#include "master/eval/inputs.h"

/* Once the grid's size is known: settles whether there are regions, and if so fills those of the
 * inputs. A run that is resumed takes the ones that it kept. */
bool qd_division_prepare(qd_inputs *inputs, qd_config *config, const char *run_folder,
                         qd_error *err);
bool qd_division_keep(const qd_inputs *inputs, const char *run_folder, qd_error *err);
