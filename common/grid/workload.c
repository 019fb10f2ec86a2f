#include "common/grid/workload.h"

#include "common/grid/selection_schedule.h"
#include "common/model/presets.h"

#include <math.h>

enum { LARGE_SET = 10000 };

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
    int64_t steps = (samples + rows - 1) / rows;
    int skipped = config->trainer.discriminator_skip_each_nth_step;
    return (qd_workload){(uint32_t)samples, (int)rows,
                         (int)(data->n_batches ? QD_MIN(data->n_batches, steps) : steps),
                         skipped == QD_AUTO_COUNT ? 2 : skipped + 1};
}

/* n_batches is for quick trials, so it is not made up for. */
static int passes_for(qd_workload workload, int64_t steps)
{
    return (int)QD_MIN((steps * workload.rows + workload.share - 1) / workload.share, steps);
}

/* A small table would be memorised by the steps that a large one needs. */
static int passes_over_table(qd_workload workload)
{
    enum { STEPS = 16000, FEWEST_PASSES = 8, MOST_PASSES = 150 };
    return QD_MAX(FEWEST_PASSES, QD_MIN(passes_for(workload, STEPS), MOST_PASSES));
}

static bool is_a_few_points(const qd_dataloader_settings *data)
{
    return !*data->path.text &&
           (data->dataset_name == QD_DATASET_CIRCULAR || data->dataset_name == QD_DATASET_GRID);
}

/* Selection by loss does harm, so it is never turned on for a user who did not ask for it. */
static int automatic_selection_period(const qd_config *config, qd_workload workload,
                                      bool many_images)
{
    enum { SELECTION_STEPS = 400 };
    if (!many_images)
        qd_info("cells keep their own networks, which does better unless the data is %d images or "
                "more; trainer.params.selection_period turns selection on",
                LARGE_SET);
    else if (qd_loss_stands_in_for_score(config))
        qd_info("cells keep their own networks, since selection by score "
                "needs " QD_SCORE_SELECTION_NEEDS);
    else
        return passes_for(workload, SELECTION_STEPS);
    return 0;
}

/* docs/quality.md has the measurements behind these choices. */
bool qd_config_fit_to_data(qd_config *config, const qd_dataset *data, qd_error *err)
{
    qd_shape sample = data->shape;
    uint32_t sample_count = data->samples.count;
    enum { FEWEST_PASSES = 20, MOST_PASSES = 1000, RUN_STEPS = 4000, RACE_STEPS = 2000 };
    enum { LONGEST_RACE = 10000000 }; /* the key's limit, so that config.yml reads back */
    qd_trainer_settings *trainer = &config->trainer;
    qd_workload workload = qd_workload_of(config, sample_count);
    bool many_images = sample_count >= LARGE_SET && !sample.sequence && sample.height > 1;
    qd_network_settings *network = &config->network;
    if (network->name == QD_NETWORK_AUTO && !network->generator.count &&
        is_a_few_points(&config->dataloader))
        network->name = QD_NETWORK_MODES_PERCEPTRON;
    qd_network_resolve(network, data);
    bool table = data->layout && trainer->name == QD_TRAINER_QUADRILLE;
    if (table && trainer->n_iterations == QD_AUTO_COUNT)
        trainer->n_iterations = passes_over_table(workload);
    config->grid.default_cells = table ? 1 : 0;
    if (trainer->n_iterations == QD_AUTO_COUNT)
        trainer->n_iterations =
            QD_MAX(FEWEST_PASSES, QD_MIN(passes_for(workload, RUN_STEPS), MOST_PASSES));
    if (trainer->discriminator_skip_each_nth_step == QD_AUTO_COUNT)
        trainer->discriminator_skip_each_nth_step = many_images;
    if (trainer->adam_betas[0] == QD_AUTO_COUNT) {
        trainer->adam_betas[0] = 0;
        trainer->adam_betas[1] = sample_count >= LARGE_SET && !table ? 0.999 : 0.99;
    }
    if (trainer->race_iterations == QD_AUTO_COUNT)
        trainer->race_iterations = (int)fmin(
            ceil(trainer->warmup_iterations) + passes_for(workload, RACE_STEPS), LONGEST_RACE);
    if (trainer->selection_period == QD_AUTO_COUNT)
        trainer->selection_period = table && config->grid.size <= 1
                                        ? 0
                                        : automatic_selection_period(config, workload, many_images);
    return qd_config_settle_defaults(config, table, err);
}
