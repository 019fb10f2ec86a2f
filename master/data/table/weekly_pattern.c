#include "master/data/table/weekly_pattern.h"

#include <math.h>

enum { HOUR_SECONDS = 3600 };

static int place_in_cycle(double seconds, double slot, int slots)
{
    double number = floor(seconds / slot);
    return (int)(number - slots * floor(number / slots));
}

int qd_weekday_of(double seconds)
{
    return place_in_cycle(seconds, QD_DAY_SECONDS, QD_WEEKDAYS);
}

void qd_weekly_pattern_add(qd_weekly_pattern *pattern, double seconds, double rows)
{
    pattern->weekdays[qd_weekday_of(seconds)] += rows;
    pattern->hours[place_in_cycle(seconds, HOUR_SECONDS, QD_HOURS)] += rows;
}

/* By a chi-squared test. Counts that pass for even are made so. */
static bool keep_if_uneven(double *counts, int slots, bool possible)
{
    double mean = 0, statistic = 0;
    for (int i = 0; i < slots; i++)
        mean += counts[i] / slots;
    for (int i = 0; i < slots; i++)
        statistic += (counts[i] - mean) * (counts[i] - mean) / mean;
    bool uneven = possible && statistic > slots + 4 * sqrt(2.0 * slots);
    for (int i = 0; !uneven && i < slots; i++)
        counts[i] = 1;
    return uneven;
}

typedef struct {
    qd_weekly_pattern pattern;
    double slot, shift; /* a value counts in the slot of what it rounds to */
} cycle;

static double weight_at(const cycle *c, double value)
{
    return c->pattern.weekdays[qd_weekday_of(value + c->shift)] *
           c->pattern.hours[place_in_cycle(value + c->shift, HOUR_SECONDS, QD_HOURS)];
}

/* Returns the weight between the two knots. With `out`, adds a knot wherever the weight changes. */
static double walk(const cycle *c, qd_knot from, qd_knot to, double total, qd_bytes *out)
{
    double mass = 0;
    for (double at = from.value; at < to.value;) {
        double end =
            fmin((floor((at + c->shift) / c->slot + 1e-9) + 1) * c->slot - c->shift, to.value);
        double weight = weight_at(c, (at + end) / 2);
        mass += weight * (end - at);
        qd_knot knot = {end, from.share + (to.share - from.share) * mass / total};
        if (out && end < to.value && weight_at(c, end + c->slot / 2) != weight)
            qd_bytes_append(out, &knot, sizeof knot);
        at = end;
    }
    return mass;
}

void qd_weekly_pattern_apply(qd_weekly_pattern pattern, double step, size_t most, qd_bytes *knots)
{
    const qd_knot *given = (const qd_knot *)knots->data;
    size_t count = knots->size / sizeof *given;
    if (count < 2)
        return;
    double days = (given[count - 1].value - given->value) / QD_DAY_SECONDS, open_hours = 1;
    for (int i = 0; i < QD_HOURS; i++)
        open_hours += pattern.hours[i] > 0;
    bool hourly =
        keep_if_uneven(pattern.hours, QD_HOURS,
                       step <= HOUR_SECONDS && days > 1 && days * open_hours <= (double)most);
    bool daily =
        keep_if_uneven(pattern.weekdays, QD_WEEKDAYS, days > QD_WEEKDAYS && days <= (double)most);
    if (!hourly && !daily)
        return;
    cycle c = {pattern, hourly ? HOUR_SECONDS : QD_DAY_SECONDS, step / 2};
    qd_bytes finer = {.failed = knots->failed};
    for (size_t i = 0; i < count; i++) {
        double total = i && given[i].share > given[i - 1].share
                           ? walk(&c, given[i - 1], given[i], 1, NULL)
                           : 0;
        if (total > 0)
            walk(&c, given[i - 1], given[i], total, &finer);
        qd_bytes_append(&finer, &given[i], sizeof *given);
    }
    qd_bytes_release(knots);
    *knots = finer;
}
