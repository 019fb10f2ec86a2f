/* The different values of a category column, and the numbers that stand for them. */
#pragma once

#include "kernels/error.h"

enum { QD_MOST_CATEGORIES = 1000 };

/* Starts zeroed. */
typedef struct {
    struct qd_category *by_name;
    int count;           /* above QD_MOST_CATEGORIES if there are more */
    const char **ranked; /* the names, ending with NULL */
} qd_categories;

/* Counts one occurrence. */
bool qd_categories_add(qd_categories *c, const char *name, qd_error *err);
/* Once all are counted. The commonest comes first, so that neighbours are about as likely. */
bool qd_categories_rank(qd_categories *c, qd_error *err);
/* Its place in `ranked`, or -1. */
int qd_categories_find(const qd_categories *c, const char *name);
void qd_categories_release(qd_categories *c);
