/* Whole runs with the test double as the GPU. None of this is a result from a GPU. */
#include "tests/support/programs.h"

#include "common/formats/safetensors.h"
#include "common/gpu/first_use.h"

#include <stdio.h>
#include <unistd.h>

#define SET(setting) "--set", setting
#define SMALL_PERCEPTRON SET("network={name: four_layer_perceptron, width: 32, latent_size: 8}")
#define LEARNING_RATE 0.001

static int use_double(void **state)
{
    unsetenv("QUADRILLE_DOUBLE_MEMORY");
    unsetenv("QUADRILLE_DOUBLE_DEVICES");
    return setenv("QUADRILLE_CUDA_PLUGIN", DOUBLE_PLUGIN, 1);
}

/* The first-use check would count among a run's launches, and needs more than the least memory. */
static int trust_two_devices(void **state)
{
    int failed = isolate(state) || use_double(state) || setenv("QUADRILLE_DOUBLE_DEVICES", "2", 1);
    qd_first_use_record(0, true);
    qd_first_use_record(1, true);
    return failed;
}

static void limit_memory(double bytes)
{
    char text[32];
    snprintf(text, sizeof text, "%.0f", bytes);
    setenv("QUADRILLE_DOUBLE_MEMORY", text, 1);
}

/* The sum of a count over the clients of a run. */
static double counted(const char *out, const char *name)
{
    double sum = 0;
    for (const char *line = file_text(scratch("%s.report", out)); *line;
         line = strchr(line, '\n') + 1) {
        cJSON *json = qd_json_parse(line, strcspn(line, "\n"), &err);
        assert_ok(json);
        if (strcmp(qd_json_text(json, "program"), "client") == 0)
            sum += qd_json_number(json, name);
        cJSON_Delete(json);
    }
    return sum;
}

/* `args` come last, and so override these. */
static program run_on(const char *device, int status, const char *out, const char *const *args)
{
    const char *all[64] = {"--device",
                           device,
                           SET("trainer.n_iterations=2"),
                           SET("trainer.strict_fp32=true"),
                           SET("trainer.params.default_adam_learning_rate=0.001"),
                           SET("trainer.params.score.features=raw"),
                           SET("trainer.params.score.period=2"),
                           SET("network.loss=bceloss")};
    for (size_t at = 14; *args; args++, at++) {
        check(at + 1 < QD_COUNT(all), "too many arguments");
        all[at] = *args;
    }
    setenv("QUADRILLE_DOUBLE_REPORT", scratch("%s.report", out), 1);
    return run_master(status, out, all);
}

static void run_on_double(const char *out, const char *const *args)
{
    run_on("auto", 0, out, args);
    assert_true(counted(out, "launches") > 0);
    assert_near(counted(out, "rejections"), 0, 0);
    assert_near(counted(out, "intrusions"), 0, 0);
    assert_near(counted(out, "objects"), 0, 0);
}

/* The share of a saved network's values that agree to a fiftieth of one of Adam's steps. */
static double agreement(const char *out, const char *other_out, const char *name)
{
    qd_mapping maps[2];
    qd_tensors files[2];
    for (int i = 0; i < 2; i++)
        assert_ok(qd_file_map(&maps[i], scratch("%s/%s", i ? other_out : out, name), &err) &&
                  qd_tensors_parse(&files[i], maps[i].data, maps[i].size, &err));
    assert_int_equal(files[0].size, files[1].size);
    size_t count = files[0].size / sizeof(float), agreeing = 0;
    for (size_t i = 0; i < count; i++) {
        float one, other;
        memcpy(&one, files[0].data + 4 * i, sizeof one);
        memcpy(&other, files[1].data + 4 * i, sizeof other);
        agreeing += fabsf(one - other) <= LEARNING_RATE / 50;
    }
    for (int i = 0; i < 2; i++) {
        qd_tensors_release(&files[i]);
        qd_mapping_release(&maps[i]);
    }
    return (double)agreeing / (double)count;
}

static double least_agreement(const char *out, const char *other_out)
{
    double least = 1;
    for (int i = 0; i < 8; i++) {
        char name[80];
        snprintf(name, sizeof name, "cell-%d-%d/%s-%d-%d.safetensors", i / 4, i / 2 % 2,
                 i % 2 ? "generator" : "discriminator", i / 4, i / 2 % 2);
        least = QD_MIN(least, agreement(out, other_out, name));
    }
    return least;
}

/* The first columns of metrics.csv after the iteration and cell are the losses and fitnesses. */
static void assert_same_figures(const char *out, const char *other_out, double tolerance)
{
    const char *one = file_text(scratch("%s/metrics.csv", out));
    const char *other = file_text(scratch("%s/metrics.csv", other_out));
    for (int row = 0; row < 2 * 4; row++) {
        one = strstr(strchr(one, '\n'), ",cell-");
        other = strstr(strchr(other, '\n'), ",cell-");
        check(one && other, "metrics.csv has only %d rows", row);
        for (int column = 0; column < 4; column++) {
            one = strchr(one + 1, ',');
            other = strchr(other + 1, ',');
            check(one[1] != ',', "a figure is missing");
            assert_near(strtod(one + 1, NULL), strtod(other + 1, NULL), tolerance);
        }
    }
}

/* Not all weights: Adam takes whole steps even where a gradient is only rounding error. */
static void assert_same_training(const char *out, const char *other_out)
{
    assert_same_figures(out, other_out, 1e-3);
    double share = least_agreement(out, other_out);
    check(share >= 0.98, "only %g of a network's weights agree", share);
}

static void assert_matches_cpu(const char *name, const char *const *args)
{
    char on_cpu[64];
    snprintf(on_cpu, sizeof on_cpu, "%s-on-cpu", name);
    run_on("cpu", 0, on_cpu, args);
    run_on_double(name, args);
    assert_same_training(name, on_cpu);
}

static void a_perceptron_trains_as_on_the_cpu(void **state)
{
    assert_matches_cpu("dense", ARGS(SMALL_PERCEPTRON));
    run_on_double("tf32", ARGS(SMALL_PERCEPTRON, SET("trainer.strict_fp32=false")));
    assert_same_figures("tf32", "dense", 0.03);
    assert_false(same_networks("tf32", "dense", 2));

    /* The comparison can fail: one batch less shows. */
    run_on_double("shorter", ARGS(SMALL_PERCEPTRON, SET("dataloader.n_batches=3")));
    assert_true(least_agreement("shorter", "dense") < 0.5);
}

static void a_dcgan_trains_as_on_the_cpu(void **state)
{
    assert_matches_cpu("dcgan", ARGS(SET("dataloader.batch_size=20"), SET("dataloader.n_batches=5"),
                                     SET("network={latent_size: 8, generator: ["
                                         "{type: reshape, shape: [8, 1, 1]},"
                                         "{type: transposed_convolution, outputs: 8, kernel: 2,"
                                         " bias: false}, batch_norm, relu, upsample,"
                                         "{type: transposed_convolution, outputs: 1, kernel: 4,"
                                         " stride: 2, padding: 1}, tanh], discriminator: ["
                                         "{type: convolution, outputs: 4, kernel: 3, padding: 1,"
                                         " spectral_norm: true}, gelu, max_pool,"
                                         "{type: convolution, outputs: 8, kernel: 4, stride: 2,"
                                         " padding: 1, bias: false}, batch_norm, leaky_relu,"
                                         "dropout, {type: convolution, outputs: 1, kernel: 2}]}")));
}

static void an_lstm_trains_as_on_the_cpu(void **state)
{
    assert_matches_cpu("lstm", ARGS(SET("dataloader.batch_size=21"), SET("dataloader.n_batches=5"),
                                    SET("network={latent_size: 5, generator: ["
                                        "{type: repeat, steps: 8}, {type: lstm, outputs: 7},"
                                        "{type: linear, outputs: 8}, tanh,"
                                        "{type: reshape, shape: [1, 8, 8]}], discriminator: ["
                                        "{type: reshape, shape: [8, 8]}, {type: lstm, outputs: 7},"
                                        "last_step, {type: linear, outputs: 1}]}")));
}

/* Each of these changes from step to step, and so would go wrong if a graph froze it. */
static void the_options_of_a_step_survive_its_recording(void **state)
{
    assert_matches_cpu(
        "options",
        ARGS(SMALL_PERCEPTRON, SET("network.loss=mustangs"), SET("network.randomized=always"),
             SET("dataloader.flip=true"), SET("dataloader.sampling_ratio=0.7"),
             SET("dataloader.batch_size=30"), SET("trainer.calculate_net_weights_dist=true"),
             SET("trainer.params.population_size=2"), SET("trainer.params.lr_schedule=cosine"),
             SET("trainer.params.max_gradient_norm=0.1"), SET("trainer.params.weight_decay=0.5")));
}

#define BY_SCORE                                                                                   \
    SMALL_PERCEPTRON, SET("trainer.n_iterations=4"), SET("trainer.params.score.period=1")

static void relatives_are_averaged_as_on_the_cpu(void **state)
{
    assert_matches_cpu("kin", ARGS(BY_SCORE));
}

/* Under a loss that is linear in the logits, a discriminator's biases can have a gradient of 0 but
 * for rounding, which the optimizer magnifies. Rounding can also move a unit across a kink. So such
 * losses are compared without those biases, and with smooth activations. */
static const char unbiased_critic[] =
    "network={latent_size: 8, generator: [{type: linear, outputs: 32}, tanh,"
    "{type: linear, outputs: 32}, tanh, linear, tanh], discriminator: ["
    "{type: linear, outputs: 32, bias: false}, tanh,"
    "{type: linear, outputs: 32, bias: false}, tanh, {type: linear, bias: false}]}";

static void the_hinge_loss_trains_as_on_the_cpu(void **state)
{
    assert_matches_cpu("hinge", ARGS(SET(unbiased_critic), SET("network.loss=hinge")));
}

static void a_wasserstein_critic_trains_as_on_the_cpu(void **state)
{
    assert_matches_cpu("wgan", ARGS(SET(unbiased_critic), SET("trainer.name=lipizzaner_wgan"),
                                    SET("grid.size=2")));
}

static void other_trainers_run_as_on_the_cpu(void **state)
{
    static const char *const trainers[] = {"trainer.name=parallel_ea", "trainer.name=parallel_nes",
                                           "trainer.params.enable_selection=false"};
    for (size_t i = 0; i < QD_COUNT(trainers); i++)
        assert_matches_cpu(strchr(trainers[i], '=') + 1,
                           ARGS(SMALL_PERCEPTRON, SET(trainers[i]), SET("grid.size=2")));
}

/* What one more iteration adds to a count. */
static double added(const char *longer, const char *shorter, const char *name)
{
    return counted(longer, name) - counted(shorter, name);
}

/* Offspring always stay, so that every iteration does the same. */
#define STEADY                                                                                     \
    SET("network={name: four_layer_perceptron, width: 16, latent_size: 8}"),                       \
        SET("dataloader.batch_size=10"), SET("dataloader.n_batches=4"),                            \
        SET("trainer.params.fitness.fitness_sample_size=4"),                                       \
        SET("trainer.params.replacement=always"), SET("trainer.params.score.enabled=false"),       \
        SET("master.calculate_score=false")

static void an_iteration_costs_the_same_launches_for_any_grid(void **state)
{
    static const char *const names[] = {"launches", "graph_launches", "graph_nodes",
                                        "uploads",  "downloads",      "waits"};
    run_on_double("9x3", ARGS(STEADY, SET("grid.size=3"), SET("trainer.n_iterations=3")));
    run_on_double("9x4", ARGS(STEADY, SET("grid.size=3"), SET("trainer.n_iterations=4")));
    run_on_double("25x3", ARGS(STEADY, SET("grid.size=5"), SET("trainer.n_iterations=3")));
    run_on_double("25x4", ARGS(STEADY, SET("grid.size=5"), SET("trainer.n_iterations=4")));
    for (size_t i = 0; i < QD_COUNT(names); i++) {
        double small = added("9x4", "9x3", names[i]), large = added("25x4", "25x3", names[i]);
        check(small > 0 && large <= small, "%s: %g for 9 cells, %g for 25", names[i], small, large);
    }
    /* A cell's losses come back, and none of its 11,000 bytes of weights. */
    assert_true(added("25x4", "25x3", "downloaded_bytes") < 25 * 2000);
}

static void a_step_is_one_graph_launch(void **state)
{
    run_on_double("few", ARGS(STEADY));
    run_on_double("many", ARGS(STEADY, SET("dataloader.n_batches=24")));
    assert_near(added("many", "few", "graph_launches"), 2 * 20, 0);
    assert_true(added("many", "few", "launches") <= 2 * 20); /* a copy of the step's plan */
    assert_near(added("many", "few", "uploads"), 0, 0);
    assert_near(added("many", "few", "downloads"), 0, 0);
    assert_near(added("many", "few", "waits"), 0, 0);
}

/* Its activations far outweigh its weights, so the batch decides what fits. */
static const char hungry_network[] =
    "network={latent_size: 8, generator: [{type: linear, outputs: 64}, tanh],"
    "discriminator: [{type: upsample, scale: 8}, {type: linear, outputs: 1}]}";

#define HUNGRY                                                                                     \
    SET(hungry_network), SET("dataloader.batch_size=120"), SET("dataloader.n_batches=2"),          \
        SET("trainer.params.fitness.fitness_sample_size=4")

static void cells_that_do_not_fit_are_stepped_in_groups(void **state)
{
    run_on_double("roomy", ARGS(HUNGRY));
    limit_memory(counted("roomy", "peak_bytes") * 0.9);
    run_on_double("tight", ARGS(HUNGRY));
    assert_true(counted("roomy", "graph_launches") > 0);
    assert_true(counted("tight", "graph_launches") >= 2 * counted("roomy", "graph_launches"));
    assert_same_training("tight", "roomy");
}

static void too_little_memory_names_the_batch_that_fits(void **state)
{
    limit_memory(12e6);
    program refused = run_on("cuda", 1, "refused", ARGS(HUNGRY));
    const char *need = strstr(refused.err, "batches of 120 needs ");
    const char *advice = strstr(refused.err, "dataloader.batch_size that would fit is ");
    check(need && advice, "%s", refused.err);
    assert_true(strtod(strstr(need, "needs ") + 6, NULL) > 12 - 5.3); /* the backend's own */
    long largest = strtol(strstr(advice, " is ") + 4, NULL, 10);
    assert_in_range(largest, 1, 119);

    char setting[64];
    snprintf(setting, sizeof setting, "dataloader.batch_size=%ld", largest);
    run_on_double("largest", ARGS(HUNGRY, SET(setting)));
    snprintf(setting, sizeof setting, "dataloader.batch_size=%ld", largest + 1);
    run_on("cuda", 1, "one-more", ARGS(HUNGRY, SET(setting)));

    run_on_double("automatic", ARGS(HUNGRY, SET("dataloader.batch_size=auto")));
    const char *chosen = strstr(file_text(scratch("automatic/config.yml")), " batch_size: ");
    check(chosen, "config.yml has no batch size");
    assert_in_range(strtol(strchr(chosen, ':') + 1, NULL, 10), largest / 2, largest);
}

static void data_larger_than_the_gpu_trains(void **state)
{
    enum { COUNT = 3 << 16, HEADER = 16, SIZE = HEADER + COUNT * 64 };
    static uint8_t images[SIZE] = {0, 0, 8, 3, 0, COUNT >> 16, 0, 0, 0, 0, 0, 8, 0, 0, 0, 8};
    for (uint32_t i = HEADER; i < SIZE; i++)
        images[i] = (uint8_t)(i * 2654435761U >> 24);
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "dataloader.path=%s", scratch("train-images-idx3-ubyte"));
    assert_ok(qd_file_write(strchr(path, '=') + 1, images, SIZE, &err));
    limit_memory(SIZE - 1e5);
    assert_matches_cpu("large", ARGS(SMALL_PERCEPTRON, SET(path), SET("dataloader.n_batches=4")));
}

static void each_gpu_gets_a_client(void **state)
{
    run_on_double("one-gpu", ARGS(SMALL_PERCEPTRON));
    setenv("QUADRILLE_DOUBLE_DEVICES", "2", 1);
    run_on_double("two-gpus", ARGS(SMALL_PERCEPTRON));
    const char *report = file_text(scratch("two-gpus.report"));
    assert_contains(report, "\"client\", \"device\": 0");
    assert_contains(report, "\"client\", \"device\": 1");
    assert_near(counted("two-gpus", "graph_launches"), 2 * counted("one-gpu", "graph_launches"), 0);
    assert_same_training("two-gpus", "one-gpu");
}

#define ON_DOUBLE(test) cmocka_unit_test_setup_teardown(test, use_double, end_programs)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_DOUBLE(a_perceptron_trains_as_on_the_cpu),
        ON_DOUBLE(a_dcgan_trains_as_on_the_cpu),
        ON_DOUBLE(an_lstm_trains_as_on_the_cpu),
        ON_DOUBLE(the_options_of_a_step_survive_its_recording),
        ON_DOUBLE(relatives_are_averaged_as_on_the_cpu),
        ON_DOUBLE(the_hinge_loss_trains_as_on_the_cpu),
        ON_DOUBLE(a_wasserstein_critic_trains_as_on_the_cpu),
        ON_DOUBLE(other_trainers_run_as_on_the_cpu),
        ON_DOUBLE(an_iteration_costs_the_same_launches_for_any_grid),
        ON_DOUBLE(a_step_is_one_graph_launch),
        ON_DOUBLE(cells_that_do_not_fit_are_stepped_in_groups),
        ON_DOUBLE(too_little_memory_names_the_batch_that_fits),
        ON_DOUBLE(each_gpu_gets_a_client),
        ON_DOUBLE(data_larger_than_the_gpu_trains),
    };
    return cmocka_run_group_tests(tests, trust_two_devices, NULL);
}
