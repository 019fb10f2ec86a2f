/* Defaults, values, overrides, and what is said about wrong ones. */
#include "tests/common/config/loading.h"

#include "common/config/keys.h"

#define PARAMS "trainer.params."
#define NODES "general.distribution.client_nodes"
#define DISCOVERY "general.distribution.discovery."

static void the_trainer_picks_the_defaults(void **state)
{
    assert_ok(load_path(NULL, NULL, 0));
    assert_string_equal(qd_trainer_name_text(config.trainer.name), "quadrille");
    assert_near(config.trainer.default_adam_learning_rate, 0.001, 0);
    assert_near(config.trainer.adam_betas[1], QD_AUTO_COUNT, 0);
    assert_near(config.trainer.ema_decay, 0.998, 0);
    assert_int_equal(config.network.loss, QD_LOSS_HINGE);
    assert_int_equal(config.trainer.selection, QD_SELECT_BY_SCORE);
    assert_int_equal(config.dataloader.dataset_name, QD_DATASET_FASHION_MNIST);
    assert_int_equal(config.general.image_format, QD_IMAGE_PNG);
    assert_int_equal(config.grid.size, 0);
    assert_int_equal(config.distribution.discovery.last_port, 5000);

    assert_ok(load("master: {score_sample_size: 77}\ntrainer: {name: lipizzaner_gan}"));
    assert_int_equal(config.master.score_sample_size, 77);
    assert_int_equal(config.trainer.n_iterations, 200);
    assert_near(config.trainer.default_adam_learning_rate, 0.0002, 0);
    assert_near(config.trainer.adam_betas[0], 0.5, 0);
    assert_near(config.trainer.ema_decay, 0, 0);
    assert_int_equal(config.network.loss, QD_LOSS_BCE);
    assert_int_equal(config.trainer.selection, QD_SELECT_BY_LOSS);
    assert_int_equal(config.trainer.replacement, QD_REPLACE_IF_BETTER);
    assert_near(config.trainer.mutation_probability, 0.5, 0);
    assert_int_equal(config.trainer.fitness_sample_size, 1000);
    assert_int_equal(config.dataloader.dataset_name, QD_DATASET_MNIST);
    assert_int_equal(config.general.image_format, QD_IMAGE_JPG);
}

static void values_are_read_as_people_write_them(void **state)
{
    assert_int_equal(setenv("HOME", "/home/ada", 1), 0);
    assert_ok(load("trainer:\n"
                   "  n_iterations: 1_000\n"
                   "  params: {alpha: 1e-4, fitness: {fitness_mode: worse}, "
                   "score: {features: RAW, period: 5.0}}\n"
                   "master: {score_sample_size: 5e4}\n"
                   "network: {name: mooc_net}\n"
                   "dataloader: {path: ~/data, dataset_name: MNIST}\n"
                   "launcher: {type: local}\n"
                   "general:\n"
                   "  seed: 9223372036854775807\n"
                   "  output_dir: 2024\n"
                   "  logging: {log_level: critical}\n"
                   "  distribution: {discovery: {subnet: 10.1.2.3/20, port: 6000 - 6002}}\n"));
    assert_int_equal(config.trainer.n_iterations, 1000);
    assert_near(config.trainer.alpha, 1e-4, 0);
    assert_int_equal(config.trainer.fitness_mode, QD_FITNESS_WORST);
    assert_string_equal(config.score.features.text, "raw");
    assert_int_equal(config.score.period, 5);
    assert_int_equal(config.master.score_sample_size, 50000);
    assert_string_equal(config.dataloader.path.text, "/home/ada/data");
    assert_int_equal(config.dataloader.dataset_name, QD_DATASET_MNIST);

    assert_true(config.general.seed == INT64_MAX);
    assert_string_equal(config.general.output_dir.text, "2024");
    assert_int_equal(config.general.log_level, QD_LOG_ERROR);
    assert_string_equal(config.distribution.discovery.subnet, "10.1.0.0/20");
    assert_int_equal(config.distribution.discovery.first_port, 6000);
    assert_int_equal(config.distribution.discovery.last_port, 6002);
}

static void client_nodes_have_defaults_and_ranges(void **state)
{
    assert_ok(set(NODES "=[{address: , port: 5000-5003}, {address: gpu-7.lab}]"));
    const qd_client_node *nodes = config.distribution.client_nodes;
    assert_int_equal(config.distribution.client_node_count, 2);
    assert_string_equal(nodes[0].address, "127.0.0.1");
    assert_int_equal(nodes[0].last_port, 5003);
    assert_string_equal(nodes[1].address, "gpu-7.lab");
    assert_int_equal(nodes[1].first_port, 5000);
    assert_int_equal(nodes[1].last_port, 5000);
    assert_refused(load(NODES ":\n- port: 1\n- address: a\n  prot: 2\n"),
                   "a.yml:4: " NODES "[1].prot: unknown key; did you mean port?");
}

static void later_overrides_win_and_empty_ones_reset(void **state)
{
    const char *path = scratch_file("b.yml", "trainer: {name: backprop, n_iterations: 3}\n"
                                             "grid: {size: 4, radius: 2}\n"
                                             "dataloader: {batch_size: 7, shuffle: false}\n");
    const char *const overrides[] = {"trainer.name=lipizzaner_gan",
                                     "grid.size=5",
                                     "grid={size: 6}",
                                     "trainer.n_iterations=",
                                     "dataloader=",
                                     "dataloader.path = a=b c",
                                     "trainer.params.adam_betas=[0.25, 0.75]"};
    assert_ok(load_path(path, overrides, QD_COUNT(overrides)));
    assert_int_equal(config.trainer.n_iterations, 200);
    assert_int_equal(config.grid.size, 6);
    assert_int_equal(config.grid.radius, 2);
    assert_int_equal(config.dataloader.batch_size, 100);
    assert_true(config.dataloader.shuffle);
    assert_string_equal(config.dataloader.path.text, "a=b c");
    assert_near(config.trainer.adam_betas[1], 0.75, 0);
}

static void assert_each_refused(const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_refused(set(cases[i][0]), cases[i][1]);
}

static void unknown_keys_get_the_nearest(void **state)
{
    static const char *const cases[][2] = {
        {"grid.side=3", "--set: grid.side: unknown key; did you mean grid.size?"},
        {"gird.size=3", "unknown key; did you mean grid.size?"},
        {"gird={size: 3}", "did you mean grid?"},
        {"trainer.batch_size=3", "in this section; did you mean dataloader.batch_size?"},
        {"radius=3", "did you mean grid.radius?"},
        {"trainer.populaton_size=3", "did you mean " PARAMS "population_size?"},
        {PARAMS "learning_rate=1", "did you mean " PARAMS "default_adam_learning_rate?"},
        {PARAMS "score_sample_size=9", "did you mean " PARAMS "score.score_sample_size?"},
        {PARAMS "r1=1", "did you mean " PARAMS "r1_weight?"},
        {"trainer.r2=1", "did you mean " PARAMS "r2_weight?"},
        {PARAMS "pop_size=1", "did you mean " PARAMS "population_size?"},
        {NODES ".0.port=1", NODES " is not a section"},
        {"trainer=3", "trainer: expected a section"},
        {"grid.size", "expected KEY=VALUE"},
        {"=3", "expected KEY=VALUE"},
    };
    assert_each_refused(cases, QD_COUNT(cases));
}

static void wrong_values_say_what_is_allowed(void **state)
{
    static const char *const cases[][2] = {
        {"grid.size=0", "grid.size: expected auto or a whole number from 1 to 4096, found \"0\""},
        {"grid.size=2.5", "found \"2.5\""},
        {"grid.size=3x3", "found \"3x3\""},
        {"grid.size=[3, 3]", "found a list of 2"},
        {"grid.size=[", "--set: grid.size: not valid YAML"},
        {"grid.size=010", "octal"},
        {"grid.radius=5", "from 0 to 4"},
        {"grid.synchronous=maybe", "expected true or false"},
        {"grid.topology=rign", "did you mean ring? Allowed: torus or ring"},
        {"general.seed=-1", "from 0 to 2^63-1"},
        {"general.seed=9223372036854775808", "from 0 to 2^63-1"},
        {"general.num_workers=many", "expected a whole number"},
        {"master.score_sample_size=1", "from 2 to"},
        {"dataloader.sha256=abc", "64 hexadecimal digits"},
        {"dataloader.path={a: b}", "expected a path, found a mapping"},
        {PARAMS "alpha=nan", "expected a number"},
        {PARAMS "alpha=1e99", "expected a number"},
        {PARAMS "mutation_probability=0,5", "found \"0,5\""},
        {PARAMS "ema_decay=1", "from 0 to 0.999999"},
        {PARAMS "adam_betas=0.5", "auto or a list of two numbers"},
        {PARAMS "adam_betas=[-1, -1]", "found \"-1\""},
        {PARAMS "adam_betas=[0, auto]", "found \"auto\""},
        {PARAMS "adam_betas=[0.5, 1]", "found \"1\""},
        {PARAMS "score.features=clasifier", "did you mean classifier?"},
        {DISCOVERY "subnet=10.0.0.0/15", "/16 or smaller"},
        {DISCOVERY "subnet=10.0.0.0", "an IPv4 subnet"},
        {DISCOVERY "subnet=10.0.256.0/24", "an IPv4 subnet"},
        {DISCOVERY "port=5003-5000", "a rising range"},
        {DISCOVERY "port=65536", "a port from 1 to 65535"},
        {DISCOVERY "port=1-65535", "at most 4096 ports"},
        {NODES "={address: a}", "expected a list"},
        {NODES "=[a:5000]", NODES "[0]: expected {address: HOST, port: PORT}"},
        {NODES "=[{address: 'a:5000'}]", "without a port"},
        {NODES "=[{address: 10.0.0.300}]", "IPv4 address"},
        {NODES "=[{port: 1-4096}, {port: 5000}]", "more than 4096 clients"},
    };
    assert_each_refused(cases, QD_COUNT(cases));
}

static void checks_across_keys_cite_both_places(void **state)
{
    assert_refused(load("trainer: {name: parallel_nes, params: {sigma: 0}}"), "sigma above 0");
    assert_refused(load("trainer:\n  params:\n    n_replacements: 3\n    population_size: 2\n"),
                   "a.yml:3: " PARAMS "n_replacements: 3 is more than");
    assert_contains(err.message, "a.yml:4");
    assert_refused(set("grid.size=65"), "when grid.topology is torus (the default)");
    assert_ok(set("grid={size: 4096, topology: ring}"));
}

static void switched_on_keys_without_effect_get_one_line(void **state)
{
    const char *log = scratch("log");
    assert_ok(qd_log_open_file(log, &err));
    assert_ok(load("master: {cuda: False}\n"
                   "general: {num_workers: 0, logging: {log_server: }, losswise: {enabled: no}}"));
    assert_ok(load("general: {num_workers: 4, logging: {log_level: ERROR}}"));
    assert_string_equal(file_text(log), "");

    assert_ok(load("\ngeneral: {losswise: {enabled: True, api_key: hunter2}}"));
    const char *said = file_text(log);
    assert_contains(said, "a.yml:2: general.losswise.enabled has no effect. Nothing is sent");
    assert_string_equal(strchr(said, '\n'), "\n");
    assert_null(strstr(said, "hunter2"));
}

static void the_table_is_consistent(void **state)
{
    for (const qd_setting *row = qd_settings; row < qd_settings + qd_setting_count; row++) {
        bool stored = row->role == QD_FOR_MASTER || row->role == QD_FOR_CLIENTS;
        check(qd_key_find(row->key) == row && !qd_key_is_section(row->key), "%s", row->key);
        check(stored == (row->size || row->codec), "%s: field", row->key);
        check((row->type == QD_TYPE_CHOICE) == (row->choices != NULL), "%s: choices", row->key);
        check(row->role != QD_FIXED || row->fallback, "%s: default", row->key);
        check(row->size != sizeof(int) || row->max <= INT_MAX, "%s: range", row->key);
        check(row->help, "%s: help", row->key);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_trainer_picks_the_defaults),
        cmocka_unit_test(values_are_read_as_people_write_them),
        cmocka_unit_test(client_nodes_have_defaults_and_ranges),
        cmocka_unit_test(later_overrides_win_and_empty_ones_reset),
        cmocka_unit_test(unknown_keys_get_the_nearest),
        cmocka_unit_test(wrong_values_say_what_is_allowed),
        cmocka_unit_test(checks_across_keys_cite_both_places),
        cmocka_unit_test(switched_on_keys_without_effect_get_one_line),
        cmocka_unit_test(the_table_is_consistent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
