#include "common/config/sweep.h"

#include "common/base/text.h"
#include "common/config/client_nodes.h"
#include "common/config/keys.h"
#include "common/config/launcher.h"
#include "common/config/short_names.h"
#include "common/config/value.h"
#include "common/config/yaml_inline.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SEEDS_PHRASE "a count, or a list of seeds"
#define GRID_PHRASE "dotted keys, each with a list of values"
#define RANDOM_PHRASE                                                                              \
    "dotted keys, each with {uniform: [LOW, HIGH]}, {log_uniform: [LOW, HIGH]} or {choice: LIST}"
#define FINAL_PHRASE "dotted keys, each with a value"

bool qd_seeds_read(const qd_tree *value, int64_t first, int64_t *seeds, int *count, qd_error *err)
{
    *count = 0;
    if (value->kind != QD_TREE_LIST) {
        int64_t wanted = 0;
        if (!qd_parse_integer(value->text, 1, QD_MAX_TRIALS, &wanted) || first > INT64_MAX - wanted)
            return qd_tree_mismatch(value, "a count from 1 to 10000, or a list of seeds", err);
        for (; *count < wanted; ++*count)
            seeds[*count] = first + *count;
        return true;
    }
    if (value->count < 1 || value->count > QD_MAX_TRIALS)
        return qd_reject(err, "expected 1 to %d seeds, found %d", QD_MAX_TRIALS, value->count);
    for (const qd_branch *entry = value->first; entry; entry = entry->next, ++*count) {
        if (!qd_value_read(qd_key_find("general.seed"), entry->value, &seeds[*count], err))
            return false;
        for (int i = 0; i < *count; i++)
            if (seeds[i] == seeds[*count])
                return qd_reject(err, "%s is there twice", entry->value->text);
    }
    return true;
}

static bool read_seeds(qd_config *config, const qd_branch *given, const char *key, qd_error *err)
{
    int count = 0;
    int64_t *seeds = qd_alloc(QD_MAX_TRIALS, sizeof *seeds, err);
    bool ok = seeds && (qd_seeds_read(given->value, config->general.seed, seeds, &count, err) ||
                        qd_wrap_at(err, given->place, key));
    free(seeds);
    return ok && qd_yaml_inline_keep(&config->sweep.seeds, given->value, err);
}

/* Checks what can be checked of a value by itself, while its line is known. Whole trials are
 * checked when they are planned. */
static bool check_value(const char *key, const qd_tree *value, qd_error *err)
{
    const qd_setting *row = qd_key_find(qd_key_in_full(key, value->kind == QD_TREE_SCALAR));
    if (!row || !row->size || row->codec || value->kind == QD_TREE_EMPTY)
        return true;
    return qd_value_check(row, value, err);
}

static bool check_list(const char *key, const qd_tree *list, qd_error *err)
{
    if (list->kind != QD_TREE_LIST)
        return qd_tree_mismatch(list, "a list of values, after a whole dotted key", err);
    for (const qd_branch *entry = list->first; entry; entry = entry->next)
        if (!check_value(key, entry->value, err))
            return false;
    return list->count || qd_reject(err, "the list is empty");
}

bool qd_distribution_read(qd_distribution *distribution, const qd_branch *entry, qd_error *err)
{
    static const char *const kinds[] = {"uniform", "log_uniform", "choice", NULL};
    static const qd_setting bounds = {.type = QD_TYPE_REAL_PAIR, .min = -FLT_MAX, .max = FLT_MAX};
    const qd_tree *value = entry->value;
    if (value->kind != QD_TREE_MAPPING || value->count != 1)
        return qd_tree_mismatch(value, "one of uniform, log_uniform and choice, with a list", err);
    int kind = qd_name_index(kinds, value->first->key);
    if (kind < 0)
        return qd_reject(err, "unknown distribution \"%.80s\"; did you mean %s?", value->first->key,
                         qd_name_nearest(kinds, value->first->key));
    const qd_tree *list = value->first->value;
    const qd_setting *row = qd_key_find(qd_key_in_full(entry->key, true));
    *distribution = (qd_distribution){
        .kind = kind,
        .whole = row && (row->type == QD_TYPE_INTEGER || row->type == QD_TYPE_INTEGER_OR_AUTO ||
                         row->type == QD_TYPE_IMAGE_SIZE),
        .choices = list,
    };
    if (!check_list(entry->key, list, err))
        return false;
    if (kind == QD_DRAW_CHOICE)
        return true;
    double range[2];
    if (!qd_value_read(&bounds, list, range, err))
        return qd_reject(err, "%s takes two numbers, as [LOW, HIGH]", kinds[kind]);
    distribution->low = range[0];
    distribution->high = range[1];
    if (kind == QD_DRAW_LOG_UNIFORM && range[0] <= 0)
        return qd_reject(err, "log_uniform takes the values themselves, which must be above 0");
    return range[0] < range[1] || qd_reject(err, "the first number must be the lower");
}

typedef bool entry_check(const qd_branch *entry, qd_error *err);

static bool check_grid(const qd_branch *entry, qd_error *err)
{
    return check_list(entry->key, entry->value, err);
}

static bool check_random(const qd_branch *entry, qd_error *err)
{
    qd_distribution unused;
    return qd_distribution_read(&unused, entry, err);
}

static bool check_final(const qd_branch *entry, qd_error *err)
{
    return check_value(entry->key, entry->value, err);
}

static bool check_key(const char *key, qd_error *err)
{
    if (!qd_key_find(qd_key_in_full(key, true)) && !qd_key_is_section(key)) {
        qd_key_explain_unknown(key, err);
        return false;
    }
    size_t section = strcspn(key, ".");
    return !(strncmp(key, "sweep", section) == 0 || strncmp(key, "launcher", section) == 0) ||
           qd_reject(err, "the sweep and launcher sections are the same for all trials");
}

static bool read_keys(char **kept, entry_check *check, const char *phrase, const qd_branch *given,
                      const char *key, qd_error *err)
{
    if (given->value->kind != QD_TREE_MAPPING) {
        qd_tree_mismatch(given->value, phrase, err);
        return qd_wrap_at(err, given->place, key);
    }
    for (const qd_branch *entry = given->value->first; entry; entry = entry->next) {
        if (check != check_final && strcmp(qd_key_in_full(entry->key, true), "general.seed") == 0)
            return qd_reject_at(err, entry->place, key, "list seeds in sweep.seeds");
        if (!check_key(entry->key, err) || !check(entry, err))
            return qd_wrap(err, "%s", entry->key) || qd_wrap_at(err, entry->place, key);
    }
    return qd_yaml_inline_keep(kept, given->value, err);
}

#define KEPT_CODEC(name, field, phrase)                                                            \
    static void write_##field(const qd_config *config, int indent, qd_bytes *out)                  \
    {                                                                                              \
        (void)indent;                                                                              \
        qd_yaml_inline_write_kept(config->sweep.field, out);                                       \
    }                                                                                              \
    static void release_##field(qd_config *config)                                                 \
    {                                                                                              \
        free(config->sweep.field);                                                                 \
        config->sweep.field = NULL;                                                                \
    }                                                                                              \
    const qd_codec name = {phrase, read_##field, write_##field, release_##field}

static bool read_grid(qd_config *config, const qd_branch *given, const char *key, qd_error *err)
{
    return read_keys(&config->sweep.grid, check_grid, GRID_PHRASE, given, key, err);
}

static bool read_random(qd_config *config, const qd_branch *given, const char *key, qd_error *err)
{
    return read_keys(&config->sweep.random, check_random, RANDOM_PHRASE, given, key, err);
}

static bool read_final(qd_config *config, const qd_branch *given, const char *key, qd_error *err)
{
    return read_keys(&config->sweep.final, check_final, FINAL_PHRASE, given, key, err);
}

KEPT_CODEC(qd_seeds_codec, seeds, SEEDS_PHRASE);
KEPT_CODEC(qd_sweep_grid_codec, grid, GRID_PHRASE);
KEPT_CODEC(qd_sweep_random_codec, random, RANDOM_PHRASE);
KEPT_CODEC(qd_sweep_final_codec, final, FINAL_PHRASE);

static bool read_timeout(qd_config *config, const qd_branch *given, const char *key, qd_error *err)
{
    return qd_time_read(&config->sweep.timeout_seconds, given, key, err);
}

static void write_timeout(const qd_config *config, int indent, qd_bytes *out)
{
    (void)indent;
    qd_time_write(config->sweep.timeout_seconds, out);
}

const qd_codec qd_sweep_timeout_codec = {QD_TIME_PHRASE, read_timeout, write_timeout};
