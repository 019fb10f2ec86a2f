#include "common/model/presets.h"

#include "common/graph/ops.h"
#include "common/model/residual.h"
#include "common/net/penalty.h"

#include <assert.h>
#include <math.h>

const char *const qd_role_names[QD_ROLE_COUNT] = {"generator", "discriminator"};

#define LAYER(name, ...) ((qd_layer_spec){qd_layer_type_named(#name), __VA_ARGS__})
#define PLAIN(name) ((qd_layer_spec){qd_layer_type_named(#name)})
#define LEAKY LAYER(leaky_relu, .slope = 0.2)

/* The most values in an image, and in a sequence, for which `auto` takes the perceptron. On short
 * sequences it learns far sooner than an LSTM. */
enum { LARGEST_FOR_PERCEPTRON = 1024, LONGEST_FOR_PERCEPTRON = 4096 };
enum { WIDEST_FOR_TABLES = 512 };

static void add(qd_layer_list *list, qd_layer_spec layer)
{
    assert(list->count < QD_MAX_LAYERS);
    list->layers[list->count++] = layer;
}

static void add_perceptron(qd_layer_list *list, int depth, int width, qd_layer_spec activation)
{
    for (int i = 0; i < depth; i++) {
        add(list, LAYER(linear, .outputs = width));
        add(list, activation);
    }
    add(list, PLAIN(linear));
}

static void add_recurrent(qd_layer_list *list, int width)
{
    add(list, LAYER(linear, .outputs = width));
    for (int i = 0; i < 2; i++)
        add(list, LAYER(lstm, .outputs = width));
}

/* How often a square image halves down to a side of 4 to 7; 0 if it cannot. */
static int halvings(qd_shape image)
{
    int count = 0, side = image.height;
    for (; side >= 8 && side % 2 == 0; side /= 2)
        count++;
    return side < 8 && image.height == image.width && !image.sequence ? count : 0;
}

static qd_layer_spec filters(const char *type, int outputs, int kernel, bool halves)
{
    return (qd_layer_spec){.type = qd_layer_type_named(type),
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
            filters("transposed_convolution", width << (count - 1 - i), i ? 4 : base, i));
        add(generator, PLAIN(batch_norm));
        add(generator, PLAIN(relu));
        add(discriminator, filters("convolution", width << i, 4, true));
        if (i)
            add(discriminator, PLAIN(batch_norm));
        add(discriminator, LEAKY);
    }
    add(generator, filters("transposed_convolution", image.channels, 4, true));
    add(generator, PLAIN(tanh));
    add(discriminator, filters("convolution", 1, base, false));
}

static bool ends_in_sigmoid(const qd_layer_list *list)
{
    if (!list->count)
        return false;
    const qd_layer_spec *last = &list->layers[list->count - 1];
    return qd_layer_is(last, "sigmoid") &&
           (!last->from_count || last->from[0].position == list->count - 2);
}

/* Weights keep the signal's variance, and the generator starts close to its head's bias. */
static void add_table_perceptron(qd_layer_list *list, int inputs, int width, bool generates)
{
    add_perceptron(list, 2, width, LEAKY);
    for (int i = 0; i < list->count; i += 2)
        list->layers[i].init_std = rint(1e4 / sqrt(i ? width : inputs)) / 1e4;
    qd_layer_spec *last = &list->layers[list->count - 1];
    last->init_std /= generates ? 4 : 1;
    last->no_bias = generates;
}

static bool list_layers(qd_layer_list *lists, const qd_network_settings *network,
                        const qd_dataset *data, qd_error *err)
{
    qd_shape sample = data->shape;
    qd_layer_list *generator = &lists[QD_GENERATOR], *discriminator = &lists[QD_DISCRIMINATOR];
    switch (network->name) {
    case QD_NETWORK_CUSTOM:
        *generator = network->generator;
        *discriminator = network->discriminator;
        /* Losses work on logits. */
        discriminator->count -= ends_in_sigmoid(discriminator);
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
    case QD_NETWORK_RESIDUAL:
        return qd_residual_layers(generator, discriminator, network, data, err);
    case QD_NETWORK_RNN:
        if (!sample.sequence)
            return qd_reject(err, "rnn takes sequences, and the samples are %s",
                             qd_shape_label_of(sample).text);
        add(generator, PLAIN(repeat));
        add_recurrent(generator, network->width);
        add(generator, PLAIN(linear));
        add_recurrent(discriminator, network->width);
        add(discriminator, PLAIN(last_step));
        add(discriminator, PLAIN(linear));
        return true;
    case QD_NETWORK_TABLE_PERCEPTRON:
        add_table_perceptron(generator, network->latent_size, network->width, true);
        add_table_perceptron(discriminator, qd_shape_size(sample), network->width, false);
        return data->layout ||
               qd_reject(err, "table_perceptron takes a table with dataloader.scaling: one_hot");
    case QD_NETWORK_MODES_PERCEPTRON:
        add_perceptron(generator, 4, network->width, PLAIN(tanh));
        /* Saturated units cut the noise into regions, so that few samples fall between modes. */
        generator->layers[0].init_std = 10;
        if (sample.sequence)
            add(discriminator, PLAIN(flatten));
        add_perceptron(discriminator, 3, network->width, LEAKY);
        return true;
    default:
        if (sample.sequence)
            add(discriminator, PLAIN(flatten));
        for (int role = 0; role < QD_ROLE_COUNT; role++)
            add_perceptron(&lists[role], 2, network->width,
                           network->name == QD_NETWORK_CIRCULAR_PERCEPTRON ? PLAIN(tanh) : LEAKY);
        if (network->name == QD_NETWORK_FOUR_LAYER_PERCEPTRON && !data->layout)
            add(generator, PLAIN(tanh));
        return true;
    }
}

void qd_network_resolve(qd_network_settings *network, const qd_dataset *data)
{
    qd_shape sample = data->shape;
    static const struct sizes {
        int latent, width;
    } usual[] = {
        [QD_NETWORK_FOUR_LAYER_PERCEPTRON] = {64, 256},
        [QD_NETWORK_CIRCULAR_PERCEPTRON] = {256, 128},
        [QD_NETWORK_MODES_PERCEPTRON] = {4, 64},
        [QD_NETWORK_CONVOLUTIONAL] = {100, 64},
        [QD_NETWORK_RNN] = {10, 10},
        [QD_NETWORK_TABLE_PERCEPTRON] = {32, 128},
        [QD_NETWORK_RESIDUAL] = {64, 8},
        [QD_NETWORK_CUSTOM] = {64, 0},
    };
    bool chosen_here = network->name == QD_NETWORK_AUTO;
    if (chosen_here)
        network->name = network->generator.count ? QD_NETWORK_CUSTOM
                        : data->layout           ? QD_NETWORK_TABLE_PERCEPTRON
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
    /* Levels get noise from the head, but each rank needs a way of its own through the network. */
    if (network->name == QD_NETWORK_TABLE_PERCEPTRON) {
        sizes.latent = QD_MIN(QD_MAX(sizes.latent, data->rank_count), WIDEST_FOR_TABLES);
        while (sizes.width < QD_MIN(2 * data->rank_count, WIDEST_FOR_TABLES))
            sizes.width *= 2;
    }
    /* Smaller classes are rather the names of single pictures, which would be learnt by heart. */
    bool classified = data->classes >= 2 && data->classes <= (int)data->samples.count / 5;
    if (network->name == QD_NETWORK_RESIDUAL && !network->conditional)
        network->conditional = classified ? QD_CONDITIONAL : QD_UNCONDITIONAL;
    if (!network->latent_size)
        network->latent_size = sizes.latent;
    if (!network->width)
        network->width = sizes.width;
}

/* What the input and then each layer give, as far as a list could be built. */
typedef struct {
    int count;
    qd_shape shapes[1 + QD_MAX_LAYERS];
} partial_build;

static partial_build build_partly(qd_net *net, qd_shape input, const qd_layer_list *list)
{
    qd_error unfit;
    net->count = 0;
    qd_net_build(net, input, list, &unfit);
    partial_build built = {net->count, {input}};
    for (int i = 0; i < net->count; i++)
        built.shapes[1 + i] = net->layers[i].out;
    return built;
}

/* By how much a size misses what the layer at that position demands of one of its sources, or what
 * the end of the list does. 0 if there is no such demand. */
static double excess(const partial_build *built, const qd_layer_list *list, int position,
                     int source, qd_shape wanted)
{
    const qd_shape *outputs = built->shapes + 1;
    if (position == list->count)
        return qd_shape_size(outputs[position - 1]) - qd_shape_size(wanted);
    const qd_layer_spec *layer = &list->layers[position];
    qd_shape first = outputs[layer->from_count ? layer->from[0].position : position - 1];
    if (qd_layer_is(layer, "reshape"))
        return qd_shape_size(first) -
               (double)layer->shape[0] * QD_MAX(layer->shape[1], 1) * QD_MAX(layer->shape[2], 1);
    if ((qd_layer_is(layer, "add") || qd_layer_is(layer, "multiply")) && source < layer->from_count)
        return qd_feature_axes(first).middle -
               qd_feature_axes(outputs[layer->from[source].position]).middle;
    return 0;
}

/* Every later size is linear in the open layer's outputs, up to the first layer that demands a
 * size. So two trials give the number that meets that demand, or else comes near it. */
static void solve_outputs(qd_net *net, qd_shape input, const qd_layer_list *list,
                          qd_layer_spec *open, qd_shape wanted)
{
    partial_build trials[2];
    for (int i = 0; i < 2; i++) {
        open->outputs = 1 + i;
        trials[i] = build_partly(net, input, list);
    }
    int position = QD_MIN(trials[0].count, trials[1].count);
    open->outputs = 1;
    for (int source = 0; source < QD_MAX_SOURCES; source++) {
        double at_one = excess(&trials[0], list, position, source, wanted);
        double slope = excess(&trials[1], list, position, source, wanted) - at_one;
        if (slope != 0)
            open->outputs = (int)fmin(fmax(1 - at_one / slope, 1), QD_MAX_SAMPLE_SIZE);
    }
}

/* Builds the net, with the sizes that were left open set so that it gives `wanted`. */
static bool build_to_fit(qd_net *net, qd_layer_list *list, qd_shape input, qd_shape wanted,
                         qd_shape sample, qd_error *err)
{
    qd_layer_spec *last = NULL;
    for (qd_layer_spec *layer = list->layers; layer < list->layers + list->count; layer++) {
        if (layer->type->options & QD_HAS_STEPS && !layer->steps && sample.sequence)
            layer->steps = sample.height;
        if (layer->type->options & QD_HAS_OUTPUTS && layer->type->sources != QD_NO_SOURCE)
            last = layer;
    }
    if (last && !last->outputs)
        solve_outputs(net, input, list, last, wanted);
    if (!qd_net_build(net, input, list, err) || !qd_net_check_connected(net, err))
        return false;
    qd_shape got = net->output;
    bool flat = got.height * got.width == 1;
    return qd_shape_equal(got, wanted) || (flat && qd_shape_size(got) == qd_shape_size(wanted)) ||
           qd_reject(err, "%s, its last, gives %s, and must give %s",
                     qd_layer_label_of(&list->layers[net->count - 1], net->count - 1).text,
                     qd_shape_label_of(got).text, qd_shape_label_of(wanted).text);
}

static bool check_softmax(const qd_net *net, qd_role role, qd_error *err)
{
    for (int i = 0; i < net->count; i++) {
        const qd_layer *layer = &net->layers[i];
        if (qd_layer_is(&layer->spec, "softmax") && qd_feature_axes(layer->in).middle == 1)
            return qd_reject(
                err, "%s gets %s: a softmax over one value is always 1, so nothing is learnt; %s",
                qd_layer_label_of(&layer->spec, i).text, qd_shape_label_of(layer->in).text,
                role == QD_DISCRIMINATOR && i == net->count - 1
                    ? "leave it out, as a discriminator ends in its logit"
                    : "it works over an image's channels, or the values of a row or step");
    }
    return true;
}

/* The statistics of a single value would turn every input into the same output. */
static bool normalises_batches_of_one(const qd_net *net, qd_error *err)
{
    for (int i = 0; i < net->count; i++) {
        qd_shape in = net->layers[i].in;
        if (qd_layer_is(&net->layers[i].spec, "batch_norm") && in.height == 1 &&
            (in.sequence || in.width == 1))
            return qd_reject(err,
                             "%s gets %s, and so needs a "
                             "dataloader.batch_size of at least 2",
                             qd_layer_label_of(&net->layers[i].spec, i).text,
                             qd_shape_label_of(in).text);
    }
    return true;
}

static bool give_classes(qd_layer_list *list, qd_classes classes, qd_error *err)
{
    for (int i = 0; i < list->count; i++) {
        qd_layer_spec *layer = &list->layers[i];
        if (!(layer->type->options & QD_HAS_CLASSES))
            continue;
        if (classes.count && layer->classes && layer->classes != classes.count)
            return qd_reject(err, "%s has %d classes, and the data has %s",
                             qd_layer_label_of(layer, i).text, layer->classes,
                             qd_classes_label_of(classes, 0).text);
        layer->classes = classes.count;
    }
    return true;
}

static bool allows_penalties(const qd_net *discriminator, const qd_trainer_settings *trainer,
                             qd_error *err)
{
    if (!qd_trainer_penalises(trainer))
        return true;
    return qd_gradient_penalty_check(discriminator, err) ||
           qd_wrap(err,
                   "trainer.params.%s needs a network.discriminator without batch_norm, max_pool "
                   "and lstm",
                   trainer->r1_weight > 0 ? "r1_weight" : "r2_weight");
}

/* Builds the generator again, with a head that draws the levels of a one-hot table. */
static bool add_head(qd_net *generator, qd_layer_list *list, const qd_dataset *data, qd_error *err)
{
    int width = qd_shape_size(data->shape);
    if (list->count == QD_MAX_LAYERS)
        return qd_reject(err, "a table's generator has at most %d layers", QD_MAX_LAYERS - 1);
    add(list, LAYER(gumbel_softmax, .outputs = width));
    if (!qd_net_build(generator, (qd_shape){generator->input.channels + 2 * width, 1, 1}, list,
                      err))
        return false;
    generator->first_bias = data->log_shares;
    generator->layout = data->layout;
    return true;
}

bool qd_preset_gan(qd_net nets[QD_ROLE_COUNT], const qd_config *config, const qd_dataset *data,
                   qd_error *err)
{
    qd_shape sample = data->shape;
    qd_classes classes = qd_dataset_classes(data);
    qd_network_settings network = config->network;
    qd_layer_list lists[QD_ROLE_COUNT] = {0};
    qd_network_resolve(&network, data);
    if (!list_layers(lists, &network, data, err))
        return qd_wrap(err, "network.name");
    const qd_shape ends[] = {{network.latent_size, 1, 1}, sample, {1, 1, 1}};
    bool one_by_one = config->dataloader.use_batch && config->dataloader.batch_size == 1;
    for (int role = 0; role < QD_ROLE_COUNT; role++) {
        if (!give_classes(&lists[role], classes, err) ||
            !build_to_fit(&nets[role], &lists[role], ends[role], ends[role + 1], sample, err) ||
            !check_softmax(&nets[role], role, err) ||
            (role == QD_GENERATOR && data->layout && !add_head(nets, lists, data, err)) ||
            (one_by_one && !normalises_batches_of_one(&nets[role], err)))
            return qd_wrap(err, "network.%s", qd_role_names[role]);
        if (nets[role].classes.count)
            nets[role].classes = classes;
    }
    if (network.conditional == QD_CONDITIONAL && !nets[QD_GENERATOR].classes.count)
        return qd_reject(err,
                         "network.conditional is for network.name: residual, which takes pictures "
                         "with sides from 16; a custom network can list an embedding");
    if (network.pretrained_discriminator && !nets[QD_DISCRIMINATOR].pretrained)
        return qd_reject(err, "network.pretrained_discriminator is for network.name: residual; a "
                              "custom discriminator can list the layer pretrained_features");
    if (nets[QD_GENERATOR].classes.count && !nets[QD_DISCRIMINATOR].classes.count)
        return qd_reject(err,
                         "network.discriminator needs an embedding, since network.generator has "
                         "one: only the discriminator can hold the generator to its class");
    return allows_penalties(&nets[QD_DISCRIMINATOR], &config->trainer, err);
}

bool qd_preset_extractor(qd_net *net, qd_shape sample, int classes, qd_error *err)
{
    qd_layer_list list = {0};
    int channels = 16;
    if (sample.sequence)
        add(&list, LAYER(reshape, .shape = {1, sample.height, sample.width}));
    for (int side = QD_MAX(sample.height, sample.width); side > 8; side = (side + 1) / 2) {
        add(&list, LAYER(convolution, .outputs = channels, .kernel = 3, .stride = 2, .padding = 1));
        add(&list, PLAIN(relu));
        channels = QD_MIN(2 * channels, 64);
    }
    add(&list, LAYER(linear, .outputs = 64));
    add(&list, LEAKY); /* a dead ReLU would be a feature that never varies */
    if (classes)
        add(&list, LAYER(linear, .outputs = classes));
    return qd_net_build(net, sample, &list, err);
}

bool qd_preset_lipizzaner_classifier(qd_net *net, qd_error *err)
{
    qd_layer_list list = {0};
    for (int i = 0; i < 2; i++) {
        add(&list,
            i ? LAYER(convolution, .name = "conv2", .outputs = 20, .kernel = 5, .stride = 1)
              : LAYER(convolution, .name = "conv1", .outputs = 10, .kernel = 5, .stride = 1));
        add(&list, LAYER(max_pool, .kernel = 2, .stride = 2));
        add(&list, PLAIN(relu));
    }
    add(&list, LAYER(linear, .name = "fc1", .outputs = 50));
    add(&list, PLAIN(relu));
    add(&list, LAYER(linear, .name = "fc2", .outputs = 10));
    return qd_net_build(net, (qd_shape){1, 28, 28}, &list, err);
}
