/* Each trainer and loss learns where the data lies, which an untrained generator misses. */
#include "tests/client/train/colony.h"

#include "common/base/rng_keys.h"

enum { COUNT = 256, STEPS = 6 };
static const float centre[STEPS] = {0.6F, -0.6F, 0.3F, 0.6F, -0.3F, -0.6F};
static float data[COUNT * STEPS];

static rig *rig_for(const char *settings, qd_shape shape)
{
    int size = qd_shape_size(shape);
    for (int i = 0; i < COUNT * size; i++)
        data[i] = centre[i % size] + 0.1F * (float)qd_draw_normal((qd_key){1, 2}, 2 * i);
    char yaml[1024];
    snprintf(yaml, sizeof yaml,
             "dataloader.batch_size: 32\ntrainer.params.fitness.fitness_sample_size: 64\n%s",
             settings);
    return rig_new("cpu", yaml, shape, data, COUNT);
}

/* The mean distance of the samples from the centre, for each value. The data's own is 0.08. */
static double miss_of(const colony *c)
{
    int size = c->rig->context.data.samples.size;
    float *samples = colony_samples(c, 0, COUNT);
    double sum = 0;
    for (int i = 0; i < COUNT * size; i++)
        sum += fabsf(samples[i] - centre[i % size]);
    free(samples);
    return sum / COUNT / size;
}

static void assert_learns(const char *settings, qd_shape shape)
{
    colony c = colony_on(rig_for(settings, shape));
    double before = miss_of(&c);
    colony_advance(&c, c.rig->config.trainer.n_iterations);
    double after = miss_of(&c);
    check(before > 0.4 && after < 0.2, "the miss went from %.3f to %.3f with\n%s", before, after,
          settings);
    colony_release(&c);
}

#define SMALL "network: {width: 16, latent_size: 4}\n"
#define ON_POINTS(settings) assert_learns(SMALL settings, (qd_shape){2, 1, 1})
#define LONG "trainer.n_iterations: 150\ngrid.size: 2\n"

static void every_loss_learns(void **state)
{
    ON_POINTS(LONG "network.loss: bceloss");
    ON_POINTS(LONG "network.loss: mseloss");
    ON_POINTS(LONG "network.loss: heuristicloss");
    ON_POINTS(LONG "network.loss: hinge");
    ON_POINTS(LONG "network.loss: mustangs");
    ON_POINTS(LONG "network.loss: mustangs\nnetwork.randomized: always");
}

static void the_gradient_trainers_learn(void **state)
{
    ON_POINTS(LONG
              "trainer.name: lipizzaner_gan\ntrainer.params.default_adam_learning_rate: 0.001");
    ON_POINTS("trainer: {name: backprop, n_iterations: 300}");
    ON_POINTS("grid.size: 2\ntrainer: {name: lipizzaner_wgan, n_iterations: 200, params: "
              "{default_adam_learning_rate: 0.002, weight_clip: 0.1}}");
}

static void other_grids_and_populations_learn(void **state)
{
    ON_POINTS(LONG "trainer.params.enable_selection: false");
    ON_POINTS(LONG "trainer.params: {population_size: 2, n_replacements: 2, tournament_size: 99}");
    ON_POINTS(LONG "trainer.params.fitness.fitness_mode: worst");
    ON_POINTS(LONG "trainer.params.fitness.fitness_mode: best");
    ON_POINTS("trainer.n_iterations: 300\ngrid: {size: 5, topology: ring, radius: "
              "2}\ndataloader.sampling_ratio: 0.5");
}

static void the_gradient_free_trainers_learn(void **state)
{
#define EA                                                                                         \
    ", n_iterations: 30, params: {population_size: 6, n_replacements: 3, alpha: 0.02, sigma: 1}}"
    ON_POINTS("trainer: {name: parallel_ea" EA);
    ON_POINTS("trainer: {name: alternating_ea" EA);
    ON_POINTS(
        "trainer: {name: parallel_nes, n_iterations: 60, params: {alpha: 0.001, sigma: 0.02}}");
}

static void a_recurrent_network_learns_each_step(void **state)
{
    assert_learns(
        SMALL
        "trainer: {n_iterations: 200, params: {default_adam_learning_rate: 0.003}}\ngrid.size: 1",
        (qd_shape){1, STEPS, 1, true});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_loss_learns),
        cmocka_unit_test(the_gradient_trainers_learn),
        cmocka_unit_test(other_grids_and_populations_learn),
        cmocka_unit_test(the_gradient_free_trainers_learn),
        cmocka_unit_test(a_recurrent_network_learns_each_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
