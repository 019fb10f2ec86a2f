#include "common/grid/workload.h"

#include "common/grid/picture_recipe.h"
#include "common/grid/regions.h"
#include "common/grid/selection_schedule.h"
#include "common/model/presets.h"
#include "common/model/residual.h"

#include <math.h>

enum { LARGE_SET = 10000, MOST_TABLE_PASSES = 150 };
enum { MOST_ITERATIONS = 10000000 }; /* the keys' limit, so that config.yml reads back */

/* Larger batches would fit a GPU, but a pass would then have too few steps to learn from. */
static int64_t automatic_batch(int64_t samples)
{
    enum { SMALLEST = 16, LARGEST = 128, FEWEST_STEPS = 16 };
    int64_t rows = LARGEST;
    while (rows > SMALLEST && samples < rows * FEWEST_STEPS)
        rows /= 2;
    return rows;
}

qd_workload qd_workload_of(const qd_config *config, uint32_t sample_count)
{
    const qd_dataloader_settings *data = &config->dataloader;
    int64_t samples = QD_MAX(1, llround(sample_count * data->sampling_ratio));
    int64_t wanted = data->batch_size ? data->batch_size : automatic_batch(samples);
    int64_t rows = data->use_batch ? QD_MIN(wanted, samples) : samples;
    int64_t pass = (samples + rows - 1) / rows;
    int64_t steps = QD_MIN(pass * QD_MAX(config->trainer.passes_per_iteration, 1), INT32_MAX);
    int skipped = config->trainer.discriminator_skip_each_nth_step;
    return (qd_workload){(uint32_t)samples, (int)rows,
                         (int)(data->n_batches ? QD_MIN(data->n_batches, steps) : steps),
                         skipped == QD_AUTO_COUNT ? 2 : skipped + 1, (int)pass};
}

/* n_batches is for quick trials, so it is not made up for. */
static int passes_for(qd_workload workload, int64_t steps)
{
    return (int)QD_MIN((steps * workload.rows + workload.share - 1) / workload.share, steps);
}

/* A small table would be memorised by the steps that a large one needs. */
static int passes_over_table(qd_workload workload)
{
    enum { STEPS = 16000, FEWEST_PASSES = 8 };
    return QD_MAX(FEWEST_PASSES, QD_MIN(passes_for(workload, STEPS), MOST_TABLE_PASSES));
}

int qd_most_useful_iterations(const qd_config *config, const qd_dataset *data)
{
    qd_workload workload = qd_workload_of(config, data->samples.count);
    double passes = data->layout ? MOST_TABLE_PASSES : QD_MOST_PICTURE_PASSES;
    return (int)fmin(round(passes * workload.steps_in_pass / workload.steps), MOST_ITERATIONS);
}

static bool is_a_few_points(const qd_dataloader_settings *data)
{
    return !*data->path.text &&
           (data->dataset_name == QD_DATASET_CIRCULAR || data->dataset_name == QD_DATASET_GRID);
}

static int iterations_for(const qd_config *config, qd_workload workload, int64_t steps)
{
    int passes = config->trainer.passes_per_iteration;
    return (passes_for(workload, steps) + passes - 1) / passes;
}

/* Selection by loss does harm, so it is never turned on for a user who did not ask for it. Clients
 * or cores may yet make a grid of what is one cell by default, so that gets a period too. */
static int automatic_selection_period(const qd_config *config, qd_workload workload,
                                      bool many_images)
{
    enum { SELECTION_STEPS = 400 };
    if (many_images && !qd_loss_stands_in_for_score(config))
        return iterations_for(config, workload, SELECTION_STEPS);
    if (config->grid.default_cells && config->grid.size <= 1)
        return 0;
    if (many_images)
        qd_info("cells keep their own networks, since selection by score "
                "needs " QD_SCORE_SELECTION_NEEDS);
    else
        qd_info("cells keep their own networks, which does better unless the data is %d images or "
                "more; trainer.params.selection_period turns selection on",
                LARGE_SET);
    return 0;
}

static qd_recipe choose_recipe(qd_config *config, const qd_dataset *data)
{
    qd_network_settings *network = &config->network;
    bool own_trainer = config->trainer.name == QD_TRAINER_QUADRILLE;
    if (config->grid.regions == QD_REGIONS_LABELS && !network->conditional)
        network->conditional = QD_UNCONDITIONAL;
    if (network->name == QD_NETWORK_AUTO && !network->generator.count) {
        if (is_a_few_points(&config->dataloader))
            network->name = QD_NETWORK_MODES_PERCEPTRON;
        /* A width is meant for the network that has that many units, or channels. */
        else if (own_trainer && !network->width && qd_residual_suits(data->shape))
            network->name = QD_NETWORK_RESIDUAL;
    }
    if (network->name == QD_NETWORK_AUTO && !network->generator.count && own_trainer &&
        qd_residual_suits(data->shape))
        qd_info("network.width is set, so auto takes a plainer network than residual; to size "
                "that one, set network.name: residual too");
    qd_network_resolve(network, data);
    return !own_trainer                           ? QD_PLAIN_RECIPE
           : data->layout                         ? QD_TABLE_RECIPE
           : network->name == QD_NETWORK_RESIDUAL ? QD_PICTURE_RECIPE
                                                  : QD_PLAIN_RECIPE;
}

static bool settle_defaults(qd_config *config, qd_recipe recipe, const qd_dataset *data,
                            qd_error *err)
{
    qd_shape sample = data->shape;
    unsigned unsettled = config->unsettled;
    if (!qd_config_settle_defaults(config, recipe, err) ||
        (recipe == QD_PICTURE_RECIPE && !qd_picture_recipe_adjust(config, unsettled, data, err)))
        return false;
    qd_augment_settings on = config->trainer.augment;
    return qd_shape_is_image(sample) ||
           !(on.brightness || on.saturation || on.contrast || on.translation || on.cutout) ||
           qd_reject(err, "trainer.params.augment is for pictures, and the samples are %s",
                     qd_shape_label_of(sample).text);
}

/* docs/training.md has the reasons for these choices. */
bool qd_config_fit_to_data(qd_config *config, const qd_dataset *data, qd_error *err)
{
    enum { FEWEST_PASSES = 20, MOST_PASSES = 1000, RUN_STEPS = 4000, RACE_STEPS = 2000 };
    qd_trainer_settings *trainer = &config->trainer;
    qd_recipe recipe = choose_recipe(config, data);
    if (!settle_defaults(config, recipe, data, err))
        return false;
    qd_workload workload = qd_workload_of(config, data->samples.count);
    bool plain = recipe == QD_PLAIN_RECIPE, large = data->samples.count >= LARGE_SET;
    bool many_images = large && !data->shape.sequence && data->shape.height > 1;
    config->grid.default_cells = !plain && !qd_has_regions(config);
    if (trainer->n_iterations == QD_AUTO_COUNT && recipe == QD_PICTURE_RECIPE)
        qd_picture_recipe_set_length(config, workload);
    trainer->passes_per_iteration = QD_MAX(trainer->passes_per_iteration, 1);
    if (trainer->n_iterations == QD_AUTO_COUNT) {
        int passes =
            plain ? QD_MAX(FEWEST_PASSES, QD_MIN(passes_for(workload, RUN_STEPS), MOST_PASSES))
                  : passes_over_table(workload);
        trainer->n_iterations = QD_MAX(passes / trainer->passes_per_iteration, 1);
    }
    if (trainer->discriminator_skip_each_nth_step == QD_AUTO_COUNT)
        trainer->discriminator_skip_each_nth_step = many_images && plain;
    if (trainer->adam_betas[0] == QD_AUTO_COUNT) {
        trainer->adam_betas[0] = 0;
        trainer->adam_betas[1] = large && plain ? 0.999 : 0.99;
    }
    if (trainer->race_iterations == QD_AUTO_COUNT)
        trainer->race_iterations = (int)fmin(ceil(trainer->warmup_iterations) +
                                                 iterations_for(config, workload, RACE_STEPS),
                                             MOST_ITERATIONS);
    if (trainer->selection_period == QD_AUTO_COUNT)
        trainer->selection_period = automatic_selection_period(config, workload, many_images);
    return true;
}
