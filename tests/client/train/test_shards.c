/* A table's batch is trained in two halves, which must add up to the whole. */
#include "tests/client/train/colony.h"

#include "common/base/rng_keys.h"
#include "common/net/adam.h"
#include "kernels/layout.h"

enum { COUNT = 150, WIDTH = 3, MOST_WORDS = 256 };
static float data[COUNT * WIDTH];

/* Adam's first moment is an average of the steps' gradients. */
typedef struct {
    float gradients[QD_ROLE_COUNT][MOST_WORDS];
    double losses[QD_ROLE_COUNT];
} outcome;

/* Of numbers alone, which pass through the generator's head unchanged. */
static void make_table(rig *r)
{
    qd_dataset table = r->context.data;
    assert_ok(table.layout = qd_alloc(WIDTH, sizeof *table.layout, &err));
    for (int i = 0; i < WIDTH; i++)
        table.layout[i] = QD_FREE_VALUE;
    r->context.data = (qd_dataset){0};
    qd_context_release(&r->context);
    assert_ok(
        qd_context_init_with(&r->context, &r->config, table, (qd_regions){0}, &r->stop, &err));
    assert_non_null(qd_net_head(&r->context.nets[QD_GENERATOR]));
}

/* The generator all but ignores its noise, and nothing learns, so the noise cannot matter to the
 * discriminator. */
static outcome trained(const char *settings, bool concurrent, int threads)
{
    char yaml[1024];
    snprintf(yaml, sizeof yaml,
             "grid.size: 1\ntrainer.n_iterations: 1\ntrainer.params: {adam_betas: [0.5, 0.9], "
             "default_adam_learning_rate: 1e-12}\nnetwork.latent_size: 2\nnetwork.generator: "
             "[{type: linear, outputs: 3, init_std: 1e-12}]\n%s",
             settings);
    for (size_t i = 0; i < QD_COUNT(data); i++)
        data[i] = (float)qd_draw_unit((qd_key){7, 8}, i);
    colony c = {rig_new("cpu", yaml, (qd_shape){WIDTH, 1, 1}, data, COUNT)};
    make_table(c.rig);
    c.rig->context.backend->concurrent = concurrent;
    assert_ok(c.engine = qd_engine_new(&c.rig->context, 1, threads, &err));
    colony_advance(&c, 2);
    outcome o = {0};
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        const qd_net *net = &c.rig->context.nets[role];
        qd_span moment =
            qd_span_at(c.snapshots[0]->members[role][0]->state, QD_FIRST_MOMENT * net->words);
        assert_in_range(net->trained_words, 1, MOST_WORDS);
        assert_ok(c.rig->context.backend->ops->download(c.rig->context.backend, o.gradients[role],
                                                        moment, net->trained_words, &err));
        o.losses[role] = c.tasks[0].record.figures[QD_LOSS + role];
    }
    colony_release(&c);
    return o;
}

static double relative_difference(const float *a, const float *b)
{
    double squares = 0, size = 0;
    for (int i = 0; i < MOST_WORDS; i++) {
        squares += pow(a[i] - b[i], 2);
        size += pow(b[i], 2);
    }
    return sqrt(squares / size);
}

/* The last of the three batches wraps round the data within its first half. */
static void halves_give_the_losses_and_the_gradient_of_the_whole_batch(void **state)
{
    const char *settings = "dataloader.batch_size: 64\nnetwork.loss: relativistic\n"
                           "trainer.params.r1_weight: 1\ntrainer.params.r2_weight: 2\n"
                           "trainer.params.discriminator_skip_each_nth_step: 0\n"
                           "network.discriminator: [{type: linear, outputs: 5}, tanh, linear]";
    outcome whole = trained(settings, false, 1), halves = trained(settings, true, 1);
    assert_near(
        relative_difference(halves.gradients[QD_DISCRIMINATOR], whole.gradients[QD_DISCRIMINATOR]),
        0, 1e-5);
    /* The second half's noise shows that the batch was cut. */
    assert_true(relative_difference(halves.gradients[QD_GENERATOR], whole.gradients[QD_GENERATOR]) >
                0.01);
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        assert_near(halves.losses[role], whole.losses[role], 1e-5);
    for (int threads = 2; threads <= 5; threads += 3) {
        outcome shared = trained(settings, true, threads);
        assert_memory_equal(&shared, &halves, sizeof halves);
    }
}

#define LINEAR "network.loss: wasserstein\nnetwork.discriminator: [linear]\n"

/* The gradient of the generator's weights is then the mean of the noise, times a constant. */
static void each_half_has_noise_of_its_own(void **state)
{
    outcome first_half = trained(LINEAR "dataloader: {batch_size: 32, n_batches: 1}", true, 1);
    outcome both = trained(LINEAR "dataloader: {batch_size: 64, n_batches: 1}", true, 1);
    assert_true(relative_difference(both.gradients[QD_GENERATOR],
                                    first_half.gradients[QD_GENERATOR]) > 0.01);
}

static void batch_norm_sees_the_whole_batch(void **state)
{
    const char *settings =
        "dataloader.batch_size: 64\n"
        "network.discriminator: [{type: linear, outputs: 5}, batch_norm, linear]";
    outcome whole = trained(settings, false, 1), on_threads = trained(settings, true, 2);
    assert_memory_equal(&on_threads, &whole, sizeof whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(halves_give_the_losses_and_the_gradient_of_the_whole_batch),
        cmocka_unit_test(each_half_has_noise_of_its_own),
        cmocka_unit_test(batch_norm_sees_the_whole_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
