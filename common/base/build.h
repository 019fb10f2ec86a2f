/* What this build of Quadrille is. */
#pragma once

#include <stdio.h>

/* The commit that it was built from, with "-dirty" after edits; "unknown" outside a checkout. */
extern const char qd_build_commit[];

/* What --version prints: the name and version, the commit, the backends and other plug-ins. */
void qd_build_print(const char *program, FILE *out);
