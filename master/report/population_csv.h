/* The run folder's tables of individuals. */
#pragma once

#include "master/rundir/summary.h"

/* Bad input if writing them would replace a file of the user's. */
bool qd_individuals_check(const qd_dossier *run, qd_error *err);
bool qd_individuals_check_table(const char *path, qd_error *err);
/* Writes best.csv, with the grid's fittest generator and discriminator of each iteration, and
 * population.csv, with each cell's individuals at the last iteration. */
bool qd_individuals_write(const qd_dossier *run, qd_error *err);
