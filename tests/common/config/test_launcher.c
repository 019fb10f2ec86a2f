/* The launcher: and sweep: sections. */
#include "tests/common/config/loading.h"

#include "common/config/launcher.h"

static void times_and_sizes_are_read_as_people_write_them(void **state)
{
    static const struct {
        const char *text;
        int seconds, megabytes;
    } cases[] = {
        {"time=90m", 5400},         {"time=1h30m", 5400},        {"time=1.5 hours", 5400},
        {"time=01:30:00", 5400},    {"time=1-12:00:01", 129601}, {"time=2D", 172800},
        {"time=45 min", 2700},      {"time=1d 1s", 86401},       {"memory=512M", 0, 512},
        {"memory=16 GB", 0, 16384}, {"memory=1.5GiB", 0, 1536},  {"memory=1t", 0, 1 << 20},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        char override[64];
        snprintf(override, sizeof override, "launcher.%s", cases[i].text);
        assert_ok(set(override));
        assert_int_equal(config.launcher.time_seconds, cases[i].seconds);
        assert_int_equal(config.launcher.memory_mb, cases[i].megabytes);
    }
}

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"launcher.time=90", "a time such as"},
        {"launcher.time=1:30", "a time such as"},
        {"launcher.time=30m1h", "a time such as"},
        {"launcher.time=1,5h", "a time such as"},
        {"launcher.time=0s", "a time such as"},
        {"launcher.time=5 months", "a time such as"},
        {"launcher.memory=4096", "a size such as"},
        {"launcher.memory=1e3G", "a size such as"},
        {"launcher.hosts=[-oProxyCommand]", "HOST or USER@HOST"},
        {"launcher.hosts=a, b", "HOST or USER@HOST"},
        {"launcher.hosts=['a:22']", "launcher.ssh_command"},
        {"launcher.setup=[{echo a: b}]", "in quotes"},
        {"launcher.presets={a: {tme: 1h}}", "did you mean launcher.time"},
        {"launcher.presets={a: {gpus: many}}", "launcher.presets.a.gpus"},
        {"launcher.presets={a: {preset: a}}", "cannot hold another"},
        {"sweep.seeds=[1, 1]", "twice"},
        {"sweep.seeds=0", "a count from 1"},
        {"sweep.grid={grid.sise: [1]}", "did you mean grid.size"},
        {"sweep.grid={grid.size: 2}", "a list of values"},
        {"sweep.grid={grid.size: []}", "empty"},
        {"sweep.grid={grid.size: [2, big]}", "sweep.grid: grid.size: expected"},
        {"sweep.grid={general.seed: [1]}", "sweep.seeds"},
        {"sweep.grid={launcher.cpus: [1]}", "the same for all trials"},
        {"sweep.random={trainer.params.alpha: {loguniform: [1, 2]}}", "did you mean log_uniform"},
        {"sweep.random={trainer.params.alpha: {log_uniform: [0, 2]}}", "above 0"},
        {"sweep.random={trainer.params.alpha: {uniform: [2, 1]}}", "the lower"},
        {"sweep.random={network.loss: {uniform: [bceloss, mseloss]}}", "two numbers"},
        {"sweep.final={trainer.n_iterations: long}", "sweep.final: trainer.n_iterations"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++)
        assert_refused(set(cases[i][0]), cases[i][1]);
}

static const char example[] =
    "launcher:\n"
    "  type: slurm\n  cpus: 4\n  time: 1h\n  memory: 1536M\n  hosts: [a, me@b]\n"
    "  directives: --account=x\n"
    "  setup: |\n    module load 'a: b'\n    echo \"$X\" # c\n"
    "  preset: long\n"
    "  presets: {short: {partition: debug}, long: {time: 2d, setup: ['true', \"x, y\"]}}\n"
    "sweep:\n  seeds: [3, 1]\n  timeout: 90s\n  final: {trainer.n_iterations: 9}\n"
    "  grid: {trainer.params.adam_betas: [[0, 0.9], [.5, 1e-1]], dataloader.path: ['a, b', ~]}\n";

static void a_preset_replaces_only_its_own_keys(void **state)
{
    qd_launcher_settings settings;
    assert_ok(load(example));
    assert_string_equal(config.launcher.setup.text, "module load 'a: b'\necho \"$X\" # c\n");
    assert_ok(qd_launcher_resolve(&settings, &config, &err));
    assert_int_equal(settings.time_seconds, 2 * 86400);
    assert_int_equal(settings.cpus, 4);
    assert_string_equal(settings.partition, "");
    assert_string_equal(settings.setup.text, "true\nx, y\n");
    snprintf(config.launcher.preset, sizeof config.launcher.preset, "lng");
    assert_refused(qd_launcher_resolve(&settings, &config, &err), "which has short, long");
}

static void the_sections_load_back(void **state)
{
    qd_bytes first = {0}, second = {0};
    assert_ok(load(example));
    qd_config_write_yaml(&config, &first);
    assert_ok(load(qd_bytes_text(&first)));
    qd_config_write_yaml(&config, &second);
    assert_string_equal(first.data, second.data);
    assert_int_equal(config.launcher.time_seconds, 3600);
    assert_int_equal(config.launcher.memory_mb, 1536);
    assert_int_equal(config.sweep.timeout_seconds, 90);
    assert_string_equal(config.launcher.hosts.text, "a\nme@b\n");
    assert_string_equal(config.launcher.setup.text, "module load 'a: b'\necho \"$X\" # c\n");
    assert_string_equal(config.sweep.grid, "{trainer.params.adam_betas: [[0, 0.9], [.5, 1e-1]], "
                                           "dataloader.path: [\"a, b\", null]}");
    qd_bytes_release(&first);
    qd_bytes_release(&second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_and_sizes_are_read_as_people_write_them),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_preset_replaces_only_its_own_keys),
        cmocka_unit_test(the_sections_load_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
