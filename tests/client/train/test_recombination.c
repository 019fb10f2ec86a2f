#include "client/train/recombination.h"
#include "common/base/rng_keys.h"
#include "common/grid/selection_schedule.h"
#include "tests/client/train/colony.h"

static void assert_shares(qd_parentage got, int leader, const double *shares, int count)
{
    assert_int_equal(got.leader, leader);
    for (int i = 0; i < count; i++)
        assert_near(got.shares[i], shares[i], 1e-12);
}

static void the_leaders_relatives_share_by_their_cost(void **state)
{
    const double costs[] = {20, 11, 10, 10, NAN};
    for (int own = 0; own < 5; own++)
        assert_shares(qd_parentage_of(costs, (int[]){7, 1, 7, 7, 7}, 5, own), 2,
                      (double[]){1.0 / 33, 0, 16.0 / 33, 16.0 / 33, 0}, 5);
}

static void strangers_are_never_averaged(void **state)
{
    assert_shares(qd_parentage_of((double[]){5, 4.9, 5}, (int[]){0, 1, 0}, 3, 0), 1,
                  (double[]){0, 1, 0}, 3);
}

static void without_any_cost_a_cell_goes_on_alone(void **state)
{
    assert_shares(qd_parentage_of((double[]){NAN, NAN, INFINITY}, (int[]){0, 0, 0}, 3, 1), 1,
                  (double[]){0, 1, 0}, 3);
}

static qd_config config;

static void load(const char *yaml)
{
    qd_config_release(&config);
    assert_ok(qd_config_load(&config, scratch_file("config.yml", yaml), NULL, 0, &err));
}

/* A letter for each of the iterations 1 to 12: S if it starts with a choice. */
static void assert_choices(const char *params, const char *expected)
{
    char yaml[256], got[13] = "";
    snprintf(yaml, sizeof yaml, "trainer: {n_iterations: 11, params: {%s}}", params);
    load(yaml);
    for (int iteration = 1; iteration <= 12; iteration++)
        got[iteration - 1] = qd_selects_at(&config, iteration) ? 'S' : '.';
    assert_string_equal(got, expected);
}

static void choices_follow_the_race_and_the_regular_scores(void **state)
{
    assert_choices("race_iterations: 4, selection_period: 1, score.period: 1", "....SSSSSSSS");
    assert_choices("race_iterations: 0, selection_period: 1, score.period: 1", ".SSSSSSSSSSS");
    assert_choices("race_iterations: 4, selection_period: 1, score.period: 3", "......S..S..");
    assert_choices("race_iterations: 1, selection_period: 3, score.period: 2", "....S...S...");
    assert_choices("race_iterations: 1, selection_period: 0, score.period: 1", "............");
    assert_choices("race_iterations: 9, selection_period: 2, selection: loss", ".S.S.S.S.S.S");
}

/* Four relatives at equal cost, as the cell at place 1 sees them in iteration 9. */
static qd_parentage parentage_with(const char *params, const int *iterations, const bool *sound)
{
    char yaml[256];
    qd_snapshot snapshots[4], *neighbourhood[4];
    snprintf(yaml, sizeof yaml,
             "grid.size: 2\ntrainer.params: {selection_period: 2, score.period: 1, %s}", params);
    load(yaml);
    for (int i = 0; i < 4; i++) {
        snapshots[i] = (qd_snapshot){.iteration = iterations[i], .cost = 3};
        neighbourhood[i] = &snapshots[i];
    }
    return qd_parentage_among(&config, 9, neighbourhood, sound, 4, 1);
}

static void broken_pairs_and_those_far_behind_take_no_part(void **state)
{
    assert_shares(parentage_with("race_iterations: 8", (int[]){5, 8, 6, 20},
                                 (bool[]){true, true, true, false}),
                  1, (double[]){0, 0.5, 0.5, 0}, 4);
}

static void in_the_race_only_a_broken_pair_gives_way(void **state)
{
    const int level[] = {8, 8, 8, 8};
    assert_shares(parentage_with("race_iterations: 9", level, (bool[]){true, true, true, true}), 1,
                  (double[]){0, 1, 0, 0}, 4);
    assert_shares(parentage_with("race_iterations: 9", level, (bool[]){false, false, true, true}),
                  2, (double[]){0, 0, 1, 0}, 4);
}

static void a_higher_rate_than_the_configured_one_needs_a_clear_lead(void **state)
{
    const double costs_of_the_higher[] = {2.1, 1.9};
    load(
        "grid.size: 2\ntrainer.params: {selection_period: 2, score.period: 1, race_iterations: 8}");
    for (int clear = 0; clear < 2; clear++) {
        qd_snapshot snapshots[3], *neighbourhood[3];
        const double costs[] = {3, 3.1, costs_of_the_higher[clear]};
        for (int i = 0; i < 3; i++) {
            snapshots[i] = (qd_snapshot){.iteration = 8, .cost = costs[i], .founder = i};
            neighbourhood[i] = &snapshots[i];
        }
        assert_true(qd_first_learning_rate(&config, 2) > qd_first_learning_rate(&config, 0));
        assert_int_equal(
            qd_parentage_among(&config, 9, neighbourhood, (bool[]){true, true, true}, 3, 1).leader,
            clear ? 2 : 0);
    }
}

/* Three cells after two iterations, with buffers in both networks. */
static colony trained_ring(void)
{
    static float data[40 * 4];
    for (size_t i = 0; i < QD_COUNT(data); i++)
        data[i] = (float)qd_draw_unit((qd_key){3, 4}, i);
    colony c = colony_on(
        rig_new("cpu",
                "grid: {size: 3, topology: ring}\ndataloader.batch_size: 10\n"
                "trainer: {n_iterations: 2, params.enable_selection: false}\n"
                "network: {name: custom, latent_size: 3,\n"
                "  generator: [{type: linear, outputs: 5}, batch_norm, relu, linear],\n"
                "  discriminator: [{type: linear, outputs: 5, spectral_norm: true}, relu, linear]}",
                (qd_shape){4, 1, 1}, data, 40));
    colony_advance(&c, 2);
    return c;
}

static void moments_and_averages_are_mixed_but_buffers_are_the_leaders(void **state)
{
    const qd_parentage parentage = {1, {0.125, 0.5, 0.375}};
    colony c = trained_ring();
    qd_context *context = &c.rig->context;
    qd_arena arena = {.backend = context->backend};
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        const qd_net *net = &context->nets[role];
        size_t words = context->pool[role].state_words;
        qd_span child = qd_arena_take(&arena, 1, words), factors = qd_arena_take(&arena, 1, 3);
        assert_ok(qd_arena_check(&arena, &err));
        assert_true(net->trained_words < net->words);
        float *parents[3];
        for (int i = 0; i < 3; i++)
            parents[i] = rig_download(c.rig, c.snapshots[i]->members[role][0]->state, words);
        context->backend->ops->upload(context->backend, child, parents[1], words);
        qd_recombine(context, role, child, c.snapshots, 3, &parentage, factors);
        float *got = rig_download(c.rig, child, words);
        for (size_t k = 0; k < words; k++) {
            double mean = 0.125 * parents[0][k] + 0.5 * parents[1][k] + 0.375 * parents[2][k];
            assert_near(got[k], k % net->words < net->trained_words ? mean : parents[1][k], 1e-6);
        }
        free(got);
        for (int i = 0; i < 3; i++)
            free(parents[i]);
    }
    qd_arena_release(&arena);
    colony_release(&c);
}

static qd_snapshot *sent(colony *c, int founder, double cost)
{
    qd_bytes bytes = {0};
    c->snapshots[0]->founder = founder;
    c->snapshots[0]->cost = cost;
    assert_ok(qd_snapshot_encode(c->snapshots[0], false, &bytes, &err));
    qd_snapshot *received = qd_snapshot_decode(&c->rig->context, 0, &bytes, &err);
    qd_bytes_release(&bytes);
    return received;
}

static void founder_and_cost_arrive_exactly_or_are_refused(void **state)
{
    colony c = trained_ring();
    qd_snapshot *received = sent(&c, 2, 0.1 + 0.2);
    assert_ok(received);
    assert_int_equal(received->founder, 2);
    assert_near(received->cost, 0.1 + 0.2, 0);
    qd_snapshot_drop(received);
    assert_fails(sent(&c, 3, 1), QD_BAD_INPUT, "founder");
    assert_fails(sent(&c, 0, 0), QD_BAD_INPUT, "cost");
    colony_release(&c);
}

#define RATE "trainer.params.default_adam_learning_rate: 1\n"

static void only_cells_that_will_compete_start_on_a_ladder(void **state)
{
    static const double ladder[] = {1, 0.5, 2, 0.25, 4, 0.125, 8, 0.0625, 16, 1, 0.5};
    static const char *const level[] = {
        RATE "grid: {size: 4, radius: 0}",
        RATE "grid.size: 4\ntrainer.name: lipizzaner_gan",
        RATE "grid.size: 4\ntrainer.params.lr_spread: 1",
        RATE "grid.size: 4\ntrainer.params.selection: loss",
        RATE "grid.size: 4\ntrainer.params.selection_period: 0",
        RATE "grid.size: 4\ntrainer.params.enable_selection: false",
        RATE "grid.size: 4\ntrainer.params.population_size: 2",
        RATE "grid.size: 4\ntrainer.params.score.enabled: false",
    };
    load(RATE "grid.size: 4");
    for (int cell = 0; cell < (int)QD_COUNT(ladder); cell++)
        assert_near(qd_first_learning_rate(&config, cell), ladder[cell], 0);
    for (size_t i = 0; i < QD_COUNT(level); i++) {
        load(level[i]);
        check(qd_first_learning_rate(&config, 8) == 1, "a ladder with\n%s", level[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_leaders_relatives_share_by_their_cost),
        cmocka_unit_test(strangers_are_never_averaged),
        cmocka_unit_test(without_any_cost_a_cell_goes_on_alone),
        cmocka_unit_test(choices_follow_the_race_and_the_regular_scores),
        cmocka_unit_test(broken_pairs_and_those_far_behind_take_no_part),
        cmocka_unit_test(in_the_race_only_a_broken_pair_gives_way),
        cmocka_unit_test(a_higher_rate_than_the_configured_one_needs_a_clear_lead),
        cmocka_unit_test(moments_and_averages_are_mixed_but_buffers_are_the_leaders),
        cmocka_unit_test(founder_and_cost_arrive_exactly_or_are_refused),
        cmocka_unit_test(only_cells_that_will_compete_start_on_a_ladder),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    qd_config_release(&config);
    return failed;
}
