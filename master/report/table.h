/* Filtering, sorting and printing the runs that qd_index_list gives. */
#pragma once

#include "kernels/error.h"

#include <cjson/cJSON.h>
#include <stdio.h>

typedef struct {
    char text[256];
} qd_run_key;

/* The key that is named, or whose last parts are: "seed" finds "general.seed". A name that fits no
 * key of any run, or several, is bad input. */
bool qd_runs_find_key(const cJSON *runs, const char *name, qd_run_key *key, qd_error *err);

/* Removes the runs that fail "KEY OP VALUE", where OP is one of = != < <= > >= ~ (contains). Keys
 * are looked for in `all`. */
bool qd_runs_filter(cJSON *runs, const cJSON *all, const char *condition, qd_error *err);
/* Runs without a value come last. Equal ones keep their order. */
void qd_runs_sort(cJSON *runs, const char *key, bool descending);

/* A table is a list of rows, each a list of texts. */
cJSON *qd_runs_table(const cJSON *runs, const qd_run_key *keys, int key_count);
/* A row for each key in which the runs differ, and a column for each run. */
cJSON *qd_runs_comparison(const cJSON *runs);
void qd_table_print(const cJSON *table, FILE *out);
void qd_table_print_csv(const cJSON *table, FILE *out);
