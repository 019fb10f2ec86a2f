#include "common/grid/region_plan.h"

#include "common/grid/regions.h"
#include "common/grid/selection_schedule.h"
#include "common/grid/workload.h"

#include <math.h>

enum { SMALLEST_REGION = 10, SMALLEST_AUTOMATIC_REGION = 2000 };

/* A cell needs this many steps to turn from one GAN to its region, and for its average to follow.
 */
enum { FEWEST_REGION_STEPS = 1000 };

static const double RACE_PART = 0.3, LONGEST_RACE_PART = 0.7, LEAST_DIVIDED_SHARE = 0.75;

/* NULL if there is none. */
static const char *obstacle(const qd_config *config)
{
    const qd_trainer_settings *trainer = &config->trainer;
    return trainer->name != QD_TRAINER_QUADRILLE ? "trainer.name: quadrille"
           : trainer->population_size != 1       ? "trainer.params.population_size: 1"
           : !trainer->enable_selection          ? "trainer.params.enable_selection: true"
           : !config->score.enabled              ? "trainer.params.score.enabled: true"
                                                 : NULL;
}

bool qd_regions_check(const qd_config *config, const qd_dataset *data, bool conditional,
                      qd_error *err)
{
    bool by_labels = config->grid.regions == QD_REGIONS_LABELS;
    int cells = qd_grid_of(config).cells;
    if (!qd_has_regions(config))
        return true;
    if (obstacle(config))
        return qd_reject(err, "grid.regions needs %s", obstacle(config));
    if (by_labels && data->classes < 2)
        return qd_reject(err, "grid.regions: labels needs data in classes; use clusters");
    if (by_labels && conditional)
        return qd_reject(err, "grid.regions: with labels a cell sees only some classes, so its "
                              "networks cannot take the class; use clusters");
    return data->samples.count >= (uint32_t)cells * SMALLEST_REGION ||
           qd_reject(err, "grid.regions: %u samples are too few for %d regions of at least %d",
                     data->samples.count, cells, SMALLEST_REGION);
}

bool qd_would_start_as_one_gan(const qd_config *config)
{
    return config->grid.shared_start == QD_START_AUTO
               ? config->network.name == QD_NETWORK_RESIDUAL
               : config->grid.shared_start == QD_START_WITH_ONE_GAN;
}

/* The choice by which the race's winner has reached every cell, from one neighbourhood to the next.
 * In a large grid every rate has started nearby. */
static int choice_with_one_winner(const qd_config *config)
{
    enum { FARTHEST = 4 };
    qd_grid grid = qd_grid_of(config);
    int distance = QD_MIN(grid.rows / 2 + grid.columns / 2, FARTHEST);
    int choices = grid.radius ? (distance + grid.radius - 1) / grid.radius : 1;
    return qd_next_choice(config, 0) + QD_MAX(choices - 1, 0) * qd_choice_period(config);
}

/* A race ends with a choice, so that every region starts from its winner. */
static int shared_iterations_for(const qd_config *config)
{
    if (qd_would_start_as_one_gan(config))
        return QD_ONE_GAN_PERCENT * config->trainer.n_iterations / 100;
    int shared = (int)ceil(RACE_PART * config->trainer.n_iterations);
    return qd_selects_by_score(config)
               ? QD_MAX(qd_next_choice(config, shared), choice_with_one_winner(config))
               : shared;
}

static bool is_long_enough(const qd_config *config, const qd_dataset *data)
{
    double all = config->trainer.n_iterations, shared = shared_iterations_for(config);
    if (!qd_would_start_as_one_gan(config))
        return shared <= LONGEST_RACE_PART * all;
    return shared > 0 &&
           (100 - QD_ONE_GAN_PERCENT) * all * qd_workload_of(config, data->samples.count).steps >=
               100 * FEWEST_REGION_STEPS;
}

/* The share of the samples that only one cell trains on. */
static double divided_share(const qd_dataset *data, int cells, bool conditional)
{
    double share = !conditional;
    for (int label = 0; conditional && label < data->classes; label++)
        share += qd_class_is_divided(data, label, cells) ? data->class_shares[label] : 0;
    return share;
}

/* docs/quality.md has the measurements. */
static bool would_pay_in_time(const qd_config *config, const qd_dataset *data, bool conditional)
{
    int cells = qd_grid_of(config).cells;
    bool measured = config->network.name == QD_NETWORK_FOUR_LAYER_PERCEPTRON ||
                    config->network.name == QD_NETWORK_RESIDUAL;
    return !obstacle(config) && qd_selects_by_score(config) && qd_shape_is_image(data->shape) &&
           measured && config->grid.radius && config->score.type == QD_BY_FID &&
           config->dataloader.sampling_ratio == 1 &&
           data->samples.count / cells >= SMALLEST_AUTOMATIC_REGION &&
           divided_share(data, cells, conditional) >= LEAST_DIVIDED_SHARE;
}

bool qd_regions_pay(const qd_config *config, const qd_dataset *data, bool conditional)
{
    return would_pay_in_time(config, data, conditional) && is_long_enough(config, data);
}

/* After one GAN a further cell costs a fifth of a run, so four pay on any machine. No grid beyond
 * the largest side has been measured. */
int qd_local_cells(const qd_config *config, const qd_dataset *data, bool conditional, int cores)
{
    enum { LARGEST_SIDE = 5, RESIDUAL_CORES = 4 };
    int cores_for_cell = config->network.name == QD_NETWORK_RESIDUAL ? RESIDUAL_CORES : 1;
    if (config->grid.topology != QD_TORUS || config->grid.regions == QD_REGIONS_NONE)
        return 0;
    qd_config trial = *config;
    for (trial.grid.size = LARGEST_SIDE; trial.grid.size >= 2; trial.grid.size--) {
        int cells = trial.grid.size * trial.grid.size;
        bool affordable = cells * cores_for_cell <= cores ||
                          (trial.grid.size == 2 && qd_would_start_as_one_gan(config));
        if (affordable && qd_regions_pay(&trial, data, conditional))
            return cells;
    }
    return 0;
}

bool qd_regions_plan(qd_config *config, const qd_dataset *data, bool conditional, qd_error *err)
{
    qd_grid_settings *grid = &config->grid;
    int cells = qd_grid_of(config).cells;
    if (cells == 1 && qd_has_regions(config))
        grid->regions = QD_REGIONS_NONE;
    if (cells > 1 && grid->regions == QD_REGIONS_AUTO &&
        would_pay_in_time(config, data, conditional)) {
        if (is_long_enough(config, data))
            grid->regions = QD_REGIONS_CLUSTERS;
        else
            qd_info(
                "the run is too short for regions to pay; grid.regions: clusters insists on them");
    }
    if (!qd_has_regions(config))
        return true;
    if (!qd_regions_check(config, data, conditional, err))
        return false;
    if (divided_share(data, cells, conditional) < LEAST_DIVIDED_SHARE)
        qd_warn("many classes are too small to be divided, and every cell trains on those; set "
                "network.conditional: false to divide them, or grid.regions: none");
    else if (data->samples.count / cells < SMALLEST_AUTOMATIC_REGION)
        qd_warn(
            "regions of %u samples may be learnt by heart; grid.regions: auto takes none under %d",
            data->samples.count / cells, SMALLEST_AUTOMATIC_REGION);
    grid->shared_start =
        qd_would_start_as_one_gan(config) ? QD_START_WITH_ONE_GAN : QD_START_WITH_RACE;
    if (grid->shared_iterations == QD_AUTO_COUNT)
        grid->shared_iterations = shared_iterations_for(config);
    if (grid->shared_iterations >= config->trainer.n_iterations)
        qd_warn("the run ends before its cells turn to their regions; train for over %d "
                "iterations, or lower grid.shared_iterations",
                grid->shared_iterations);
    else
        qd_info("regions: after iteration %d%s, each cell trains on its own %u samples",
                grid->shared_iterations, qd_starts_as_one_gan(config) ? " of one GAN" : "",
                data->samples.count / cells);
    return true;
}
