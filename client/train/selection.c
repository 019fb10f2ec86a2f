#include "client/train/selection.h"

#include "common/base/rng_keys.h"

double qd_fitness_from(const double *losses, int count, qd_fitness_mode mode)
{
    double sum = 0, best = INFINITY, worst = -INFINITY;
    int finite = 0;
    for (int i = 0; i < count; i++) {
        if (isfinite(losses[i])) {
            sum += losses[i];
            best = fmin(best, losses[i]);
            worst = fmax(worst, losses[i]);
            finite++;
        }
    }
    if (!finite)
        return INFINITY;
    return mode == QD_FITNESS_BEST ? best : mode == QD_FITNESS_WORST ? worst : sum / finite;
}

int qd_tournament(const double *fitness, int count, int size, qd_key key)
{
    int winner = -1, fittest = 0;
    for (int i = 0, places = size; i < count; i++) {
        /* Taking each with the chance places / candidates left makes every subset as likely. */
        if (qd_draw_below(key, i, count - i) < places) {
            places--;
            if (winner < 0 || fitness[i] < fitness[winner])
                winner = i;
        }
        if (fitness[i] < fitness[fittest])
            fittest = i;
    }
    return winner >= 0 && isfinite(fitness[winner]) ? winner : fittest;
}

/* Stable, so equals keep their order. */
static void sort_by_fitness(int *indexes, int count, const double *fitness)
{
    for (int i = 1; i < count; i++) {
        int moving = indexes[i], place = i;
        for (; place > 0 && fitness[moving] < fitness[indexes[place - 1]]; place--)
            indexes[place] = indexes[place - 1];
        indexes[place] = moving;
    }
}

void qd_survivors(const double *fitness, int count, int replacements, qd_replacement rule,
                  int *survivors)
{
    int offspring[QD_MAX_POPULATION];
    for (int i = 0; i < count; i++) {
        survivors[i] = i;
        offspring[i] = count + i;
    }
    sort_by_fitness(survivors, count, fitness);
    sort_by_fitness(offspring, count, fitness);
    for (int i = 0; i < replacements && i < count; i++) {
        int *place = &survivors[count - 1 - i];
        double to_beat = rule == QD_REPLACE_ALWAYS ? INFINITY : fitness[*place];
        if (fitness[offspring[i]] < to_beat)
            *place = offspring[i];
    }
    sort_by_fitness(survivors, count, fitness);
}

double qd_mutate_learning_rate(double rate, const qd_config *config, qd_key key)
{
    if (qd_draw_unit(key, 0) >= config->trainer.mutation_probability)
        return rate;
    double start = config->trainer.default_adam_learning_rate;
    return fmax(0, rate + config->trainer.alpha * start * (qd_draw_normal(key, 1) - 0.1));
}
