/* What files hold, where their names do not say whether sync may replace them. The folders are two
 * copies of a run, and `name` is a path from them. */
#pragma once

#include "common/base/file.h"

/* A user's file may have the name of the run's page or of a table of individuals. */
bool qd_is_own_in_run(const char *folder, const char *name);
/* Whether the source's file has all that the target's has, and perhaps more after it. */
bool qd_is_continued(const char *target, const char *source, const char *name);
/* Whether it is config.yml or metrics.csv, and holds what may be a user's changes. */
bool qd_is_edited(const char *target, const char *source, const char *name);

/* A config that cannot be read may forbid them, so it does not allow them. */
bool qd_allows_real_samples(const char *folder);
/* The files that qd_scrub_real_samples removes. */
bool qd_shows_real_samples(const char *name, bool of_images);
