#include "master/report/table.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "master/data/table/csv_field.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *value_of(const cJSON *run, const char *key)
{
    return qd_json_text(run, key) ? qd_json_text(run, key) : "";
}

/* As a long double, which holds any seed exactly. NaN unless the whole text is a number. */
static long double number_of(const char *text)
{
    char *end = NULL;
    long double number = strtold(text, &end);
    return end != text && !*end && isfinite(number) ? number : NAN;
}

static int order_of(const char *a, const char *b)
{
    long double x = number_of(a), y = number_of(b);
    return isnan(x + y) ? strcmp(a, b) : (x > y) - (x < y);
}

static bool ends_with_part(const char *key, const char *name)
{
    size_t length = strlen(key), wanted = strlen(name);
    return length > wanted && key[length - wanted - 1] == '.' &&
           strcmp(key + length - wanted, name) == 0;
}

bool qd_runs_find_key(const cJSON *runs, const char *name, qd_run_key *key, qd_error *err)
{
    const char *found = NULL, *rival = NULL, *nearest = "";
    int nearest_distance = INT_MAX;
    snprintf(key->text, sizeof key->text, "%s", name);
    for (const cJSON *run = runs->child; run; run = run->next)
        if (qd_json_item(run, name))
            return true;
    for (const cJSON *run = runs->child; run; run = run->next)
        for (const cJSON *item = run->child; item; item = item->next) {
            const char *dot = strrchr(item->string, '.');
            if (ends_with_part(item->string, name))
                *(!found || strcmp(found, item->string) == 0 ? &found : &rival) = item->string;
            int distance =
                found ? INT_MAX
                      : qd_name_distance(name, dot && !strchr(name, '.') ? dot + 1 : item->string);
            if (distance < nearest_distance) {
                nearest_distance = distance;
                nearest = item->string;
            }
        }
    if (rival)
        return qd_reject(err, "'%s' may mean %s or %s; give more of the key", name, found, rival);
    if (found)
        snprintf(key->text, sizeof key->text, "%s", found);
    return found || !runs->child ||
           qd_reject(err, "no run has the key '%s'; did you mean %s?", name, nearest);
}

static bool holds(const char *value, const char *relation, const char *wanted)
{
    if (*relation == '~')
        return strstr(value, wanted);
    int order = order_of(value, wanted);
    if (*relation == '!')
        return order != 0;
    /* A score that is missing is neither below a number nor above it. */
    if (*relation != '=' && (!*value || !isnan(number_of(value)) != !isnan(number_of(wanted))))
        return false;
    return strchr(relation, order < 0 ? '<' : order > 0 ? '>' : '=');
}

bool qd_runs_filter(cJSON *runs, const cJSON *all, const char *condition, qd_error *err)
{
    static const char *const relations[] = {"=", "==", "!=", "<", "<=", ">", ">=", "~", NULL};
    qd_run_key name, key;
    char relation[4];
    int length = (int)strcspn(condition, " =!<>~");
    const char *start = condition + length + strspn(condition + length, " ");
    int size = *start && start[1] == '=' ? 2 : 1;
    snprintf(name.text, sizeof name.text, "%.*s", length, condition);
    snprintf(relation, sizeof relation, "%.*s", size, start);
    if (!length || qd_name_index(relations, relation) < 0)
        return qd_reject(err, "'%s' is no condition such as 'fid<30' or state=finished", condition);
    const char *wanted = start + size + strspn(start + size, " ");
    if (!qd_runs_find_key(all, name.text, &key, err))
        return false;
    for (cJSON *run = runs->child, *next = NULL; run; run = next) {
        next = run->next;
        if (!holds(value_of(run, key.text), relation, wanted))
            cJSON_Delete(cJSON_DetachItemViaPointer(runs, run));
    }
    return true;
}

void qd_runs_sort(cJSON *runs, const char *key, bool descending)
{
    for (int left = cJSON_GetArraySize(runs); left > 0; left--) {
        cJSON *first = runs->child, *run = first->next;
        const char *best = value_of(first, key);
        for (int i = 1; i < left; i++, run = run->next) {
            const char *value = value_of(run, key);
            if (*value && (!*best || order_of(value, best) * (descending ? -1 : 1) < 0)) {
                first = run;
                best = value;
            }
        }
        cJSON_AddItemToArray(runs, cJSON_DetachItemViaPointer(runs, first));
    }
}

static void add_text(cJSON *row, const char *text)
{
    cJSON_AddItemToArray(row, cJSON_CreateString(text));
}

static cJSON *add_row(cJSON *table)
{
    cJSON *row = cJSON_CreateArray();
    cJSON_AddItemToArray(table, row);
    return row;
}

cJSON *qd_runs_table(const cJSON *runs, const qd_run_key *keys, int key_count)
{
    cJSON *table = cJSON_CreateArray(), *row = add_row(table);
    for (int i = 0; i < key_count; i++)
        add_text(row, keys[i].text);
    for (const cJSON *run = runs->child; run; run = run->next) {
        row = add_row(table);
        for (int i = 0; i < key_count; i++)
            add_text(row, value_of(run, keys[i].text));
    }
    return table;
}

static bool is_worth_a_row(const cJSON *runs, const cJSON *owner, const char *key)
{
    bool differs = strcmp(key, "id") == 0, earlier = true;
    for (const cJSON *run = runs->child; run; run = run->next) {
        earlier &= run != owner;
        if (earlier && qd_json_item(run, key))
            return false;
        differs |= strcmp(value_of(run, key), value_of(owner, key)) != 0;
    }
    return differs && strcmp(key, "folder") != 0 && strcmp(key, "updated") != 0;
}

cJSON *qd_runs_comparison(const cJSON *runs)
{
    cJSON *table = cJSON_CreateArray();
    for (const cJSON *owner = runs->child; owner; owner = owner->next)
        for (const cJSON *item = owner->child; item; item = item->next) {
            if (!is_worth_a_row(runs, owner, item->string))
                continue;
            cJSON *row = add_row(table);
            add_text(row, item->string);
            for (const cJSON *run = runs->child; run; run = run->next)
                add_text(row, value_of(run, item->string));
        }
    return table;
}

/* Writes it unless `out` is NULL, and returns its width. Fractions get five digits. */
static int print_field(const char *text, FILE *out)
{
    char shortened[32];
    int width = 0;
    if (strchr(text, '.') && strlen(text) > 8 && !isnan(number_of(text))) {
        snprintf(shortened, sizeof shortened, "%.5Lg", number_of(text));
        text = shortened;
    }
    for (const char *c = *text ? text : "-"; *c; c++) {
        width += (*c & 0xC0) != 0x80;
        if (out)
            fputc(iscntrl((unsigned char)*c) ? '?' : *c, out);
    }
    return width;
}

void qd_table_print(const cJSON *table, FILE *out)
{
    qd_error unused;
    int *widths = qd_alloc(cJSON_GetArraySize(table->child), sizeof *widths, &unused);
    for (int pass = 0; widths && pass < 2; pass++)
        for (const cJSON *row = table->child; row; row = row->next) {
            int *width = widths;
            for (const cJSON *field = row->child; field; field = field->next, width++) {
                int own = print_field(field->valuestring, pass ? out : NULL);
                *width = QD_MAX(*width, own);
                if (pass)
                    fprintf(out, "%*s", field->next ? *width - own + 2 : 0,
                            field->next ? "" : "\n");
            }
        }
    free(widths);
}

void qd_table_print_csv(const cJSON *table, FILE *out)
{
    for (const cJSON *row = table->child; row; row = row->next)
        for (const cJSON *field = row->child; field; field = field->next) {
            qd_field_write(out, field->valuestring, true);
            fputc(field->next ? ',' : '\n', out);
        }
}
