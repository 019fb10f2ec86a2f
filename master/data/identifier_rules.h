/* The signs by which a column is taken for an identifier. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *contents;       /* as a message names them */
    const char *text, *numeral; /* patterns for a column of texts, and for one of numbers */
    bool prose;
} qd_identifier_kind;

typedef enum { QD_SPREAD_ANY, QD_SPREAD_VARIED, QD_SPREAD_COUNTING } qd_value_spread;

/* A column fits if it meets all that is set. The texts are extended regular expressions. */
typedef struct {
    const qd_identifier_kind *kind;
    const char *name;   /* sees the name's words in lower case, parted by spaces, without digits */
    const char *values; /* must match `share` of the different values, and at least one */
    double share;
    const char *unless;     /* a value that matches this does not count */
    bool cased;             /* whether case matters to `values` */
    bool of_people;         /* whether a name that matches qd_names_of_things rules it out */
    qd_value_spread spread; /* too varied for categories, or rising by one from row to row */
} qd_identifier_rule;

enum { QD_MAX_IDENTIFIER_RULES = 40 };

/* The first that fits decides. The list ends with one that has no kind. */
extern const qd_identifier_rule qd_identifier_rules[QD_MAX_IDENTIFIER_RULES];
/* For a declared identifier that fits no rule. */
extern const qd_identifier_kind qd_identifier_ids;
extern const char qd_names_of_things[];
/* Values such as yes and 0. A column of these alone identifies nobody, whatever its name. */
extern const char qd_flag_values[];
