/* The YAML, the JSON and the reference that are written from the table. */
#include "tests/common/config/loading.h"

#define DIGEST "1234567890123456789012345678901234567890123456789012345678901e23"

/* Every setting that clients get, away from its default. */
#define FOR_CLIENTS                                                                                \
    "trainer: {name: lipizzaner_gan, n_iterations: 0,\n"                                           \
    "  mixture_generator_samples_mode: independent_probability,\n"                                 \
    "  params: {population_size: 3, tournament_size: 4, n_replacements: 2, replacement: always,\n" \
    "    default_adam_learning_rate: 5e-5, adam_betas: [0.1, 0.30000000000000004],\n"              \
    "    ema_decay: 0.9, alpha: 1e20, mutation_probability: 1,\n"                                  \
    "    discriminator_skip_each_nth_step: 0,\n"                                                   \
    "    fitness: {fitness_sample_size: 5, fitness_mode: best},\n"                                 \
    "    score: {enabled: false, score_sample_size: 6, period: 7}}}\n"                             \
    "dataloader: {use_batch: false, batch_size: 8, n_batches: 9, shuffle: false}\n"                \
    "network: {latent_size: 10}\n"                                                                 \
    "grid: {size: 11, topology: ring, radius: 0, synchronous: false}\n"                            \
    "master: {calculate_score: false, score_sample_size: 12}\n"                                    \
    "general.seed: 9223372036854775807\n"                                                          \
    "general.distribution.master_node.client_timeout_seconds: 13\n"

#define FOR_MASTER                                                                                 \
    "trainer.params.score: {features: my net.safetensors, sha256: " DIGEST "}\n"                   \
    "dataloader.path: /data\ndataloader.dataset_name: fashion_mnist\n"                             \
    "launcher: {type: local}\n"                                                                    \
    "general:\n"                                                                                   \
    "  output_dir: out\n"                                                                          \
    "  logging: {enabled: false, log_level: WARN, image_format: png}\n"                            \
    "  distribution:\n"                                                                            \
    "    auto_discover: true\n"                                                                    \
    "    client_nodes: [{address: 10.0.0.1, port: 1-2}, {address: 'no'}]\n"                        \
    "    discovery: {name: tasks.a, subnet: 10.0.0.0/24, port: 3-4, expected_clients: 5,\n"        \
    "                wait_seconds: 0}\n"

/* Consumes `other`. Loading zeroes the whole struct first, so its bytes compare. */
static void assert_config_is(qd_config *other)
{
    int nodes = config.distribution.client_node_count;
    assert_int_equal(other->distribution.client_node_count, nodes);
    assert_memory_equal(other->distribution.client_nodes, config.distribution.client_nodes,
                        nodes * sizeof(qd_client_node));
    qd_config_release(other);
    qd_config_release(&config);
    assert_memory_equal(other, &config, sizeof config);
}

/* Returns the YAML. */
static const char *assert_loads_back(void)
{
    qd_bytes yaml = {0};
    qd_config_write_yaml(&config, &yaml);
    assert_ok(qd_bytes_check(&yaml, &err));
    const char *path = scratch_file("written.yml", qd_bytes_text(&yaml));
    qd_bytes_release(&yaml);
    qd_config again;
    assert_ok(qd_config_load(&again, path, NULL, 0, &err));
    assert_config_is(&again);
    return file_text(path);
}

static void yaml_loads_back_equal(void **state)
{
    assert_ok(load(""));
    assert_memory_equal(assert_loads_back(), "format: 1\n", 10);
    assert_ok(load(FOR_CLIENTS FOR_MASTER));
    const char *yaml = assert_loads_back();
    /* Forms that other YAML readers would take for another type. */
    assert_contains(yaml, "default_adam_learning_rate: 5.0e-05\n");
    assert_contains(yaml, "sha256: \"" DIGEST "\"\n");
    assert_contains(yaml, "address: \"no\"\n");
}

static void any_path_survives_yaml(void **state)
{
    static const char *const paths[] = {
        "a: b #c",  "null",         "~",         "- x",
        " padded ", "it's \"so\"",  "C:\\data",  "!include",
        "*a",       "two\nlines\n", "\t\x7F",    "\xC2\x85\xE2\x80\xA8",
        "[{,",      "---",          "%s%n$HOME", "donn\xC3\xA9s \xF0\x9F\x99\x82"};
    for (size_t i = 0; i < QD_COUNT(paths); i++) {
        assert_ok(load(""));
        assert_ok(qd_path_format(&config.dataloader.path, &err, "%s", paths[i]));
        assert_ok(qd_path_format(&config.general.output_dir, &err, "%s%4000s", paths[i], "."));
        assert_loads_back();
    }
}

static void json_carries_what_clients_need_and_no_more(void **state)
{
    assert_ok(load(FOR_CLIENTS FOR_MASTER));
    cJSON *json = qd_config_to_json(&config);
    qd_config received;
    assert_ok(qd_config_from_json(&received, json, &err));
    cJSON_Delete(json);
    assert_ok(load(FOR_CLIENTS));
    assert_config_is(&received);
}

static bool receive(const char *text)
{
    cJSON *json = cJSON_Parse(text);
    qd_config_release(&config);
    bool ok = qd_config_from_json(&config, json, &err);
    cJSON_Delete(json);
    return ok;
}

static void json_is_checked_and_opens_no_file(void **state)
{
    assert_refused(receive("[]"), "expected an object");
    assert_refused(receive("not json"), "expected an object");
    assert_refused(receive("{\"grid.size\": 3}"), "grid.size: expected the value as a string");
    assert_refused(receive("{\"grid.radius\": \"9\"}"), "grid.radius: expected a whole number");
    assert_refused(receive("{\"grid.size\": \"65\"}"), "65 is more than 64");
    assert_refused(receive("{\"grid.size\": \"2\", \"grid.size\": \"3\"}"), "given twice");
    assert_refused(receive("{\"dataloader.path\": \"a\"}"), "not a client's setting");
    assert_refused(receive("{\"grid.size\": \"!include a.yml\"}"), "!include is not allowed");
}

static void the_committed_reference_is_current(void **state)
{
    qd_bytes reference = {0};
    qd_config_write_reference(&reference);
    bool current =
        strcmp(qd_bytes_text(&reference), file_text(QD_SOURCE_DIR "/docs/config.md")) == 0;
    qd_bytes_release(&reference);
    check(current, "run: build/bin/master --config-reference > docs/config.md");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(yaml_loads_back_equal),
        cmocka_unit_test(any_path_survives_yaml),
        cmocka_unit_test(json_carries_what_clients_need_and_no_more),
        cmocka_unit_test(json_is_checked_and_opens_no_file),
        cmocka_unit_test(the_committed_reference_is_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
