/* Dates and times in a table's cells: finding their format, reading them, and writing them back.
 *
 * A format is strftime's notation in the C locale, limited to %Y (always four digits) %y %m %d %H
 * %I %M %S %b %B %a %A %p, %P for am and pm, %1f to %6f for that many digits of a second, the flags
 * `-` (no padding) and `^` (capitals), and literal text. A zone is literal text at the end.
 * Nothing here depends on TZ or the locale. */
#pragma once

#include "common/config/sections/data.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { QD_DATE_FORMAT_SIZE = 64 };

typedef enum {
    QD_DATE_SECONDS,     /* since 1970-01-01, as the format's own clock reads */
    QD_DATE_TIME_OF_DAY, /* seconds since midnight */
    QD_DATE_MONTHS       /* since January 1970, for a format without a day */
} qd_date_unit;

qd_date_unit qd_date_unit_of(const char *format);

/* Padding, the case and length of names, and the length of a fraction may differ from the format's.
 * The fraction, the seconds or the whole time after a date may be absent. A time in another zone is
 * converted to the format's. Years 69 to 99 are 19xx. An impossible date or a wrong weekday fails,
 * and leaves *value untouched. */
bool qd_date_parse(const char *format, const char *text, double *value);

typedef struct {
    char text[96];
} qd_date_text;

/* Safe for any format and value. The value is rounded, halves upwards, to a month, a second or the
 * format's fraction, and held within the years 1 to 9999, or the day. Fields that the format lacks
 * are dropped, not rounded. NaN gives no text, and an unknown directive is copied. */
qd_date_text qd_date_write(const char *format, double value);

/* What a column's cells have shown. Starts zeroed. Only `dates` and `others` are for the caller. */
typedef struct {
    struct qd_date_spelling {
        size_t count, day_first, month_first, doubtful, seasons;
        int16_t padded[3], long_name[2], capitals[3], zone_lead; /* votes for, less those against */
        uint8_t layout, weekday, joint, half_day, fraction_digits;
        bool seconds;
        char fraction_mark, zone[12];
    } spellings[4];
    double different[5]; /* the first values that are spelt in digits alone */
    size_t different_count;
    size_t dates, others; /* cells that could be a date in some spelling, and the rest */
} qd_date_profile;

/* Not for blanks or marks such as NA. Cheap for ordinary numbers and words. */
void qd_date_profile_add(qd_date_profile *profile, const char *cell);

typedef enum {
    QD_NO_DATES,        /* also where one format reads all the dates, but they are too few */
    QD_DATES,           /* the format reads at least nine cells in ten */
    QD_DATES_AMBIGUOUS, /* it would, but neither the cells nor `given` tell day from month */
    QD_DATES_MIXED      /* most cells are dates, but no one format reads them */
} qd_date_finding;

/* `format` is empty for QD_NO_DATES, and the best guess where the dates are ambiguous or mixed.
 * `*shown` is the order that the cells prove, if any. It wins over `given`, and so does the custom
 * that dotted dates put the day first.
 *
 * `declared` says that the user or the column's name promises dates. Without it, these are none:
 * six digits; 8, 12 or 14 digits unless all are dates from 1900 to 2100, of five values or more;
 * and what looks more like versions or fractions (1.2.10, 1/4000). Seasons (2011-12) never are. */
qd_date_finding qd_date_profile_conclude(const qd_date_profile *profile, qd_day_order given,
                                         bool declared, char format[QD_DATE_FORMAT_SIZE],
                                         qd_day_order *shown);
