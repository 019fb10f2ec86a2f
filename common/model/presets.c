#include "common/model/presets.h"

#include <assert.h>

const char *const qd_role_names[QD_ROLE_COUNT] = {"generator", "discriminator"};

#define LAYER(type, ...) ((qd_layer_spec){.kind = QD_LAYER_##type, __VA_ARGS__})
#define PLAIN(type) ((qd_layer_spec){.kind = QD_LAYER_##type})
#define LEAKY LAYER(LEAKY_RELU, .slope = 0.2)

/* The most values in an image, and in a sequence, for which `auto` takes the perceptron. On short
 * sequences it learns far sooner than an LSTM. */
enum { LARGEST_FOR_PERCEPTRON = 1024, LONGEST_FOR_PERCEPTRON = 4096 };

static void add(qd_layer_list *list, qd_layer_spec layer)
{
    assert(list->count < QD_MAX_LAYERS);
    list->layers[list->count++] = layer;
}

static void add_perceptron(qd_layer_list *list, int depth, int width, qd_layer_spec activation)
{
    for (int i = 0; i < depth; i++) {
        add(list, LAYER(LINEAR, .outputs = width));
        add(list, activation);
    }
    add(list, PLAIN(LINEAR));
}

static void add_recurrent(qd_layer_list *list, int width)
{
    add(list, LAYER(LINEAR, .outputs = width));
    for (int i = 0; i < 2; i++)
        add(list, LAYER(LSTM, .outputs = width));
}

/* How often a square image halves down to a side of 4 to 7; 0 if it cannot. */
static int halvings(qd_shape image)
{
    int count = 0, side = image.height;
    for (; side >= 8 && side % 2 == 0; side /= 2)
        count++;
    return side < 8 && image.height == image.width && !image.sequence ? count : 0;
}

static qd_layer_spec filters(qd_layer_kind kind, int outputs, int kernel, bool halves)
{
    return (qd_layer_spec){.kind = kind,
                           .outputs = outputs,
                           .kernel = kernel,
                           .stride = halves ? 2 : 1,
                           .padding = halves,
                           .init_std = 0.02};
}

static void add_convolutional(qd_layer_list *lists, int width, qd_shape image)
{
    qd_layer_list *generator = &lists[QD_GENERATOR], *discriminator = &lists[QD_DISCRIMINATOR];
    int count = halvings(image), base = image.height >> count;
    for (int i = 0; i < count; i++) {
        add(generator,
            filters(QD_LAYER_TRANSPOSED_CONVOLUTION, width << (count - 1 - i), i ? 4 : base, i));
        add(generator, PLAIN(BATCH_NORM));
        add(generator, PLAIN(RELU));
        add(discriminator, filters(QD_LAYER_CONVOLUTION, width << i, 4, true));
        if (i)
            add(discriminator, PLAIN(BATCH_NORM));
        add(discriminator, LEAKY);
    }
    add(generator, filters(QD_LAYER_TRANSPOSED_CONVOLUTION, image.channels, 4, true));
    add(generator, PLAIN(TANH));
    add(discriminator, filters(QD_LAYER_CONVOLUTION, 1, base, false));
}

static bool list_layers(qd_layer_list *lists, const qd_network_settings *network, qd_shape sample,
                        qd_error *err)
{
    qd_layer_list *generator = &lists[QD_GENERATOR], *discriminator = &lists[QD_DISCRIMINATOR];
    switch (network->name) {
    case QD_NETWORK_CUSTOM:
        *generator = network->generator;
        *discriminator = network->discriminator;
        /* Losses work on logits. */
        if (discriminator->count &&
            discriminator->layers[discriminator->count - 1].kind == QD_LAYER_SIGMOID)
            discriminator->count--;
        return true;
    case QD_NETWORK_CONVOLUTIONAL:
        if (!halvings(sample))
            return qd_reject(
                err,
                "convolutional takes square images whose side halves down to 4, 5, 6 or 7, such as "
                "28, 32, 64 or 128, "
                "and the samples are %s; set dataloader.image_size, or describe a custom network",
                qd_shape_label_of(sample).text);
        add_convolutional(lists, network->width, sample);
        return true;
    case QD_NETWORK_RNN:
        if (!sample.sequence)
            return qd_reject(err, "rnn takes sequences, and the samples are %s",
                             qd_shape_label_of(sample).text);
        add(generator, PLAIN(REPEAT));
        add_recurrent(generator, network->width);
        add(generator, PLAIN(LINEAR));
        add_recurrent(discriminator, network->width);
        add(discriminator, PLAIN(LAST_STEP));
        add(discriminator, PLAIN(LINEAR));
        return true;
    case QD_NETWORK_MODES_PERCEPTRON:
        add_perceptron(generator, 4, network->width, PLAIN(TANH));
        /* Saturated units cut the noise into regions, so that few samples fall between modes. */
        generator->layers[0].init_std = 10;
        if (sample.sequence)
            add(discriminator, PLAIN(FLATTEN));
        add_perceptron(discriminator, 3, network->width, LEAKY);
        return true;
    default:
        if (sample.sequence)
            add(discriminator, PLAIN(FLATTEN));
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            add_perceptron(&lists[role], 2, network->width,
                           network->name == QD_NETWORK_CIRCULAR_PERCEPTRON ? PLAIN(TANH) : LEAKY);
        if (network->name == QD_NETWORK_FOUR_LAYER_PERCEPTRON)
            add(generator, PLAIN(TANH));
        return true;
    }
}

void qd_network_resolve(qd_network_settings *network, qd_shape sample)
{
    static const struct sizes {
        int latent, width;
    } usual[] = {
        [QD_NETWORK_FOUR_LAYER_PERCEPTRON] = {64, 256},
        [QD_NETWORK_CIRCULAR_PERCEPTRON] = {256, 128},
        [QD_NETWORK_MODES_PERCEPTRON] = {4, 64},
        [QD_NETWORK_CONVOLUTIONAL] = {100, 64},
        [QD_NETWORK_RNN] = {10, 10},
        [QD_NETWORK_CUSTOM] = {64, 0},
    };
    bool chosen_here = network->name == QD_NETWORK_AUTO;
    if (chosen_here)
        network->name = network->generator.count ? QD_NETWORK_CUSTOM
                        : sample.sequence && qd_shape_size(sample) > LONGEST_FOR_PERCEPTRON
                            ? QD_NETWORK_RNN
                        : halvings(sample) && qd_shape_size(sample) > LARGEST_FOR_PERCEPTRON
                            ? QD_NETWORK_CONVOLUTIONAL
                            : QD_NETWORK_FOUR_LAYER_PERCEPTRON;
    struct sizes sizes = usual[network->name];
    /* The published rnn is too narrow for most data, and the DCGAN too slow for a laptop. */
    if (chosen_here &&
        (network->name == QD_NETWORK_RNN || network->name == QD_NETWORK_CONVOLUTIONAL))
        sizes.width = 32;
    if (!network->latent_size)
        network->latent_size = sizes.latent;
    if (!network->width)
        network->width = sizes.width;
}

/* Builds the net, with the sizes that were left open set so that it gives `wanted`. */
static bool build_to_fit(qd_net *net, qd_layer_list *list, qd_shape input, qd_shape wanted,
                         qd_shape sample, qd_error *err)
{
    qd_layer_spec *last = NULL;
    for (qd_layer_spec *layer = list->layers; layer < list->layers + list->count; layer++) {
        if (layer->kind == QD_LAYER_REPEAT && !layer->steps && sample.sequence)
            layer->steps = sample.height;
        if (layer->kind <= QD_LAYER_TRANSPOSED_CONVOLUTION || layer->kind == QD_LAYER_LSTM)
            last = layer;
    }
    if (last && !last->outputs) {
        /* With one output, the layer's own shape tells how many values each output makes. */
        int count = list->count;
        last->outputs = 1;
        list->count = (int)(last - list->layers) + 1;
        if (!qd_net_build(net, input, list, err))
            return false;
        list->count = count;
        last->outputs = last->kind == QD_LAYER_LINEAR || last->kind == QD_LAYER_LSTM
                            ? QD_MAX(1, qd_shape_size(wanted) / qd_shape_size(net->output))
                            : wanted.channels;
    }
    if (!qd_net_build(net, input, list, err))
        return false;
    qd_shape got = net->output;
    bool flat = got.height * got.width == 1;
    return qd_shape_equal(got, wanted) || (flat && qd_shape_size(got) == qd_shape_size(wanted)) ||
           qd_reject(err, "layer %d (%s), its last, gives %s, and must give %s", net->count - 1,
                     qd_layer_kind_names[list->layers[net->count - 1].kind],
                     qd_shape_label_of(got).text, qd_shape_label_of(wanted).text);
}

/* The statistics of a single value would turn every input into the same output. */
static bool normalises_batches_of_one(const qd_net *net, qd_error *err)
{
    for (int i = 0; i < net->count; i++) {
        qd_shape in = net->layers[i].in;
        if (net->layers[i].spec.kind == QD_LAYER_BATCH_NORM && in.height == 1 &&
            (in.sequence || in.width == 1))
            return qd_reject(err,
                             "layer %d (batch_norm) gets %s, and so needs a "
                             "dataloader.batch_size of at least 2",
                             i, qd_shape_label_of(in).text);
    }
    return true;
}

bool qd_preset_gan(qd_net nets[QD_ROLE_COUNT], const qd_config *config, qd_shape sample,
                   qd_error *err)
{
    qd_network_settings network = config->network;
    qd_layer_list lists[QD_ROLE_COUNT] = {0};
    qd_network_resolve(&network, sample);
    if (!list_layers(lists, &network, sample, err))
        return qd_wrap(err, "network.name");
    const qd_shape ends[] = {{network.latent_size, 1, 1}, sample, {1, 1, 1}};
    bool one_by_one = config->dataloader.use_batch && config->dataloader.batch_size == 1;
    for (int role = 0; role < QD_ROLE_COUNT; role++)
        if (!build_to_fit(&nets[role], &lists[role], ends[role], ends[role + 1], sample, err) ||
            (one_by_one && !normalises_batches_of_one(&nets[role], err)))
            return qd_wrap(err, "network.%s", qd_role_names[role]);
    return true;
}

bool qd_preset_extractor(qd_net *net, qd_shape sample, int classes, qd_error *err)
{
    qd_layer_list list = {0};
    int channels = 16;
    if (sample.sequence)
        add(&list, LAYER(RESHAPE, .shape = {1, sample.height, sample.width}));
    for (int side = QD_MAX(sample.height, sample.width); side > 8; side = (side + 1) / 2) {
        add(&list, LAYER(CONVOLUTION, .outputs = channels, .kernel = 3, .stride = 2, .padding = 1));
        add(&list, PLAIN(RELU));
        channels = QD_MIN(2 * channels, 64);
    }
    add(&list, LAYER(LINEAR, .outputs = 64));
    add(&list, LEAKY); /* a dead ReLU would be a feature that never varies */
    if (classes)
        add(&list, LAYER(LINEAR, .outputs = classes));
    return qd_net_build(net, sample, &list, err);
}

bool qd_preset_lipizzaner_classifier(qd_net *net, qd_error *err)
{
    qd_layer_list list = {0};
    for (int i = 0; i < 2; i++) {
        add(&list,
            i ? LAYER(CONVOLUTION, .name = "conv2", .outputs = 20, .kernel = 5, .stride = 1)
              : LAYER(CONVOLUTION, .name = "conv1", .outputs = 10, .kernel = 5, .stride = 1));
        add(&list, LAYER(MAX_POOL, .kernel = 2, .stride = 2));
        add(&list, PLAIN(RELU));
    }
    add(&list, LAYER(LINEAR, .name = "fc1", .outputs = 50));
    add(&list, PLAIN(RELU));
    add(&list, LAYER(LINEAR, .name = "fc2", .outputs = 10));
    return qd_net_build(net, (qd_shape){1, 28, 28}, &list, err);
}
