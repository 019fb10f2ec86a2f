#include "client/train/region_selection.h"
#include "client/train/step_rules.h"
#include "common/grid/region_plan.h"
#include "common/grid/selection_schedule.h"
#include "tests/support/check.h"

enum { CELLS = 3, SAMPLES = 606, RARE = 6 };

static qd_config config;

static qd_context context_on_a_ring(void)
{
    qd_config_release(&config);
    assert_ok(qd_config_load(
        &config,
        scratch_file("config.yml",
                     "grid: {topology: ring, size: 3, regions: clusters, shared_iterations: 2}\n"
                     "dataloader.batch_size: 50\ntrainer.params.score.period: 2"),
        NULL, 0, &err));
    return (qd_context){.config = &config, .grid = qd_grid_of(&config)};
}

/* How often the batches of that cell and iteration can draw each sample. */
static void count_listed(const qd_context *context, int cell, int iteration, int *counts)
{
    qd_batch_pick pick = qd_training_batch(context, cell, iteration, 0);
    const uint32_t *list = (const uint32_t *)context->list.indices.data;
    assert_int_equal(pick.share, 0);
    memset(counts, 0, SAMPLES * sizeof *counts);
    for (uint32_t i = 0; i < pick.length; i++)
        counts[list[pick.start + i]]++;
}

/* Sample i is in region i mod 3, and the first few are of a rare class. */
static void batches_keep_to_the_region_but_for_small_classes(void **state)
{
    int32_t cell_of[SAMPLES], labels[SAMPLES];
    int counts[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        cell_of[i] = i % CELLS;
        labels[i] = i < RARE;
    }
    double shares[] = {1 - (double)RARE / SAMPLES, (double)RARE / SAMPLES};
    qd_dataset data = {
        .samples.count = SAMPLES, .classes = 2, .class_shares = shares, .labels = (char *)labels};
    for (int conditional = 0; conditional < 2; conditional++) {
        qd_context context = context_on_a_ring();
        context.samples = data.samples;
        context.workload = qd_workload_of(&config, SAMPLES);
        assert_ok(qd_regions_init(&context.regions, cell_of, SAMPLES, CELLS, &err) &&
                  qd_sample_list_init(&context.list, &config, &data, conditional, &context.regions,
                                      &err));
        count_listed(&context, 1, 2, counts);
        for (int i = 0; i < SAMPLES; i++)
            assert_int_equal(counts[i], conditional && i < RARE ? 100 : 1);
        count_listed(&context, 1, 3, counts);
        for (int i = 0; i < SAMPLES; i++)
            assert_int_equal(counts[i], conditional && i < RARE ? 33 : i % CELLS == 1);
        /* 202 samples are 5 batches, and then comes a pass in another order. */
        qd_batch_pick first = qd_training_batch(&context, 1, 3, 0),
                      sixth = qd_training_batch(&context, 1, 3, 5);
        assert_true(conditional || (sixth.first == 0 && sixth.key.low != first.key.low));
        qd_sample_list_release(&context.list);
        qd_regions_release(&context.regions);
    }
}

typedef struct {
    double mean, deviation;
} gaussian;

static qd_moments *moments_of(gaussian g)
{
    qd_moments *moments = qd_moments_new(1, 0, &err);
    assert_ok(moments);
    *moments->count = 1000;
    *moments->sums = 1000 * g.mean;
    *moments->products = 1000 * (g.mean * g.mean + g.deviation * g.deviation);
    return moments;
}

/* Of cell 1, whose region is the standard normal. So an FID is mean^2 + (deviation - 1)^2. */
static int parent_among(int iteration, const gaussian *generators, const bool *sound)
{
    qd_context context = context_on_a_ring();
    qd_reference references[CELLS] = {0};
    qd_snapshot snapshots[CELLS], *near[CELLS];
    qd_parentage parentage;
    context.region_references = references;
    assert_ok(qd_reference_init(&references[1], moments_of((gaussian){0, 1}), &err));
    for (int i = 0; i < CELLS; i++) {
        snapshots[i] = (qd_snapshot){.cell = i, .moments = moments_of(generators[i])};
        near[i] = &snapshots[i];
    }
    assert_ok(qd_region_parentage(&context, iteration, near, sound, CELLS, 1, &parentage, &err));
    for (int i = 0; i < CELLS; i++) {
        assert_near(parentage.shares[i], i == parentage.leader, 0);
        free(snapshots[i].moments);
    }
    qd_reference_release(&references[1]);
    return parentage.leader;
}

static void only_a_cell_in_trouble_starts_from_a_neighbour(void **state)
{
    const bool all[] = {true, true, true};
    const gaussian behind[] = {{2, 1}, {3, 1}, {1, 1}}, apart[] = {{3, 1}, {0, 1}, {2, 1}};
    assert_int_equal(parent_among(5, apart, all), 1);
    assert_int_equal(parent_among(5, (gaussian[]){{1, 1}, {1.1, 1}, {1, 1}}, all), 1);
    assert_int_equal(parent_among(5, behind, all), 2);
    assert_int_equal(parent_among(5, behind, (bool[]){true, true, false}), 0);
    assert_int_equal(parent_among(6, behind, all), 1); /* iteration 5 has no regular score */
    assert_int_equal(parent_among(5, (gaussian[]){{3, 1}, {0, 0.1}, {4, 1}}, all), 0);
    assert_int_equal(parent_among(5, (gaussian[]){{0, 0.1}, {3, 0.1}, {0, 0.1}}, all), 1);
    assert_int_equal(parent_among(5, apart, (bool[]){true, false, true}), 2);
    assert_int_equal(parent_among(6, apart, (bool[]){true, false, true}), 0);
}

static qd_dataset fitted_to(const char *yaml, uint32_t count, int classes)
{
    static double shares[100];
    for (int i = 0; i < classes; i++)
        shares[i] = 1.0 / classes;
    qd_dataset data = {
        .shape = {1, 28, 28}, .samples.count = count, .classes = classes, .class_shares = shares};
    qd_config_release(&config);
    assert_ok(qd_config_load(&config, scratch_file("plan.yml", yaml),
                             (const char *[]){"trainer.params.score.period=1"}, 1, &err) &&
              qd_config_fit_to_data(&config, &data, &err));
    return data;
}

static qd_region_kind planned(const char *yaml, uint32_t count, int classes)
{
    qd_dataset data = fitted_to(yaml, count, classes);
    assert_ok(qd_regions_plan(&config, &data, classes, &err));
    return config.grid.regions;
}

static void auto_divides_only_large_sets_for_long_enough(void **state)
{
    assert_int_equal(planned("grid.size: 3\ntrainer.n_iterations: 20", 50000, 10),
                     QD_REGIONS_CLUSTERS);
    assert_true(qd_trains_as_one_gan(&config, 16) && qd_trains_on_region(&config, 17));
    for (int iteration = 1; iteration <= 20; iteration++)
        assert_false(qd_selects_at(&config, iteration));
    assert_near(qd_schedule_factor(&config, 16, 1e-3), 0.55, 1e-9);
    assert_near(qd_schedule_factor(&config, 20, 1e-3), 0.1, 1e-9);
    assert_int_equal(planned("grid: {size: 3, shared_start: race}", 50000, 10),
                     QD_REGIONS_CLUSTERS);
    assert_true(qd_selects_at(&config, config.grid.shared_iterations + 1));
    assert_false(
        qd_selects_at(&config, config.grid.shared_iterations + 1 + qd_choice_period(&config)));
    /* The diagonal cell hears of the winner only at the second choice. */
    assert_int_equal(planned("grid: {size: 2, shared_start: race}\ntrainer.n_iterations: "
                             "8\ntrainer.params: {race_iterations: 4, selection_period: 1}",
                             50000, 0),
                     QD_REGIONS_CLUSTERS);
    assert_int_equal(config.grid.shared_iterations, 5);
    assert_int_equal(
        planned("grid.size: 2\ntrainer.n_iterations: 20\ndataloader.n_batches: 250", 50000, 0),
        QD_REGIONS_CLUSTERS);
    assert_int_equal(
        planned("grid.size: 2\ntrainer.n_iterations: 20\ndataloader.n_batches: 249", 50000, 0),
        QD_REGIONS_AUTO);
    assert_int_equal(planned("grid.size: 3", 50000, 100), QD_REGIONS_AUTO);
    assert_int_equal(planned("grid.size: 1", 50000, 0), QD_REGIONS_AUTO);
    assert_int_equal(planned("grid.size: 2", 9000, 0), QD_REGIONS_AUTO);
    assert_int_equal(planned("grid.size: 6", 50000, 0), QD_REGIONS_AUTO);
    assert_int_equal(planned("grid.size: 2\ntrainer.n_iterations: 2", 50000, 0), QD_REGIONS_AUTO);
    assert_int_equal(planned("grid.size: 2\ntrainer.name: lipizzaner_gan", 50000, 0),
                     QD_REGIONS_AUTO);
}

static void a_size_that_the_clients_decide_gets_regions_too(void **state)
{
    qd_dataset data = fitted_to("grid.size: auto", 50000, 0);
    config.grid.size = 2;
    assert_ok(qd_regions_plan(&config, &data, false, &err));
    assert_int_equal(config.grid.regions, QD_REGIONS_CLUSTERS);
}

static void spare_cores_become_cells_as_far_as_regions_pay(void **state)
{
    static const char residual[] = "network.name: auto";
    static const char perceptron[] = "network.name: four_layer_perceptron";
    static const struct {
        const char *yaml;
        int samples, cores, cells;
    } cases[] = {
        {residual, 60000, 1, 4},
        {residual, 60000, 35, 4},
        {residual, 60000, 64, 16},
        {residual, 20000, 64, 9},
        {residual, 9000, 64, 0},
        {perceptron, 60000, 3, 0},
        {perceptron, 60000, 8, 4},
        {perceptron, 60000, 9, 9},
        {perceptron, 60000, 128, 25},
        {"grid.regions: none", 60000, 64, 0},
        {"grid.shared_start: race", 60000, 2, 0},
        {"trainer.name: lipizzaner_gan", 60000, 64, 0},
        {"trainer.n_iterations: 2", 60000, 64, 0},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        qd_dataset data = fitted_to(cases[i].yaml, cases[i].samples, 0);
        assert_int_equal(qd_local_cells(&config, &data, false, cases[i].cores), cases[i].cells);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_keep_to_the_region_but_for_small_classes),
        cmocka_unit_test(auto_divides_only_large_sets_for_long_enough),
        cmocka_unit_test(a_size_that_the_clients_decide_gets_regions_too),
        cmocka_unit_test(spare_cores_become_cells_as_far_as_regions_pay),
        cmocka_unit_test(only_a_cell_in_trouble_starts_from_a_neighbour),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    qd_config_release(&config);
    return failures;
}
