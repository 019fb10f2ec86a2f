/* Reading and writing by a format. strptime and strftime would follow the locale, know no
 * fractions, and leave early years unpadded. */
#include "master/data/table/dates.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { DAY = 86400 };

static const char *const months[] = {"January",  "February", "March",  "April",     "May",
                                     "June",     "July",     "August", "September", "October",
                                     "November", "December", NULL};
static const char *const weekdays[] = {"Sunday",   "Monday", "Tuesday",  "Wednesday",
                                       "Thursday", "Friday", "Saturday", NULL};
static const char *const half_days[] = {"am", "pm", NULL};

/* A directive, or with no `field` one literal character. */
typedef struct {
    char field, flag;
    int length;
} token;

static token token_at(const char *format)
{
    if (format[0] == '%' && format[1]) {
        bool digits = format[1] >= '1' && format[1] <= '6';
        int flags = digits || format[1] == '-' || format[1] == '^';
        char field = format[1 + flags];
        if (field && strchr(digits ? "f" : "YymdHIMSbBaApP", field))
            return (token){field, flags ? format[1] : 0, 2 + flags};
    }
    return (token){.length = 1};
}

/* The first directive for one of the fields, or an empty token. */
static token find_field(const char *format, const char *fields)
{
    for (; (format = strchr(format, '%')); format++) {
        token t = token_at(format);
        if (t.field && strchr(fields, t.field))
            return t;
    }
    return (token){0};
}

qd_date_unit qd_date_unit_of(const char *format)
{
    if (find_field(format, "d").field)
        return QD_DATE_SECONDS;
    return find_field(format, "YymbB").field ? QD_DATE_MONTHS : QD_DATE_TIME_OF_DAY;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static char capital(char c)
{
    return c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c;
}

static bool skip(const char **text, const char *word)
{
    bool found = strncmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

static bool read_number(const char **text, int fewest, int most, int min, int max, int *number)
{
    int digits = 0;
    for (*number = 0; digits < most && is_digit(**text); digits++)
        *number = *number * 10 + *(*text)++ - '0';
    return digits >= fewest && *number >= min && *number <= max;
}

/* Whole, or cut to three letters, or "Sept". */
static bool read_name(const char **text, const char *const *names, int *index)
{
    for (*index = 0; names[*index]; ++*index) {
        const char *name = names[*index];
        int same = 0;
        while (name[same] && capital((*text)[same]) == capital(name[same]))
            same++;
        if (!name[same] || same == 3 || (same == 4 && name == months[8])) {
            *text += same;
            return true;
        }
    }
    return false;
}

/* Whether all the text is a zone, such as "Z", " UTC", "+01:00", " -0500" or "+01". */
static bool read_zone(const char *text, int *seconds_east)
{
    skip(&text, " ");
    bool named = skip(&text, "Z") || skip(&text, "UTC") || skip(&text, "GMT");
    int sign = skip(&text, "+") ? 1 : -skip(&text, "-"), hours = 0, minutes = 0;
    if (sign && !read_number(&text, 2, 2, 0, 14, &hours))
        return false;
    if (sign && (skip(&text, ":") || *text) && !read_number(&text, 2, 2, 0, 59, &minutes))
        return false;
    *seconds_east = sign * (hours * 3600 + minutes * 60);
    return (named || sign) && !*text;
}

typedef struct {
    int year, month, day, weekday, hour, minute, second, afternoon;
    double fraction;
} moment;

static bool read_field(const char **text, char field, int fewest, moment *m)
{
    bool ok = false;
    switch (field) {
    case 'Y':
        return read_number(text, 4, 4, 1, 9999, &m->year);
    case 'y':
        ok = read_number(text, 2, 2, 0, 99, &m->year);
        m->year += m->year < 69 ? 2000 : 1900;
        return ok;
    case 'm':
        ok = read_number(text, fewest, 2, 1, 12, &m->month);
        m->month--;
        return ok;
    case 'd':
        return read_number(text, fewest, 2, 1, 31, &m->day);
    case 'H':
        return read_number(text, fewest, 2, 0, 23, &m->hour);
    case 'I':
        ok = read_number(text, fewest, 2, 1, 12, &m->hour);
        m->hour %= 12;
        return ok;
    case 'M':
        return read_number(text, 2, 2, 0, 59, &m->minute);
    case 'S':
        return read_number(text, 2, 2, 0, 59, &m->second);
    case 'f': {
        const char *start = *text;
        int digits = 0;
        ok = read_number(text, 1, 9, 0, 999999999, &digits);
        m->fraction = digits / pow(10, *text - start);
        return ok;
    }
    case 'b':
    case 'B':
        return read_name(text, months, &m->month);
    case 'a':
    case 'A':
        return read_name(text, weekdays, &m->weekday);
    default:
        return read_name(text, half_days, &m->afternoon);
    }
}

/* The length of the seconds or the fraction that the format has next, if the text lacks them. */
static int absent_length(const char *format, const char *text, const moment *m)
{
    int mark = *format == ':' || *format == '.' || *format == ',';
    token t = token_at(format + mark);
    bool lacks = mark ? *text != *format : !*text;
    bool absent = t.field == 'S' ? lacks : t.field == 'f' && (lacks || m->second < 0);
    return absent ? mark + t.length : 0;
}

bool qd_date_parse(const char *format, const char *text, double *value)
{
    qd_date_unit unit = qd_date_unit_of(format);
    moment m = {.year = 1970, .day = 1, .weekday = -1, .minute = -1, .second = -1};
    const char *start = text;
    int ours = 0, theirs = 0;
    if (!*text)
        return false;
    for (int length; *format; format += length) {
        if (!*text && find_field(format, "HI").field && !find_field(format, "YymdbB").field)
            break; /* midnight */
        if (m.minute >= 0 && read_zone(format, &ours)) {
            if (!read_zone(text, &theirs))
                return false;
            text = "";
            break;
        }
        ours = 0;
        if ((length = absent_length(format, text, &m)))
            continue;
        token t = token_at(format);
        length = t.length;
        /* Numbers that touch can be told apart only by their width. */
        int fewest = text > start && is_digit(text[-1]) ? 2 : 1;
        if (t.field ? !read_field(&text, t.field, fewest, &m) : *text++ != *format)
            return false;
    }
    if (*text)
        return false;

    double clock = (m.hour + (m.afternoon && m.hour < 12 ? 12 : 0)) * 3600 +
                   fmax(m.minute, 0) * 60 + fmax(m.second, 0) + ours - theirs;
    if (unit == QD_DATE_SECONDS) {
        /* Noon is on the same day even where TZ makes libc count leap seconds. */
        struct tm noon = {
            .tm_year = m.year - 1900, .tm_mon = m.month, .tm_mday = m.day, .tm_hour = 12};
        double days = floor((double)timegm(&noon) / DAY);
        if (noon.tm_mday != m.day || (m.weekday >= 0 && m.weekday != noon.tm_wday))
            return false;
        *value = days * DAY + clock + m.fraction;
    } else if (unit == QD_DATE_MONTHS) {
        *value = (m.year - 1970) * 12 + m.month;
    } else {
        *value = fmod(clock + 2 * DAY, DAY) + m.fraction;
    }
    return true;
}

/* The fraction comes in units of its last digit. */
static moment moment_of(double value, qd_date_unit unit, int fraction_digits)
{
    static const double ranges[][2] = {[QD_DATE_SECONDS] = {-62135596800, 253402300799},
                                       [QD_DATE_TIME_OF_DAY] = {0, DAY - 1},
                                       [QD_DATE_MONTHS] = {-1969 * 12, 8030 * 12 - 1}};
    double first = ranges[unit][0], last = ranges[unit][1], scale = pow(10, fraction_digits);
    value = fmin(fmax(value, first), last + 1);
    double whole = floor(value), fraction = floor((value - whole) * scale + 0.5);
    whole += fraction == scale;
    fraction = whole > last ? scale - 1 : fmod(fraction, scale);
    whole = fmin(whole, last);
    if (unit == QD_DATE_MONTHS) {
        int count = whole - first;
        return (moment){.year = 1 + count / 12, .month = count % 12, .day = 1};
    }
    time_t midnight = floor(whole / DAY) * DAY, noon = midnight + DAY / 2;
    int clock = (time_t)whole - midnight;
    struct tm date = {0};
    gmtime_r(&noon, &date);
    return (moment){date.tm_year + 1900, date.tm_mon, date.tm_mday,     date.tm_wday, clock / 3600,
                    clock / 60 % 60,     clock % 60,  clock >= DAY / 2, fraction};
}

static void write_field(char *out, size_t size, token t, const moment *m, int fraction_digits)
{
    static const char numeric[] = "YymdHIMS";
    const int numbers[] = {m->year, m->year % 100,           m->month + 1, m->day,
                           m->hour, (m->hour + 11) % 12 + 1, m->minute,    m->second};
    const char *number = strchr(numeric, t.field);
    if (number) {
        int width = t.field == 'Y' ? 4 : 2;
        snprintf(out, size, "%0*d", t.flag == '-' ? 1 : width, numbers[number - numeric]);
    } else if (t.field == 'f') {
        snprintf(out, size, "%0*d", fraction_digits, (int)m->fraction);
    } else {
        const char *name = strchr("bB", t.field)   ? months[m->month]
                           : strchr("aA", t.field) ? weekdays[m->weekday]
                                                   : half_days[m->afternoon];
        snprintf(out, size, strchr("AB", t.field) ? "%s" : "%.3s", name);
        for (; *out && (t.flag == '^' || t.field == 'p'); out++)
            *out = capital(*out);
    }
}

qd_date_text qd_date_write(const char *format, double value)
{
    qd_date_text out = {0};
    if (isnan(value))
        return out;
    token fraction = find_field(format, "f");
    int digits = fraction.field ? fraction.flag - '0' : 0;
    moment m = moment_of(value, qd_date_unit_of(format), digits);
    for (size_t used = 0; *format && used + 1 < sizeof out.text; used += strlen(out.text + used)) {
        token t = token_at(format);
        if (t.field)
            write_field(out.text + used, sizeof out.text - used, t, &m, digits);
        else
            out.text[used] = *format;
        format += t.length;
    }
    return out;
}
