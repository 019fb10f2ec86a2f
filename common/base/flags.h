/* Command-line flags, from a table that also gives the help. */
#pragma once

#include "kernels/error.h"

#include <stdio.h>

typedef struct {
    const char *name;  /* without the dashes; NULL ends the table */
    const char *value; /* its name in the help; NULL for a flag that takes none */
    const char *help;
    char letter; /* optional */
} qd_flag;

/* If the row that ends the table has a `value`, words that belong to no flag are operands. */
enum { QD_OPERAND = -1 };

/* `flag` is an index into the table, or QD_OPERAND. */
typedef bool qd_flag_handler(void *context, int flag, const char *value, qd_error *err);

/* argv[0] is skipped. An unknown flag or a stray word is bad input. */
bool qd_flags_parse(const qd_flag *flags, int argc, char **argv, qd_flag_handler *handle,
                    void *context, qd_error *err);
void qd_flags_print(const qd_flag *flags, FILE *out);

bool qd_flag_integer(const char *value, int min, int max, int *number, qd_error *err);
