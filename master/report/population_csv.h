/* The run folder's tables of individuals. */
#pragma once

#include "master/rundir/summary.h"

/* Bad input if writing them would replace a file of the user's. */
bool qd_population_csv_check(const qd_run_summary *run, qd_error *err);
bool qd_population_csv_check_table(const char *path, qd_error *err);
/* Writes best.csv, with the grid's fittest generator and discriminator of each iteration, and
 * population.csv, with each cell's individuals at the last iteration. */
bool qd_population_csv_write(const qd_run_summary *run, qd_error *err);
