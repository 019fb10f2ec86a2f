#include "common/config/layers.h"

#include "common/base/shape.h"
#include "common/base/text.h"
#include "common/config/value.h"

#include <string.h>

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

enum { WIDEST = 4096, ANY_TYPE = 0 };

typedef enum { PLAIN, INVERTED, SIZES, SOURCES } form;

static const struct option {
    qd_setting setting;
    unsigned needs; /* the qd_layer_option of the types that have it */
    form form;
} options[] = {
    {{"name", QD_TYPE_TEXT, FIELD(name)}, ANY_TYPE},
    {{"from", QD_TYPE_INTEGER, FIELD(from_count), .min = 1}, ANY_TYPE, SOURCES},
    {WHOLE(outputs, 1, QD_MAX_SAMPLE_SIZE), QD_HAS_OUTPUTS},
    {WHOLE(classes, 1, QD_MAX_SAMPLE_SIZE), QD_HAS_CLASSES},
    {WHOLE(kernel, 1, WIDEST), QD_HAS_KERNEL},
    {WHOLE(stride, 1, WIDEST), QD_HAS_STRIDE},
    {WHOLE(padding, 0, WIDEST), QD_HAS_PADDING},
    {WHOLE(output_padding, 0, WIDEST), QD_HAS_OUTPUT_PADDING},
    {WHOLE(scale, 1, WIDEST), QD_HAS_SCALE},
    {WHOLE(steps, 1, QD_MAX_SAMPLE_SIZE), QD_HAS_STEPS},
    {WHOLE(shape, 1, QD_MAX_SAMPLE_SIZE), QD_HAS_SHAPE, SIZES},
    {REAL(slope, 1), QD_HAS_SLOPE},
    {REAL(rate, 0.99), QD_HAS_RATE},
    {{"bias", QD_TYPE_FLAG, FIELD(no_bias)}, QD_HAS_WEIGHT_OPTIONS, INVERTED},
    {{"spectral_norm", QD_TYPE_FLAG, FIELD(spectral_norm)}, QD_HAS_WEIGHT_OPTIONS},
    {REAL(init_std, 100), QD_HAS_WEIGHT_OPTIONS},
};

static bool applies(const struct option *option, const qd_layer_type *type)
{
    return option->form == SOURCES ? type->sources != QD_NO_SOURCE
                                   : (type->options & option->needs) == option->needs;
}

/* The value of one key of a layer that is yet to be read; NULL if it has none. */
static const qd_tree *value_of(const qd_tree *layer, const char *key)
{
    const qd_tree *value = NULL;
    for (const qd_branch *given = layer->first; given && given->key; given = given->next)
        if (strcmp(given->key, key) == 0)
            value = given->value;
    return value;
}

static const char *name_of(const qd_branch *entry)
{
    const qd_tree *name = value_of(entry->value, "name");
    return name && name->kind == QD_TREE_SCALAR ? name->text : "";
}

typedef struct {
    char text[1024];
} name_list;

static name_list name_list_of(const char *const *names)
{
    name_list list = {""};
    for (size_t i = 0, used = 0; names[i]; i++, used = strlen(list.text))
        snprintf(list.text + used, sizeof list.text - used, "%s%s", i ? ", " : "", names[i]);
    return list;
}

#define NOT_EARLIER "\"%.80s\" is no earlier layer's name or position"

/* `entry` is the layer at that position, and `names` are those that it may take. */
static bool reject_source(const qd_branch *entry, int position, const char *const *names,
                          const char *text, qd_error *err)
{
    int64_t number = -1;
    bool is_number = qd_parse_integer(text, INT64_MIN, INT64_MAX, &number);
    for (int i = position; entry; entry = entry->next, i++)
        if (number == i || strcmp(text, name_of(entry)) == 0)
            return i == position
                       ? qd_reject(err, NOT_EARLIER ": it is this layer itself", text)
                       : qd_reject(err, NOT_EARLIER ": it is layer %d, which comes later", text, i);
    if (!position)
        return qd_reject(err, NOT_EARLIER "; the first layer can only take input", text);
    const char *near = is_number ? NULL : qd_name_near(names, text);
    return near ? qd_reject(err, NOT_EARLIER "; did you mean %s?", text, near)
                : qd_reject(err, NOT_EARLIER "; it can take %s, or a position from 0 to %d", text,
                            name_list_of(names).text, position - 1);
}

/* `input`, a position or a name. The layer, `entry`, is the one that follows the list's last. */
static bool read_source(qd_layer_list *list, const qd_branch *entry, const qd_tree *value,
                        qd_error *err)
{
    qd_layer_spec *layer = &list->layers[list->count];
    const char *text = value->text, *names[QD_MAX_LAYERS + 2] = {"input"};
    if (value->kind != QD_TREE_SCALAR || !*text)
        return qd_tree_mismatch(value, "input, or an earlier layer's name or position", err);
    bool found = strcmp(text, "input") == 0;
    int position = QD_NETWORK_INPUT;
    for (int i = 0, named = 1; i < list->count; i++) {
        char number[16];
        snprintf(number, sizeof number, "%d", i);
        if (*list->layers[i].name)
            names[named++] = list->layers[i].name;
        if (strcmp(text, number) != 0 && strcmp(text, list->layers[i].name) != 0)
            continue;
        if (found)
            return qd_reject(
                err, "\"%s\" stands for layer %d and for something before it; rename one", text, i);
        found = true;
        position = i;
    }
    if (!found)
        return reject_source(entry, list->count, names, text, err);
    qd_layer_source *source = &layer->from[layer->from_count++];
    source->position = position;
    snprintf(source->text, sizeof source->text, "%s", text);
    return true;
}

static bool read_sources(qd_layer_list *list, const qd_branch *entry, const qd_tree *value,
                         qd_error *err)
{
    const qd_layer_type *type = list->layers[list->count].type;
    if (value->kind != QD_TREE_LIST)
        return read_source(list, entry, value, err);
    if (type->sources == QD_ONE_SOURCE && value->count != 1)
        return qd_reject(err, "%s takes one input; join several with add or concat", type->name);
    if (value->count > QD_MAX_SOURCES)
        return qd_reject(err, "a layer takes at most %d inputs", QD_MAX_SOURCES);
    for (const qd_branch *source = value->first; source; source = source->next)
        if (!read_source(list, entry, source->value, err))
            return false;
    return true;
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

static bool reject_option(const qd_layer_type *type, const char *key, qd_error *err)
{
    const char *names[QD_COUNT(options) + 2] = {"type"};
    for (size_t i = 0, count = 1; i < QD_COUNT(options); i++)
        if (applies(&options[i], type))
            names[count++] = options[i].setting.key;
    const char *near = qd_name_near(names, key);
    return near ? qd_reject(err, "unknown key; did you mean %s? The keys of %s are %s", near,
                            type->name, name_list_of(names).text)
                : qd_reject(err, "unknown key; the keys of %s are %s", type->name,
                            name_list_of(names).text);
}

static bool read_option(qd_layer_list *list, const qd_branch *entry, const qd_branch *given,
                        qd_error *err)
{
    qd_layer_spec *layer = &list->layers[list->count];
    for (const struct option *option = options; option < options + QD_COUNT(options); option++) {
        if (strcmp(option->setting.key, given->key) != 0 || !applies(option, layer->type))
            continue;
        void *field = (char *)layer + option->setting.offset;
        if (option->form == SOURCES)
            return read_sources(list, entry, given->value, err);
        if (option->form == SIZES)
            return read_sizes(field, option->setting, given->value, err);
        if (!qd_value_read(&option->setting, given->value, field, err))
            return false;
        if (option->form == INVERTED)
            *(bool *)field = !*(bool *)field;
        return true;
    }
    return reject_option(layer->type, given->key, err);
}

static bool reject_type(const char *text, qd_error *err)
{
    const char *names[QD_MAX_LAYER_TYPES + 1] = {0};
    for (int i = 0, count = 0; qd_layer_types[i].name; i++)
        if (!qd_layer_types[i].is_head)
            names[count++] = qd_layer_types[i].name;
    char stem[81];
    snprintf(stem, sizeof stem, "%s", text);
    /* PyTorch's names end in their number of dimensions, as Conv2d does. */
    char *digit = strpbrk(stem, "123");
    if (digit && strcasecmp(digit + 1, "d") == 0)
        *digit = '\0';
    const char *near = qd_name_near(names, stem);
    return near ? qd_reject(err, "unknown layer type \"%.80s\"; did you mean %s?", text, near)
                : qd_reject(err, "unknown layer type \"%.80s\"; the types are %s", text,
                            name_list_of(names).text);
}

static bool read_type(qd_layer_spec *layer, const qd_tree *value, qd_error *err)
{
    const qd_tree *given = value_of(value, "type"), *type = given ? given : value;
    if (type->kind != QD_TREE_SCALAR)
        return qd_tree_mismatch(value, "a layer such as relu or {type: linear, outputs: 256}", err);
    *layer =
        (qd_layer_spec){qd_layer_type_named(type->text), .scale = 2, .slope = 0.2, .rate = 0.5};
    return layer->type || reject_type(type->text, err);
}

static bool complete(qd_layer_spec *layer, qd_error *err)
{
    const qd_layer_type *type = layer->type;
    if (!layer->kernel)
        layer->kernel = type->default_kernel;
    if (!layer->stride)
        layer->stride = type->default_kernel ? layer->kernel : 1;
    if (type->options & QD_HAS_KERNEL && !layer->kernel)
        return qd_reject(err, "a %s needs a kernel", type->name);
    if (type->options & QD_HAS_SHAPE && !layer->shape[0])
        return qd_reject(err, "a %s needs a shape", type->name);
    if (type->sources == QD_SEVERAL_SOURCES && layer->from_count < 2)
        return qd_reject(err, "%s needs two or more inputs, such as from: [input, 2]", type->name);
    const char *allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return !layer->name[strspn(layer->name, allowed)] ||
           qd_reject(err, "a name has only letters, digits and underscores");
}

static bool wrap_in_layer(const qd_branch *entry, qd_config_location place, const char *key,
                          qd_error *err)
{
    if (*name_of(entry))
        qd_error_prefix(err, "in the layer named %.80s", name_of(entry));
    return qd_wrap_at(err, place, key);
}

static bool read_layer(qd_layer_list *list, const qd_branch *entry, const char *list_key,
                       bool in_config, qd_error *err)
{
    qd_layer_spec *layer = &list->layers[list->count];
    char key[QD_MAX_KEY_SIZE];
    int used = snprintf(key, sizeof key, "%s[%d]", list_key, list->count);
    if (!read_type(layer, entry->value, err))
        return wrap_in_layer(entry, entry->place, key, err);
    if (in_config && layer->type->is_head)
        return qd_reject_at(err, entry->place, key,
                            "%s is added to a table's generator by itself; leave it out",
                            layer->type->name);
    for (const qd_branch *given = entry->value->first; given; given = given->next) {
        if (strcmp(given->key, "type") != 0 && given->value->kind != QD_TREE_EMPTY &&
            !read_option(list, entry, given, err)) {
            snprintf(key + used, sizeof key - used, ".%s", given->key);
            return wrap_in_layer(entry, given->place, key, err);
        }
    }
    return complete(layer, err) || wrap_in_layer(entry, entry->place, key, err);
}

static bool read_list(qd_layer_list *list, const qd_branch *given, const char *key, bool in_config,
                      qd_error *err)
{
    if (given->value->kind != QD_TREE_LIST) {
        qd_tree_mismatch(given->value, "a list of layers, each starting with \"- \"", err);
        return qd_wrap_at(err, given->place, key);
    }
    if (given->value->count > QD_MAX_LAYERS)
        return qd_reject_at(err, given->place, key, "more than %d layers", QD_MAX_LAYERS);
    list->count = 0;
    for (const qd_branch *entry = given->value->first; entry; entry = entry->next, list->count++)
        if (!read_layer(list, entry, key, in_config, err))
            return false;
    return true;
}

bool qd_layers_read(qd_layer_list *list, const qd_branch *given, const char *key, qd_error *err)
{
    return read_list(list, given, key, false, err);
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
    qd_bytes_printf(out, "{\"type\": \"%s\"", layer->type->name);
    for (const struct option *option = options; option < options + QD_COUNT(options); option++) {
        const void *field = (const char *)layer + option->setting.offset;
        if (!applies(option, layer->type) || is_open(option, field))
            continue;
        qd_bytes_printf(out, ", \"%s\": ", option->setting.key);
        if (option->setting.type == QD_TYPE_TEXT) {
            qd_bytes_printf(out, "\"%s\"", (const char *)field);
        } else if (option->form == SOURCES) {
            for (int i = 0; i < layer->from_count; i++)
                qd_bytes_printf(out, "%s\"%s\"", i ? ", " : "[", layer->from[i].text);
            qd_bytes_printf(out, "]");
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
    return read_list(&config->network.generator, given, key, true, err);
}

static bool read_discriminator(qd_config *config, const qd_branch *given, const char *key,
                               qd_error *err)
{
    return read_list(&config->network.discriminator, given, key, true, err);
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
