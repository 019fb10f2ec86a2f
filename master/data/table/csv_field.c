#include "master/data/table/csv_field.h"

#include "common/base/bytes.h"
#include "kernels/error.h"

#include <csv.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define QUOTED ",;\"\t\r\n"
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define UNITS LIST("%", "$", "\u20AC", "\u00A3", "\u00A5", "\u20B9")
#define SPACES LIST(" ", "\u00A0", "\u202F")

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && strcasecmp(text, *words) != 0)
        words++;
    return *words;
}

/* The length of the first of the words that the text starts with, or 0. */
static size_t starts_with(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (*text == **words && strncmp(text, *words, strlen(*words)) == 0)
            return strlen(*words);
    return 0;
}

bool qd_field_is_missing(const char *text, bool among_numbers)
{
    if (isdigit((unsigned char)*text))
        return false;
    return is_one_of(text, LIST("", "NA", "N/A", "#N/A", "<NA>", "NaN", "null", "\\N", "?")) ||
           (among_numbers &&
            is_one_of(text, LIST("-", "\u2013", "\u2014", ".", "None", "n.a.", "inf", "-inf",
                                 "-nan", "Infinity", "-Infinity", "#DIV/0!", "#VALUE!", "#NUM!")));
}

bool qd_field_names_total(const char *text)
{
    return is_one_of(text, LIST("total", "total:", "totals", "totals:", "grand total",
                                "grand total:", "subtotal", "sum", "sum:"));
}

bool qd_field_parse(const char *text, int decimal, double *value)
{
    char plain[128];
    if (strlen(text) >= sizeof plain)
        return false;
    char *end = plain;
    size_t minus = starts_with(text, LIST("-", "\u2212"));
    if (minus)
        *end++ = '-';
    text += minus ? minus : *text == '+';

    const char *const *separators =
        LIST(decimal == '.' ? "," : ".", " ", "'", "\u2019", "\u00A0", "\u202F");
    size_t digits = strspn(text, DIGITS);
    bool may_group = digits >= 1 && digits <= 3 && *text != '0';
    for (size_t separator = 0;; text += separator, digits = 3) {
        end = mempcpy(end, text, digits);
        text += digits;
        separator = may_group ? starts_with(text, separators) : 0;
        if (!separator || strspn(text + separator, DIGITS) != 3)
            break;
    }
    if (*text == decimal) {
        *end++ = '.';
        text++;
    }
    size_t rest = strspn(text, DIGITS "eE+-");
    if (text[rest])
        return false;
    memcpy(end, text, rest + 1);
    *value = strtod(plain, &end) + 0.0; /* the sum turns -0 into 0 */
    return end != plain && !*end && isfinite(*value);
}

bool qd_field_is_number(const char *text)
{
    double value = 0;
    return qd_field_parse(text, '.', &value) || qd_field_parse(text, ',', &value);
}

bool qd_field_has_unit(const char *text)
{
    bool has_unit = false, has_digit = strpbrk(text, DIGITS);
    for (size_t length = 1; *text && length; text += length) {
        size_t unit = starts_with(text, UNITS);
        has_unit |= unit > 0;
        length = unit + strspn(text + unit, DIGITS ".,+-() ");
        length += starts_with(text + length, LIST("\u00A0", "\u202F", "\u2212"));
    }
    return has_digit && has_unit && !*text;
}

/* Accountants write -$5 as ($5) or $(5). */
static const char *with_minus(const char *text, char *room, size_t size)
{
    size_t length = strlen(text), open = strcspn(text, "(");
    if (length >= size || open + 1 >= length || text[length - 1] != ')' || !qd_field_has_unit(text))
        return text;
    snprintf(room, size, "-%.*s%.*s", (int)open, text, (int)(length - open - 2), text + open + 1);
    return room;
}

qd_field_number qd_field_without_unit(const char *text)
{
    char room[sizeof((qd_field_number *)0)->text];
    text = with_minus(text, room, sizeof room);
    qd_field_number number = {""};
    size_t minus = starts_with(text, LIST("-", "\u2212")),
           before = starts_with(text + minus, UNITS);
    const char *digits = text + minus + before, *end = digits;
    digits += before ? starts_with(digits, SPACES) : 0;
    for (; *end; end++) {
        const char *unit = end + starts_with(end, SPACES);
        if (*unit && !unit[starts_with(unit, UNITS)])
            break;
    }
    if (strlen(text) >= sizeof number.text || end < digits)
        return number;
    memcpy(number.prefix, text + minus, digits - text - minus);
    memcpy(number.suffix, end, strlen(end) + 1);
    memcpy(mempcpy(number.text, text, minus), digits, end - digits);
    return number;
}

bool qd_field_is_code(const char *text)
{
    return text[0] == '0' && text[1] && !text[strspn(text, DIGITS)];
}

static const char *after_spaces(const char *text)
{
    for (size_t space; (space = starts_with(text, LIST(" ", "\u00A0")));)
        text += space;
    return strcmp(text, ".") == 0 ? "" : text;
}

bool qd_fields_look_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        a = after_spaces(a);
        b = after_spaces(b);
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

void qd_field_write_exact(FILE *out, const char *text)
{
    if (strpbrk(text, QUOTED))
        csv_fwrite(out, text, strlen(text));
    else
        fputs(text, out);
}

void qd_field_write(FILE *out, const char *text, bool quote_words)
{
    bool formula = *text && strchr("=+-@\t\r", *text) && text[1] && !qd_field_is_number(text) &&
                   (strchr(text, '(') || !qd_field_is_number(qd_field_without_unit(text).text));
    qd_bytes field = {0};
    qd_bytes_printf(&field, "%s%s", formula ? "'" : "", text);
    if (strpbrk(text, QUOTED) || (quote_words && *text && !qd_field_is_number(text)))
        csv_fwrite(out, field.data, field.size);
    else
        fputs(qd_bytes_text(&field), out);
    qd_bytes_release(&field);
}
