#include "master/sweep/tables.h"

#include "master/report/table.h"

#include <string.h>
#include <unistd.h>

static const struct table {
    const char *name, *header; /* how it begins */
} tables[] = {
    {QD_RANKING_TABLE, "\"rank\",\"mean\",\"std\",\"min\",\"max\",\"tvd\",\"scored\",\"seeds\","},
    {QD_TRIALS_TABLE, "\"name\",\"state\",\"measure\",\"features\",\"commit\",\"seed\",\"score\","},
};

static const struct table *table_named(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (const struct table *t = tables; t < tables + QD_COUNT(tables); t++)
        if (strcmp(slash ? slash + 1 : path, t->name) == 0)
            return t;
    return NULL;
}

bool qd_is_sweep_table_name(const char *path)
{
    return table_named(path);
}

bool qd_is_sweep_table(const char *path)
{
    const struct table *t = table_named(path);
    qd_mapping text = {0};
    qd_error ignored;
    bool own = t && qd_file_map(&text, path, &ignored) && text.size >= strlen(t->header) &&
               memcmp(text.data, t->header, strlen(t->header)) == 0;
    qd_mapping_release(&text);
    return own;
}

static bool check_place(qd_path *path, const char *folder, const char *name, qd_error *err)
{
    return qd_path_format(path, err, "%s/%s", folder, name) &&
           (access(path->text, F_OK) != 0 || qd_is_sweep_table(path->text) ||
            qd_reject(err,
                      "%s is not as a sweep wrote it, and would be replaced; move it, or choose "
                      "another --out",
                      path->text));
}

bool qd_sweep_tables_check(const char *folder, qd_error *err)
{
    qd_path path;
    return check_place(&path, folder, QD_RANKING_TABLE, err) &&
           check_place(&path, folder, QD_TRIALS_TABLE, err);
}

bool qd_sweep_table_save(const char *folder, const char *name, cJSON *table, qd_error *err)
{
    qd_path path;
    qd_atomic_file draft;
    bool ok = (table || qd_fail(err, "out of memory")) && check_place(&path, folder, name, err) &&
              qd_atomic_file_open(&draft, path.text, err);
    if (ok)
        qd_table_print_csv(table, draft.stream);
    cJSON_Delete(table);
    return ok && qd_atomic_file_commit(&draft, err);
}
