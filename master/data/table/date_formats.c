/* Finding a column's format. A cell's shape suggests a spelling, and qd_date_parse confirms it. */
#include "master/data/table/dates.h"

#include "kernels/error.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

typedef struct qd_date_spelling spelling;

/* Letters are directives. Those that start with d and m stand for month first as well. */
static const char *const layouts[] = {
    "",      "Ymd",   "Ym",    "Y-m",     "Y/m",    "m/Y",    "m-Y",   "Y-m-d", "Y/m/d",
    "Y.m.d", "d/m/Y", "d/m/y", "d-m-Y",   "d-m-y",  "d.m.Y",  "d.m.y", "d b Y", "d b y",
    "d-b-Y", "d-b-y", "d/b/Y", "d/b/y",   "dbY",    "dby",    "b d Y", "b-d-Y", "b d, Y",
    "Y-b-d", "b Y",   "b-Y",   "b. d, Y", "d b, Y", "d. b Y", "b-y",   "b, Y",  "Y-b"};
enum { TIME_ALONE, DIGITS_DAY, DIGITS_MONTH };

static const char *const after_weekday[] = {NULL, ", ", " "};
/* What stands before the time, and before AM or PM. */
static const char *const joints[] = {NULL, "", " at ", ", ", " ", "T"};
enum { NO_TIME, TOUCHING };
static const char *const before_half_day[] = {NULL, "", " ", "\u202F"};

/* Indexes of votes. */
enum { FIRST_NUMBER, SECOND_NUMBER, HOUR };
enum { MONTH_NAME, WEEKDAY_NAME, HALF_DAY };

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool has_either_order(const spelling *s)
{
    return layouts[s->layout][0] == 'd' && layouts[s->layout][2] == 'm';
}

static bool is_digits_alone(const spelling *s)
{
    return (s->layout == DIGITS_DAY || s->layout == DIGITS_MONTH) && s->joint <= TOUCHING;
}

static char *put_field(char *out, const char *flag, char field)
{
    out = stpcpy(stpcpy(out, "%"), flag);
    *out = field;
    return out + 1;
}

static char *put_name(char *out, const spelling *s, int name, const char *short_and_long)
{
    return put_field(out, s->capitals[name] > 0 ? "^" : "", short_and_long[s->long_name[name] > 0]);
}

static void write_format(const spelling *s, bool month_first, char out[QD_DATE_FORMAT_SIZE])
{
    if (s->weekday)
        out = stpcpy(put_name(out, s, WEEKDAY_NAME, "aA"), after_weekday[s->weekday]);
    const char *layout = layouts[s->layout];
    /* A number that was never below 10 follows the other, or else the custom. */
    int usual = s->padded[FIRST_NUMBER] + s->padded[SECOND_NUMBER], number = FIRST_NUMBER;
    usual = usual ? usual : strchr(layout, ' ') ? -1 : 1;
    for (; *layout; layout++) {
        if (*layout == 'd' || *layout == 'm') {
            int padded = s->padded[number++];
            out = put_field(out, (padded ? padded : usual) < 0 ? "-" : "",
                            month_first ? 'd' + 'm' - *layout : *layout);
        } else if (*layout == 'b') {
            out = put_name(out, s, MONTH_NAME, "bB");
        } else if (is_letter(*layout)) {
            out = put_field(out, "", *layout);
        } else {
            *out++ = *layout;
        }
    }
    *out = '\0';
    if (!s->joint)
        return;
    bool colons = !is_digits_alone(s),
         padded = s->padded[HOUR] ? s->padded[HOUR] > 0 : !s->half_day;
    out = put_field(stpcpy(out, joints[s->joint]), padded ? "" : "-", s->half_day ? 'I' : 'H');
    out = stpcpy(out, colons ? ":%M" : "%M");
    if (s->seconds)
        out = stpcpy(out, colons ? ":%S" : "%S");
    if (s->fraction_digits)
        out = mempcpy(out, (char[]){s->fraction_mark, '%', '0' + s->fraction_digits, 'f'}, 4);
    if (s->half_day)
        out = put_field(stpcpy(out, before_half_day[s->half_day]), "",
                        s->capitals[HALF_DAY] < 0 ? 'P' : 'p');
    stpcpy(out, s->zone);
}

static int padding_vote(const char *number, size_t digits)
{
    return digits == 1 ? -1 : *number == '0';
}

/* The length of the month's or weekday's name that the text starts with, or 0. */
static size_t scan_name(const char *text, int name, spelling *s)
{
    char word[10] = "";
    size_t length = 0;
    double unused = 0;
    for (; length + 1 < sizeof word && is_letter(text[length]); length++)
        word[length] = text[length];
    if (length < 3 || !qd_date_parse(name == MONTH_NAME ? "%b" : "%a", word, &unused))
        return 0;
    if (strcasecmp(word, "May") != 0)
        s->long_name[name] = length > 3 && strcasecmp(word, "Sept") != 0 ? 1 : -1;
    s->capitals[name] = word[1] < 'a' ? 1 : -1;
    return length;
}

/* In a shape, n is a number of one or two digits. */
static bool fits(const char *shape, const char *layout)
{
    for (; *shape; shape++, layout++)
        if (*shape != (*layout == 'd' || *layout == 'm' || *layout == 'y' ? 'n' : *layout))
            return false;
    return !*layout;
}

static bool scan_date(const char *text, const char *end, spelling *s, int *year)
{
    size_t length = scan_name(text, WEEKDAY_NAME, s), used = 0, numbers = 0;
    if (length) {
        s->weekday = text[length] == ',' ? 1 : 2;
        text += length + strspn(text + length, ", ");
    }
    char shape[12] = "";
    for (; text < end; text += length) {
        length = QD_MIN(strspn(text, DIGITS), (size_t)(end - text));
        if (used + 4 > sizeof shape || (length > 2 && (length % 2 || length > 8)))
            return false;
        if (length > 2) {
            *year = atoi((char[5]){text[0], text[1], text[2], text[3]});
            memcpy(shape + used, "Ynn", length / 2 - 1);
            used += length / 2 - 1;
        } else if (length) {
            shape[used++] = 'n';
            if (numbers < 2)
                s->padded[numbers++] = padding_vote(text, length);
        } else if (!is_letter(*text)) {
            shape[used++] = text[length++];
        } else if ((length = scan_name(text, MONTH_NAME, s))) {
            shape[used++] = 'b';
        } else {
            return false;
        }
    }
    while (s->layout < QD_COUNT(layouts) && !fits(shape, layouts[s->layout]))
        s->layout++;
    if (s->layout == QD_COUNT(layouts))
        return false;
    if (strchr(layouts[s->layout], 'b'))
        s->padded[SECOND_NUMBER] = 0; /* a year, if anything */
    return strchr(layouts[s->layout], 'd') ||
           (!s->weekday && (!s->joint || s->layout == TIME_ALONE));
}

/* Returns where the date before the time ends, or NULL. */
static const char *scan_time(const char *cell, const char *colon, spelling *s)
{
    const char *hour = colon, *text = colon + 1 + strspn(colon + 1, DIGITS);
    while (hour > cell && strchr(DIGITS, hour[-1]))
        hour--;
    s->padded[HOUR] = padding_vote(hour, colon - hour);
    s->seconds = *text == ':';
    if (s->seconds)
        text += 1 + strspn(text + 1, DIGITS);
    if (s->seconds && (*text == '.' || *text == ',')) {
        size_t digits = strspn(text + 1, DIGITS);
        s->fraction_mark = *text;
        s->fraction_digits = QD_MIN(digits, 6);
        text += 1 + digits;
    }
    for (size_t i = 1; i < QD_COUNT(before_half_day) && !s->half_day; i++) {
        size_t gap = strlen(before_half_day[i]);
        if (strncmp(text, before_half_day[i], gap) == 0 && text[gap] && strchr("AaPp", text[gap]) &&
            text[gap + 1]) {
            s->half_day = i;
            s->capitals[HALF_DAY] = text[gap] < 'a' ? 1 : -1;
            text += gap + 2;
        }
    }
    /* The rest becomes a literal, which would match anything, so check that it is a zone. */
    char time[QD_DATE_FORMAT_SIZE] = "0:00";
    double unused = 0;
    if (strlen(text) >= sizeof s->zone)
        return NULL;
    stpcpy(s->zone, text);
    stpcpy(time + strlen(time), text);
    if (*text && !qd_date_parse("%H:%MZ", time, &unused))
        return NULL;

    for (s->joint = TOUCHING + (hour > cell); s->joint < QD_COUNT(joints); s->joint++) {
        size_t length = strlen(joints[s->joint]);
        if (hour == cell || ((size_t)(hour - cell) > length &&
                             memcmp(hour - length, joints[s->joint], length) == 0))
            return hour - length;
    }
    return NULL;
}

/* Turns away most numbers and words at a glance. */
static bool may_be_date(const char *cell, size_t digits)
{
    const char *rest = cell + digits;
    if (!digits)
        return is_letter(*cell) && strchr("adfjmnostw", *cell | 0x20) && strpbrk(cell, DIGITS);
    if (!*rest)
        return digits == 6 || digits == 8 || digits == 12 || digits == 14;
    return *rest != ',' && (*rest != '.' || rest[1 + strspn(rest + 1, DIGITS)]);
}

/* The spelling of one cell, with its own votes and counts. */
static bool scan(const char *cell, size_t digits, spelling *s, double *value)
{
    const char *colon = strchr(cell, ':'),
               *end = colon ? scan_time(cell, colon, s) : strchr(cell, 0);
    if (!cell[digits] && digits > 8) {
        end = cell + 8;
        s->joint = TOUCHING;
        s->seconds = digits == 14;
    }
    int year = 2000;
    if (!end || !scan_date(cell, end, s, &year))
        return false;
    char format[QD_DATE_FORMAT_SIZE];
    write_format(s, false, format);
    bool valid = qd_date_parse(format, cell, value);
    if (has_either_order(s)) {
        write_format(s, true, format);
        bool swapped = qd_date_parse(format, cell, value);
        s->day_first = valid && !swapped;
        s->month_first = swapped && !valid;
        valid |= swapped;
    }
    if (!valid)
        return false;

    const char *layout = layouts[s->layout];
    bool odd_year = year < 1900 || year > 2100;
    bool unpadded = s->padded[FIRST_NUMBER] < 0 || s->padded[SECOND_NUMBER] < 0;
    if (is_digits_alone(s)) {
        s->doubtful = odd_year;
    } else if (strchr(layout, 'm') && !strchr(layout, 'd')) {
        s->doubtful = odd_year || (unpadded && layout[1] == '-');
        s->seasons = *layout == 'Y' && !unpadded && atoi(cell + 5) == (year + 1) % 100;
    } else if (strstr(layout, ".m.") && !s->joint) {
        s->doubtful = unpadded && (odd_year || layout[4] != 'Y');
    }
    return s->layout != DIGITS_MONTH || !odd_year; /* 210307 is not July 2103 */
}

static void add_votes(int16_t *sums, const int16_t *votes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (abs(sums[i] + votes[i]) < INT16_MAX)
            sums[i] += votes[i];
}

static void merge(spelling *into, const spelling *cell)
{
    into->count++;
    into->day_first += cell->day_first;
    into->month_first += cell->month_first;
    into->doubtful += cell->doubtful;
    into->seasons += cell->seasons;
    add_votes(into->padded, cell->padded, QD_COUNT(cell->padded));
    add_votes(into->long_name, cell->long_name, QD_COUNT(cell->long_name));
    add_votes(into->capitals, cell->capitals, QD_COUNT(cell->capitals));
    if (!cell->joint)
        return;
    into->joint = cell->joint;
    into->half_day = cell->half_day;
    into->seconds |= cell->seconds;
    if (cell->fraction_digits > into->fraction_digits) {
        into->fraction_digits = cell->fraction_digits;
        into->fraction_mark = cell->fraction_mark;
    }
    /* Boyer and Moore's vote, so that most cells keep their zone. */
    if (!into->zone_lead)
        memcpy(into->zone, cell->zone, sizeof into->zone);
    add_votes(&into->zone_lead, &(int16_t){strcmp(into->zone, cell->zone) == 0 ? 1 : -1}, 1);
}

static bool one_format_reads(const spelling *a, const spelling *b)
{
    bool marks_agree =
        !a->fraction_mark || !b->fraction_mark || a->fraction_mark == b->fraction_mark;
    return a->layout == b->layout && a->weekday == b->weekday &&
           (!a->joint || !b->joint ||
            (a->joint == b->joint && a->half_day == b->half_day && !*a->zone == !*b->zone &&
             marks_agree));
}

void qd_date_profile_add(qd_date_profile *profile, const char *cell)
{
    size_t digits = strspn(cell, DIGITS);
    spelling s = {0};
    double value = 0;
    if (!may_be_date(cell, digits) || !scan(cell, digits, &s, &value)) {
        profile->others++;
        return;
    }
    profile->dates++;
    if (is_digits_alone(&s)) {
        size_t i = 0;
        while (i < profile->different_count && profile->different[i] != value)
            i++;
        if (i == profile->different_count && i < QD_COUNT(profile->different))
            profile->different[profile->different_count++] = value;
    }
    /* The commonest spelling stays first, and a new one displaces the rarest. */
    spelling *first = profile->spellings, *last = first + QD_COUNT(profile->spellings) - 1;
    spelling *at = first;
    while (at < last && at->count && !one_format_reads(at, &s))
        at++;
    if (!one_format_reads(at, &s))
        *at = (spelling){.layout = s.layout, .weekday = s.weekday};
    merge(at, &s);
    for (; at > first && at->count >= at[-1].count; at--) {
        s = at[-1];
        at[-1] = *at;
        *at = s;
    }
}

static bool is_credible(const qd_date_profile *profile, const spelling *s, bool declared)
{
    if (s->seasons == s->count)
        return false;
    if (declared || !is_digits_alone(s))
        return declared || 2 * s->doubtful <= s->count;
    return s->layout == DIGITS_DAY && !s->doubtful &&
           s->count == profile->dates + profile->others &&
           profile->different_count == QD_COUNT(profile->different);
}

qd_date_finding qd_date_profile_conclude(const qd_date_profile *profile, qd_day_order given,
                                         bool declared, char format[QD_DATE_FORMAT_SIZE],
                                         qd_day_order *shown)
{
    *format = '\0';
    *shown = QD_DAY_ORDER_UNKNOWN;
    size_t cells = profile->dates + profile->others, dates = profile->dates;
    const spelling *best = NULL;
    for (size_t i = QD_COUNT(profile->spellings); i-- > 0;) {
        if (is_credible(profile, &profile->spellings[i], declared))
            best = &profile->spellings[i];
        else
            dates -= profile->spellings[i].count;
    }
    if (!best)
        return QD_NO_DATES;
    size_t read = best->count - QD_MIN(best->day_first, best->month_first);
    bool enough = 10 * read >= 9 * cells;
    if (!enough && (2 * dates <= cells || read == dates))
        return QD_NO_DATES;

    qd_day_order order = strchr(layouts[best->layout], '.') ? QD_DAY_FIRST : given;
    if (best->day_first != best->month_first)
        order = best->day_first > best->month_first ? QD_DAY_FIRST : QD_MONTH_FIRST;
    write_format(best, has_either_order(best) && order == QD_MONTH_FIRST, format);
    if (!enough)
        return QD_DATES_MIXED;
    if (best->day_first != best->month_first)
        *shown = order;
    return has_either_order(best) && order == QD_DAY_ORDER_UNKNOWN ? QD_DATES_AMBIGUOUS : QD_DATES;
}
