#include "master/data/table/categories.h"

#include "common/base/bytes.h"

#include <stdlib.h>
#include <string.h>

enum { ALWAYS_CATEGORIES = 10, FEWEST_UNIQUE_TEXTS = 5 };

typedef struct qd_category {
    char *name;
    size_t count, line;
    int rank;
} category;

static int compare_name(const void *name, const void *entry)
{
    return strcmp(name, ((const category *)entry)->name);
}

static category *entry_of(const qd_categories *c, const char *name)
{
    return c->count ? bsearch(name, c->by_name, c->count, sizeof *c->by_name, compare_name) : NULL;
}

bool qd_categories_add(qd_categories *c, const char *name, size_t line, qd_error *err)
{
    if (c->count > QD_MOST_CATEGORIES)
        return true;
    category *known = entry_of(c, name);
    if (known) {
        known->count++;
        return true;
    }
    category *grown = realloc(c->by_name, (c->count + 1) * sizeof *grown);
    char *copy = grown ? strdup(name) : NULL;
    c->by_name = grown ? grown : c->by_name;
    if (!copy)
        return qd_fail(err, "out of memory");
    int place = c->count++;
    for (; place && strcmp(grown[place - 1].name, name) > 0; place--)
        grown[place] = grown[place - 1];
    grown[place] = (category){copy, 1, line};
    return true;
}

const char *qd_categories_name(const qd_categories *c, int index)
{
    return c->by_name[index].name;
}

size_t qd_categories_line(const qd_categories *c, const char *name)
{
    const category *known = entry_of(c, name);
    return known ? known->line : 0;
}

bool qd_categories_too_varied(const qd_categories *c, size_t cells)
{
    size_t count = c->count;
    return count > QD_MOST_CATEGORIES || (count > ALWAYS_CATEGORIES && 2 * count > cells) ||
           (count >= FEWEST_UNIQUE_TEXTS && count == cells);
}

bool qd_categories_rank(qd_categories *c, qd_error *err)
{
    free(c->ranked);
    c->ranked = qd_alloc(c->count + 1, sizeof *c->ranked, err);
    for (int i = 0; c->ranked && i < c->count; i++) {
        category *entry = &c->by_name[i];
        entry->rank = 0;
        for (int j = 0; j < c->count; j++)
            entry->rank += c->by_name[j].count > entry->count ||
                           (c->by_name[j].count == entry->count && j < i);
        c->ranked[entry->rank] = entry->name;
    }
    return c->ranked != NULL;
}

bool qd_categories_replace(qd_categories *c, const cJSON *names, qd_error *err)
{
    qd_categories_release(c);
    size_t count = cJSON_GetArraySize(names);
    for (const cJSON *name = names->child; name && cJSON_IsString(name); name = name->next) {
        if (!qd_categories_add(c, name->valuestring, 0, err))
            return false;
        category *entry = entry_of(c, name->valuestring);
        if (entry)
            entry->count = count--;
    }
    return qd_categories_rank(c, err);
}

int qd_categories_find(const qd_categories *c, const char *name)
{
    const category *known = entry_of(c, name);
    return known ? known->rank : -1;
}

void qd_categories_release(qd_categories *c)
{
    for (int i = 0; i < c->count; i++)
        free(c->by_name[i].name);
    free(c->by_name);
    free(c->ranked);
    memset(c, 0, sizeof *c);
}
