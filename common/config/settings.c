#include "common/config/settings.h"

#include "common/config/client_nodes.h"
#include "common/config/columns.h"
#include "common/config/keys.h"
#include "common/config/layers.h"
#include "common/config/stages.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#define FIELD(member) .offset = offsetof(qd_config, member), .size = sizeof((qd_config *)0)->member
#define RANGE(lowest, highest) .min = (lowest), .max = (highest)
#define CHOICES(...)                                                                               \
    .choices = (const qd_choice[])                                                                 \
    {                                                                                              \
        __VA_ARGS__,                                                                               \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

enum { MILLION = 1000000, SECONDS_A_DAY = 86400 };
/* The networks compute in float, where a decay any closer to 1 is mostly rounding error. */
#define MAX_DECAY 0.999999

static_assert(offsetof(qd_config, distribution.discovery.last_port) ==
                  offsetof(qd_config, distribution.discovery.first_port) + sizeof(int),
              "QD_TYPE_PORTS fills two adjacent ints");

#define DEVICE_BY_FLAG "The --device option picks the device."

/* clang-format off */
const qd_setting qd_settings[] = {
    {"format", QD_TYPE_FORMAT, QD_FIXED, .fallback = "1", RANGE(1, QD_CONFIG_FORMAT),
     .help = "The version of this file's format."},
#include "common/config/rows/trainer.inc"
#include "common/config/rows/score.inc"
#include "common/config/rows/fitness.inc"
#include "common/config/rows/data.inc"
#include "common/config/rows/network.inc"
#include "common/config/rows/grid.inc"
#include "common/config/rows/master.inc"
#include "common/config/rows/ensemble.inc"
#include "common/config/rows/report.inc"
#include "common/config/rows/general.inc"
#include "common/config/rows/launch.inc"
#include "common/config/rows/stages.inc"
#include "common/config/rows/sweep.inc"
};
/* clang-format on */

const int qd_setting_count = QD_COUNT(qd_settings);
static_assert(QD_COUNT(qd_settings) <= QD_MAX_SETTINGS, "raise QD_MAX_SETTINGS");

enum {
    WGAN = 1 << QD_TRAINER_LIPIZZANER_WGAN,
    BACKPROP = 1 << QD_TRAINER_BACKPROP,
    EA = 1 << QD_TRAINER_PARALLEL_EA | 1 << QD_TRAINER_ALTERNATING_EA,
    GRADIENT_FREE = EA | 1 << QD_TRAINER_PARALLEL_NES,
};

const qd_trainer_default qd_trainer_defaults[] = {
    {WGAN, "trainer.params.default_adam_learning_rate", "0.00005"},
    {WGAN, "trainer.params.weight_clip", "0.01"},
    {WGAN, "network.loss", "wasserstein"},
    {BACKPROP, "trainer.params.mutation_probability", "0"},
    {BACKPROP, "trainer.params.discriminator_skip_each_nth_step", "0"},
    {BACKPROP | GRADIENT_FREE, "trainer.params.enable_selection", "false"},
    {BACKPROP | GRADIENT_FREE, "trainer.params.fitness.fitness_sample_size", "100"},
    {BACKPROP | GRADIENT_FREE, "grid.size", "1"},
    {BACKPROP | GRADIENT_FREE, "grid.radius", "0"},
    {GRADIENT_FREE, "trainer.params.population_size", "20"},
    {GRADIENT_FREE, "trainer.params.alpha", "0.001"},
    {EA, "trainer.params.fitness.fitness_mode", "worst"},
    {0},
};

const qd_recipe_default qd_recipe_defaults[] = {
    {"network.loss", {"relativistic", "relativistic"}},
    {"dataloader.batch_size", {NULL, "32"}},
    {"trainer.params.default_adam_learning_rate", {"0.004", "0.002"}},
    {"trainer.params.lr_schedule", {"cosine", "cosine"}},
    {"trainer.params.final_lr_factor", {NULL, "0.1"}},
    {"trainer.params.r1_weight", {"0.01", "0.02"}},
    {"trainer.params.r2_weight", {"0.01", "0.02"}},
    {"trainer.params.penalty_period", {"4", "4"}},
    {"trainer.params.augment.probability", {NULL, "0.9"}},
    {"trainer.params.augment.brightness", {NULL, "true"}},
    {"trainer.params.augment.saturation", {NULL, "true"}},
    {"trainer.params.augment.contrast", {NULL, "true"}},
    {"trainer.params.augment.translation", {NULL, "true"}},
    {"trainer.params.augment.cutout", {NULL, "true"}},
    {0},
};

unsigned qd_recipe_default_bit(const char *key)
{
    for (int i = 0; qd_recipe_defaults[i].key; i++)
        if (strcmp(qd_recipe_defaults[i].key, key) == 0)
            return 1U << i;
    return 0;
}

const char *qd_setting_default(const qd_setting *setting, qd_trainer_name trainer)
{
    for (const qd_trainer_default *row = qd_trainer_defaults; row->key; row++)
        if (row->trainers >> trainer & 1 && strcmp(row->key, setting->key) == 0)
            return row->value;
    return trainer != QD_TRAINER_QUADRILLE && setting->lipizzaner_fallback
               ? setting->lipizzaner_fallback
               : setting->fallback;
}

const char *qd_trainer_name_text(qd_trainer_name name)
{
    return qd_choice_name(qd_key_find("trainer.name")->choices, name);
}

const char *qd_choice_name(const qd_choice *choices, int64_t value)
{
    while (choices->name && choices->value != value)
        choices++;
    return choices->name;
}
