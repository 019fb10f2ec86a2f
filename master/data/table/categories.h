/* The different values of a category column, and the numbers that stand for them. */
#pragma once

#include "kernels/error.h"

#include <cjson/cJSON.h>

enum { QD_MOST_CATEGORIES = 1000 };

/* Starts zeroed. */
typedef struct {
    struct qd_category *by_name;
    int count;           /* above QD_MOST_CATEGORIES if there are more */
    const char **ranked; /* the names, ending with NULL */
} qd_categories;

/* Counts one occurrence. `line` is 0 in a source that has no lines. */
bool qd_categories_add(qd_categories *c, const char *name, size_t line, qd_error *err);
/* In alphabetical order. */
const char *qd_categories_name(const qd_categories *c, int index);
/* Where a name that was added first occurred. */
size_t qd_categories_line(const qd_categories *c, const char *name);
/* Whether so many different values in so many cells are too varied to be categories. */
bool qd_categories_too_varied(const qd_categories *c, size_t cells);
/* Once all are counted. The commonest comes first, so that neighbours are about as likely. */
bool qd_categories_rank(qd_categories *c, qd_error *err);
/* In the place of ranking: makes it hold just these names, a JSON list, in their order. */
bool qd_categories_replace(qd_categories *c, const cJSON *names, qd_error *err);
/* Its place in `ranked`, or -1. */
int qd_categories_find(const qd_categories *c, const char *name);
void qd_categories_release(qd_categories *c);
