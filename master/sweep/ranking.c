#include "master/sweep/ranking.h"

#include "common/base/text.h"
#include "common/config/keys.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *qd_trial_state_name(qd_trial_state state)
{
    static const char *const names[] = {"unfinished", "finished", "failed", "timed out"};
    return names[state];
}

static bool is_scored(const qd_trial *trial)
{
    return trial->state == QD_TRIAL_FINISHED && isfinite(trial->score);
}

static qd_setting_result summarise(const qd_trial *first, const qd_trial *end)
{
    qd_setting_result c = {.first = first, .lowest = NAN, .highest = NAN};
    double sum = 0, squares = 0;
    for (const qd_trial *trial = first; trial < end && trial->setting == first->setting; trial++) {
        c.trials++;
        if (!is_scored(trial))
            continue;
        if (!c.scored++)
            c.first = trial;
        sum += trial->score;
        c.tvd += trial->tvd;
        c.lowest = fmin(c.lowest, trial->score);
        c.highest = fmax(c.highest, trial->score);
    }
    c.mean = c.scored ? sum / c.scored : NAN;
    c.tvd = c.scored ? c.tvd / c.scored : NAN;
    for (const qd_trial *trial = first; trial < first + c.trials; trial++)
        squares += is_scored(trial) ? pow(trial->score - c.mean, 2) : 0;
    c.deviation = c.scored > 1 ? sqrt(squares / (c.scored - 1)) : NAN;
    return c;
}

static int by_merit(const void *left, const void *right)
{
    const qd_setting_result *a = left, *b = right;
    int gaps = (!a->scored + (a->scored < a->trials)) - (!b->scored + (b->scored < b->trials));
    double x = a->first->higher_wins ? -a->mean : a->mean;
    double y = b->first->higher_wins ? -b->mean : b->mean;
    int order = (x > y) - (x < y);
    return gaps ? gaps : order ? order : (a->first > b->first) - (a->first < b->first);
}

qd_setting_result *qd_trials_rank(const qd_trials *trials, int *count, qd_error *err)
{
    qd_setting_result *ranked = qd_alloc(trials->count, sizeof *ranked, err);
    if (!ranked)
        return NULL;
    *count = 0;
    for (int i = 0; i < trials->count; i += ranked[(*count)++].trials)
        ranked[*count] = summarise(&trials->at[i], trials->at + trials->count);
    qsort(ranked, *count, sizeof *ranked, by_merit);
    return ranked;
}

bool qd_trials_compare(const qd_trials *trials)
{
    const qd_trial *last = NULL;
    for (const qd_trial *trial = trials->at; trial < trials->at + trials->count; trial++) {
        if (!is_scored(trial))
            continue;
        if (last && (last->higher_wins != trial->higher_wins ||
                     strcmp(last->features, trial->features) != 0))
            return false;
        last = trial;
    }
    return true;
}

static cJSON *add_row(cJSON *table)
{
    cJSON *row = cJSON_CreateArray();
    return cJSON_AddItemToArray(table, row) ? row : NULL;
}

static void add_text(cJSON *row, const char *text)
{
    cJSON_AddItemToArray(row, cJSON_CreateString(text));
}

static void add_count(cJSON *row, int64_t count)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, count);
    add_text(row, text);
}

static void add_figure(cJSON *row, double figure, bool whole)
{
    char text[32];
    snprintf(text, sizeof text, "%.4g", figure);
    add_text(row, !isfinite(figure) ? "" : whole ? qd_decimal_of(figure).text : text);
}

static void add_names(cJSON *row, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        add_text(row, names[i]);
}

static const char *short_key(const cJSON *setting, const cJSON *item)
{
    const char *leaf = qd_key_leaf(item->string);
    for (const cJSON *other = setting->child; other; other = other->next)
        if (other != item && strcmp(qd_key_leaf(other->string), leaf) == 0)
            return item->string;
    return strcmp(leaf, "name") == 0 ? item->string : leaf;
}

static void add_keys(cJSON *row, const cJSON *setting, bool whole)
{
    for (const cJSON *item = setting->child; item; item = item->next)
        add_text(row, whole ? item->string : short_key(setting, item));
}

static void add_values(cJSON *row, const cJSON *setting)
{
    for (const cJSON *item = setting->child; item; item = item->next)
        add_text(row, item->valuestring);
}

static const char *measure_of(const qd_trial *trial)
{
    return !is_scored(trial) ? "" : trial->higher_wins ? "inception_score" : "fid";
}

cJSON *qd_ranking_table(const qd_setting_result *ranked, int count, bool whole)
{
    static const char *const names[] = {"rank", "mean",   "std",   "min",     "max",
                                        "tvd",  "scored", "seeds", "measure", "features"};
    cJSON *table = cJSON_CreateArray(), *row = add_row(table);
    add_names(row, names, (int)QD_COUNT(names) - (whole ? 0 : 2));
    add_keys(row, ranked->first->setting, whole);
    for (const qd_setting_result *c = ranked; c < ranked + count; c++) {
        const double figures[] = {c->mean, c->deviation, c->lowest, c->highest, c->tvd};
        row = add_row(table);
        if (c->scored)
            add_count(row, c - ranked + 1);
        else
            add_text(row, "");
        for (size_t i = 0; i < QD_COUNT(figures); i++)
            add_figure(row, figures[i], whole);
        add_count(row, c->scored);
        add_count(row, c->trials);
        if (whole)
            add_names(row, (const char *[]){measure_of(c->first), c->first->features}, 2);
        add_values(row, c->first->setting);
    }
    return table;
}

cJSON *qd_trials_table(const qd_trials *trials)
{
    static const char *const names[] = {"name",   "state", "measure", "features",
                                        "commit", "seed",  "score",   "tvd"};
    cJSON *table = cJSON_CreateArray(), *row = add_row(table);
    add_names(row, names, QD_COUNT(names));
    add_keys(row, trials->at->setting, true);
    for (const qd_trial *trial = trials->at; trial < trials->at + trials->count; trial++) {
        const char *const texts[] = {trial->name, qd_trial_state_name(trial->state),
                                     measure_of(trial), trial->features, trial->commit};
        row = add_row(table);
        add_names(row, texts, QD_COUNT(texts));
        add_count(row, trial->seed);
        add_figure(row, trial->score, true);
        add_figure(row, trial->tvd, true);
        add_values(row, trial->setting);
    }
    return table;
}
