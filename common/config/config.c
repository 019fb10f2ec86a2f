/* Loading: gather what each source gives for each key, then resolve the keys in the table's order.
 */
#include "common/config/config.h"

#include "common/config/keys.h"
#include "common/config/short_names.h"
#include "common/config/stages.h"
#include "common/config/value.h"

#include <stdlib.h>
#include <string.h>

enum { FILE_LAYER = 1 };

typedef struct {
    qd_branch branch; /* its value is NULL unless the key was given */
    int layer;
    bool needs_note; /* it has no effect, and is not at its default */
} given_value;

typedef struct {
    qd_tree_pool pool;
    given_value given[QD_MAX_SETTINGS];
    int layer; /* the file is one, each override another; later ones win */
    /* The first misplaced or unknown key. It waits for the values, since a newer format
     * explains keys that are unknown here. */
    qd_error bad_key;
    bool overruled[QD_STAGE_KEYS]; /* an override has replaced what the stages say for that key */
} loading;

static given_value *given_for(loading *state, const qd_setting *setting)
{
    return &state->given[setting - qd_settings];
}

static bool gather(loading *state, const char *key, const qd_branch *branch, qd_error *err);

static void gather_or_remember(loading *state, const char *key, const qd_branch *branch)
{
    qd_error problem;
    if (!gather(state, key, branch, &problem) && !state->bad_key.code)
        state->bad_key = problem;
}

static bool gather_section(loading *state, const char *section, const qd_branch *branch,
                           qd_error *err)
{
    if (branch->value->kind == QD_TREE_EMPTY) {
        for (int i = 0; i < qd_setting_count; i++)
            if (state->given[i].layer < state->layer && qd_key_within(qd_settings[i].key, section))
                state->given[i] = (given_value){0};
        return true;
    }
    if (branch->value->kind != QD_TREE_MAPPING) {
        qd_tree_mismatch(branch->value, "a section of \"key: value\" lines", err);
        return qd_wrap_at(err, branch->place, section);
    }
    for (const qd_branch *child = branch->value->first; child; child = child->next) {
        char key[QD_MAX_KEY_SIZE];
        snprintf(key, sizeof key, "%s%s%s", section, *section ? "." : "", child->key);
        gather_or_remember(state, key, child);
    }
    return true;
}

static bool gather(loading *state, const char *key, const qd_branch *branch, qd_error *err)
{
    const qd_setting *setting =
        qd_key_find(qd_key_in_full(key, branch->value->kind == QD_TREE_SCALAR));
    if (!setting && qd_key_is_section(key))
        return gather_section(state, key, branch, err);
    if (!setting) {
        if (!state->bad_key.code)
            qd_key_explain_unknown(key, err);
        else
            qd_error_set(err, QD_BAD_INPUT, "unknown key"); /* not shown, so spare the search */
        return qd_wrap_at(err, branch->place, key);
    }
    given_value *given = given_for(state, setting);
    if (given->layer == state->layer)
        return qd_reject_at(err, branch->place, key, "the key is given twice; first at %s",
                            qd_config_location_label_of(given->branch.place).text);
    *given = (given_value){.branch = *branch, .layer = state->layer};
    if (branch->value->kind == QD_TREE_EMPTY)
        given->branch.value = NULL;
    return true;
}

static bool gather_file(loading *state, const char *path, qd_error *err)
{
    const qd_tree *root = qd_tree_read_file(&state->pool, path, err);
    if (root)
        gather_or_remember(state, "", &(qd_branch){.place = root->place, .value = root});
    return root != NULL;
}

static bool gather_text(loading *state, const char *origin, const char *key, const char *text,
                        bool may_include, qd_error *err)
{
    const qd_tree *value = qd_tree_read_text(&state->pool, text, origin, key, may_include, err);
    if (value)
        gather_or_remember(state, key, &(qd_branch){.place = {origin, 0}, .value = value});
    return value != NULL;
}

static bool gather_override(loading *state, const char *override, qd_error *err)
{
    const char *equals = strchr(override, '=');
    int length = (int)strcspn(override, " =");
    if (!equals || !length || override + length + strspn(override + length, " ") != equals)
        return qd_reject(err, "--set: expected KEY=VALUE, such as grid.size=3, found \"%.80s\"",
                         override);
    char key[QD_MAX_KEY_SIZE];
    snprintf(key, sizeof key, "%.*s", length, override);
    state->layer++;
    return gather_text(state, "--set", key, equals + 1, true, err);
}

static bool read_default(loading *state, const qd_config *config, const qd_setting *setting,
                         void *field, qd_error *err)
{
    const char *text = qd_setting_default(setting, config->trainer.name);
    if (!text)
        return true;
    const qd_tree *value = qd_tree_read_text(&state->pool, text, "", setting->key, false, err);
    return value && qd_value_read(setting, value, field, err);
}

/* Checks a given value that has no field to go to. */
static bool check_unstored(loading *state, const qd_config *config, const qd_setting *setting,
                           qd_error *err)
{
    given_value *given = given_for(state, setting);
    union {
        int64_t bits;
        double real;
    } value = {0}, usual = {0};
    if (setting->type != QD_TYPE_ANY &&
        (!qd_value_read(setting, given->branch.value, &value, err) ||
         !read_default(state, config, setting, &usual, err)))
        return false;
    given->needs_note =
        setting->role == QD_NO_EFFECT && !(setting->fallback && value.bits == usual.bits);
    return true;
}

static bool resolve_setting(loading *state, qd_config *config, const qd_setting *setting,
                            qd_error *err)
{
    const qd_branch *given = &given_for(state, setting)->branch;
    void *field = (char *)config + setting->offset;
    if (!given->value && config->trainer.name == QD_TRAINER_QUADRILLE)
        config->unsettled |= qd_recipe_default_bit(setting->key);
    if (!given->value)
        return !setting->size || read_default(state, config, setting, field, err);
    if (setting->codec)
        return setting->codec->read(config, given, setting->key, err);
    bool ok = setting->size ? qd_value_read(setting, given->value, field, err)
                            : check_unstored(state, config, setting, err);
    return ok || qd_wrap_at(err, given->place, setting->key);
}

static qd_config_location place_of(loading *state, const char *key)
{
    const qd_branch *given = &given_for(state, qd_key_find(key))->branch;
    return given->value ? given->place : (qd_config_location){"the default", 0};
}

static bool check_layer_lists(loading *state, const qd_network_settings *network, qd_error *err)
{
    const char *given = network->generator.count ? "network.generator" : "network.discriminator";
    int lists = (network->generator.count > 0) + (network->discriminator.count > 0);
    bool custom = network->name == QD_NETWORK_CUSTOM;
    if (lists && !custom && network->name != QD_NETWORK_AUTO)
        return qd_reject_at(err, place_of(state, given), given,
                            "layers are only for network.name: custom (%s)",
                            qd_config_location_label_of(place_of(state, "network.name")).text);
    given = lists ? given : "network.name";
    return lists == 2 || (!lists && !custom) ||
           qd_reject_at(err, place_of(state, given), given,
                        "a custom network needs both network.generator and network.discriminator");
}

static bool check_across_keys(loading *state, const qd_config *config, qd_error *err)
{
    const char *key = "trainer.params.n_replacements", *other = "trainer.params.population_size";
    if (config->trainer.n_replacements > config->trainer.population_size)
        return qd_reject_at(err, place_of(state, key), key, "%d is more than %s, which is %d (%s)",
                            config->trainer.n_replacements, other, config->trainer.population_size,
                            qd_config_location_label_of(place_of(state, other)).text);
    key = "trainer.params.sigma";
    if (config->trainer.name == QD_TRAINER_PARALLEL_NES &&
        (config->trainer.population_size < 2 || config->trainer.sigma == 0))
        return qd_reject_at(err, place_of(state, "trainer.name"), "trainer.name",
                            "parallel_nes needs %s of 2 or more, and %s above 0", other, key);
    key = "grid.size";
    other = "grid.topology";
    if (config->grid.topology == QD_TORUS && config->grid.size > QD_MAX_GRID_SIDE)
        return qd_reject_at(err, place_of(state, key), key,
                            "%d is more than %d, the longest side when %s is torus (%s)",
                            config->grid.size, QD_MAX_GRID_SIDE, other,
                            qd_config_location_label_of(place_of(state, other)).text);
    return check_layer_lists(state, &config->network, err);
}

/* `stages` is read last, and must not undo an override. The later of the two wins, as with any
 * two sources, unless that would leave the override without any effect. */
static bool settle_stages(loading *state, qd_config *config, qd_error *err)
{
    const given_value *stages = given_for(state, qd_key_find("stages"));
    for (int i = 0; stages->branch.value && i < QD_STAGE_KEYS; i++) {
        const qd_setting *setting = qd_key_find(qd_stage_keys[i]);
        const given_value *given = given_for(state, setting);
        if (!given->branch.value || given->layer == FILE_LAYER)
            continue;
        /* The stages may have overwritten the number of iterations. */
        char *field = (char *)config + setting->offset;
        int64_t by_stages = 0;
        memcpy(&by_stages, field, setting->size);
        if (!resolve_setting(state, config, setting, err))
            return false;
        if (given->layer > stages->layer)
            state->overruled[i] = qd_stages_unset(config, i);
        else if (memcmp(&by_stages, field, setting->size) != 0 || qd_stages_hide(config, i))
            return qd_reject_at(err, given->branch.place, setting->key,
                                "the stages that are set after it would leave it without effect; "
                                "leave it out, or set it after them to overrule them");
    }
    return true;
}

/* A config that release 0.1.0 recorded has a hash and no `totals`, and its data lacked all such
 * rows. */
static void migrate_totals(loading *state, qd_config *config)
{
    if (*config->dataloader.sha256.text &&
        !given_for(state, qd_key_find("dataloader.totals"))->layer)
        config->dataloader.totals = QD_TOTALS_DROP;
}

/* Such a config has no `formats` either. These settings give the pictures that it was trained on.
 */
static void migrate_pictures(loading *state, qd_config *config)
{
    qd_dataloader_settings *data = &config->dataloader;
    if (!*data->sha256.text || given_for(state, qd_key_find("dataloader.formats"))->layer)
        return;
    data->formats = QD_FORMATS_BASIC;
    data->image_size.square = !data->image_size.width;
    data->channels = data->channels ? data->channels : QD_CHANNELS_STORED;
    if (!given_for(state, qd_key_find("dataloader.alpha"))->layer)
        data->alpha = QD_ALPHA_WHITE;
    if (!given_for(state, qd_key_find("dataloader.precision"))->layer)
        data->precision = QD_PRECISION_BYTES;
    if (!given_for(state, qd_key_find("dataloader.hold_out"))->layer)
        data->hold_out = QD_HOLD_OUT_NONE;
}

static bool resolve(loading *state, qd_config *config, qd_error *err)
{
    state->pool.values = 0; /* the limit is on the user's values, not on the defaults */
    for (int i = 0; i < qd_setting_count; i++)
        if (!resolve_setting(state, config, &qd_settings[i], err))
            return false;
    migrate_totals(state, config);
    migrate_pictures(state, config);
    if (!state->bad_key.code)
        return settle_stages(state, config, err) && check_across_keys(state, config, err);
    *err = state->bad_key;
    return false;
}

/* Values are left out, since some are passwords. */
static void log_keys_without_effect(const loading *state)
{
    for (int i = 0; i < qd_setting_count; i++) {
        bool say = state->given[i].needs_note;
        for (int earlier = 0; say && earlier < i; earlier++)
            say = !state->given[earlier].needs_note ||
                  strcmp(qd_settings[earlier].help, qd_settings[i].help) != 0;
        if (say)
            qd_info("%s: %s has no effect. %s",
                    qd_config_location_label_of(state->given[i].branch.place).text,
                    qd_settings[i].key, qd_settings[i].help);
    }
}

static void log_overruled_stages(const loading *state)
{
    for (int i = 0; i < QD_STAGE_KEYS; i++)
        if (state->overruled[i])
            qd_info("--set: %s holds in every stage, in place of the stages' own values",
                    qd_stage_keys[i]);
}

static loading *loading_new(qd_config *config, qd_error *err)
{
    memset(config, 0, sizeof *config);
    loading *state = qd_alloc(1, sizeof *state, err);
    if (state)
        state->layer = FILE_LAYER;
    return state;
}

static void loading_free(loading *state)
{
    if (state)
        qd_tree_pool_release(&state->pool);
    free(state);
}

bool qd_config_load(qd_config *config, const char *path, const char *const *overrides,
                    int override_count, qd_error *err)
{
    loading *state = loading_new(config, err);
    bool ok = state && (!path || gather_file(state, path, err));
    for (int i = 0; ok && i < override_count; i++)
        ok = gather_override(state, overrides[i], err);
    ok = ok && resolve(state, config, err);
    /* The caller has had no chance to set the log's level yet. */
    if (ok && config->general.log_level <= QD_LOG_INFO) {
        log_keys_without_effect(state);
        log_overruled_stages(state);
    }
    loading_free(state);
    return ok;
}

static bool gather_json(loading *state, const cJSON *json, qd_error *err)
{
    const qd_config_location place = {"settings", 0};
    if (!cJSON_IsObject(json))
        return qd_reject_at(err, place, "", "expected an object");
    for (const cJSON *item = json->child; item; item = item->next) {
        const qd_setting *setting = qd_key_find(item->string);
        if (!setting || setting->role != QD_FOR_CLIENTS)
            return qd_reject_at(err, place, "", "%.80s is not a client's setting", item->string);
        if (!cJSON_IsString(item))
            return qd_reject_at(err, place, setting->key, "expected the value as a string");
        if (!gather_text(state, place.origin, setting->key, item->valuestring, false, err))
            return false;
    }
    return true;
}

bool qd_config_from_json(qd_config *config, const cJSON *json, qd_error *err)
{
    loading *state = loading_new(config, err);
    bool ok = state && gather_json(state, json, err) && resolve(state, config, err);
    loading_free(state);
    return ok;
}

bool qd_config_settle_defaults(qd_config *config, qd_recipe recipe, qd_error *err)
{
    qd_tree_pool pool = {0};
    bool ok = true;
    for (const qd_recipe_default *row = qd_recipe_defaults; ok && row->key; row++) {
        const qd_setting *setting = qd_key_find(row->key);
        const char *text = recipe == QD_PLAIN_RECIPE ? NULL : row->values[recipe];
        if (!text || !(config->unsettled & qd_recipe_default_bit(row->key)))
            continue;
        const qd_tree *value = qd_tree_read_text(&pool, text, "", row->key, false, err);
        ok = value && qd_value_read(setting, value, (char *)config + setting->offset, err);
    }
    config->unsettled = 0;
    qd_tree_pool_release(&pool);
    return ok;
}

void qd_config_release(qd_config *config)
{
    for (const qd_setting *row = qd_settings; row < qd_settings + qd_setting_count; row++)
        if (row->codec && row->codec->release)
            row->codec->release(config);
}
