#include "master/sweep/trials.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/config/keys.h"
#include "common/config/short_names.h"
#include "common/config/sweep.h"
#include "common/config/value.h"
#include "master/clients/plan.h"
#include "master/run/prefetch.h"
#include "master/sweep/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LABEL = 96, DIGEST_DIGITS = 10 };

typedef struct {
    const qd_config *base;
    const qd_job_options *job_options;
    qd_config defaults, config;
    int64_t seeds[QD_MAX_TRIALS];
    int seed_count;
} planner;

static bool load(planner *p, const cJSON *setting, qd_error *err)
{
    const qd_job_options *job_options = p->job_options;
    const char *file = qd_json_text(setting, QD_CONFIG_COLUMN);
    qd_path path;
    qd_bytes texts = {0};
    for (const cJSON *item = setting->child; item; item = item->next)
        if (item->valuestring != file)
            qd_bytes_printf(&texts, "%s=%s%c", item->string, item->valuestring, '\0');
    const char **overrides =
        qd_alloc(job_options->given.override_count + cJSON_GetArraySize(setting) + 1,
                 sizeof *overrides, err);
    int count = 0;
    for (; overrides && count < job_options->given.override_count; count++)
        overrides[count] = job_options->given.overrides[count];
    for (size_t at = 0; overrides && at < texts.size; at += strlen(texts.data + at) + 1)
        overrides[count++] = texts.data + at;
    if (overrides)
        overrides[count++] = "sweep=";
    qd_config_release(&p->config);
    bool ok = overrides && qd_bytes_check(&texts, err) &&
              (!file || qd_path_format(&path, err, "%s/%s", p->base->sweep.configs.text, file)) &&
              qd_config_load(&p->config, file ? path.text : job_options->given.path, overrides,
                             count, err);
    free(overrides);
    qd_bytes_release(&texts);
    return ok;
}

static void write_value(const qd_config *config, const qd_setting *row, qd_bytes *out)
{
    if (row->codec)
        row->codec->write(config, 0, out);
    else if (row->size)
        qd_value_write(row, (const char *)config + row->offset, out);
}

static bool shapes_results(const char *key)
{
    static const char *const sections[] = {"general", "launcher", "sweep", "report"};
    for (size_t i = 0; i < QD_COUNT(sections); i++)
        if (qd_key_within(key, sections[i]))
            return strcmp(key, "general.start_from") == 0;
    return true;
}

static bool shapes_inputs(const char *key)
{
    return (qd_key_within(key, "dataloader") && !strstr(key, "batch")) ||
           qd_key_within(key, "trainer.params.score") || qd_key_within(key, "master");
}

/* Of the keys that are not at their default, so that a version with further keys agrees. */
static qd_digest digest_of(const planner *p, bool (*counts)(const char *key))
{
    qd_bytes all = {0};
    for (const qd_setting *row = qd_settings; row < qd_settings + qd_setting_count; row++) {
        qd_bytes value = {0}, usual = {0};
        write_value(&p->config, row, &value);
        write_value(&p->defaults, row, &usual);
        if (counts(row->key) && strcmp(qd_bytes_text(&value), qd_bytes_text(&usual)) != 0)
            qd_bytes_printf(&all, "%s=%s\n", row->key, qd_bytes_text(&value));
        qd_bytes_release(&value);
        qd_bytes_release(&usual);
    }
    qd_digest digest = qd_digest_of(qd_bytes_text(&all), all.size);
    qd_bytes_release(&all);
    return digest;
}

/* As in "batch_size-50_loss-mseloss_". Only the digest after it need tell settings apart. */
static void write_label(const cJSON *setting, char label[LONGEST_LABEL + 2])
{
    size_t used = 0;
    for (const cJSON *item = setting->child; item && used < LONGEST_LABEL; item = item->next) {
        char part[64];
        snprintf(part, sizeof part, "%.30s-%.24s", qd_key_leaf(item->string), item->valuestring);
        for (const char *c = part; *c && used < LONGEST_LABEL; c++)
            if (isalnum((unsigned char)*c) || strchr("._-", *c))
                label[used++] = *c;
        label[used++] = '_';
    }
    label[used] = '\0';
}

static bool is_planned(const qd_trials *trials, const char *ending)
{
    for (int i = 0; i < trials->count; i++) {
        const char *name = trials->at[i].name;
        size_t length = strlen(name);
        if (length >= strlen(ending) && strcmp(name + length - strlen(ending), ending) == 0)
            return true;
    }
    return false;
}

/* The trial takes the sweep's launcher, and the grid's size that this implies. */
static bool settle_clients(planner *p, bool *local, qd_error *err)
{
    qd_grid_plan plan = {0};
    char *presets = p->base->launcher.presets ? strdup(p->base->launcher.presets) : NULL;
    free(p->config.launcher.presets);
    p->config.launcher = p->base->launcher;
    p->config.launcher.presets = presets;
    qd_config_expect_data(&p->config);
    bool ok = qd_client_pool_check(&p->config, &p->job_options->pool, err) &&
              qd_grid_plan_make(&plan, &p->config, p->job_options->pool.local, false, err);
    if (ok && p->base->sweep.parallel > 1 &&
        (plan.source == QD_FROM_LIST || plan.source == QD_FROM_DISCOVERY))
        ok = qd_reject(err, "sweep.parallel: trials side by side would all ask for the same "
                            "running clients. Set it to 1, or add --local");
    p->config.grid.size = plan.grid_size;
    *local = plan.source == QD_FROM_LOCAL;
    qd_grid_plan_release(&plan);
    return ok;
}

static bool add_trials(qd_trials *trials, planner *p, const cJSON *setting, const char *label,
                       qd_error *err)
{
    bool local = false;
    if (!load(p, setting, err) || !settle_clients(p, &local, err))
        return false;
    qd_digest digest = digest_of(p, shapes_results), inputs = digest_of(p, shapes_inputs);
    for (int i = 0; i < QD_MAX(1, p->seed_count); i++) {
        char ending[40];
        if (p->seed_count)
            p->config.general.seed = p->seeds[i];
        snprintf(ending, sizeof ending, "%.*s_seed-%" PRId64, DIGEST_DIGITS, digest.text,
                 p->config.general.seed);
        if (is_planned(trials, ending))
            continue;
        qd_trial *trial = &trials->at[trials->count++];
        *trial = (qd_trial){.setting = setting,
                            .seed = p->config.general.seed,
                            .inputs = inputs,
                            .local = local,
                            .score = NAN,
                            .tvd = NAN};
        snprintf(trial->name, sizeof trial->name, "%s%s", label, ending);
        qd_config_write_yaml(&p->config, &trial->config);
        if (!qd_bytes_check(&trial->config, err))
            return false;
    }
    return true;
}

static bool read_seeds(planner *p, qd_error *err)
{
    const char *yaml = p->base->sweep.seeds;
    if (!yaml)
        return true;
    qd_tree_pool pool = {0};
    const qd_tree *seeds = qd_tree_read_text(&pool, yaml, "config", "sweep.seeds", false, err);
    bool ok = seeds && qd_seeds_read(seeds, p->base->general.seed, p->seeds, &p->seed_count, err);
    qd_tree_pool_release(&pool);
    return ok;
}

static bool name_setting(const cJSON *setting, qd_error *err)
{
    char *text = cJSON_PrintUnformatted(setting);
    if (err->code == QD_BAD_INPUT && setting->child)
        qd_error_prefix(err, "the sweep's setting %.300s", text ? text : "");
    cJSON_free(text);
    return false;
}

/* A swept key comes after the overrides, and would undo one. */
static bool check_overrides(const qd_job_options *job_options, const cJSON *setting, qd_error *err)
{
    for (const cJSON *swept = setting->child; swept; swept = swept->next)
        if (qd_config_flags_set(&job_options->given,
                                qd_key_in_full(swept->string, *swept->valuestring != '{')))
            return qd_reject(err,
                             "--set: %s is swept, so setting it would have no effect; change its "
                             "values in sweep.grid or sweep.random",
                             swept->string);
    return true;
}

static bool plan_all(qd_trials *trials, planner *p, qd_error *err)
{
    if (!read_seeds(p, err))
        return false;
    int seeds = QD_MAX(1, p->seed_count);
    trials->settings = qd_sweep_settings_list(&p->base->sweep, QD_MAX_TRIALS / seeds, err);
    if (!trials->settings || !check_overrides(p->job_options, trials->settings->child, err))
        return false;
    trials->at =
        qd_alloc((size_t)seeds * cJSON_GetArraySize(trials->settings), sizeof(qd_trial), err);
    for (const cJSON *setting = trials->settings->child; trials->at && setting;
         setting = setting->next) {
        char label[LONGEST_LABEL + 2];
        write_label(setting, label);
        if (!qd_interrupt_check(err) || !add_trials(trials, p, setting, label, err))
            return name_setting(setting, err);
    }
    return trials->at;
}

static bool plan_final(qd_trials *trials, planner *p, const cJSON *setting, qd_error *err)
{
    trials->settings = cJSON_Duplicate(setting, true);
    trials->at = qd_alloc(1, sizeof(qd_trial), err);
    return trials->at && (trials->settings || qd_fail(err, "out of memory")) &&
           qd_sweep_setting_change(trials->settings, p->base->sweep.final, err) &&
           (add_trials(trials, p, trials->settings, "final_", err) || qd_wrap(err, "sweep.final"));
}

static bool plan(qd_trials *trials, const cJSON *final, const qd_config *base,
                 const qd_job_options *job_options, qd_error *err)
{
    *trials = (qd_trials){0};
    planner *p = qd_alloc(1, sizeof *p, err);
    if (!p)
        return false;
    p->base = base;
    p->job_options = job_options;
    /* Or each load would repeat the notes on keys that have no effect. */
    qd_log_set_level(QD_MAX(QD_LOG_WARNING, base->general.log_level));
    bool ok = qd_config_load(&p->defaults, NULL, NULL, 0, err) &&
              (final ? plan_final(trials, p, final, err) : plan_all(trials, p, err));
    qd_log_set_level(base->general.log_level);
    qd_config_release(&p->config);
    qd_config_release(&p->defaults);
    free(p);
    return ok;
}

bool qd_trials_plan(qd_trials *trials, const qd_config *base, const qd_job_options *job_options,
                    qd_error *err)
{
    return plan(trials, NULL, base, job_options, err);
}

bool qd_trials_plan_final(qd_trials *trials, const cJSON *setting, const qd_config *base,
                          const qd_job_options *job_options, qd_error *err)
{
    return plan(trials, setting, base, job_options, err);
}

void qd_trials_release(qd_trials *trials)
{
    for (int i = 0; i < trials->count; i++)
        qd_bytes_release(&trials->at[i].config);
    free(trials->at);
    cJSON_Delete(trials->settings);
    *trials = (qd_trials){0};
}
