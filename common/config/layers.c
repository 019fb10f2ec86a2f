#include "common/config/layers.h"

#include "common/base/shape.h"
#include "common/base/text.h"
#include "common/config/value.h"

#include <string.h>

const char *const qd_layer_kind_names[] = {
    "linear",     "convolution", "transposed_convolution",
    "batch_norm", "lstm",        "max_pool",
    "upsample",   "dropout",     "reshape",
    "flatten",    "repeat",      "last_step",
    "relu",       "leaky_relu",  "tanh",
    "sigmoid",    "elu",         "softplus",
    "gelu",       "silu",        NULL,
};

#define KIND(name) (1U << QD_LAYER_##name)
#define FIELD(member)                                                                              \
    .offset = offsetof(qd_layer_spec, member), .size = sizeof((qd_layer_spec *)0)->member
#define WHOLE(member, lowest, highest)                                                             \
    {                                                                                              \
#member, QD_TYPE_INTEGER, FIELD(member), .min = (lowest), .max = (highest)                 \
    }
#define REAL(member, highest)                                                                      \
    {                                                                                              \
#member, QD_TYPE_REAL, FIELD(member), .max = (highest)                                     \
    }

enum {
    WIDEST = 4096,
    FILTERS = KIND(CONVOLUTION) | KIND(TRANSPOSED_CONVOLUTION),
    WEIGHTED = KIND(LINEAR) | FILTERS,
};

typedef enum { PLAIN, INVERTED, SIZES } form;

static const struct option {
    qd_setting setting;
    unsigned kinds;
    form form;
} options[] = {
    {{"name", QD_TYPE_TEXT, FIELD(name)}, WEIGHTED | KIND(BATCH_NORM) | KIND(LSTM)},
    {WHOLE(outputs, 1, QD_MAX_SAMPLE_SIZE), WEIGHTED | KIND(LSTM)},
    {WHOLE(kernel, 1, WIDEST), FILTERS | KIND(MAX_POOL)},
    {WHOLE(stride, 1, WIDEST), FILTERS | KIND(MAX_POOL)},
    {WHOLE(padding, 0, WIDEST), FILTERS},
    {WHOLE(output_padding, 0, WIDEST), KIND(TRANSPOSED_CONVOLUTION)},
    {WHOLE(scale, 1, WIDEST), KIND(UPSAMPLE)},
    {WHOLE(steps, 1, QD_MAX_SAMPLE_SIZE), KIND(REPEAT)},
    {WHOLE(shape, 1, QD_MAX_SAMPLE_SIZE), KIND(RESHAPE), SIZES},
    {REAL(slope, 1), KIND(LEAKY_RELU)},
    {REAL(rate, 0.99), KIND(DROPOUT)},
    {{"bias", QD_TYPE_FLAG, FIELD(no_bias)}, WEIGHTED, INVERTED},
    {{"spectral_norm", QD_TYPE_FLAG, FIELD(spectral_norm)}, WEIGHTED},
    {REAL(init_std, 100), WEIGHTED},
};

static bool applies(const struct option *option, qd_layer_kind kind)
{
    return option->kinds >> kind & 1;
}

static bool read_sizes(int *sizes, qd_setting each, const qd_tree *value, qd_error *err)
{
    if (value->kind != QD_TREE_LIST || value->count < 1 || value->count > 3)
        return qd_tree_mismatch(value, "[values], [steps, values] or [channels, height, width]",
                                err);
    each.size = sizeof *sizes;
    for (const qd_branch *size = value->first; size; size = size->next)
        if (!qd_value_read(&each, size->value, sizes++, err))
            return false;
    return true;
}

static bool reject_option(qd_layer_kind kind, const char *key, qd_error *err)
{
    const char *names[QD_COUNT(options) + 2] = {"type"};
    char listed[256] = "type";
    for (size_t i = 0, count = 1; i < QD_COUNT(options); i++) {
        if (applies(&options[i], kind)) {
            names[count++] = options[i].setting.key;
            snprintf(listed + strlen(listed), sizeof listed - strlen(listed), ", %s",
                     options[i].setting.key);
        }
    }
    return qd_reject(err, "unknown key; did you mean %s? A %s layer has %s",
                     qd_name_nearest(names, key), qd_layer_kind_names[kind], listed);
}

static bool read_option(qd_layer_spec *layer, const qd_branch *given, qd_error *err)
{
    for (const struct option *option = options; option < options + QD_COUNT(options); option++) {
        if (strcmp(option->setting.key, given->key) != 0 || !applies(option, layer->kind))
            continue;
        void *field = (char *)layer + option->setting.offset;
        if (option->form == SIZES)
            return read_sizes(field, option->setting, given->value, err);
        if (!qd_value_read(&option->setting, given->value, field, err))
            return false;
        if (option->form == INVERTED)
            *(bool *)field = !*(bool *)field;
        return true;
    }
    return reject_option(layer->kind, given->key, err);
}

static bool read_kind(qd_layer_spec *layer, const qd_tree *value, qd_error *err)
{
    const qd_tree *type = value;
    for (const qd_branch *given = value->first; given && given->key; given = given->next)
        if (strcmp(given->key, "type") == 0)
            type = given->value;
    if (type->kind != QD_TREE_SCALAR)
        return qd_tree_mismatch(value, "a layer such as relu or {type: linear, outputs: 256}", err);
    int kind = qd_name_index(qd_layer_kind_names, type->text);
    if (kind < 0)
        return qd_reject(err, "unknown layer type \"%.80s\"; did you mean %s?", type->text,
                         qd_name_nearest(qd_layer_kind_names, type->text));
    *layer = (qd_layer_spec){.kind = (qd_layer_kind)kind, .scale = 2, .slope = 0.2, .rate = 0.5};
    return true;
}

static bool complete(qd_layer_spec *layer, qd_error *err)
{
    bool pools = layer->kind == QD_LAYER_MAX_POOL;
    if (pools && !layer->kernel)
        layer->kernel = 2;
    if (!layer->stride)
        layer->stride = pools ? layer->kernel : 1;
    if (FILTERS >> layer->kind & 1 && !layer->kernel)
        return qd_reject(err, "a %s needs a kernel", qd_layer_kind_names[layer->kind]);
    if (layer->kind == QD_LAYER_RESHAPE && !layer->shape[0])
        return qd_reject(err, "a reshape needs a shape");
    const char *allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return !layer->name[strspn(layer->name, allowed)] ||
           qd_reject(err, "a name has only letters, digits and underscores");
}

static bool read_layer(qd_layer_spec *layer, const qd_branch *entry, const char *list_key,
                       int index, qd_error *err)
{
    char key[QD_MAX_KEY_SIZE];
    int used = snprintf(key, sizeof key, "%s[%d]", list_key, index);
    if (!read_kind(layer, entry->value, err))
        return qd_wrap_at(err, entry->place, key);
    for (const qd_branch *given = entry->value->first; given; given = given->next) {
        if (strcmp(given->key, "type") != 0 && given->value->kind != QD_TREE_EMPTY &&
            !read_option(layer, given, err)) {
            snprintf(key + used, sizeof key - used, ".%s", given->key);
            return qd_wrap_at(err, given->place, key);
        }
    }
    return complete(layer, err) || qd_wrap_at(err, entry->place, key);
}

bool qd_layers_read(qd_layer_list *list, const qd_branch *given, const char *key, qd_error *err)
{
    if (given->value->kind != QD_TREE_LIST) {
        qd_tree_mismatch(given->value, "a list of layers, each starting with \"- \"", err);
        return qd_wrap_at(err, given->place, key);
    }
    if (given->value->count > QD_MAX_LAYERS)
        return qd_reject_at(err, given->place, key, "more than %d layers", QD_MAX_LAYERS);
    list->count = 0;
    for (const qd_branch *entry = given->value->first; entry; entry = entry->next, list->count++)
        if (!read_layer(&list->layers[list->count], entry, key, list->count, err))
            return false;
    return true;
}

/* Whether the option has no value, and so is left out. */
static bool is_open(const struct option *option, const void *field)
{
    if (option->setting.type == QD_TYPE_TEXT)
        return !*(const char *)field;
    return option->setting.type == QD_TYPE_INTEGER && *(const int *)field < option->setting.min;
}

void qd_layer_write(const qd_layer_spec *layer, qd_bytes *out)
{
    qd_bytes_printf(out, "{\"type\": \"%s\"", qd_layer_kind_names[layer->kind]);
    for (const struct option *option = options; option < options + QD_COUNT(options); option++) {
        const void *field = (const char *)layer + option->setting.offset;
        if (!applies(option, layer->kind) || is_open(option, field))
            continue;
        qd_bytes_printf(out, ", \"%s\": ", option->setting.key);
        if (option->setting.type == QD_TYPE_TEXT) {
            qd_bytes_printf(out, "\"%s\"", (const char *)field);
        } else if (option->form == SIZES) {
            for (int i = 0; i < 3 && layer->shape[i]; i++)
                qd_bytes_printf(out, "%s%d", i ? ", " : "[", layer->shape[i]);
            qd_bytes_printf(out, "]");
        } else {
            qd_value_write(&option->setting,
                           option->form == INVERTED ? &(bool){!*(const bool *)field} : field, out);
        }
    }
    qd_bytes_printf(out, "}");
}

static void write_list(const qd_layer_list *list, int indent, qd_bytes *out)
{
    for (int i = 0; i < list->count; i++) {
        qd_bytes_printf(out, "\n%*s- ", indent, "");
        qd_layer_write(&list->layers[i], out);
    }
}

static bool read_generator(qd_config *config, const qd_branch *given, const char *key,
                           qd_error *err)
{
    return qd_layers_read(&config->network.generator, given, key, err);
}

static bool read_discriminator(qd_config *config, const qd_branch *given, const char *key,
                               qd_error *err)
{
    return qd_layers_read(&config->network.discriminator, given, key, err);
}

static void write_generator(const qd_config *config, int indent, qd_bytes *out)
{
    write_list(&config->network.generator, indent, out);
}

static void write_discriminator(const qd_config *config, int indent, qd_bytes *out)
{
    write_list(&config->network.discriminator, indent, out);
}

const qd_codec qd_generator_codec = {"a list of layers", read_generator, write_generator, NULL};
const qd_codec qd_discriminator_codec = {"a list of layers", read_discriminator,
                                         write_discriminator, NULL};
