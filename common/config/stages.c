#include "common/config/stages.h"

#include "common/base/text.h"
#include "common/config/keys.h"
#include "common/config/value.h"

#include <assert.h>
#include <string.h>

enum { ITERATIONS };

static const char *const names[QD_STAGE_KEYS + 1] = {"iterations", "batch_size", "learning_rate",
                                                     "loss"};
const char *const qd_stage_keys[QD_STAGE_KEYS] = {"trainer.n_iterations", "dataloader.batch_size",
                                                  "trainer.params.default_adam_learning_rate",
                                                  "network.loss"};

static int length_of(const qd_stage *stage)
{
    int iterations = 0;
    memcpy(&iterations, &stage->fields[ITERATIONS], sizeof iterations);
    return iterations;
}

/* A setting goes by its short name, its whole key, or the last part of that. */
static int index_of(const char *name)
{
    for (int i = 0; i < QD_STAGE_KEYS; i++)
        if (strcmp(name, names[i]) == 0 || strcmp(name, qd_stage_keys[i]) == 0 ||
            strcmp(name, qd_key_leaf(qd_stage_keys[i])) == 0)
            return i;
    return -1;
}

static bool read_field(qd_stage *stage, int index, const qd_tree *value, qd_error *err)
{
    qd_setting setting = *qd_key_find(qd_stage_keys[index]);
    assert(setting.size <= sizeof *stage->fields);
    if (setting.type == QD_TYPE_INTEGER || setting.type == QD_TYPE_INTEGER_OR_AUTO) {
        setting.type = QD_TYPE_INTEGER;
        setting.min = 1;
    }
    if (stage->given[index])
        return qd_reject(err, "%s is given twice", names[index]);
    stage->given[index] = true;
    return qd_value_read(&setting, value, &stage->fields[index], err);
}

/* `section` is how far into the config's own sections the mapping lies. */
static bool read_stage(qd_stage *stage, const qd_branch *mapping, const char *label,
                       const char *section, qd_error *err)
{
    for (const qd_branch *given = mapping->value->first; given; given = given->next) {
        char name[QD_MAX_KEY_SIZE], key[2 * QD_MAX_KEY_SIZE];
        snprintf(name, sizeof name, "%s%s%s", section, *section ? "." : "", given->key);
        snprintf(key, sizeof key, "%s.%s", label, name);
        int index = index_of(name);
        if (index < 0 && given->value->kind == QD_TREE_MAPPING && qd_key_is_section(name)) {
            if (!read_stage(stage, given, label, name, err))
                return false;
        } else if (index < 0) {
            return qd_reject_at(err, given->place, key,
                                "a stage sets iterations, batch_size, learning_rate and loss; "
                                "did you mean %s?",
                                qd_name_nearest(names, given->key));
        } else if (given->value->kind != QD_TREE_EMPTY &&
                   !read_field(stage, index, given->value, err)) {
            return qd_wrap_at(err, given->place, key);
        }
    }
    return true;
}

static bool read_stages(qd_config *config, const qd_branch *list, const char *key, qd_error *err)
{
    if (list->value->kind != QD_TREE_LIST) {
        qd_tree_mismatch(list->value, "a list, each entry starting with \"- \"", err);
        return qd_wrap_at(err, list->place, key);
    }
    if (list->value->count > QD_MAX_STAGES)
        return qd_reject_at(err, list->place, key, "more than %d stages", QD_MAX_STAGES);
    int total = 0, most = (int)qd_key_find(qd_stage_keys[ITERATIONS])->max;
    for (const qd_branch *entry = list->value->first; entry; entry = entry->next) {
        char label[QD_MAX_KEY_SIZE];
        snprintf(label, sizeof label, "%s[%d]", key, config->general.stage_count);
        qd_stage *stage = &config->general.stages[config->general.stage_count++];
        if (entry->value->kind != QD_TREE_MAPPING) {
            qd_tree_mismatch(entry->value, "such as {iterations: 10, learning_rate: 0.001}", err);
            return qd_wrap_at(err, entry->place, label);
        }
        if (!read_stage(stage, entry, label, "", err))
            return false;
        if (entry->next && !stage->given[ITERATIONS])
            return qd_reject_at(err, entry->place, label,
                                "every stage but the last needs iterations");
        total += length_of(stage);
        if (total > most)
            return qd_reject_at(err, entry->place, key, "more than %d iterations in all", most);
        /* Left open, so that a resume can extend it with trainer.n_iterations. */
        if (!entry->next && stage->given[ITERATIONS]) {
            config->trainer.n_iterations = total;
            stage->given[ITERATIONS] = false;
            stage->fields[ITERATIONS] = 0;
        }
    }
    return true;
}

static void write_stages(const qd_config *config, int indent, qd_bytes *out)
{
    for (int s = 0; s < config->general.stage_count; s++) {
        const qd_stage *stage = &config->general.stages[s];
        qd_bytes_printf(out, "\n%*s- {", indent, "");
        for (int i = 0, written = 0; i < QD_STAGE_KEYS; i++) {
            if (!stage->given[i])
                continue;
            qd_bytes_printf(out, "%s%s: ", written++ ? ", " : "", names[i]);
            qd_value_write(qd_key_find(qd_stage_keys[i]), &stage->fields[i], out);
        }
        qd_bytes_printf(out, "}");
    }
}

const qd_codec qd_stages_codec = {"a list of {iterations, batch_size, learning_rate, loss}",
                                  read_stages, write_stages, NULL};

bool qd_stages_unset(qd_config *config, int key)
{
    bool was_set = false;
    for (int s = 0; key != ITERATIONS && s < config->general.stage_count; s++) {
        qd_stage *stage = &config->general.stages[s];
        was_set |= stage->given[key];
        stage->given[key] = false;
        stage->fields[key] = 0;
    }
    return was_set;
}

bool qd_stages_hide(const qd_config *config, int key)
{
    for (int s = 0; s < config->general.stage_count; s++)
        if (!config->general.stages[s].given[key])
            return false;
    return config->general.stage_count > 0;
}

void qd_stage_at(const qd_config *config, int iteration, qd_stage_view *stage)
{
    int count = config->general.stage_count, last = config->trainer.n_iterations, end = 0, s = 0;
    for (; s < count - 1; s++) {
        end += length_of(&config->general.stages[s]);
        if (iteration <= end)
            break;
    }
    stage->config = *config;
    stage->number = count ? s + 1 : 0;
    stage->end = s < count - 1 ? QD_MIN(end, last) : last;
    for (int i = ITERATIONS + 1; count && i < QD_STAGE_KEYS; i++) {
        const qd_setting *setting = qd_key_find(qd_stage_keys[i]);
        if (config->general.stages[s].given[i])
            memcpy((char *)&stage->config + setting->offset, &config->general.stages[s].fields[i],
                   setting->size);
    }
}
