/* Stepping cells in groups, as a GPU does, and refusing batches that are too large. */
#include "tests/client/train/colony.h"

#include "client/train/gradient_trainer.h"
#include "common/base/rng_keys.h"

enum { COUNT = 25, SIDE = 5, CELLS = 9, ITERATIONS = 2 };
static float data[COUNT * SIDE * SIDE];

#define LAYERED                                                                                    \
    "network:\n"                                                                                   \
    "  latent_size: 3\n"                                                                           \
    "  generator: [{type: linear, outputs: 18, spectral_norm: true}, batch_norm, gelu,\n"          \
    "    {type: reshape, shape: [2, 3, 3]}, {type: transposed_convolution, kernel: 3}, tanh]\n"    \
    "  discriminator: [{type: convolution, outputs: 3, kernel: 3, spectral_norm: true},\n"         \
    "    batch_norm, dropout, {type: reshape, shape: [3, 9]}, {type: lstm, outputs: 2},\n"         \
    "    last_step, linear]\n"

/* One workspace takes the grid's cells in groups, of which the last may be smaller. */
static colony trained_in_groups(const char *settings, int group_size)
{
    char yaml[2048];
    snprintf(yaml, sizeof yaml,
             LAYERED "grid.size: 3\ngrid.radius: 1\ndataloader.batch_size: 7\n"
                     "trainer.n_iterations: %d\ntrainer.calculate_net_weights_dist: true\n"
                     "trainer.params.fitness.fitness_sample_size: 9\n%s",
             ITERATIONS, settings);
    colony c = {rig_new("cpu", yaml, (qd_shape){1, SIDE, SIDE}, data, COUNT)};
    qd_workspace *workspace = qd_workspace_new(&c.rig->context, group_size, &err);
    assert_ok(workspace);
    for (; c.iteration <= ITERATIONS; c.iteration++) {
        colony_deal(&c);
        for (int first = 0; first < CELLS; first += group_size)
            assert_ok(qd_workspace_advance(workspace, c.tasks + first,
                                           QD_MIN(group_size, CELLS - first), c.iteration, &err));
        colony_publish(&c);
    }
    qd_workspace_free(workspace);
    return c;
}

static void assert_same_snapshot(const colony *a, const colony *b, int cell, const char *settings)
{
    qd_bytes first = {0}, second = {0};
    assert_ok(qd_snapshot_encode(a->snapshots[cell], false, &first, &err) &&
              qd_snapshot_encode(b->snapshots[cell], false, &second, &err));
    check(first.size == second.size && memcmp(first.data, second.data, first.size) == 0,
          "cell %d differs with %s", cell, settings);
    qd_bytes_release(&first);
    qd_bytes_release(&second);
}

static void groups_of_four_match_lone_cells(void **state)
{
    static const char *const recipes[] = {
        "trainer.params: {population_size: 3, n_replacements: 2, max_gradient_norm: 0.1}",
        "trainer.params: {population_size: 2, enable_selection: false}\nnetwork.loss: mustangs",
        "trainer.name: lipizzaner_wgan\ndataloader: {sampling_ratio: 0.6, flip: true}",
        "trainer.name: parallel_ea\ntrainer.params: {population_size: 3, alpha: 0.1}",
        "trainer: {name: alternating_ea, params: {population_size: 2, enable_selection: true}}",
        "trainer.name: parallel_nes\ntrainer.params.population_size: 3",
    };
    for (size_t i = 0; i < QD_COUNT(data); i++)
        data[i] = (float)qd_draw_unit((qd_key){7, 8}, i);
    for (size_t i = 0; i < QD_COUNT(recipes); i++) {
        colony alone = trained_in_groups(recipes[i], 1), grouped = trained_in_groups(recipes[i], 4);
        for (int cell = 0; cell < CELLS; cell++) {
            const double *figures = alone.tasks[cell].record.figures;
            assert_same_snapshot(&alone, &grouped, cell, recipes[i]);
            for (int role = 0; role < QD_ROLE_COUNT; role++) {
                const double *others = grouped.tasks[cell].record.figures + role;
                assert_near(others[QD_LOSS], figures[QD_LOSS + role], 0);
                assert_near(others[QD_FITNESS], figures[QD_FITNESS + role], 0);
                assert_near(others[QD_DISTANCE], figures[QD_DISTANCE + role], 0);
            }
        }
        colony_release(&alone);
        colony_release(&grouped);
    }
}

/* One batch of 625 rows, and a layer of this many values. */
static rig *rig_with_wide_layer(int values)
{
    char yaml[512];
    snprintf(yaml, sizeof yaml,
             "grid.size: 1\ndataloader.use_batch: false\nnetwork: {latent_size: 1, discriminator: "
             "[linear], generator: [{type: repeat, steps: %d}, last_step, linear]}",
             values);
    return rig_new("cpu", yaml, (qd_shape){1, 1, 1}, data, QD_COUNT(data));
}

static void a_batch_that_would_overflow_is_refused(void **state)
{
    rig *r = rig_with_wide_layer(QD_MAX_SAMPLE_SIZE);
    qd_gradient_trainer gradient_trainer;
    qd_offspring_group offspring = {0};
    assert_fails(qd_gradient_trainer_init(&gradient_trainer, &r->context, &offspring, 1, &err),
                 QD_BAD_INPUT, "batches of at most 255 samples, not 625");
    qd_gradient_trainer_release(&gradient_trainer);
    rig_free(r);
}

static size_t little_memory(qd_backend *backend)
{
    return 128 << 20;
}

static void a_shortage_names_the_key_that_tasks_batches_on(void **state)
{
    rig *r = rig_with_wide_layer(100000);
    const qd_backend_ops *roomy = r->context.backend->ops;
    qd_backend_ops cramped = *roomy;
    cramped.available_bytes = little_memory;
    r->context.backend->ops = &cramped;
    qd_engine *engine = qd_engine_new(&r->context, 1, 1, &err);
    r->context.backend->ops = roomy;
    assert_fails(engine, QD_FAILED, "with dataloader.use_batch: true, the largest");
    rig_free(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_of_four_match_lone_cells),
        cmocka_unit_test(a_batch_that_would_overflow_is_refused),
        cmocka_unit_test(a_shortage_names_the_key_that_tasks_batches_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
