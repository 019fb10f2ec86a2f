/* A row of pictures for each class of a conditional mixture, beside real ones. */
#pragma once

#include "master/report/fixed_noise.h"

/* Adds "classes": {count, rows: [{label, name, share, generated, real}]}, where the last two are
 * lists of pictures; or nothing, if the generators take no class. `data` may be NULL. Unless the
 * rows are `named`, they tell nothing of the data's names or shares. */
bool qd_class_rows_add(cJSON *json, const qd_fixed_noise *source, const qd_dataset *data,
                       bool named, qd_error *err);
