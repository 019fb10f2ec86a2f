/* The evolutionary decisions. Fitness is a loss: lower is better, and infinity always loses. */
#pragma once

#include "common/config/config.h"
#include "kernels/random.h"

/* One network's fitness from its losses against `count` opponents. Losses that are not finite are
 * left out, so that a broken opponent spoils nobody else; with none left it is infinite. */
double qd_fitness_from(const double *losses, int count, qd_fitness_mode mode);

/* The fittest of `size` distinct candidates drawn from fitness[count]; the lowest index among
 * equals. Entrants that all have infinite fitness give way to the fittest of everyone. */
int qd_tournament(const double *fitness, int count, int size, qd_key key);

/* Given the fitness of a cell's `count` members followed by that of its `count` offspring, lists
 * the indexes of the `count` that remain, the fittest first. */
void qd_survivors(const double *fitness, int count, int replacements, qd_replacement rule,
                  int *survivors);

/* With the configured probability, max(0, rate + alpha * N(-lr0 / 10, lr0)); else the rate. */
double qd_mutate_learning_rate(double rate, const qd_config *config, qd_key key);
