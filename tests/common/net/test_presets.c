/* Named and custom networks: shapes, first weights, files, and what is said about wrong lists. */
#include "tests/common/config/loading.h"

#include "common/graph/arena.h"
#include "common/grid/workload.h"
#include "common/model/presets.h"
#include "common/model/serialize.h"
#include "kernels/device/device.h"

static qd_net nets[QD_ROLE_COUNT];
static qd_classes classes;
static const qd_shape mnist = {1, 28, 28};

static bool build(const char *yaml, qd_shape sample)
{
    return load(yaml) && qd_preset_gan(nets, &config,
                                       &(qd_dataset){.shape = sample,
                                                     .classes = classes.count,
                                                     .class_shares = (double *)classes.shares},
                                       &err);
}

static size_t trained_count(const qd_net *net)
{
    size_t count = 0;
    for (qd_parameter p = {0}; qd_net_next_parameter(net, &p);)
        count += p.slot < QD_FIRST_BUFFER ? p.count : 0;
    return count;
}

static void named_networks_have_the_published_sizes(void **state)
{
    assert_ok(build("", mnist));
    assert_int_equal(trained_count(&nets[QD_GENERATOR]), 65 * 256 + 257 * 256 + 257 * 784);
    assert_near(qd_net_cost(&nets[QD_DISCRIMINATOR]), (784 + 256 + 1) * 256, 0);
    assert_ok(build("network.name: circular_problem_perceptron", (qd_shape){2, 1, 1}));
    assert_int_equal(trained_count(&nets[QD_GENERATOR]), 257 * 128 + 129 * 128 + 129 * 2);
    /* PyTorch's DCGAN tutorial has 3576704 and 2765568, without the convolutions' biases. */
    assert_ok(build("network.name: convolutional", (qd_shape){3, 64, 64}));
    assert_int_equal(trained_count(&nets[QD_GENERATOR]), 3576704 + 512 + 256 + 128 + 64 + 3);
    assert_int_equal(trained_count(&nets[QD_DISCRIMINATOR]), 2765568 + 64 + 128 + 256 + 512 + 1);
    assert_ok(build("network.name: rnn", (qd_shape){1, 30, 4, true}));
    assert_int_equal(trained_count(&nets[QD_GENERATOR]), 110 + 2 * 880 + 44);
}

static void convolutional_adapts_to_the_image(void **state)
{
    const int sides[] = {28, 32, 48, 128};
    for (int i = 0; i < 8; i++) {
        qd_shape image = {1 + 2 * (i % 2), sides[i / 2], sides[i / 2]};
        assert_ok(build("network: {name: convolutional, width: 8}", image));
        assert_true(qd_shape_equal(nets[QD_GENERATOR].output, image));
        assert_int_equal(nets[QD_DISCRIMINATOR].layers[0].out.channels, 8);
    }
    assert_refused(build("network.name: convolutional", (qd_shape){3, 50, 50}), "3x50x50");
}

static void residual_takes_any_picture_from_16_pixels(void **state)
{
    static const qd_shape images[] = {{1, 16, 16},   {3, 28, 28},   {4, 17, 61},   {2, 127, 16},
                                      {3, 255, 255}, {3, 256, 256}, {1, 1024, 512}};
    const double shares[] = {0.5, 0.5};
    classes = (qd_classes){2, shares};
    for (size_t i = 0; i < QD_COUNT(images); i++) {
        assert_ok(
            build("network: {name: residual, conditional: true, pretrained_discriminator: true}\n"
                  "trainer.params.r1_weight: 1",
                  images[i]));
        assert_true(qd_shape_equal(nets[QD_GENERATOR].output, images[i]));
        assert_int_equal(nets[QD_GENERATOR].classes.count, 2);
        assert_true(nets[QD_DISCRIMINATOR].pretrained);
    }
    classes = (qd_classes){0};
    assert_refused(build("network.name: residual", (qd_shape){3, 15, 64}), "3x15x64");
    assert_refused(build("network: {name: residual, conditional: true}", mnist), "labels");
    assert_refused(build("network.pretrained_discriminator: true", (qd_shape){2, 1, 1}),
                   "residual");
}

static void auto_follows_the_data(void **state)
{
    static const struct {
        qd_shape sample;
        uint32_t count;
        qd_network_name name;
        int iterations, rows, period, skipped;
        double beta;
    } cases[] = {
        {{1, 12, 12}, 60000, QD_NETWORK_FOUR_LAYER_PERCEPTRON, 20, 128, 1, 1, 0.999},
        {{2, 1, 1}, 50000, QD_NETWORK_FOUR_LAYER_PERCEPTRON, 20, 128, 0, 0, 0.999},
        {{3, 50, 10}, 10, QD_NETWORK_FOUR_LAYER_PERCEPTRON, 1000, 10, 0, 0, 0.99},
        {{1, 30, 4, true}, 100, QD_NETWORK_FOUR_LAYER_PERCEPTRON, 640, 16, 0, 0, 0.99},
        {{1, 3000, 4, true}, 100, QD_NETWORK_RNN, 640, 16, 0, 0, 0.99},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        assert_ok(load("trainer.n_iterations: auto\ndataloader.batch_size: auto"));
        assert_ok(qd_config_fit_to_data(
            &config, &(qd_dataset){.shape = cases[i].sample, .samples.count = cases[i].count},
            &err));
        assert_int_equal(config.network.name, cases[i].name);
        assert_int_equal(config.trainer.selection_period, cases[i].period);
        assert_int_equal(config.trainer.discriminator_skip_each_nth_step, cases[i].skipped);
        assert_near(config.trainer.adam_betas[0], 0, 0);
        assert_near(config.trainer.adam_betas[1], cases[i].beta, 0);
        assert_true(i > 0 || config.trainer.race_iterations == 5);
        assert_int_equal(config.trainer.n_iterations, cases[i].iterations);
        assert_int_equal(qd_workload_of(&config, cases[i].count).rows, cases[i].rows);
    }
    assert_ok(load("trainer.params.adam_betas: [0.5, 0.9]"));
    assert_ok(qd_config_fit_to_data(
        &config, &(qd_dataset){.shape = cases[0].sample, .samples.count = cases[0].count}, &err));
    assert_near(config.trainer.adam_betas[1], 0.9, 0);
}

static void pictures_get_the_residual_recipe_sized_by_the_data(void **state)
{
    static const struct {
        qd_shape sample;
        uint32_t count;
        int iterations, steps;
        double penalty;
    } cases[] = {
        {{1, 32, 32}, 300, 40, 250, 0.02},   {{1, 32, 32}, 32, 8, 250, 0.02},
        {{1, 32, 32}, 33, 8, 250, 0.02},     {{3, 32, 32}, 5000, 32, 314, 0.06},
        {{1, 64, 16}, 20000, 32, 625, 0.02}, {{3, 64, 64}, 1000000, 40, 1000, 0.24},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        qd_dataset data = {.shape = cases[i].sample, .samples.count = cases[i].count};
        assert_ok(load("trainer.params.r2_weight: 5") &&
                  qd_config_fit_to_data(&config, &data, &err));
        assert_int_equal(config.network.name, QD_NETWORK_RESIDUAL);
        assert_int_equal(config.grid.default_cells, 1);
        assert_int_equal(config.trainer.n_iterations, cases[i].iterations);
        assert_int_equal(qd_workload_of(&config, cases[i].count).steps, cases[i].steps);
        assert_near(config.trainer.r1_weight, cases[i].penalty, 1e-12);
        assert_near(config.trainer.r2_weight, 5, 0);
        assert_near(config.trainer.augment.probability,
                    ((double[]){0.9, 0.9, 0.9, 0.28, 0.14, 0.02})[i], 0);
    }
    qd_dataset colour = {.shape = {3, 32, 32}, .samples.count = 1000};
    for (int i = 0; i < 2; i++) {
        assert_ok(load(i ? "network.width: 32" : "trainer.name: lipizzaner_gan") &&
                  qd_config_fit_to_data(&config, &colour, &err));
        assert_int_equal(config.network.name, QD_NETWORK_CONVOLUTIONAL);
        assert_false(config.trainer.augment.translation);
    }
}

static void pictures_that_differ_little_get_less_penalty_and_no_change_of_light(void **state)
{
    static float values[2][32 * 32];
    static const struct {
        double half_gap, penalty;
        bool light;
    } cases[] = {{0.5, 0.02, true}, {0.3, 0.012, true}, {0.05, 0.0014, false}, {0, 0.0014, false}};
    qd_dataset data = {
        .shape = {1, 32, 32}, .samples = {NULL, QD_SAMPLE_FLOATS, 2}, .values = (char *)values};
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        for (int at = 0; at < 2 * 32 * 32; at++)
            values[at % 2][at / 2] = 0.2F + (at % 2 ? cases[i].half_gap : -cases[i].half_gap);
        assert_ok(load("trainer.params.augment.contrast: true") &&
                  qd_config_fit_to_data(&config, &data, &err));
        assert_near(config.trainer.r1_weight, cases[i].penalty, 1e-12);
        assert_int_equal(config.trainer.augment.brightness, cases[i].light);
        assert_true(config.trainer.augment.contrast);
    }
}

static void auto_selects_by_loss_only_if_asked_and_races_past_the_warm_up(void **state)
{
    static const struct {
        const char *setting;
        int period, race;
    } cases[] = {
        {"trainer.params.score.enabled=false", 0, 4},
        {"trainer.params.population_size=2", 0, 4},
        {"trainer.params={selection: loss, population_size: 2}", 1, 4},
        {"trainer.params={selection_period: 3, population_size: 2}", 3, 4},
        {"trainer.params.warmup_iterations=2.5", 1, 7},
        {"trainer.params.warmup_iterations=10000000", 1, 10000000},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        assert_ok(set(cases[i].setting));
        assert_ok(qd_config_fit_to_data(
            &config, &(qd_dataset){.shape = {1, 12, 12}, .samples.count = 60000}, &err));
        assert_int_equal(config.trainer.selection_period, cases[i].period);
        assert_int_equal(config.trainer.race_iterations, cases[i].race);
    }
}

static void the_sets_of_a_few_points_get_the_network_for_modes(void **state)
{
    static const struct {
        const char *yaml;
        qd_network_name name;
    } cases[] = {
        {"dataloader: {dataset_name: grid, path: mine.csv}", QD_NETWORK_FOUR_LAYER_PERCEPTRON},
        {"dataloader.dataset_name: grid\nnetwork.name: mooc_net", QD_NETWORK_FOUR_LAYER_PERCEPTRON},
        {"dataloader.dataset_name: grid\nnetwork: {generator: [linear], discriminator: [linear]}",
         QD_NETWORK_CUSTOM},
        {"dataloader.dataset_name: circular", QD_NETWORK_MODES_PERCEPTRON},
        {"dataloader.dataset_name: grid", QD_NETWORK_MODES_PERCEPTRON},
    };
    const qd_shape point = {2, 1, 1};
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        assert_ok(load(cases[i].yaml));
        assert_ok(qd_config_fit_to_data(
            &config, &(qd_dataset){.shape = point, .samples.count = 50000}, &err));
        assert_int_equal(config.network.name, cases[i].name);
    }
    assert_ok(qd_preset_gan(nets, &config, &(qd_dataset){.shape = point}, &err));
    assert_int_equal(trained_count(&nets[QD_GENERATOR]), 5 * 64 + 3 * 65 * 64 + 65 * 2);
    assert_int_equal(trained_count(&nets[QD_DISCRIMINATOR]), 3 * 64 + 2 * 65 * 64 + 65);
    assert_near(nets[QD_GENERATOR].layers[0].spec.init_std, 10, 0);
    assert_ok(build("network.name: modes_perceptron", (qd_shape){1, 3, 2, true}));
}

static void wrong_lists_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"[linaer]",
         "a.yml:3: network.generator[0]: unknown layer type \"linaer\"; did you mean linear?"},
        {"[{type: linear, kernel: 3}]", "generator[0].kernel: unknown key"},
        {"[{linear: 3}]", "expected a layer such as"},
        {"[{type: dropout, rate: 1}, linear]", "from 0 to 0.99"},
        {"[convolution]", "needs a kernel"},
        {"[{type: linear, name: 'a\"b'}]", "only letters"},
        {"[{type: linear, outputs: 4, name: '1'}, linear]", "layer 0 is named 1 too"},
        {"[linear, linear]", "layer 0 (linear) gets 64: it needs its number of outputs"},
        {"[{type: linear, outputs: 780}, tanh]",
         "layer 1 (tanh), its last, gives 780, and must give 1x28x28"},
        {"[{type: reshape, shape: [2, 5, 5]}, linear]",
         "layer 0 (reshape) gets 64: its 64 values cannot become 2x5x5"},
        {"[{type: transposed_convolution, kernel: 27}]", "gives 1x27x27, and must give 1x28x28"},
        {"[{type: convolution, kernel: 3}]", "a 3x3 window with padding 0 leaves nothing of 1x1"},
        {"[lstm]", "it takes a sequence"},
        {"[repeat, linear]", "the data is no sequence"},
        {"[relu]", "no parameters"},
        {"[{type: upsample, scale: 4096}, linear]", "over the limit"},
        {"[{type: linear, outputs: 4000000}, linear]", "over 1073741824 parameters"},
        {"[]", "needs both"},
        {"[{type: linear, from: later}, {type: relu, name: later}]", "no earlier layer's name"},
        {"[relu, {type: linear, from: 1}]", "no earlier layer's name or position"},
        {"[{type: relu, name: input}, {type: linear, from: input}]", "rename one"},
        {"[relu, {type: linear, from: [input, 0]}]", "join several with add or concat"},
        {"[relu, add, linear]", "add needs two or more inputs"},
        {"[relu, {type: linear, from: input}]", "no layer takes the output of layer 0 (relu)"},
        {"[{type: linear, outputs: 3}, {type: add, from: [input, 0]}]", "cannot add 64 and 3"},
        {"[{type: embedding, outputs: 2}, linear]",
         "layer 0 (embedding): it needs data with labels. Pictures get them from a subfolder"},
        {"[avg_pool]", "did you mean average_pool?"},
        {"[AvgPool2d]", "did you mean average_pool?"},
        {"[conv2d]", "did you mean convolution?"},
        {"[conv]", "did you mean convolution?"},
        {"[lrelu]", "did you mean leaky_relu?"},
        {"[bn]", "did you mean batch_norm?"},
        {"[attention]", "\"attention\"; the types are linear, convolution, "},
        {"[dense]", ", gelu, silu"},
        {"[{type: linear, out: 3}]", "did you mean outputs? The keys of linear are type, name, "},
        {"[{type: add, weights: 3}]", "unknown key; the keys of add are type, name, from"},
        {"[{type: relu, name: a}, {type: linear, from: b}, {type: relu, name: b}]",
         ": it is layer 2, which comes later"},
        {"[relu, {type: linear, from: 2}, relu]", ": it is layer 2, which comes later"},
        {"[relu, {type: linear, name: me, from: me}]", ": it is this layer itself"},
        {"[{type: relu, name: a9}, {type: linear, from: 99}]",
         "it can take input, a9, or a position from 0 to 0"},
        {"[relu, relu, {type: linear, from: -1}]", "it can take input, or a position from 0 to 1"},
        {"[{type: linear, from: skip}]", "the first layer can only take input"},
        {"[{type: relu, name: skip}, {type: linear, from: skp}]", "did you mean skip?"},
        {"[{type: relu, name: skip}, {type: linear, from: other}]", "it can take input, skip, or"},
        {"[{type: linear, outputs: 0, name: top}]",
         "generator[0].outputs: in the layer named top: "},
        {"[{type: convolution, name: top}]", "in the layer named top: a convolution needs"},
        {"[{type: lstm, name: top}]", "layer 0 (lstm, named top) gets 64: it takes a sequence"},
        {"[{type: relu, name: top}, {type: linear, from: input}]", "of layer 0 (relu, named top)"},
        {"[{type: linear, outputs: 3, name: top}]", "layer 0 (linear, named top), its last"},
        {"[{type: linear, name: a2345678901234567890123456789012}]", "31"},
        {"[{type: linear, outputs: 800}, {type: linear, from: input}, {type: concat, from: [0, "
         "1]}]",
         "gives 801, and must give 1x28x28"},
        {"[{type: transposed_convolution, kernel: 28}, softmax]",
         "layer 1 (softmax) gets 1x28x28: a softmax over one value is always 1"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        char yaml[256];
        snprintf(yaml, sizeof yaml, "network:\n  discriminator: [linear, sigmoid]\n  generator: %s",
                 cases[i][0]);
        assert_refused(build(yaml, mnist), cases[i][1]);
    }
    assert_refused(load("network: {name: rnn, generator: [linear]}"),
                   "only for network.name: custom");
    assert_refused(load("network.name: custom"), "needs both");
#define ONE_BY_ONE "dataloader.batch_size: 1\nnetwork.discriminator: [batch_norm, linear]\n"
    assert_ok(build(ONE_BY_ONE "network.generator: [linear]", mnist));
    assert_refused(
        build(ONE_BY_ONE "network.generator: [batch_norm, linear]", mnist),
        "layer 0 (batch_norm) gets 64, and so needs a dataloader.batch_size of at least 2");
}

static void open_outputs_are_solved_for(void **state)
{
    static const struct {
        const char *generator;
        qd_shape sample;
        int layer, outputs;
    } cases[] = {
        {"[{type: linear, outputs: 3}, softmax, {type: linear, from: input}, {type: concat, from: "
         "[1, 2]}]",
         {4, 1, 1},
         2,
         1},
        {"[linear, {type: concat, from: [0, input, 0]}]", {70, 1, 1}, 0, 3},
        {"[linear, {type: add, from: [0, input]}, {type: concat, from: [1, 1]}]",
         {128, 1, 1},
         0,
         64},
        {"[linear, {type: reshape, shape: [1, 14, 14]}, upsample]", {1, 28, 28}, 0, 196},
        {"[linear, {type: concat, from: [0, input]}, {type: reshape, shape: [1, 9, 9]}]",
         {1, 9, 9},
         0,
         17},
        {"[{type: transposed_convolution, outputs: 1, kernel: 4}, {type: convolution, kernel: 1}, "
         "{type: concat, from: [0, 1]}]",
         {3, 4, 4},
         1,
         2},
        {"[{type: transposed_convolution, kernel: 2}, flatten]", {12, 1, 1}, 0, 3},
        {"[linear, repeat]", {1, 5, 2, true}, 0, 2},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        char yaml[256];
        snprintf(yaml, sizeof yaml, "network: {discriminator: [flatten, linear], generator: %s}",
                 cases[i].generator);
        assert_ok(build(yaml, cases[i].sample));
        assert_int_equal(nets[QD_GENERATOR].layers[cases[i].layer].spec.outputs, cases[i].outputs);
    }
}

static void a_softmax_over_the_logit_is_refused(void **state)
{
#define DISCRIMINATOR "network.generator: [linear]\nnetwork.discriminator: "
    assert_refused(build(DISCRIMINATOR "[linear, softmax]", mnist), "ends in its logit");
    assert_refused(build(DISCRIMINATOR "[linear, softmax, tanh]", mnist), "is always 1");
    assert_ok(build(DISCRIMINATOR "[{type: linear, outputs: 2}, softmax, linear]", mnist));
}

static void classes_come_from_the_data(void **state)
{
#define CONDITIONAL "[{type: embedding, outputs: 2}, {type: concat, from: [input, 0]}, linear]\n"
#define EMBEDDING                                                                                  \
    "network.discriminator: " CONDITIONAL "network.generator: [{type: embedding, outputs: 2"
    classes = (qd_classes){3, (const double[]){0.5, 0.25, 0.25}};
    assert_ok(build(EMBEDDING "}, {type: concat, from: [input, 0]}, linear]", mnist));
    assert_int_equal(nets[QD_GENERATOR].classes.count, 3);
    assert_int_equal(nets[QD_DISCRIMINATOR].classes.count, 3);
    assert_ok(build(DISCRIMINATOR CONDITIONAL, mnist));
    assert_int_equal(nets[QD_GENERATOR].classes.count, 0);
    assert_refused(build("network.discriminator: [linear]\nnetwork.generator: " CONDITIONAL, mnist),
                   "network.discriminator needs an embedding");
    assert_refused(build(EMBEDDING "}, linear]", mnist), "no layer takes the network's input");
    assert_refused(build(EMBEDDING ", classes: 4}, linear]", mnist),
                   "has 4 classes, and the data has 3");
    classes = (qd_classes){0};
}

static void a_penalty_is_refused_by_the_layer_that_bars_it(void **state)
{
#define PENALTY "trainer.params.r2_weight: 1\n"
    assert_ok(build(PENALTY, mnist));
    assert_refused(build(PENALTY "network.name: convolutional", mnist),
                   "layer 3 (batch_norm) has no second-order gradient");
    assert_refused(build(PENALTY
                         "network: {generator: [linear], discriminator: [relu, max_pool, linear]}",
                         mnist),
                   "layer 1 (max_pool)");
    assert_refused(build(PENALTY "network.name: rnn", (qd_shape){1, 5, 2, true}), "layer 1 (lstm)");
}

#define CUSTOM                                                                                     \
    "network:\n"                                                                                   \
    "  generator: [{type: linear, outputs: 392, init_std: 0.5, name: first}, {type: reshape, "     \
    "shape: [2, 14, 14]}, batch_norm, "                                                            \
    "{type: leaky_relu, slope: 1e-5}, {type: transposed_convolution, kernel: 4, stride: 2, "       \
    "padding: 1, bias: no, spectral_norm: yes}]\n"                                                 \
    "  discriminator: [max_pool, linear]\n"

static void layers_reach_the_clients_and_the_saved_config(void **state)
{
    assert_ok(load(CUSTOM));
    qd_layer_list given = config.network.generator;
    qd_bytes yaml = {0};
    qd_config copy;
    cJSON *json = qd_config_to_json(&config);
    qd_config_write_yaml(&config, &yaml);
    assert_ok(qd_config_from_json(&copy, json, &err) && load(yaml.data));
    for (int i = 0; i < 2; i++) {
        const qd_layer_list *list = i ? &copy.network.generator : &config.network.generator;
        assert_int_equal(list->count, given.count);
        assert_string_equal(list->layers[0].name, "first");
        assert_int_equal(list->layers[1].shape[2], 14);
        assert_near(list->layers[3].slope, 1e-5, 0);
        assert_true(list->layers[4].no_bias && list->layers[4].spectral_norm &&
                    !list->layers[4].outputs);
    }
    cJSON_Delete(json);
    qd_bytes_release(&yaml);
    qd_config_release(&copy);
}

static double root_mean_square(const float *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)values[i] * values[i];
    return sqrt(sum / (double)count);
}

static void a_new_network_starts_right_and_survives_its_file(void **state)
{
    assert_ok(build(CUSTOM, mnist));
    const qd_net *net = &nets[QD_GENERATOR];
    char why[128];
    qd_backend *backend = qd_device_open("cpu", why, sizeof why, &err);
    assert_ok(backend);
    qd_arena arena = {.backend = backend};
    qd_span parameters = qd_arena_take(&arena, 1, net->words);
    float *first = qd_arena_host(&arena, net->words, sizeof(float)),
          *loaded = qd_arena_host(&arena, net->words, sizeof(float));
    qd_bytes file = {0};
    qd_model model;
    assert_ok(qd_arena_check(&arena, &err) &&
              qd_net_initialise(net, backend, parameters, (qd_key){1, 2}, &err) &&
              qd_network_encode(&file, "generator", net, mnist, "{}", backend, parameters, &err) &&
              qd_file_write(scratch("g"), file.data, file.size, &err) &&
              qd_model_load_generator(&model, backend, scratch("g"), &err) &&
              backend->ops->download(backend, first, parameters, net->words, &err));
    assert_int_equal(model.net.words, net->words);
    assert_ok(backend->ops->download(backend, loaded, model.parameters, net->words, &err));
    assert_memory_equal(first, loaded, net->words * sizeof(float));

    assert_near(root_mean_square(first + net->layers[0].tensors[QD_WEIGHT].at, (size_t)64 * 392),
                0.5, 0.01);
    assert_near(root_mean_square(first + net->layers[0].tensors[QD_BIAS].at, 392), 0, 0);
    assert_near(first[net->layers[2].tensors[QD_RUNNING_VARIANCE].at], 1, 0);
    /* Uniform within 1 / sqrt(1 output * 4 * 4); with one output, v is the weights' direction. */
    const float *weights = first + net->layers[4].tensors[QD_WEIGHT].at;
    assert_near(root_mean_square(weights, 32), 0.25 / sqrt(3), 0.025);
    assert_near(fabsf(first[net->layers[4].tensors[QD_SPECTRAL_V].at]),
                fabsf(*weights) / root_mean_square(weights, 32) / sqrt(32), 1e-6);
    qd_model_release(&model);
    qd_bytes_release(&file);
    qd_arena_release(&arena);
    qd_device_close(backend);
}

static void a_tables_network_grows_with_its_continuous_columns(void **state)
{
    static const int cases[][3] = {{5, 32, 128}, {100, 100, 256}, {5000, 512, 512}};
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        qd_network_settings network = {0};
        qd_network_resolve(&network, &(qd_dataset){.shape = {cases[i][0], 1, 1},
                                                   .layout = &(float){0},
                                                   .rank_count = cases[i][0]});
        assert_int_equal(network.name, QD_NETWORK_TABLE_PERCEPTRON);
        assert_int_equal(network.latent_size, cases[i][1]);
        assert_int_equal(network.width, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tables_network_grows_with_its_continuous_columns),
        cmocka_unit_test(named_networks_have_the_published_sizes),
        cmocka_unit_test(convolutional_adapts_to_the_image),
        cmocka_unit_test(residual_takes_any_picture_from_16_pixels),
        cmocka_unit_test(auto_follows_the_data),
        cmocka_unit_test(pictures_that_differ_little_get_less_penalty_and_no_change_of_light),
        cmocka_unit_test(pictures_get_the_residual_recipe_sized_by_the_data),
        cmocka_unit_test(auto_selects_by_loss_only_if_asked_and_races_past_the_warm_up),
        cmocka_unit_test(the_sets_of_a_few_points_get_the_network_for_modes),
        cmocka_unit_test(wrong_lists_are_explained),
        cmocka_unit_test(open_outputs_are_solved_for),
        cmocka_unit_test(a_softmax_over_the_logit_is_refused),
        cmocka_unit_test(classes_come_from_the_data),
        cmocka_unit_test(a_penalty_is_refused_by_the_layer_that_bars_it),
        cmocka_unit_test(layers_reach_the_clients_and_the_saved_config),
        cmocka_unit_test(a_new_network_starts_right_and_survives_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
