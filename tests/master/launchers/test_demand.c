/* tests/clusters/condor.sh has HTCondor enforce the estimate on real runs. */
#include "tests/support/programs.h"

#include "client/train/memory_plan.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/launchers/demand.h"

enum { MB = 1 << 20, SAMPLES = 20000 };

static const qd_shape digits = {1, 28, 28}, faces = {3, 64, 64}, row = {300, 1, 1},
                      series = {1, 200, 8, true};

static qd_dataset data_of(qd_shape shape)
{
    return (qd_dataset){.shape = shape,
                        .samples = {.count = SAMPLES, .size = qd_shape_size(shape)}};
}

static qd_config config_of(const char *text, qd_shape shape)
{
    qd_config config = {0};
    assert_ok(qd_config_load(&config, scratch_file("a.yml", text), NULL, 0, &err));
    qd_dataset data = data_of(shape);
    assert_ok(qd_config_fit_to_data(&config, &data, &err));
    return config;
}

static qd_demand demand_of(const char *text, qd_job_size job, qd_dataset data)
{
    qd_demand demand = {0};
    qd_config config = config_of(text, data.shape);
    job.cells = qd_grid_of(&config).cells;
    assert_ok(qd_demand_raise(&demand, &config, job, &data, &err));
    qd_config_release(&config);
    return demand;
}

/* What a lone client must have to spare, or it refuses the run. */
static double planned_mb(const char *text, qd_shape shape)
{
    qd_context context;
    qd_config config = config_of(text, shape);
    qd_dataset data = data_of(shape);
    qd_backend *backend = data.backend = qd_cpu_open(&err);
    config.score.enabled = false;
    assert_ok(qd_context_init_with(&context, &config, data, (qd_regions){0}, NULL, &err));
    qd_memory_plan need = qd_memory_plan_of(&context, context.grid.cells, context.workload.rows);
    qd_context_release(&context);
    qd_device_close(backend);
    qd_config_release(&config);
    return (double)(need.fixed + need.workspace + need.group_cell) * 8 / 7 / MB;
}

static void it_covers_the_clients_own_plan_without_much_waste(void **state)
{
    const struct {
        qd_shape shape;
        const char *config;
    } cases[] = {
        {digits, "grid: {size: 2}"},
        {digits, "{grid: {size: 12}, network: {name: four_layer_perceptron}}"},
        {digits, "{grid: {size: 1}, dataloader: {use_batch: false}}"},
        {digits, "{grid: {size: 5, radius: 2}, trainer: {params: {population_size: 4}}}"},
        {digits, "{grid: {size: 2}, trainer: {params: {fitness: {fitness_sample_size: 10000}}}}"},
        {digits, "{grid: {size: 2}, trainer: {name: parallel_nes, params: {population_size: 64}}}"},
        {digits, "{grid: {size: 2}, trainer: {name: parallel_ea, params: {population_size: 50}}}"},
        {faces, "grid: {size: 3}"},
        {faces, "{grid: {size: 1}, dataloader: {batch_size: 2048}}"},
        {faces,
         "{grid: {size: 1}, dataloader: {batch_size: 2048}, trainer: {name: lipizzaner_wgan}}"},
        {faces, "{grid: {size: 2}, network: {name: convolutional}}"},
        {row, "{grid: {size: 4}, network: {width: 2048}}"},
        {series, "{grid: {size: 2}, dataloader: {batch_size: 1024}}"},
        {series, "{grid: {size: 2}, dataloader: {batch_size: 1024}, network: {name: rnn}}"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        const qd_job_size lone = {.clients = 1, .threads = 1};
        double planned = planned_mb(cases[i].config, cases[i].shape);
        int asked = demand_of(cases[i].config, lone, data_of(cases[i].shape)).memory_mb;
        if (!(asked >= planned + 128 && asked <= 4 * planned + 512))
            fail_msg("%s: %d MB for a plan of %.0f MB\n", cases[i].config, asked, planned);
    }
}

static void it_grows_with_the_data_the_job_and_the_largest_stage(void **state)
{
    const char *grid = "grid: {size: 12}";
    qd_dataset data = data_of(faces);
    qd_job_size job = {.clients = 144, .threads = 1};
    qd_demand client = demand_of(grid, job, data);

    data.blob.size = (size_t)9000 * MB;
    qd_demand more = demand_of(grid, job, data);
    assert_int_equal(more.memory_mb, client.memory_mb + 9000);
    assert_int_equal(more.disk_mb, client.disk_mb + 9000);

    data.blob.size = 0;
    assert_int_equal(
        demand_of(
            "{grid: {size: 12}, stages: [{iterations: 1}, {iterations: 1, batch_size: 9000}]}", job,
            data)
            .memory_mb,
        demand_of("{grid: {size: 12}, dataloader: {batch_size: 9000}}", job, data).memory_mb);

    job.clients = 1;
    int lone = demand_of(grid, job, data).memory_mb;
    assert_true(lone > 2 * client.memory_mb);
    job.whole_run = true;
    assert_true(demand_of(grid, job, data).memory_mb > lone);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_covers_the_clients_own_plan_without_much_waste),
        cmocka_unit_test(it_grows_with_the_data_the_job_and_the_largest_stage),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
