/* What type a table's column has, as all its cells show. */
#pragma once

#include "master/data/table/categories.h"
#include "master/data/table/rows.h"

enum { QD_KEPT_NUMBERS = 64 };

typedef struct {
    size_t count, line; /* how many there are, and where the first is */
    char text[48];      /* its start; empty if it may not be quoted */
} qd_field_example;

/* Starts zeroed. The caller releases `values`. */
typedef struct {
    size_t numbers;
    qd_categories values; /* the different texts, and the first QD_KEPT_NUMBERS numbers */
    bool repeats;         /* whether one of those numbers came twice before the last of them */
    qd_field_example texts, units, codes;
    qd_field_example need_point, need_comma; /* numbers with that decimal mark alone */
    qd_field_example ambiguous;              /* such as 1,234 */
    double last, steps_of_one; /* the latest number, and how many were one above the one before */
    int decimal;               /* the mark that its numbers are read with */

    /* Set this for a one-hot table, which alone has the rest. */
    bool one_hot;
    qd_date_profile dates;
    qd_spelling spelling;
    size_t blanks;
    uint64_t previous; /* the hash of the latest cell, and how many were like the one before */
    size_t unchanged;
} qd_column_profile;

/* Equal for equal texts, and exact in a double. */
uint64_t qd_text_hash(const char *text);

/* Makes the fields of dates QD_COLUMN_DATE, with their formats. Those whose day and month cannot be
 * told apart are bad input. */
bool qd_column_profile_find_dates(const qd_column_profile *profiles, qd_rows *rows,
                                  const qd_reader *reader, qd_error *err);
/* Whether the column's name says that its numbers are ids or codes; or that they count time. */
bool qd_names_codes(const char *name);
bool qd_names_times(const char *name);

bool qd_column_profile_add(qd_column_profile *profile, const char *cell, size_t line,
                           qd_error *err);
/* Whether its numbers rise by one from row to row, over enough rows to tell. */
bool qd_column_profile_counts_rows(const qd_column_profile *profile);

/* Makes each field but the identifiers a category or leaves it a number, and gives its profile a
 * decimal mark; an empty column becomes QD_COLUMN_IGNORE, unless a
 * one-hot table's header names it. A column that could be misread is bad
 * input. */
bool qd_column_profile_conclude(qd_column_profile *profiles, qd_rows *rows, bool semicolons,
                                qd_reader *reader, qd_error *err);
