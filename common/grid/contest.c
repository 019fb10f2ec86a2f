#include "common/grid/contest.h"

#include "common/grid/grid.h"

#include <math.h>

static bool selects_at_all(const qd_trainer_settings *trainer)
{
    return trainer->enable_selection && trainer->selection_period;
}

bool qd_selects_by_score(const qd_config *config)
{
    const qd_trainer_settings *trainer = &config->trainer;
    return trainer->selection == QD_SELECT_BY_SCORE && selects_at_all(trainer) &&
           config->score.enabled && trainer->population_size == 1 &&
           qd_trainer_uses_gradients(trainer);
}

static bool races(const qd_config *config)
{
    return qd_selects_by_score(config) && qd_grid_neighbourhood(qd_grid_of(config), 0).count > 1;
}

/* For a count of at least 1. */
static int next_multiple(int count, int step)
{
    return (QD_MAX(count, 1) + step - 1) / step * step;
}

int qd_choice_period(const qd_config *config)
{
    return next_multiple(config->trainer.selection_period, config->score.period);
}

static int iterations_alone(const qd_config *config)
{
    return next_multiple(config->trainer.race_iterations, qd_choice_period(config));
}

/* The rule leaves out the run's last score, so that a run that is extended chooses as a longer one
 * would have. */
bool qd_selects_at(const qd_config *config, int iteration)
{
    const qd_trainer_settings *trainer = &config->trainer;
    if (!qd_selects_by_score(config))
        return selects_at_all(trainer) && iteration % trainer->selection_period == 0;
    int done = iteration - 1;
    return done >= iterations_alone(config) && done % qd_choice_period(config) == 0;
}

double qd_first_learning_rate(const qd_config *config, int cell)
{
    static const int rungs[] = {0, -1, 1, -2, 2, -3, 3, -4, 4};
    return config->trainer.default_adam_learning_rate *
           (races(config) ? pow(config->trainer.lr_spread, rungs[cell % QD_COUNT(rungs)]) : 1);
}

void qd_contest_announce(const qd_config *config)
{
    if (!races(config))
        return;
    double lowest = INFINITY, highest = 0;
    for (int cell = 0; cell < qd_grid_of(config).cells; cell++) {
        lowest = fmin(lowest, qd_first_learning_rate(config, cell));
        highest = fmax(highest, qd_first_learning_rate(config, cell));
    }
    int alone = iterations_alone(config);
    qd_info("selection: by score, after iteration %d and then every %d; cells start at learning "
            "rates from %.3g to %.3g",
            alone, qd_choice_period(config), lowest, highest);
    if (alone >= config->trainer.n_iterations && lowest < highest)
        qd_warn("the run ends before its first selection, so each cell keeps its starting rate; "
                "train for over %d iterations, or set trainer.params.lr_spread to 1",
                alone);
}
