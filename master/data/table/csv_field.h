/* What the text of a table's cell stands for. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Empty, or a mark such as NA. Among numbers, a dash, None and inf count too. */
bool qd_field_is_missing(const char *text, bool among_numbers);

/* Such as "Total" or "Sum:", which start a row of totals. */
bool qd_field_names_total(const char *text);

/* With the decimal mark '.' or ','. The other one, a space or an apostrophe may group thousands. */
bool qd_field_parse(const char *text, int decimal, double *value);
/* With either mark. */
bool qd_field_is_number(const char *text);

/* Digits with a currency or percent sign. */
bool qd_field_has_unit(const char *text);
/* The text without a currency or percent sign at either end, which is all that differs. A minus
 * may come before the sign, or parentheses stand for one. */
typedef struct {
    char text[64], prefix[8], suffix[8];
} qd_field_number;
qd_field_number qd_field_without_unit(const char *text);
/* Digits alone that start with a needless 0, as postal codes do. */
bool qd_field_is_code(const char *text);

/* Whether they differ at most in the case of ASCII letters, in spaces, and in a final full stop. */
bool qd_fields_look_alike(const char *a, const char *b);

/* Writes a text so that a spreadsheet shows it as it is, and runs no formula. Quotes go round
 * it where it needs them, and with `quote_words` wherever it is neither empty nor a number. */
void qd_field_write(FILE *out, const char *text, bool quote_words);
/* The same without the apostrophe that keeps a formula from running. */
void qd_field_write_exact(FILE *out, const char *text);
