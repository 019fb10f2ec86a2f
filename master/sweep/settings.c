#include "master/sweep/settings.h"

#include "common/base/rng_keys.h"
#include "common/base/text.h"
#include "common/config/sweep.h"
#include "common/config/yaml_inline.h"
#include "master/sweep/trials.h"

#include <stdlib.h>
#include <string.h>

static const qd_tree *read_kept(qd_tree_pool *pool, const char *yaml, qd_error *err)
{
    return qd_tree_read_text(pool, yaml ? yaml : "{}", "config", "sweep", false, err);
}

static void set_value(cJSON *setting, const char *key, const qd_tree *value)
{
    qd_bytes text = {0};
    qd_yaml_inline_write(value, &text);
    cJSON_DeleteItemFromObjectCaseSensitive(setting, key);
    cJSON_AddStringToObject(setting, key, qd_bytes_text(&text));
    qd_bytes_release(&text);
}

bool qd_sweep_setting_change(cJSON *setting, const char *yaml, qd_error *err)
{
    qd_tree_pool pool = {0};
    const qd_tree *changes = read_kept(&pool, yaml, err);
    for (const qd_branch *entry = changes ? changes->first : NULL; entry; entry = entry->next)
        set_value(setting, entry->key, entry->value);
    qd_tree_pool_release(&pool);
    return changes;
}

static const qd_tree *entry_at(const qd_tree *list, int index)
{
    const qd_branch *entry = list->first;
    while (index--)
        entry = entry->next;
    return entry->value;
}

/* A draw depends on its key and its number alone, so more samples or keys leave it as it was. */
static bool draw(cJSON *setting, const qd_branch *entry, int seed, int sample, qd_error *err)
{
    qd_distribution from;
    if (!qd_distribution_read(&from, entry, err))
        return false;
    qd_digest digest = qd_digest_of(entry->key, strlen(entry->key));
    digest.text[8] = '\0';
    qd_key key = qd_key_derive((qd_key){(uint32_t)seed, 0}, (uint32_t)sample,
                               (uint32_t)strtoul(digest.text, NULL, 16), 0);
    if (from.kind == QD_DRAW_CHOICE) {
        set_value(setting, entry->key,
                  entry_at(from.choices, qd_draw_below(key, 0, from.choices->count)));
        return true;
    }
    double unit = qd_draw_unit(key, 0), end = from.high + from.whole;
    double value = from.kind == QD_DRAW_UNIFORM ? from.low + unit * (end - from.low)
                                                : from.low * pow(end / from.low, unit);
    char text[64];
    if (from.whole) {
        snprintf(text, sizeof text, "%.0f", floor(value));
    } else {
        snprintf(text, sizeof text, "%.6g", value);
        value = fmin(fmax(strtod(text, NULL), from.low), from.high);
        snprintf(text, sizeof text, "%s", qd_decimal_of(value).text);
    }
    cJSON_AddStringToObject(setting, entry->key, text);
    return true;
}

static bool is_yaml(const char *name)
{
    const char *dot = strrchr(name, '.');
    return *name != '.' && dot && (strcasecmp(dot, ".yml") == 0 || strcasecmp(dot, ".yaml") == 0);
}

static bool includes(const char *folder, const char *file, const char *part)
{
    qd_error ignored;
    qd_path path, tag;
    qd_mapping text = {0};
    bool found = qd_path_format(&path, &ignored, "%s/%s", folder, file) &&
                 qd_path_format(&tag, &ignored, "!include %s", part) &&
                 qd_file_map(&text, path.text, &ignored) && text.size &&
                 memmem(text.data, text.size, tag.text, strlen(tag.text));
    qd_mapping_release(&text);
    return found;
}

/* Files that others include, such as Lipizzaner's general.yml, are parts and not configs. */
static bool list_configs(const char *folder, int most, cJSON *names, qd_error *err)
{
    qd_listing files;
    if (!qd_listing_init(&files, folder, err))
        return false;
    for (int i = 0, count = 0; i < files.count && count <= most; i++) {
        const char *name = files.entries[i]->d_name;
        qd_path path;
        qd_config config = {0};
        qd_error problem;
        if (!is_yaml(name) || !qd_path_format(&path, &problem, "%s/%s", folder, name))
            continue;
        bool whole = qd_config_load(&config, path.text, NULL, 0, &problem), part = false;
        qd_config_release(&config);
        for (int other = 0; !whole && !part && other < files.count; other++)
            part = is_yaml(files.entries[other]->d_name) &&
                   includes(folder, files.entries[other]->d_name, name);
        if (!part)
            count += cJSON_AddItemToArray(names, cJSON_CreateString(name));
    }
    qd_listing_release(&files);
    return names->child || qd_reject(err, "sweep.configs: there is no .yml file in %s", folder);
}

typedef struct {
    cJSON *files;
    const qd_tree *grid, *random;
    int combinations, samples, seed;
} space;

static bool fill(cJSON *setting, const space *s, int index, qd_error *err)
{
    int sample = index % s->samples, combination = index / s->samples % s->combinations;
    const cJSON *file = cJSON_GetArrayItem(s->files, index / s->samples / s->combinations);
    if (file)
        cJSON_AddStringToObject(setting, QD_CONFIG_COLUMN, file->valuestring);
    int stride = s->combinations;
    for (const qd_branch *entry = s->grid->first; entry; entry = entry->next) {
        stride /= entry->value->count;
        set_value(setting, entry->key,
                  entry_at(entry->value, combination / stride % entry->value->count));
    }
    for (const qd_branch *entry = s->random->first; entry; entry = entry->next) {
        if (cJSON_GetObjectItemCaseSensitive(setting, entry->key))
            return qd_reject(err, "%s is in both sweep.grid and sweep.random", entry->key);
        if (!draw(setting, entry, s->seed, sample, err))
            return false;
    }
    return true;
}

static bool list_all(space *s, int most, cJSON *settings, qd_error *err)
{
    double combinations = 1;
    for (const qd_branch *entry = s->grid->first; entry; entry = entry->next)
        combinations *= entry->value->count;
    s->samples = s->random->count ? s->samples : 1;
    double count = combinations * s->samples * QD_MAX(1, cJSON_GetArraySize(s->files));
    if (count > most)
        return qd_reject(err, "sweep: %.15g settings, times the seeds, are more than %d trials",
                         count, QD_MAX_TRIALS);
    s->combinations = (int)combinations;
    for (int i = 0; i < count; i++) {
        cJSON *setting = cJSON_CreateObject();
        if (!cJSON_AddItemToArray(settings, setting))
            return qd_fail(err, "out of memory");
        if (!fill(setting, s, i, err))
            return false;
    }
    return true;
}

cJSON *qd_sweep_settings_list(const qd_sweep_settings *sweep, int most, qd_error *err)
{
    qd_tree_pool pool = {0};
    cJSON *settings = cJSON_CreateArray();
    space s = {.files = cJSON_CreateArray(),
               .grid = read_kept(&pool, sweep->grid, err),
               .random = read_kept(&pool, sweep->random, err),
               .samples = sweep->samples,
               .seed = sweep->random_seed};
    bool ok = s.grid && s.random && ((settings && s.files) || qd_fail(err, "out of memory")) &&
              (!*sweep->configs.text || list_configs(sweep->configs.text, most, s.files, err)) &&
              list_all(&s, most, settings, err);
    cJSON_Delete(s.files);
    qd_tree_pool_release(&pool);
    if (ok)
        return settings;
    cJSON_Delete(settings);
    return NULL;
}
