#include "common/config/location.h"

#include <stdio.h>

qd_place_label qd_place_label_of(qd_place place)
{
    qd_place_label label;
    if (place.line)
        snprintf(label.text, sizeof label.text, "%.740s:%d", place.origin, place.line);
    else
        snprintf(label.text, sizeof label.text, "%s", place.origin);
    return label;
}

void qd_place_prefix(qd_error *err, qd_place place, const char *key)
{
    qd_error_prefix(err, "%s%s%s", qd_place_label_of(place).text, *key ? ": " : "", key);
}
