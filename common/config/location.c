#include "common/config/location.h"

#include <stdio.h>

qd_config_location_label qd_config_location_label_of(qd_config_location place)
{
    qd_config_location_label label;
    if (place.line)
        snprintf(label.text, sizeof label.text, "%.740s:%d", place.origin, place.line);
    else
        snprintf(label.text, sizeof label.text, "%s", place.origin);
    return label;
}

void qd_config_location_prefix(qd_error *err, qd_config_location place, const char *key)
{
    qd_error_prefix(err, "%s%s%s", qd_config_location_label_of(place).text, *key ? ": " : "", key);
}
