#include "common/config/columns.h"

#include "common/config/value.h"

#include <stdlib.h>
#include <string.h>

static const qd_choice types[] = {{"auto", QD_COLUMN_AUTO},
                                  {"real", QD_COLUMN_REAL},
                                  {"integer", QD_COLUMN_INTEGER},
                                  {"category", QD_COLUMN_CATEGORY},
                                  {"text", QD_COLUMN_TEXT},
                                  {"date", QD_COLUMN_DATE},
                                  {"identifier", QD_COLUMN_IDENTIFIER},
                                  {"ignore", QD_COLUMN_IGNORE},
                                  {"float", QD_COLUMN_REAL},
                                  {"int", QD_COLUMN_INTEGER},
                                  {"categorical", QD_COLUMN_CATEGORY},
                                  {0}};
static const qd_setting type_setting = {
    .type = QD_TYPE_CHOICE, .size = sizeof(qd_column_type), .choices = types};

/* The entry is a name in a list, or NAME: TYPE in a list or a mapping. */
static bool read_choice(qd_column_choices *columns, const qd_branch *entry, qd_error *err)
{
    if (!entry->key && entry->value->kind == QD_TREE_MAPPING && entry->value->count == 1)
        entry = entry->value->first;
    if (!entry->key && entry->value->kind != QD_TREE_SCALAR)
        return qd_tree_mismatch(entry->value, "NAME or NAME: TYPE", err);
    const char *name = entry->key ? entry->key : entry->value->text;
    qd_column_choice *choice = &columns->choices[columns->count];
    if ((size_t)snprintf(choice->name, sizeof choice->name, "%s", name) >= sizeof choice->name)
        return qd_reject(err, "a name is longer than %zu bytes", sizeof choice->name - 1);
    for (int i = 0; i < columns->count; i++)
        if (strcmp(columns->choices[i].name, name) == 0)
            return qd_reject(err, "%s is named twice", name);
    columns->count++;
    choice->type = QD_COLUMN_AUTO;
    return !entry->key || entry->value->kind == QD_TREE_EMPTY ||
           qd_value_read(&type_setting, entry->value, &choice->type, err) ||
           qd_wrap(err, "%s", name);
}

static bool read_columns(qd_config *config, const qd_branch *given, const char *key, qd_error *err)
{
    qd_column_choices *columns = &config->dataloader.columns;
    const qd_tree *value = given->value;
    if (value->kind == QD_TREE_SCALAR) {
        qd_tree_mismatch(value, "a list such as [age, city] or a mapping such as {id: ignore}",
                         err);
        return qd_wrap_at(err, given->place, key);
    }
    if (!value->count)
        return true;
    columns->exclusive = value->kind == QD_TREE_LIST;
    columns->choices = qd_alloc(value->count, sizeof *columns->choices, err);
    for (const qd_branch *entry = value->first; columns->choices && entry; entry = entry->next)
        if (!read_choice(columns, entry, err))
            return qd_wrap_at(err, entry->place, key);
    return columns->choices != NULL;
}

static void write_columns(const qd_config *config, int indent, qd_bytes *out)
{
    const qd_column_choices *columns = &config->dataloader.columns;
    for (int i = 0; i < columns->count; i++) {
        const qd_column_choice *choice = &columns->choices[i];
        qd_bytes_printf(out, "\n%*s%s", indent, "", columns->exclusive ? "- " : "");
        qd_text_write(choice->name, out);
        qd_bytes_printf(out, "%s: %s", *choice->name ? "" : "\"\"",
                        qd_choice_name(types, choice->type));
    }
}

static void release_columns(qd_config *config)
{
    free(config->dataloader.columns.choices);
    config->dataloader.columns = (qd_column_choices){0};
}

const qd_codec qd_columns_codec = {"a list of names, or a mapping of name: type", read_columns,
                                   write_columns, release_columns};

static bool is_word(const qd_tree *value, const char *word)
{
    return value->kind == QD_TREE_SCALAR && strcasecmp(value->text, word) == 0;
}

static bool read_pair(qd_column_pairs *pairs, const qd_tree *value, qd_error *err)
{
    if (value->kind != QD_TREE_LIST || value->count != 2)
        return qd_tree_mismatch(value, "auto, or a pair of columns such as [start, end]", err);
    char(*names)[QD_COLUMN_NAME_SIZE] = pairs->pairs[pairs->count++];
    for (const qd_branch *name = value->first; name; name = name->next, names++) {
        if (name->value->kind != QD_TREE_SCALAR)
            return qd_tree_mismatch(name->value, "a column's name", err);
        if ((size_t)snprintf(*names, sizeof *names, "%s", name->value->text) >= sizeof *names)
            return qd_reject(err, "a name is longer than %zu bytes", sizeof *names - 1);
    }
    return strcmp(names[-2], names[-1]) != 0 || qd_reject(err, "%s is named twice", names[-1]);
}

static bool read_pairs(qd_column_pairs *pairs, const qd_branch *given, const char *key,
                       qd_error *err)
{
    const qd_tree *value = given->value;
    pairs->exclusive = !is_word(value, "auto");
    if (!pairs->exclusive || is_word(value, "none"))
        return true;
    if (value->kind != QD_TREE_LIST) {
        qd_tree_mismatch(value, "auto, none, or a list of pairs such as [[start, end]]", err);
        return qd_wrap_at(err, given->place, key);
    }
    pairs->pairs = qd_alloc(value->count, sizeof *pairs->pairs, err);
    for (const qd_branch *entry = value->first; pairs->pairs && entry; entry = entry->next)
        if (is_word(entry->value, "auto"))
            pairs->exclusive = false;
        else if (!read_pair(pairs, entry->value, err))
            return qd_wrap_at(err, entry->place, key);
    return pairs->pairs != NULL;
}

static void write_pairs(const qd_column_pairs *pairs, int indent, qd_bytes *out)
{
    if (!pairs->count)
        qd_bytes_printf(out, pairs->exclusive ? " none" : " auto");
    else if (!pairs->exclusive)
        qd_bytes_printf(out, "\n%*s- auto", indent, "");
    for (int i = 0; i < 2 * pairs->count; i++) {
        const char *name = pairs->pairs[i / 2][i % 2];
        qd_bytes_printf(out, "\n%*s%s - %s", indent, "", i % 2 ? " " : "-", *name ? "" : "\"\"");
        qd_text_write(name, out);
    }
}

#define PAIRS_CODEC(field)                                                                         \
    static bool read_##field(qd_config *config, const qd_branch *given, const char *key,           \
                             qd_error *err)                                                        \
    {                                                                                              \
        return read_pairs(&config->dataloader.field, given, key, err);                             \
    }                                                                                              \
    static void write_##field(const qd_config *config, int indent, qd_bytes *out)                  \
    {                                                                                              \
        write_pairs(&config->dataloader.field, indent, out);                                       \
    }                                                                                              \
    static void release_##field(qd_config *config)                                                 \
    {                                                                                              \
        free(config->dataloader.field.pairs);                                                      \
        config->dataloader.field = (qd_column_pairs){0};                                           \
    }                                                                                              \
    const qd_codec qd_##field##_codec = {"`auto` (the default), `none`, or a list of pairs",       \
                                         read_##field, write_##field, release_##field}

PAIRS_CODEC(lookups);
PAIRS_CODEC(orders);
