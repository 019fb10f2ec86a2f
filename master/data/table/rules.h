/* What ties a one-hot table's columns together. Each of these changes `json`, from which `scaling`
 * was read, so that it must be read again. */
#pragma once

#include "master/data/table/table_rows.h"

typedef struct {
    const qd_table *table;
    const qd_scaling *scaling;
    cJSON *json;
    qd_reader *reader;
} qd_rule_search;

/* In this order. */
bool qd_find_lookups(const qd_rule_search *search, qd_error *err);
bool qd_find_orders(const qd_rule_search *search, qd_error *err);
bool qd_find_impossible_pairs(const qd_rule_search *search, qd_error *err);

/* Rules are looked for only among so many columns. In a long table those are one step's. */
enum { QD_MOST_RULE_COLUMNS = 256 };

/* From 1; 0 for a sequence's length, and in any other table. */
static inline int qd_step_of(const qd_scaling *scaling, int column)
{
    return scaling->steps && column ? (column - 1) / qd_scaling_line_width(scaling) + 1 : 0;
}

/* Whether they are two columns of one line, or one column at two steps. */
static inline bool qd_columns_are_related(const qd_scaling *scaling, int a, int b)
{
    int width = qd_scaling_line_width(scaling);
    return a != b && width <= QD_MOST_RULE_COLUMNS &&
           (qd_step_of(scaling, a) == qd_step_of(scaling, b) || (a && b && (a - b) % width == 0));
}

/* Whether it is a later step of a column that never changes within a sequence. */
bool qd_column_is_constant(const qd_rule_search *search, int column);

/* Calls `declare` for each pair that the user has named, at each step of a long table. */
typedef bool qd_pair_taker(void *context, int first, int second, qd_error *err);
bool qd_for_declared_pairs(const qd_scaling *scaling, const qd_column_pairs *pairs,
                           qd_pair_taker *declare, void *context, qd_error *err);

/* Logs a list of rules, unless it is empty, and releases it. */
void qd_note_rules(const qd_rule_search *search, qd_bytes *list, const char *what, const char *key);
