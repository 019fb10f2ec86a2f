/* Files that Quadrille makes again and again must not take a user's with them. */
#pragma once

#include "common/base/file.h"

/* Bad input unless the file is absent or empty, or has `mark` in its first kilobyte. */
bool qd_derived_check(const char *path, const char *mark, qd_error *err);
/* Links the file as PATH.old, or PATH.old.2 and so on if that is taken. Then replace it by rename.
 */
bool qd_derived_set_aside(const char *path, qd_path *kept, qd_error *err);
