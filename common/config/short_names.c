#include "common/config/short_names.h"

#include "common/config/keys.h"

#include <string.h>

#define ROW(name, flag, value, key, help) {name, flag, key},
static const struct {
    const char *name, *flag, *key;
} short_names[] = {QD_EACH_SHORT_NAME(ROW)};

const char *qd_key_in_full(const char *key, bool scalar)
{
    for (size_t i = 0; i < QD_COUNT(short_names); i++)
        if (strcmp(key, short_names[i].name) == 0 && (scalar || !qd_key_is_section(key)))
            return short_names[i].key;
    return key;
}

const char *qd_key_of_flag(const char *flag)
{
    for (size_t i = 0; i < QD_COUNT(short_names); i++)
        if (strcmp(flag, short_names[i].flag) == 0)
            return short_names[i].key;
    return NULL;
}
