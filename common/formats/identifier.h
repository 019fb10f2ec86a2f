/* A table's column that identifies people. It is not learnt: samples get made-up values there. */
#pragma once

#include "kernels/random.h"

#include <stdbool.h>

enum { QD_MAX_PATTERN = 63 };

typedef struct {
    const char *name;
    /* # stands for a digit, + for one that is not 0, * for a vowel, ~ for a consonant and ^ for a
     * capital one. All else stands for itself. */
    const char *pattern;
    int place; /* among all the table's columns, from 0 */
} qd_identifier;

typedef struct {
    char text[QD_MAX_PATTERN + 1];
} qd_made_up;

/* Under one key, no two rows get the same value until the pattern's values run out. */
qd_made_up qd_identifier_text(const qd_identifier *identifier, qd_key key, uint32_t row);
/* Whether its values are whole numbers that a double holds exactly. */
bool qd_identifier_is_number(const qd_identifier *identifier);
