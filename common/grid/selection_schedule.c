#include "common/grid/selection_schedule.h"

#include "common/config/stages.h"
#include "common/grid/grid.h"
#include "common/grid/regions.h"

#include <math.h>

static bool selects_at_all(const qd_trainer_settings *trainer)
{
    return trainer->enable_selection && trainer->selection_period;
}

bool qd_loss_stands_in_for_score(const qd_config *config)
{
    const qd_trainer_settings *trainer = &config->trainer;
    return trainer->selection == QD_SELECT_BY_SCORE &&
           !(config->score.enabled && trainer->population_size == 1 &&
             qd_trainer_uses_gradients(trainer));
}

bool qd_selects_by_score(const qd_config *config)
{
    return config->trainer.selection == QD_SELECT_BY_SCORE && selects_at_all(&config->trainer) &&
           !qd_loss_stands_in_for_score(config);
}

static bool races(const qd_config *config)
{
    return qd_selects_by_score(config) && !qd_starts_as_one_gan(config) &&
           qd_grid_neighbourhood(qd_grid_of(config), 0).count > 1;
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

int qd_next_choice(const qd_config *config, int iteration)
{
    return next_multiple(QD_MAX(iteration, iterations_alone(config)), qd_choice_period(config));
}

/* The rule leaves out the run's last score, so that a run that is extended chooses as a longer one
 * would have. */
bool qd_selects_at(const qd_config *config, int iteration)
{
    const qd_trainer_settings *trainer = &config->trainer;
    if (qd_starts_from_region(config, iteration) || qd_starts_as_one_gan(config))
        return false;
    if (!qd_selects_by_score(config))
        return selects_at_all(trainer) && iteration % trainer->selection_period == 0;
    int done = iteration - 1;
    return done >= iterations_alone(config) && done % qd_choice_period(config) == 0;
}

int qd_first_rung(const qd_config *config, int cell)
{
    static const int rungs[] = {0, -1, 1, -2, 2, -3, 3, -4, 4};
    return races(config) && config->trainer.lr_spread > 1 ? rungs[cell % QD_COUNT(rungs)] : 0;
}

double qd_first_learning_rate(const qd_config *config, int cell)
{
    return config->trainer.default_adam_learning_rate *
           pow(config->trainer.lr_spread, qd_first_rung(config, cell));
}

static void announce_race(const qd_config *config)
{
    qd_stage_view first;
    qd_stage_at(config, 0, &first);
    double lowest = INFINITY, highest = 0;
    for (int cell = 0; cell < qd_grid_of(config).cells; cell++) {
        lowest = fmin(lowest, qd_first_learning_rate(&first.config, cell));
        highest = fmax(highest, qd_first_learning_rate(&first.config, cell));
    }
    qd_info("cells start at learning rates from %.3g to %.3g", lowest, highest);
    int alone = iterations_alone(config);
    if (lowest < highest && alone >= config->trainer.n_iterations)
        qd_warn("the run ends before its first selection, so each cell keeps its starting rate; "
                "train for over %d iterations, or set trainer.params.lr_spread to 1",
                alone);
    else if (lowest < highest && alone <= config->trainer.warmup_iterations)
        qd_warn("the first selection falls within the warm-up, which favours rates that are too "
                "high; raise trainer.params.race_iterations, or set trainer.params.lr_spread to 1");
}

void qd_selection_announce(const qd_config *config, bool from_the_start)
{
    if (selects_at_all(&config->trainer) && qd_loss_stands_in_for_score(config))
        qd_info("selection: by loss, since selection by score needs " QD_SCORE_SELECTION_NEEDS);
    if (!races(config))
        return;
    qd_info("selection: by score, after iteration %d and then every %d", iterations_alone(config),
            qd_choice_period(config));
    if (from_the_start)
        announce_race(config);
}
