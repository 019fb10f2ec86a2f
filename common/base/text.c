#include "common/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool qd_parse_integer(const char *text, int64_t min, int64_t max, int64_t *value)
{
    if (!text)
        return false;
    char *end = NULL;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || end == text || *end || parsed < min || parsed > max)
        return false;
    *value = parsed;
    return true;
}

int qd_name_index(const char *const *names, const char *name)
{
    for (int i = 0; name && names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

int qd_name_distance(const char *a, const char *b)
{
    enum { LONGEST = 96 };
    int rows[3][LONGEST + 1] = {{0}};
    int a_length = (int)strnlen(a, LONGEST), b_length = (int)strnlen(b, LONGEST);
    for (int j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        int *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int best = QD_MIN(row[j - 1], above[j]) + 1;
            best = QD_MIN(best, above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = QD_MIN(best, two_above[j - 2] + 1);
            row[j] = best;
        }
    }
    return rows[a_length % 3][b_length];
}

bool qd_name_starts_with(const char *name, const char *typed)
{
    return strlen(typed) >= 2 && strncasecmp(name, typed, strlen(typed)) == 0;
}

bool qd_name_is_abbreviated(const char *name, const char *typed)
{
    if (strlen(typed) < 2 || !same_letter(*name, *typed))
        return false;
    for (; *name && *typed; name++)
        typed += same_letter(*name, *typed);
    return !*typed;
}

int qd_name_tolerance(const char *typed)
{
    int length = (int)strlen(typed);
    return length / 4 + (length > 2);
}

/* Lower is likelier: the name itself, its start, an abbreviation, and then by edits. */
static int unlikeliness(const char *name, const char *typed)
{
    enum { RANK = 1 << 8 };
    int distance = qd_name_distance(name, typed), rank = 3 * distance;
    if (qd_name_is_abbreviated(name, typed))
        rank = QD_MIN(rank, qd_name_starts_with(name, typed) ? 1 : 2);
    return rank * RANK + distance;
}

const char *qd_name_nearest(const char *const *names, const char *typed)
{
    const char *nearest = names[0];
    for (int i = 1; names[i]; i++)
        if (unlikeliness(names[i], typed) < unlikeliness(nearest, typed))
            nearest = names[i];
    return nearest;
}

const char *qd_name_near(const char *const *names, const char *typed)
{
    const char *nearest = qd_name_nearest(names, typed);
    bool near = qd_name_is_abbreviated(nearest, typed) ||
                qd_name_distance(nearest, typed) <= qd_name_tolerance(typed);
    return near ? nearest : NULL;
}

qd_decimal qd_decimal_of(double value)
{
    qd_decimal decimal;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(decimal.text, sizeof decimal.text, "%.*g", digits, value);
        if (strtod(decimal.text, NULL) == value)
            break;
    }
    return decimal;
}
