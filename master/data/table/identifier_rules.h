/* The signs by which a column is taken for an identifier. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *contents;       /* as a message names them */
    const char *text, *numeral; /* patterns for a column of texts, and for one of numbers */
    bool prose;
} qd_identifier_kind;

typedef enum {
    QD_SPREAD_ANY,
    QD_SPREAD_SEVERAL,  /* five different values or more */
    QD_SPREAD_MANY,     /* more than a list of codes has, or too varied for categories */
    QD_SPREAD_VARIED,   /* texts that are too varied for categories */
    QD_SPREAD_COUNTING, /* rising by one from row to row */
} qd_value_spread;

/* A column fits if it meets all that is set. The texts are extended regular expressions. */
typedef struct {
    const qd_identifier_kind *kind;
    const char *name;   /* sees the name's words in lower case, parted by spaces, without digits */
    const char *values; /* must match `share` of the different values, and at least one */
    double share;
    const char *unless; /* a value that matches this does not count */
    bool cased;         /* whether case matters to `values` */
    bool of_people;     /* whether a name that matches qd_names_of_things rules it out */
    qd_value_spread spread;
} qd_identifier_rule;

enum { QD_MAX_IDENTIFIER_RULES = 64 };

/* The first that fits decides. The list ends with one that has no kind. */
extern const qd_identifier_rule qd_identifier_rules[QD_MAX_IDENTIFIER_RULES];
/* For a declared identifier that fits no rule. */
extern const qd_identifier_kind qd_identifier_ids;
extern const char qd_names_of_things[];
/* Values such as yes and 0. A column of these alone identifies nobody, whatever its name. */
extern const char qd_flag_values[];
/* Nor does one of species alone, such as Iris-setosa. Case matters. */
extern const char qd_species_values[];
/* Nor one with such a name, if its values are all small numbers and some repeat. */
extern const char qd_names_of_counts[], qd_count_values[];
