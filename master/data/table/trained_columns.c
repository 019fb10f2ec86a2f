#include "master/data/table/trained_columns.h"

#include "common/base/json.h"

#include <stdlib.h>
#include <string.h>

const cJSON *qd_trained_entry(const qd_reader *reader, const char *list, const char *name)
{
    const cJSON *entries = qd_json_item(reader->trained, list);
    size_t length = strlen(name);
    bool stepped = qd_json_item(reader->trained, "steps") && strcmp(list, "columns") == 0;
    for (const cJSON *entry = entries ? entries->child : NULL; entry; entry = entry->next) {
        const char *own = qd_json_text(entry, "name");
        if (own && strncmp(own, name, length) == 0 &&
            strcmp(own + length, stepped ? "@1" : "") == 0)
            return entry;
    }
    return NULL;
}

/* Moves the first field of that name from `place` on to that place. */
static bool bring_forward(qd_rows *rows, int place, const char *name, int length, qd_error *err)
{
    for (int i = place; i < rows->count; i++) {
        qd_field field = rows->fields[i];
        if (strncmp(field.name, name, length) == 0 && !field.name[length]) {
            rows->fields[i] = rows->fields[place];
            rows->fields[place] = field;
            return true;
        }
    }
    return qd_reject(err, "it lacks the column \"%.*s\", which the networks were trained on",
                     length, name);
}

static bool arrange(qd_rows *rows, const qd_scaling *scaling, qd_error *err)
{
    const qd_column *column = scaling->columns + (scaling->steps > 0);
    int kept = 0;
    for (int place = 0; place < qd_scaling_line_width(scaling) + scaling->identifier_count;
         place++) {
        const qd_identifier *identifier = qd_scaling_identifier_at(scaling, place);
        qd_error absent;
        if (identifier) {
            /* One of the type auto becomes an identifier again, with its warning. */
            if (bring_forward(rows, kept, identifier->name, (int)strlen(identifier->name),
                              &absent) &&
                rows->fields[kept++].type != QD_COLUMN_AUTO)
                rows->fields[kept - 1].type = QD_COLUMN_IDENTIFIER;
            continue;
        }
        if (!bring_forward(rows, kept, column->name, qd_column_name_length(scaling, column), err))
            return false;
        qd_field *field = &rows->fields[kept++];
        field->type = column->type == QD_COLUMN_INTEGER ? QD_COLUMN_REAL : column->type;
        snprintf(field->spelling.format, sizeof field->spelling.format, "%s",
                 column->format ? column->format : "");
        column++;
    }
    rows->count = kept;
    return true;
}

bool qd_trained_fields(qd_rows *rows, const qd_reader *reader, qd_error *err)
{
    qd_scaling scaling = {0};
    bool ok = !reader->one_hot || !reader->trained ||
              (qd_scaling_parse(&scaling, reader->trained_text.data, (qd_shape){0}, err) &&
               arrange(rows, &scaling, err));
    qd_scaling_release(&scaling);
    return ok;
}

bool qd_trained_categories(qd_categories *categories, const qd_reader *reader, const char *name,
                           qd_error *err)
{
    const cJSON *names = qd_json_item(qd_trained_entry(reader, "columns", name), "categories");
    if (!names)
        return true;
    if (reader->one_hot)
        return qd_categories_replace(categories, names, err);
    for (const cJSON *item = names->child; item && cJSON_IsString(item); item = item->next)
        if (qd_categories_find(categories, item->valuestring) < 0 &&
            !qd_categories_add(categories, item->valuestring, 0, err))
            return false;
    return qd_categories_rank(categories, err);
}
