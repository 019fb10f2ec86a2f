#include "common/config/launcher.h"

#include "common/config/client_nodes.h"
#include "common/config/keys.h"
#include "common/config/value.h"
#include "common/config/yaml_inline.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MEMORY_PHRASE "a size such as 512M or 16G"
#define LINES_PHRASE "a list of lines"
#define HOSTS_PHRASE "a list of HOST or USER@HOST"
#define PRESETS_PHRASE "names, each with launcher keys"

enum { MINUTE = 60, HOUR = 3600, DAY = 86400, LONGEST_SPAN = 1000 * DAY };

static const struct {
    char letter;
    int seconds;
} units[] = {{'d', DAY}, {'h', HOUR}, {'m', MINUTE}, {'s', 1}};

static bool mismatch(const qd_branch *given, const char *phrase, const char *key, qd_error *err)
{
    qd_tree_mismatch(given->value, phrase, err);
    return qd_wrap_at(err, given->place, key);
}

/* Moves past an unsigned decimal number and the spaces after it. NaN if there is none. */
static double take_number(const char **text)
{
    char *end = NULL;
    size_t length = strspn(*text, "0123456789.");
    double number = strtod(*text, &end);
    if (!length || end != *text + length)
        return NAN;
    *text = end + strspn(end, " ");
    return number;
}

/* [DAYS-]HOURS:MINUTES:SECONDS. Slurm reads 1:30 as 90 seconds, and people do not. */
static double parse_clock(const char *text)
{
    static const char after[] = {'-', ':', ':', '\0'};
    double seconds = 0;
    for (size_t unit = strchr(text, '-') ? 0 : 1; unit < QD_COUNT(units); unit++) {
        seconds += take_number(&text) * units[unit].seconds;
        if (*text++ != after[unit])
            return NAN;
    }
    return seconds;
}

static double parse_units(const char *text)
{
    static const char *const words[] = {"days", "hours", "minutes", "seconds"};
    double seconds = 0;
    for (size_t unit = 0; *text; unit++) {
        double number = take_number(&text);
        size_t length = 0;
        while (isalpha((unsigned char)text[length]))
            length++;
        while (unit < QD_COUNT(units) && (!length || strncasecmp(text, words[unit], length) != 0))
            unit++;
        if (unit == QD_COUNT(units))
            return NAN;
        seconds += number * units[unit].seconds;
        text += length + strspn(text + length, " ");
    }
    return seconds;
}

bool qd_time_read(int *seconds, const qd_branch *given, const char *key, qd_error *err)
{
    const char *text = given->value->text;
    double span = strchr(text, ':') ? parse_clock(text) : parse_units(text);
    if (!(span >= 1 && span <= LONGEST_SPAN))
        return mismatch(given, QD_TIME_PHRASE, key, err);
    *seconds = (int)lround(span);
    return true;
}

void qd_time_write(int seconds, qd_bytes *out)
{
    qd_bytes_printf(out, "%s", seconds ? " " : "");
    for (size_t unit = 0; seconds; seconds %= units[unit++].seconds)
        if (seconds >= units[unit].seconds)
            qd_bytes_printf(out, "%d%c", seconds / units[unit].seconds, units[unit].letter);
}

static bool read_time(qd_config *config, const qd_branch *given, const char *key, qd_error *err)
{
    return qd_time_read(&config->launcher.time_seconds, given, key, err);
}

static void write_time(const qd_config *config, int indent, qd_bytes *out)
{
    (void)indent;
    qd_time_write(config->launcher.time_seconds, out);
}

const qd_codec qd_time_codec = {QD_TIME_PHRASE, read_time, write_time};

/* Schedulers count in powers of two, however the unit is spelled. */
static bool read_memory(qd_config *config, const qd_branch *given, const char *key, qd_error *err)
{
    static const char prefixes[] = "MGT";
    const char *text = given->value->text;
    double size = take_number(&text);
    const char *prefix = *text ? strchr(prefixes, toupper((unsigned char)*text)) : NULL;
    bool spelled =
        prefix && (!text[1] || strcasecmp(text + 1, "B") == 0 || strcasecmp(text + 1, "iB") == 0);
    size = spelled ? ldexp(size, 10 * (int)(prefix - prefixes)) : NAN;
    if (!(size >= 1 && size <= 1 << 26))
        return mismatch(given, MEMORY_PHRASE, key, err);
    config->launcher.memory_mb = (int)ceil(size);
    return true;
}

static void write_memory(const qd_config *config, int indent, qd_bytes *out)
{
    (void)indent;
    int size = config->launcher.memory_mb;
    if (size)
        qd_bytes_printf(out, " %d%c", size % 1024 ? size : size / 1024, size % 1024 ? 'M' : 'G');
}

const qd_codec qd_memory_codec = {MEMORY_PHRASE, read_memory, write_memory};

int qd_lines_count(const qd_lines *lines)
{
    int count = 0;
    for (const char *c = lines->text; *c; c++)
        count += *c == '\n';
    return count;
}

bool qd_lines_at(const qd_lines *lines, int index, char *line, size_t line_size)
{
    const char *start = lines->text;
    for (; *start && index; index--)
        start = strchr(start, '\n') + 1;
    snprintf(line, line_size, "%.*s", (int)strcspn(start, "\n"), start);
    return *start;
}

static bool add_lines(qd_lines *lines, const qd_branch *given, const char *key, qd_error *err)
{
    const char *text = given->value->text;
    if (given->value->kind == QD_TREE_MAPPING)
        return qd_reject_at(err, given->place, key,
                            "expected a line of text; put one that holds \": \" in quotes");
    if (given->value->kind == QD_TREE_LIST)
        return mismatch(given, "a line of text", key, err);
    size_t used = strlen(lines->text), room = sizeof lines->text - used, length = strlen(text);
    const char *ending = length && text[length - 1] != '\n' ? "\n" : "";
    return (size_t)snprintf(lines->text + used, room, "%s%s", text, ending) < room ||
           qd_reject_at(err, given->place, key, "more than %zu bytes", sizeof lines->text - 1);
}

/* A list, or one block of text. */
static bool read_lines(qd_lines *lines, const qd_branch *given, const char *key, qd_error *err)
{
    *lines->text = '\0';
    if (given->value->kind != QD_TREE_LIST)
        return add_lines(lines, given, key, err);
    for (const qd_branch *entry = given->value->first; entry; entry = entry->next)
        if (!add_lines(lines, entry, key, err))
            return false;
    return true;
}

static void write_lines(const qd_lines *lines, int indent, qd_bytes *out)
{
    qd_lines line;
    for (int i = 0; qd_lines_at(lines, i, line.text, sizeof line.text); i++) {
        if (!*line.text)
            continue;
        qd_bytes_printf(out, "\n%*s- ", indent, "");
        qd_text_write(line.text, out);
    }
}

#define LINES_ACCESSORS(field)                                                                     \
    static bool read_##field(qd_config *config, const qd_branch *given, const char *key,           \
                             qd_error *err)                                                        \
    {                                                                                              \
        return read_lines(&config->launcher.field, given, key, err);                               \
    }                                                                                              \
    static void write_##field(const qd_config *config, int indent, qd_bytes *out)                  \
    {                                                                                              \
        write_lines(&config->launcher.field, indent, out);                                         \
    }

LINES_ACCESSORS(directives)
LINES_ACCESSORS(setup)
LINES_ACCESSORS(hosts)

static bool read_host_names(qd_config *config, const qd_branch *given, const char *key,
                            qd_error *err)
{
    if (!read_hosts(config, given, key, err))
        return false;
    qd_lines host;
    for (int i = 0; qd_lines_at(&config->launcher.hosts, i, host.text, sizeof host.text); i++) {
        const char *end = host.text;
        while (isalnum((unsigned char)*end) || (*end && strchr("._-@", *end)))
            end++;
        if (*end || end == host.text || *host.text == '-' || end - host.text > 255)
            return qd_reject_at(err, given->place, key,
                                "expected " HOSTS_PHRASE ", found \"%.80s\". Ports and other "
                                "options go in launcher.ssh_command or ~/.ssh/config",
                                host.text);
    }
    return true;
}

const qd_codec qd_directives_codec = {LINES_PHRASE, read_directives, write_directives};
const qd_codec qd_setup_codec = {LINES_PHRASE, read_setup, write_setup};
const qd_codec qd_hosts_codec = {HOSTS_PHRASE, read_host_names, write_hosts};

static bool apply_preset(qd_config *config, const qd_branch *preset, qd_error *err)
{
    char key[QD_MAX_KEY_SIZE], shown[2 * QD_MAX_KEY_SIZE];
    snprintf(shown, sizeof shown, "launcher.presets.%s", preset->key);
    if (preset->value->kind != QD_TREE_MAPPING)
        return mismatch(preset, "launcher keys, such as {time: 1h}", shown, err);
    for (const qd_branch *given = preset->value->first; given; given = given->next) {
        snprintf(key, sizeof key, "launcher.%s", given->key);
        snprintf(shown, sizeof shown, "launcher.presets.%s.%s", preset->key, given->key);
        const qd_setting *row = qd_key_find(key);
        if (!row) {
            qd_key_explain_unknown(key, err);
            return qd_wrap_at(err, given->place, shown);
        }
        if (strncmp(given->key, "preset", strlen("preset")) == 0)
            return qd_reject_at(err, given->place, shown, "a preset cannot hold another");
        if (given->value->kind == QD_TREE_EMPTY)
            continue;
        if (row->codec && !row->codec->read(config, given, shown, err))
            return false;
        if (!row->codec && !qd_value_read(row, given->value, (char *)config + row->offset, err))
            return qd_wrap_at(err, given->place, shown);
    }
    return true;
}

static bool read_presets(qd_config *config, const qd_branch *given, const char *key, qd_error *err)
{
    if (given->value->kind != QD_TREE_MAPPING)
        return mismatch(given, PRESETS_PHRASE, key, err);
    qd_config *trial = qd_alloc(1, sizeof *trial, err);
    bool ok = trial;
    for (const qd_branch *preset = given->value->first; ok && preset; preset = preset->next)
        ok = apply_preset(trial, preset, err);
    free(trial);
    return ok && qd_yaml_inline_keep(&config->launcher.presets, given->value, err);
}

static void write_presets(const qd_config *config, int indent, qd_bytes *out)
{
    (void)indent;
    qd_yaml_inline_write_kept(config->launcher.presets, out);
}

static void release_presets(qd_config *config)
{
    free(config->launcher.presets);
    config->launcher.presets = NULL;
}

const qd_codec qd_presets_codec = {PRESETS_PHRASE, read_presets, write_presets, release_presets};

static bool apply_chosen(qd_config *config, const qd_tree *presets, qd_error *err)
{
    char names[512] = "";
    for (const qd_branch *preset = presets->first; preset; preset = preset->next) {
        if (strcmp(preset->key, config->launcher.preset) == 0)
            return apply_preset(config, preset, err);
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", preset->key);
    }
    return qd_reject(err, "launcher.preset: there is no \"%s\" in launcher.presets, which has %s",
                     config->launcher.preset, *names ? names : "none");
}

bool qd_launcher_resolve(qd_launcher_settings *settings, const qd_config *config, qd_error *err)
{
    *settings = config->launcher;
    settings->presets = NULL;
    if (!*settings->preset)
        return true;
    qd_tree_pool pool = {0};
    const char *text = config->launcher.presets ? config->launcher.presets : "{}";
    const qd_tree *presets = qd_tree_read_text(&pool, text, "config", "launcher", false, err);
    qd_config *changed = presets ? qd_alloc(1, sizeof *changed, err) : NULL;
    if (changed)
        changed->launcher = *settings;
    bool ok = changed && apply_chosen(changed, presets, err);
    if (ok)
        *settings = changed->launcher;
    free(changed);
    qd_tree_pool_release(&pool);
    return ok;
}
