#include "common/config/value.h"

#include "common/base/text.h"
#include "common/config/image_size.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* YAML 1.1's spellings, which Lipizzaner accepts. */
static const qd_choice flags[] = {{"true", true},
                                  {"false", false},
                                  {"yes", true},
                                  {"no", false},
                                  {"on", true},
                                  {"off", false},
                                  {0}};
static const char *const feature_names[] = {"auto",   "resnet18", "classifier",
                                            "random", "raw",      NULL};

static bool only(const char *text, const char *allowed)
{
    return !text[strspn(text, allowed)];
}

static bool ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && strcasecmp(text + length - tail, ending) == 0;
}

static const qd_choice *find_choice(const qd_choice *choices, const char *name)
{
    for (; choices->name; choices++)
        if (strcasecmp(choices->name, name) == 0)
            return choices;
    return NULL;
}

/* Flags, enums and integers differ only in their fields' sizes. */
static void store_integer(const qd_setting *setting, void *field, int64_t value)
{
    if (setting->size == sizeof(bool))
        *(bool *)field = value;
    else if (setting->size == sizeof(int))
        *(int *)field = (int)value;
    else
        memcpy(field, &value, sizeof value);
}

static int64_t load_integer(const qd_setting *setting, const void *field)
{
    if (setting->size == sizeof(bool))
        return *(const bool *)field;
    return setting->size == sizeof(int) ? *(const int *)field : *(const int64_t *)field;
}

static void describe_choices(const qd_choice *choices, qd_phrase *phrase)
{
    int left = 0, used = 0;
    for (const qd_choice *choice = choices; choice->name; choice++)
        left += qd_choice_name(choices, choice->value) == choice->name;
    for (const qd_choice *choice = choices; left && used < (int)sizeof phrase->text; choice++) {
        if (qd_choice_name(choices, choice->value) != choice->name)
            continue;
        left--;
        used += snprintf(phrase->text + used, sizeof phrase->text - used, "%s%s", choice->name,
                         left > 1 ? ", " : (left ? " or " : ""));
    }
}

qd_phrase qd_value_describe(const qd_setting *setting)
{
    static const char *const nouns[] = {
        [QD_TYPE_ANY] = "anything",
        [QD_TYPE_FORMAT] = "1",
        [QD_TYPE_FLAG] = "true or false",
        [QD_TYPE_INTEGER] = "a whole number",
        [QD_TYPE_INTEGER_OR_AUTO] = "auto or a whole number",
        [QD_TYPE_REAL] = "a number",
        [QD_TYPE_REAL_PAIR] = "a list of two numbers",
        [QD_TYPE_REAL_PAIR_OR_AUTO] = "auto or a list of two numbers",
        [QD_TYPE_IMAGE_SIZE] = "auto, square, a side from 2 to 1024, or two such as 96x64",
        [QD_TYPE_PATH] = "a path",
        [QD_TYPE_FEATURES] =
            "auto, resnet18, classifier, random, raw, FILE.safetensors or FILE.onnx",
        [QD_TYPE_DIGEST] = "64 hexadecimal digits",
        [QD_TYPE_HOST] = "a host name or IPv4 address, without a port",
        [QD_TYPE_SUBNET] = "an IPv4 subnet such as 10.0.1.0/24, /16 or smaller",
        [QD_TYPE_PORTS] = "a port from 1 to 65535, or a rising range such as 5000-5003",
        [QD_TYPE_TEXT] = "text",
    };
    qd_phrase phrase = {""};
    if (setting->type == QD_TYPE_CHOICE)
        describe_choices(setting->choices, &phrase);
    else if (setting->codec)
        snprintf(phrase.text, sizeof phrase.text, "%s", setting->codec->phrase);
    else if (setting->min == setting->max)
        snprintf(phrase.text, sizeof phrase.text, "%s", nouns[setting->type]);
    else if (isinf(setting->max))
        snprintf(phrase.text, sizeof phrase.text, "%s from %.15g %s", nouns[setting->type],
                 setting->min, setting->type == QD_TYPE_INTEGER ? "to 2^63-1" : "up");
    else
        snprintf(phrase.text, sizeof phrase.text, "%s from %.15g to %.15g", nouns[setting->type],
                 setting->min, setting->max);
    return phrase;
}

static bool mismatch(const qd_setting *setting, const qd_tree *value, qd_error *err)
{
    qd_tree_mismatch(value, qd_value_describe(setting).text, err);
    return false;
}

typedef struct {
    char text[64];
} numeral;

/* YAML allows 10_000. Text that is too long to be a number becomes empty. */
static numeral without_underscores(const char *text)
{
    numeral plain = {""};
    if (strlen(text) < sizeof plain.text)
        for (char *next = plain.text; *text; text++)
            if (*text != '_')
                *next++ = *text;
    return plain;
}

static bool parse_real(const char *text, double *value)
{
    numeral plain = without_underscores(text);
    char *end = NULL;
    *value = strtod(plain.text, &end) + 0.0; /* the sum turns -0 into 0 */
    return end != plain.text && !*end && fabs(*value) <= FLT_MAX;
}

static bool read_real(const qd_setting *setting, const qd_tree *value, double *field, qd_error *err)
{
    return (parse_real(value->text, field) && *field >= setting->min && *field <= setting->max) ||
           mismatch(setting, value, err);
}

static bool read_pair(const qd_setting *setting, const qd_tree *value, double *field, qd_error *err)
{
    if (setting->type == QD_TYPE_REAL_PAIR_OR_AUTO && value->kind == QD_TREE_SCALAR &&
        strcasecmp(value->text, "auto") == 0) {
        field[0] = field[1] = setting->automatic;
        return true;
    }
    if (value->kind != QD_TREE_LIST || value->count != 2)
        return mismatch(setting, value, err);
    return read_real(setting, value->first->value, &field[0], err) &&
           read_real(setting, value->first->next->value, &field[1], err);
}

static bool read_integer(const qd_setting *setting, const qd_tree *value, void *field,
                         qd_error *err)
{
    const char *text = value->text;
    int64_t number = 0;
    if (setting->type == QD_TYPE_INTEGER_OR_AUTO && strcasecmp(text, "auto") == 0) {
        store_integer(setting, field, setting->automatic);
        return true;
    }
    if (!qd_parse_integer(without_underscores(text).text, INT64_MIN, INT64_MAX, &number)) {
        /* 1e4 and 100.0 are whole numbers too, as long as a double holds them exactly. */
        double real = 0;
        if (!parse_real(text, &real) || real != floor(real) || fabs(real) >= 0x1p53)
            return mismatch(setting, value, err);
        number = (int64_t)real;
    }
    if (text[0] == '0' && only(text, "01234567") && number > 7)
        return qd_reject(err, "%.40s is octal in some versions of YAML; drop the leading 0", text);
    if (setting->type == QD_TYPE_FORMAT && number > QD_CONFIG_FORMAT)
        return qd_reject(err, "%" PRId64 " is newer than this version reads, which is format %d",
                         number, QD_CONFIG_FORMAT);
    if ((double)number < setting->min || (double)number > setting->max)
        return mismatch(setting, value, err);
    store_integer(setting, field, number);
    return true;
}

static bool read_flag(const qd_setting *setting, const qd_tree *value, void *field, qd_error *err)
{
    const qd_choice *flag = find_choice(flags, value->text);
    if (!flag)
        return mismatch(setting, value, err);
    store_integer(setting, field, flag->value);
    return true;
}

static bool reject_unknown(const qd_setting *setting, const char *text, const char *nearest,
                           qd_error *err)
{
    return qd_reject(err, "unknown value \"%.80s\"; did you mean %s? Allowed: %s", text, nearest,
                     qd_value_describe(setting).text);
}

static bool read_choice(const qd_setting *setting, const qd_tree *value, void *field, qd_error *err)
{
    const qd_choice *choice = find_choice(setting->choices, value->text);
    if (choice) {
        store_integer(setting, field, choice->value);
        return true;
    }
    const char *nearest = setting->choices->name;
    for (choice = setting->choices; choice->name; choice++)
        if (qd_name_distance(choice->name, value->text) < qd_name_distance(nearest, value->text))
            nearest = choice->name;
    return reject_unknown(setting, value->text, nearest, err);
}

static bool read_path(const char *text, qd_path *path, qd_error *err)
{
    /* No shell expands the ~ in a file or in --set KEY=~/data. */
    const char *home = strncmp(text, "~/", 2) == 0 ? getenv("HOME") : NULL;
    return qd_path_format(path, err, "%s%s", home ? home : "", home ? text + 1 : text);
}

static bool read_features(const qd_setting *setting, const char *text, qd_path *path, qd_error *err)
{
    const char *nearest = qd_name_nearest(feature_names, text);
    if (strcasecmp(nearest, text) == 0)
        return read_path(nearest, path, err);
    if (ends_with(text, ".safetensors") || ends_with(text, ".onnx"))
        return read_path(text, path, err);
    return strpbrk(text, "./")
               ? qd_reject(err, "%.200s is neither a .safetensors nor an .onnx file", text)
               : reject_unknown(setting, text, nearest, err);
}

static bool parse_digest(const char *text, qd_digest *digest)
{
    char lower[sizeof digest->text + 1] = "";
    for (size_t i = 0; text[i] && i < sizeof lower - 1; i++)
        lower[i] = (char)tolower((unsigned char)text[i]);
    return qd_digest_parse(digest, lower);
}

static bool parse_host(const char *text, char *host, size_t size)
{
    struct in_addr address;
    if (!only(text, LETTERS DIGITS ".-_") || *text == '-' ||
        (only(text, DIGITS ".") && inet_pton(AF_INET, text, &address) != 1))
        return false;
    return (size_t)snprintf(host, size, "%s", text) < size;
}

/* Copies the text and cuts it at the separator. Returns what follows, or NULL. */
static const char *split(const char *text, char separator, numeral *head)
{
    if ((size_t)snprintf(head->text, sizeof head->text, "%s", text) >= sizeof head->text)
        head->text[0] = '\0';
    char *cut = strchr(head->text, separator);
    if (!cut)
        return NULL;
    char *end = cut;
    while (end > head->text && end[-1] == ' ')
        end--;
    *end = '\0';
    return cut + 1;
}

static bool parse_subnet(const char *text, char *subnet, size_t size)
{
    numeral head;
    struct in_addr address;
    int64_t bits = 0;
    if (!qd_parse_integer(split(text, '/', &head), QD_MIN_SUBNET_BITS, 32, &bits) ||
        inet_pton(AF_INET, head.text, &address) != 1)
        return false;
    address.s_addr &= htonl(UINT32_MAX << (32 - bits));
    inet_ntop(AF_INET, &address, head.text, sizeof head.text);
    snprintf(subnet, size, "%s/%d", head.text, (int)bits);
    return true;
}

static bool read_ports(const qd_setting *setting, const qd_tree *value, void *field, qd_error *err)
{
    numeral head;
    const char *tail = split(value->text, '-', &head);
    int64_t first = 0, last = 0;
    if (!qd_parse_integer(head.text, 1, QD_MAX_PORT, &first) ||
        !qd_parse_integer(tail ? tail : head.text, first, QD_MAX_PORT, &last))
        return mismatch(setting, value, err);
    if (last - first >= QD_MAX_CELLS)
        return qd_reject(err, "a range may hold at most %d ports", QD_MAX_CELLS);
    const int ports[] = {(int)first, (int)last};
    memcpy(field, ports, sizeof ports);
    return true;
}

bool qd_value_read(const qd_setting *setting, const qd_tree *value, void *field, qd_error *err)
{
    if (setting->type == QD_TYPE_REAL_PAIR || setting->type == QD_TYPE_REAL_PAIR_OR_AUTO)
        return read_pair(setting, value, field, err);
    if (value->kind != QD_TREE_SCALAR)
        return mismatch(setting, value, err);
    switch (setting->type) {
    case QD_TYPE_FLAG:
        return read_flag(setting, value, field, err);
    case QD_TYPE_FORMAT:
    case QD_TYPE_INTEGER:
    case QD_TYPE_INTEGER_OR_AUTO:
        return read_integer(setting, value, field, err);
    case QD_TYPE_REAL:
        return read_real(setting, value, field, err);
    case QD_TYPE_CHOICE:
        return read_choice(setting, value, field, err);
    case QD_TYPE_IMAGE_SIZE:
        return qd_image_size_parse(value->text, field) || mismatch(setting, value, err);
    case QD_TYPE_PATH:
        return read_path(value->text, field, err);
    case QD_TYPE_TEXT:
        return (size_t)snprintf(field, setting->size, "%s", value->text) < setting->size ||
               qd_reject(err, "the text is longer than %zu bytes", setting->size - 1);
    case QD_TYPE_FEATURES:
        return read_features(setting, value->text, field, err);
    case QD_TYPE_DIGEST:
        return parse_digest(value->text, field) || mismatch(setting, value, err);
    case QD_TYPE_HOST:
        return parse_host(value->text, field, setting->size) || mismatch(setting, value, err);
    case QD_TYPE_SUBNET:
        return parse_subnet(value->text, field, setting->size) || mismatch(setting, value, err);
    case QD_TYPE_PORTS:
        return read_ports(setting, value, field, err);
    default:
        return qd_fail(err, "this type of setting has no single value");
    }
}

bool qd_value_check(const qd_setting *setting, const qd_tree *value, qd_error *err)
{
    void *field = qd_alloc(1, setting->size + sizeof(int64_t), err);
    bool ok = field && qd_value_read(setting, value, field, err);
    free(field);
    return ok;
}

static int append_emitted(void *out, unsigned char *text, size_t size)
{
    /* The only raw line break in a double-quoted scalar of unlimited width is the last. */
    qd_bytes_append(out, text, size - (size && text[size - 1] == '\n'));
    return 1;
}

static bool emit_quoted(yaml_emitter_t *emitter, const char *text)
{
    yaml_document_t document;
    if (!yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1))
        return false;
    if (yaml_document_add_scalar(&document, NULL, (yaml_char_t *)text, -1,
                                 YAML_DOUBLE_QUOTED_SCALAR_STYLE))
        return yaml_emitter_dump(emitter, &document); /* which deletes the document */
    yaml_document_delete(&document);
    return false;
}

/* Unquoted only where every YAML reader takes it for the same text. */
void qd_text_write(const char *text, qd_bytes *out)
{
    bool wordlike = strspn(text, LETTERS "/") || strncmp(text, "./", 2) == 0;
    bool reserved = find_choice(flags, text) || strcasecmp(text, "null") == 0;
    if (!*text || (wordlike && !reserved && only(text, LETTERS DIGITS "./-_"))) {
        qd_bytes_printf(out, "%s", text);
        return;
    }
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter)) {
        out->failed = true;
        return;
    }
    yaml_emitter_set_output(&emitter, append_emitted, out);
    yaml_emitter_set_width(&emitter, -1);
    yaml_emitter_set_unicode(&emitter, 1);
    if (!emit_quoted(&emitter, text))
        out->failed = true;
    yaml_emitter_delete(&emitter);
}

static void write_real(double value, qd_bytes *out)
{
    /* YAML 1.1 readers, PyYAML among them, take 5e-05 for text but 5.0e-05 for a number. */
    qd_decimal decimal = qd_decimal_of(value);
    int mantissa = (int)strcspn(decimal.text, ".e");
    qd_bytes_printf(out, "%.*s%s%s", mantissa, decimal.text,
                    decimal.text[mantissa] == 'e' ? ".0" : "", decimal.text + mantissa);
}

static void write_pair(const qd_setting *setting, const double *pair, qd_bytes *out)
{
    if (setting->type == QD_TYPE_REAL_PAIR_OR_AUTO && pair[0] == setting->automatic) {
        qd_bytes_printf(out, "auto");
        return;
    }
    for (int i = 0; i < 2; i++) {
        qd_bytes_printf(out, i ? ", " : "[");
        write_real(pair[i], out);
    }
    qd_bytes_printf(out, "]");
}

static void write_ports(const void *field, qd_bytes *out)
{
    int ports[2];
    memcpy(ports, field, sizeof ports);
    qd_bytes_printf(out, "%d", ports[0]);
    if (ports[1] != ports[0])
        qd_bytes_printf(out, "-%d", ports[1]);
}

void qd_value_write(const qd_setting *setting, const void *field, qd_bytes *out)
{
    switch (setting->type) {
    case QD_TYPE_FLAG:
    case QD_TYPE_CHOICE: {
        const qd_choice *choices = setting->choices ? setting->choices : flags;
        const char *name = qd_choice_name(choices, load_integer(setting, field));
        qd_bytes_printf(out, "%s", name ? name : "");
        break;
    }
    case QD_TYPE_INTEGER:
    case QD_TYPE_INTEGER_OR_AUTO:
        if (setting->type == QD_TYPE_INTEGER_OR_AUTO &&
            load_integer(setting, field) == setting->automatic)
            qd_bytes_printf(out, "auto");
        else
            qd_bytes_printf(out, "%" PRId64, load_integer(setting, field));
        break;
    case QD_TYPE_REAL:
        write_real(*(const double *)field, out);
        break;
    case QD_TYPE_REAL_PAIR:
    case QD_TYPE_REAL_PAIR_OR_AUTO:
        write_pair(setting, field, out);
        break;
    case QD_TYPE_IMAGE_SIZE:
        qd_image_size_write(*(const qd_image_size *)field, out);
        break;
    case QD_TYPE_PORTS:
        write_ports(field, out);
        break;
    default:
        qd_text_write(field, out);
    }
}
