#include "common/grid/picture_recipe.h"

#include "common/config/settings.h"

#include <math.h>
#include <stdlib.h>

/* The recipe's values are for this many values, up to this many pictures, and from this variance
 * on. */
static const double USUAL_VALUES = 1024, SMALL_SET = 500, USUAL_VARIANCE = 0.15;
static const double LEAST_VARIANCE = 0.01, VARIED_BRIGHTNESS = 0.1;

/* How pictures differ from each other. */
typedef struct {
    double variance;   /* of a value, on average */
    double brightness; /* the standard deviation of their means */
} spread;

/* Of up to 1000, at even steps. */
static bool measure_spread(const qd_dataset *data, spread *found, qd_error *err)
{
    size_t size = qd_shape_size(data->shape);
    uint64_t count = QD_MIN(data->samples.count, QD_MIN(1000, (1 << 27) / size));
    double *sums = qd_alloc(size, sizeof *sums, err), squares = 0, of_means[2] = {0};
    float *values = sums ? qd_alloc(size, sizeof *values, err) : NULL;
    for (uint64_t i = 0; values && i < count; i++) {
        double mean = 0;
        qd_dataset_sample(data, (uint32_t)(i * data->samples.count / count), values);
        for (size_t at = 0; at < size; at++) {
            sums[at] += values[at];
            squares += (double)values[at] * values[at];
            mean += values[at] / (double)size;
        }
        of_means[0] += mean / (double)count;
        of_means[1] += mean * mean / (double)count;
    }
    for (size_t at = 0; values && at < size; at++)
        squares -= sums[at] * sums[at] / (double)count;
    *found = (spread){squares / (double)(count * size),
                      sqrt(fmax(of_means[1] - of_means[0] * of_means[0], 0))};
    free(sums);
    free(values);
    return values != NULL;
}

/* Also keeps a machine's last bits out of the config. */
static double in_hundredths(double value)
{
    return rint(100 * value) / 100;
}

/* A discriminator must be steep to tell apart pictures that differ little, and its gradient is
 * smaller where it is spread over more values. Augmentation slows learning, so a set gets less of
 * it the harder it is to know by heart. And where all pictures are lit alike, changes of light
 * would drown what tells them apart. */
bool qd_picture_recipe_adjust(qd_config *config, unsigned unsettled, const qd_dataset *data,
                              qd_error *err)
{
    qd_trainer_settings *trainer = &config->trainer;
    spread pictures = {USUAL_VARIANCE, VARIED_BRIGHTNESS};
    if (unsettled && data->values && !measure_spread(data, &pictures, err))
        return false;
    double factor =
        qd_shape_size(data->shape) / USUAL_VALUES *
        in_hundredths(fmin(fmax(pictures.variance, LEAST_VARIANCE) / USUAL_VARIANCE, 1));
    if (unsettled & qd_recipe_default_bit("trainer.params.r1_weight"))
        trainer->r1_weight *= factor;
    if (unsettled & qd_recipe_default_bit("trainer.params.r2_weight"))
        trainer->r2_weight *= factor;
    if (unsettled & qd_recipe_default_bit("trainer.params.augment.probability"))
        trainer->augment.probability = in_hundredths(
            trainer->augment.probability * fmin(1, sqrt(SMALL_SET / data->samples.count)));
    if (unsettled & qd_recipe_default_bit("trainer.params.augment.brightness"))
        trainer->augment.brightness = pictures.brightness >= VARIED_BRIGHTNESS;
    if (unsettled & qd_recipe_default_bit("trainer.params.augment.contrast"))
        trainer->augment.contrast = pictures.brightness >= VARIED_BRIGHTNESS;
    return true;
}

/* An iteration ends with work of its own, which a pass over a small set would not outweigh. One
 * over a large set would leave long gaps between checkpoints and scores. */
void qd_picture_recipe_set_length(qd_config *config, qd_workload workload)
{
    enum { SHORTEST_ITERATION = 250, LONGEST_ITERATION = 1000 };
    enum { STEPS = 10000, ORDINARY_SET = 5000, MOST_GROWTH = 4 };
    qd_trainer_settings *trainer = &config->trainer;
    double pass = workload.steps_in_pass;
    double growth = fmin(sqrt(fmax((double)workload.share / ORDINARY_SET, 1)), MOST_GROWTH);
    double steps =
        fmin(STEPS * growth, (double)QD_MOST_PICTURE_PASSES * workload.share / workload.rows);
    if (!trainer->passes_per_iteration)
        trainer->passes_per_iteration = (int)ceil(SHORTEST_ITERATION / pass);
    double iteration = pass * trainer->passes_per_iteration;
    if (pass > LONGEST_ITERATION && config->dataloader.shuffle && !config->dataloader.n_batches)
        iteration = config->dataloader.n_batches = LONGEST_ITERATION;
    trainer->n_iterations = (int)fmax(round(steps / iteration), 1);
}
