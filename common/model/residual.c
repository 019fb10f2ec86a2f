#include "common/model/residual.h"

#include "common/net/net.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

#define LAYER(name, ...) ((qd_layer_spec){qd_layer_type_named(#name), __VA_ARGS__})
#define PLAIN(name) ((qd_layer_spec){qd_layer_type_named(#name)})

enum { SHORTEST_SIDE = 16, MOST_LEVELS = 6, MOST_DOUBLINGS = 4, CLASS_VALUES = 32 };

bool qd_residual_suits(qd_shape sample)
{
    return qd_shape_is_image(sample) && QD_MIN(sample.height, sample.width) >= SHORTEST_SIDE;
}

/* Returns the layer's position. */
static int add(qd_layer_list *list, qd_layer_spec layer)
{
    assert(list->count < QD_MAX_LAYERS);
    list->layers[list->count] = layer;
    return list->count++;
}

static qd_layer_spec from(qd_layer_spec layer, int position)
{
    qd_layer_source *source = &layer.from[layer.from_count++];
    source->position = position;
    snprintf(source->text, sizeof source->text, position < 0 ? "input" : "%d", position);
    return layer;
}

static int halved(int side, int times)
{
    return (side + (1 << times) - 1) >> times;
}

/* How often the picture halves, until its shorter side is 4 to 7. */
static int levels_of(qd_shape image)
{
    int levels = 1;
    while (levels < MOST_LEVELS && halved(QD_MIN(image.height, image.width), levels) >= 8)
        levels++;
    return levels;
}

/* Of the image that has been halved this often. */
static int channels_at(int width, int level)
{
    return width << QD_MIN(level, MOST_DOUBLINGS);
}

static void add_norm_and_relu(qd_layer_list *list)
{
    add(list, PLAIN(batch_norm));
    add(list, PLAIN(relu));
}

static qd_layer_spec convolution(int outputs, int kernel)
{
    return LAYER(convolution, .outputs = outputs, .kernel = kernel, .stride = 1,
                 .padding = kernel / 2, .no_bias = true);
}

/* The transposed convolution can do all that upsampling and a 3x3 convolution can, with four
 * ninths of the work. */
static void add_doubling_block(qd_layer_list *list, int outputs)
{
    int input = list->count - 1;
    add_norm_and_relu(list);
    add(list, LAYER(transposed_convolution, .outputs = outputs, .kernel = 4, .stride = 2,
                    .padding = 1, .no_bias = true));
    add_norm_and_relu(list);
    int residual = add(list, convolution(outputs, 3));
    add(list, from(convolution(outputs, 1), input));
    int skip = add(list, LAYER(upsample, .scale = 2));
    add(list, from(from(PLAIN(add), residual), skip));
}

static void list_generator(qd_layer_list *list, int width, qd_shape image, bool conditional)
{
    int levels = levels_of(image);
    qd_shape first = {channels_at(width, levels), halved(image.height, levels),
                      halved(image.width, levels)};
    if (conditional) {
        int embedding = add(list, LAYER(embedding, .outputs = CLASS_VALUES));
        add(list, from(from(PLAIN(concat), QD_NETWORK_INPUT), embedding));
    }
    add(list, LAYER(linear, .outputs = qd_shape_size(first)));
    add(list, LAYER(reshape, .shape = {first.channels, first.height, first.width}));
    for (int level = levels - 1; level >= 0; level--)
        add_doubling_block(list, channels_at(width, level));
    add_norm_and_relu(list);
    qd_layer_spec last = convolution(image.channels, 3);
    last.no_bias = false;
    add(list, last);
    if (first.height << levels != image.height || first.width << levels != image.width)
        add(list, LAYER(crop, .shape = {image.height, image.width}));
    add(list, PLAIN(tanh));
}

/* The class scales the last features, as in a projection discriminator. Returns the position of
 * the logit. */
static int add_logit(qd_layer_list *list, int channels, bool conditional)
{
    int features = list->count - 1;
    if (conditional) {
        int embedding = add(list, LAYER(embedding, .outputs = channels));
        int scaled = add(list, from(from(PLAIN(multiply), features), embedding));
        add(list, from(from(PLAIN(concat), features), scaled));
    }
    return add(list, LAYER(linear, .outputs = 1));
}

/* It has no batch norm, which the penalties rule out, so its weights keep the signal's variance. */
static int add_pixel_branch(qd_layer_list *list, int width, qd_shape image, bool conditional)
{
    int channels = image.channels;
    for (int level = 1; level <= levels_of(image); level++) {
        double deviation = rint(1e4 * sqrt(2.0 / (16 * channels))) / 1e4;
        channels = channels_at(2 * width, level);
        add(list, LAYER(convolution, .outputs = channels, .kernel = 4, .stride = 2, .padding = 1,
                        .init_std = deviation));
        add(list, LAYER(leaky_relu, .slope = 0.2));
    }
    return add_logit(list, channels, conditional);
}

/* The penalties do not reach it, so spectral norm keeps it smooth. */
static int add_pretrained_branch(qd_layer_list *list, bool conditional)
{
    enum { CHANNELS = 32 };
    add(list, PLAIN(pretrained_features));
    for (int kernel = 1; kernel <= 4; kernel += 3) {
        add(list, LAYER(convolution, .outputs = CHANNELS, .kernel = kernel,
                        .stride = 1 + kernel / 4, .padding = kernel / 4, .spectral_norm = true));
        add(list, LAYER(leaky_relu, .slope = 0.2));
    }
    int logit = add_logit(list, CHANNELS, conditional);
    list->layers[logit].spectral_norm = true;
    return logit;
}

bool qd_residual_layers(qd_layer_list *generator, qd_layer_list *discriminator,
                        const qd_network_settings *network, const qd_dataset *data, qd_error *err)
{
    if (!qd_residual_suits(data->shape))
        return qd_reject(err,
                         "residual takes pictures with sides of %d or more, and the samples are %s",
                         SHORTEST_SIDE, qd_shape_label_of(data->shape).text);
    bool conditional = network->conditional == QD_CONDITIONAL;
    if (conditional && !data->classes)
        return qd_reject(err, "it is to take a class, as network.conditional or the source of "
                              "general.start_from says, and these pictures have no labels");
    list_generator(generator, network->width, data->shape, conditional);
    int of_pixels = add_pixel_branch(discriminator, network->width, data->shape, conditional);
    if (network->pretrained_discriminator) {
        int of_features = add_pretrained_branch(discriminator, conditional);
        add(discriminator, from(from(PLAIN(add), of_pixels), of_features));
    }
    return true;
}
