/* An iteration's parts, against plain calculations. */
#include "tests/client/train/colony.h"

#include "client/train/fitness.h"
#include "client/train/step_rules.h"
#include "common/base/rng_keys.h"

enum { COUNT = 120, SIZE = 4 };
static float data[COUNT * SIZE];

static colony colony_with(const char *settings)
{
    for (int i = 0; i < COUNT * SIZE; i++)
        data[i] = (float)qd_draw_unit((qd_key){3, 4}, i);
    char yaml[1024];
    snprintf(
        yaml, sizeof yaml,
        "network: {width: 8, latent_size: 3}\ndataloader.batch_size: 20\ntrainer.n_iterations: 9\n"
        "trainer.params.fitness.fitness_sample_size: 50\n%s",
        settings);
    return colony_on(rig_new("cpu", yaml, (qd_shape){SIZE, 1, 1}, data, COUNT));
}

static qd_individual *fittest(const colony *c, int cell, qd_role role)
{
    return c->snapshots[cell]->members[role][0];
}

static float *weights_of(const colony *c, int cell, qd_role role)
{
    return rig_download(c->rig, fittest(c, cell, role)->state, c->rig->context.nets[role].words);
}

/* The perceptron in plain loops. */
static void run_plainly(const qd_net *net, const float *weights, double *values)
{
    for (const qd_layer *layer = net->layers; layer < net->layers + net->count; layer++) {
        double next[8] = {0};
        for (int out = 0; out < layer->out.channels; out++) {
            if (!qd_layer_is(&layer->spec, "linear")) {
                next[out] = qd_layer_is(&layer->spec, "tanh")
                                ? tanh(values[out])
                                : fmax(values[out], 0.2 * values[out]);
                continue;
            }
            next[out] = weights[layer->tensors[QD_BIAS].at + out];
            for (int in = 0; in < layer->in.channels; in++)
                next[out] +=
                    values[in] *
                    weights[layer->tensors[QD_WEIGHT].at + (size_t)out * layer->in.channels + in];
        }
        memcpy(values, next, sizeof next);
    }
}

static void check_fitness(bool paired)
{
    enum { PLAYERS = 3, SAMPLES = 50 };
    colony c = colony_with("grid: {size: 3, topology: ring}\nnetwork.loss: bceloss");
    colony_advance(&c, 2);
    const qd_context *context = &c.rig->context;
    qd_span spans[QD_ROLE_COUNT][PLAYERS];
    float *weights[QD_ROLE_COUNT][PLAYERS];
    double got[QD_ROLE_COUNT][PLAYERS], want[QD_ROLE_COUNT][PLAYERS] = {{0}};
    for (int i = 0; i < QD_ROLE_COUNT * PLAYERS; i++) {
        spans[i / PLAYERS][i % PLAYERS] = fittest(&c, i % PLAYERS, i / PLAYERS)->state;
        weights[i / PLAYERS][i % PLAYERS] = weights_of(&c, i % PLAYERS, i / PLAYERS);
    }
    qd_fitness_evaluator evaluator;
    const qd_population_view sides[] = {{PLAYERS, spans[0], got[0], paired},
                                        {PLAYERS, spans[1], got[1], paired}};
    assert_ok(
        qd_fitness_evaluator_init(&evaluator, context, 1, PLAYERS, &err) &&
        qd_fitness_evaluator_rate(&evaluator, 1, &(qd_eval_batch){{8, 9}}, SAMPLES, sides, &err));
    float *noise = rig_download(c.rig, evaluator.noise, (size_t)SAMPLES * 3);
    for (size_t i = 0; i < (size_t)SAMPLES * PLAYERS * PLAYERS; i++) {
        size_t row = i % SAMPLES, g = i / SAMPLES % PLAYERS, d = i / SAMPLES / PLAYERS;
        double fake[8] = {noise[3 * row], noise[3 * row + 1], noise[3 * row + 2]}, real[8] = {0};
        for (int value = 0; value < SIZE; value++)
            real[value] = data[row * SIZE + value];
        run_plainly(&context->nets[QD_GENERATOR], weights[QD_GENERATOR][g], fake);
        run_plainly(&context->nets[QD_DISCRIMINATOR], weights[QD_DISCRIMINATOR][d], fake);
        run_plainly(&context->nets[QD_DISCRIMINATOR], weights[QD_DISCRIMINATOR][d], real);
        double share = (paired ? g == d : 1.0 / PLAYERS) / SAMPLES;
        want[QD_GENERATOR][g] += share * log1p(exp(-*fake));
        want[QD_DISCRIMINATOR][d] += share * (log1p(exp(*fake)) + log1p(exp(-*real)));
    }
    for (int i = 0; i < QD_ROLE_COUNT * PLAYERS; i++) {
        assert_near(got[i / PLAYERS][i % PLAYERS], want[i / PLAYERS][i % PLAYERS], 1e-5);
        free(weights[i / PLAYERS][i % PLAYERS]);
    }
    free(noise);
    qd_fitness_evaluator_release(&evaluator);
    colony_release(&c);
}

static void fitness_is_the_mean_loss_against_every_opponent(void **state)
{
    check_fitness(false);
}

static void a_pair_is_rated_against_itself_alone(void **state)
{
    check_fitness(true);
}

static void distances_are_the_mean_over_pairs(void **state)
{
    colony c =
        colony_with("grid: {size: 3, topology: ring}\ntrainer.calculate_net_weights_dist: true");
    double want = 0;
    for (int cell = 0; cell < 3; cell++) {
        float *a = weights_of(&c, cell, QD_DISCRIMINATOR),
              *b = weights_of(&c, (cell + 1) % 3, QD_DISCRIMINATOR);
        double squares = 0;
        for (size_t i = 0; i < c.rig->context.nets[QD_DISCRIMINATOR].words; i++)
            squares += pow(a[i] - b[i], 2);
        want += sqrt(squares) / 3;
        free(a);
        free(b);
    }
    colony_advance(&c, 1);
    assert_true(want > 1);
    assert_near(c.tasks[1].record.figures[QD_DISTANCE + QD_DISCRIMINATOR], want, 1e-5);
    colony_release(&c);
}

static void a_broken_network_is_replaced_and_never_spreads(void **state)
{
    const char *const settings[] = {"grid.size: 2",
                                    "grid.size: 2\ntrainer.params.enable_selection: false"};
    for (size_t i = 0; i < QD_COUNT(settings); i++) {
        colony c = colony_with(settings[i]);
        qd_backend *backend = c.rig->context.backend;
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            backend->ops->upload(backend, fittest(&c, 0, role)->state, &(float){NAN}, 1);
        colony_advance(&c, 1);
        for (int k = 0; k < 4 * QD_ROLE_COUNT; k++) {
            float *weights = weights_of(&c, k / 2, k % 2);
            assert_true(isfinite(*weights));
            assert_true(c.tasks[k / 2].record.figures[QD_PARENT + k % 2] > 0);
            assert_true(isfinite(c.tasks[k / 2].record.figures[QD_LOSS + k % 2]));
            free(weights);
        }
        colony_release(&c);
    }
}

static void without_selection_cells_keep_their_own_but_meet_neighbours(void **state)
{
    colony near = colony_with("grid.size: 2\ntrainer.params.enable_selection: false");
    colony alone =
        colony_with("grid: {size: 2, radius: 0}\ntrainer.params.enable_selection: false");
    colony_advance(&near, 2);
    colony_advance(&alone, 2);
    for (int cell = 0; cell < 4; cell++) {
        assert_near(near.tasks[cell].record.figures[QD_PARENT], cell, 0);
        assert_int_equal(fittest(&near, cell, QD_GENERATOR)->hyperparameters.steps, 12);
        float *a = weights_of(&near, cell, QD_GENERATOR),
              *b = weights_of(&alone, cell, QD_GENERATOR);
        assert_true(*a < *b || *a > *b);
        free(a);
        free(b);
    }
    colony_release(&near);
    colony_release(&alone);
}

static void averaged_generators_get_statistics_of_their_own(void **state)
{
    enum { SAMPLES = 4000 };
    colony c =
        colony_with("grid.size: 1\ntrainer.params: {default_adam_learning_rate: 0.1, replacement: "
                    "always, population_size: 2, n_replacements: 2}\n"
                    "network.generator: [linear, batch_norm]\nnetwork.discriminator: [linear]");
    colony_advance(&c, 5);
    const qd_net *net = &c.rig->context.nets[QD_GENERATOR];
    float *samples = colony_samples(&c, 0, SAMPLES);
    float *shown =
        rig_download(c.rig, qd_individual_eval_weights(fittest(&c, 0, QD_GENERATOR)), net->words);
    for (int value = 0; value < SIZE; value++) {
        double scale = shown[net->layers[1].tensors[QD_WEIGHT].at + value],
               shift = shown[net->layers[1].tensors[QD_BIAS].at + value];
        double mean = 0, square = 0;
        for (int row = 0; row < SAMPLES; row++) {
            mean += (samples[row * SIZE + value] - shift) / scale / SAMPLES;
            square += pow((samples[row * SIZE + value] - shift) / scale, 2) / SAMPLES;
        }
        assert_near(mean, 0, 0.1);
        assert_near(square, 1, 0.12);
    }
    free(samples);
    free(shown);
    colony_release(&c);
}

/* Marks the samples that the cell is fed in one iteration, and counts the marks. */
static int feed(const colony *c, int cell, int iteration, bool *seen)
{
    const qd_context *context = &c->rig->context;
    int count = 0;
    for (int step = 0; step < context->workload.steps; step++) {
        qd_batch_pick pick = qd_training_batch(context, cell, iteration, step);
        for (int row = 0; row < context->workload.rows; row++)
            seen[qd_shuffled(pick.share_key,
                             qd_shuffled(pick.key, (pick.first + row) % pick.share, pick.share),
                             COUNT)] = true;
    }
    for (int i = 0; i < COUNT; i++)
        count += seen[i];
    return count;
}

static void a_dieting_cell_keeps_to_its_own_share(void **state)
{
    colony c = colony_with("grid.size: 2\ndataloader.sampling_ratio: 0.25");
    bool seen[COUNT] = {false};
    assert_int_equal(c.rig->context.workload.steps, 2);
    assert_int_equal(feed(&c, 0, 1, seen), 30);
    assert_int_equal(feed(&c, 0, 2, seen), 30);
    assert_in_range(feed(&c, 1, 1, seen), 45, 60);
    colony_release(&c);
}

static void the_critic_leads_as_in_the_wgan_paper(void **state)
{
    qd_config config = {.trainer.name = QD_TRAINER_LIPIZZANER_WGAN};
    qd_context context = {.config = &config, .workload.steps = 600};
    qd_update_schedule update_schedule = {0};
    const int expected[] = {6, 6, 6, 6, 1 + 100, 120, 120, 120, 15 + 1 + 85};
    for (int iteration = 1; iteration <= (int)QD_COUNT(expected); iteration++) {
        qd_update_schedule resumed = {0};
        qd_update_schedule_start(&resumed, &context, iteration);
        qd_update_schedule_start(&update_schedule, &context, iteration);
        int generator_steps = 0;
        for (int step = 0; step < 600; step++) {
            unsigned movers = qd_update_schedule_next(&update_schedule, &context);
            assert_int_equal(movers, qd_update_schedule_next(&resumed, &context));
            assert_true(movers >> QD_DISCRIMINATOR);
            generator_steps += (int)(movers & 1);
        }
        assert_int_equal(generator_steps, expected[iteration - 1]);
    }
}

static void schedules_pass_through_their_known_points(void **state)
{
    const double halfway[] = {[QD_CONSTANT] = 1,
                              [QD_LINEAR_DECAY] = 0.52,
                              [QD_COSINE_DECAY] = 0.52,
                              [QD_EXPONENTIAL_DECAY] = 0.2};
    for (int schedule = 0; schedule < (int)QD_COUNT(halfway); schedule++) {
        qd_config config = {
            .trainer = {.n_iterations = 10, .lr_schedule = schedule, .final_lr_factor = 0.04}};
        assert_near(qd_schedule_factor(&config, 0, 0.01), 1, 1e-12);
        assert_near(qd_schedule_factor(&config, 5, 0.01), halfway[schedule], 1e-12);
        assert_near(qd_schedule_factor(&config, 10, 0.01), schedule ? 0.04 : 1, 1e-12);
    }
}

static void mustangs_draws_each_loss_when_it_should(void **state)
{
    qd_config config = {.network.loss = QD_LOSS_MUSTANGS};
    int made[QD_MUSTANG_COUNT] = {0}, squared[2][QD_ROLE_COUNT] = {{0}};
    for (uint32_t i = 0; i < 300; i++) {
        made[qd_hyperparameters_first(&config, 0, (qd_key){i, 0}).loss_draw]++;
        for (int k = 0; k < 4; k++) {
            config.network.randomized = k / 2;
            qd_hyperparameters hyperparameters = {.loss_draw = QD_LOSS_MSE};
            squared[k / 2][k % 2] +=
                qd_training_loss(&config, k % 2, &hyperparameters, (qd_key){i, 1}).form ==
                QD_SQUARED_ERROR;
        }
    }
    for (int loss = 0; loss < QD_MUSTANG_COUNT; loss++)
        assert_in_range(made[loss], 70, 130);
    assert_int_equal(squared[QD_DRAW_AT_CREATION][QD_GENERATOR], 300);
    assert_int_equal(squared[QD_DRAW_ALWAYS][QD_DISCRIMINATOR], 300);
    assert_in_range(squared[QD_DRAW_ALWAYS][QD_GENERATOR], 70, 130);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fitness_is_the_mean_loss_against_every_opponent),
        cmocka_unit_test(a_pair_is_rated_against_itself_alone),
        cmocka_unit_test(distances_are_the_mean_over_pairs),
        cmocka_unit_test(a_broken_network_is_replaced_and_never_spreads),
        cmocka_unit_test(without_selection_cells_keep_their_own_but_meet_neighbours),
        cmocka_unit_test(averaged_generators_get_statistics_of_their_own),
        cmocka_unit_test(a_dieting_cell_keeps_to_its_own_share),
        cmocka_unit_test(the_critic_leads_as_in_the_wgan_paper),
        cmocka_unit_test(schedules_pass_through_their_known_points),
        cmocka_unit_test(mustangs_draws_each_loss_when_it_should),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
