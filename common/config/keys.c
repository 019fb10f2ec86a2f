#include "common/config/keys.h"

#include "common/base/text.h"
#include "common/config/tree.h"

#include <string.h>

bool qd_key_within(const char *key, const char *section)
{
    size_t length = strlen(section);
    return !length || (strncmp(key, section, length) == 0 && key[length] == '.');
}

const qd_setting *qd_key_find(const char *key)
{
    for (const qd_setting *row = qd_settings; row < qd_settings + qd_setting_count; row++)
        if (strcmp(row->key, key) == 0)
            return row;
    return NULL;
}

bool qd_key_is_section(const char *key)
{
    for (int i = 0; i < qd_setting_count; i++)
        if (qd_key_within(qd_settings[i].key, key))
            return true;
    return false;
}

const char *qd_key_leaf(const char *key)
{
    const char *dot = strrchr(key, '.');
    return dot ? dot + 1 : key;
}

/* Lower is likelier. A similar last part counts most, then being in the same section. */
static int unlikeliness(const char *typed, const char *known, bool has_effect)
{
    enum { SAME_SECTION = 1 << 8, LETTER = 1 << 9, UNRELATED = 1 << 20 };
    const char *leaf = qd_key_leaf(typed), *known_leaf = qd_key_leaf(known);
    int length = (int)strlen(leaf), distance = qd_name_distance(leaf, known_leaf);
    bool sibling = leaf - typed == known_leaf - known && strncmp(typed, known, leaf - typed) == 0;
    bool shortened = has_effect && ((length >= 4 && strstr(known_leaf, leaf)) ||
                                    qd_name_starts_with(known_leaf, leaf) ||
                                    (sibling && qd_name_is_abbreviated(known_leaf, leaf)));
    if (shortened)
        distance = QD_MIN(distance, 2);
    int whole_distance = qd_name_distance(typed, known);
    distance = QD_MIN(distance, whole_distance);
    bool similar = shortened || distance <= qd_name_tolerance(leaf);
    return (similar || (sibling && has_effect) ? 0 : UNRELATED) + distance * LETTER +
           (sibling ? 0 : SAME_SECTION) + whole_distance;
}

void qd_key_explain_unknown(const char *key, qd_error *err)
{
    for (const qd_setting *row = qd_settings; row < qd_settings + qd_setting_count; row++)
        if (qd_key_within(key, row->key)) {
            qd_error_set(err, QD_BAD_INPUT, "%s is not a section; set it whole", row->key);
            return;
        }
    char nearest[QD_MAX_KEY_SIZE] = "", known[QD_MAX_KEY_SIZE];
    int lowest = INT_MAX;
    for (const qd_setting *row = qd_settings; row < qd_settings + qd_setting_count; row++) {
        snprintf(known, sizeof known, "%s", row->key);
        /* The key itself, then each section above it. */
        for (char *end = strchr(known, '\0'); end; end = strrchr(known, '.')) {
            *end = '\0';
            int cost = unlikeliness(key, known, qd_setting_has_effect(row));
            if (cost < lowest) {
                lowest = cost;
                memcpy(nearest, known, sizeof nearest);
            }
        }
    }
    const char *leaf = qd_key_leaf(key);
    char section[QD_MAX_KEY_SIZE];
    snprintf(section, sizeof section, "%.*s", leaf > key ? (int)(leaf - key) - 1 : 0, key);
    bool misplaced = strcmp(leaf, qd_key_leaf(nearest)) == 0 && qd_key_is_section(section);
    qd_error_set(err, QD_BAD_INPUT, "unknown key%s; did you mean %s?",
                 misplaced ? " in this section" : "", nearest);
}
