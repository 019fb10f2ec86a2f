#include "master/report/index.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "master/report/headline.h"
#include "master/rundir/derived.h"
#include "master/rundir/folder.h"

#include <fts.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { FORMAT = 1, TABLES = 4, BUSY_WAIT_MS = 3000 };

static const char schema[] =
    "BEGIN IMMEDIATE;"
    "CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY AUTOINCREMENT,"
    " folder TEXT NOT NULL UNIQUE, state TEXT, error TEXT, started TEXT, updated TEXT, data TEXT,"
    " grid TEXT, iterations INTEGER, features TEXT, best TEXT, fid REAL, tvd REAL);"
    "CREATE TABLE IF NOT EXISTS settings (run INTEGER REFERENCES runs ON DELETE CASCADE,"
    " key TEXT, value TEXT, UNIQUE (run, key));"
    "CREATE TABLE IF NOT EXISTS scores (run INTEGER REFERENCES runs ON DELETE CASCADE,"
    " key TEXT, value REAL, UNIQUE (run, key));"
    "CREATE TABLE IF NOT EXISTS cells (run INTEGER REFERENCES runs ON DELETE CASCADE,"
    " name TEXT, client TEXT, device TEXT, fid REAL, tvd REAL, UNIQUE (run, name));"
    "PRAGMA user_version = 1;"
    "COMMIT;";

struct qd_index {
    sqlite3 *db;
    qd_path folder, path; /* the folder is absolute */
};

static bool fail(const qd_index *index, qd_error *err)
{
    int code = sqlite3_errcode(index->db);
    if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT)
        return qd_reject(err, "%s is damaged; `master runs --rebuild` replaces it",
                         index->path.text);
    return qd_fail(err, "%s: %s", index->path.text, sqlite3_errmsg(index->db));
}

static cJSON *row_of(sqlite3_stmt *statement)
{
    cJSON *row = cJSON_CreateObject();
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *text = (const char *)sqlite3_column_text(statement, i);
        cJSON_AddStringToObject(row, sqlite3_column_name(statement, i), text ? text : "");
    }
    return row;
}

/* Runs one statement. `types` has t for each text that follows and d for each double; NULL and NaN
 * are stored as null. Adds the result's rows to the list `rows`, unless that is NULL. */
static bool query(qd_index *index, cJSON *rows, qd_error *err, const char *sql, const char *types,
                  ...)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(index->db, sql, -1, &statement, NULL) != SQLITE_OK)
        return fail(index, err);
    va_list values;
    va_start(values, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 't')
            sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
        else
            sqlite3_bind_double(statement, i + 1, va_arg(values, double));
    }
    va_end(values);
    int code = 0;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW)
        if (rows)
            cJSON_AddItemToArray(rows, row_of(statement));
    bool ok = code == SQLITE_DONE || fail(index, err);
    sqlite3_finalize(statement);
    return ok;
}

static double number_in(const cJSON *row, const char *key)
{
    return qd_json_text(row, key) ? strtod(qd_json_text(row, key), NULL) : 0;
}

static bool set_up(qd_index *index, qd_error *err)
{
    if (sqlite3_open(index->path.text, &index->db) != SQLITE_OK)
        return fail(index, err);
    sqlite3_busy_timeout(index->db, BUSY_WAIT_MS);
    cJSON *rows = cJSON_CreateArray();
    /* It can be rebuilt, so it is not worth waiting for the disk. */
    bool ok = query(index, rows, err,
                    "SELECT user_version, (SELECT count(*) FROM sqlite_master) AS entries,"
                    " (SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name IN"
                    " ('runs', 'settings', 'scores', 'cells')) AS own FROM pragma_user_version",
                    "") &&
              query(index, NULL, err, "PRAGMA foreign_keys = ON", "") &&
              query(index, NULL, err, "PRAGMA synchronous = OFF", "");
    const cJSON *found = cJSON_GetArrayItem(rows, 0);
    double format = number_in(found, "user_version");
    bool foreign =
        number_in(found, "entries") > 0 && (format < 1 || number_in(found, "own") < TABLES);
    cJSON_Delete(rows);
    if (format > FORMAT)
        return qd_fail(err, "%s: its format %g is newer than this program's %d; upgrade Quadrille",
                       index->path.text, format, FORMAT);
    if (foreign)
        return qd_fail(err, "%s is a database, but no index of runs; move it away",
                       index->path.text);
    return ok &&
           (format == FORMAT || sqlite3_exec(index->db, schema, NULL, NULL, NULL) == SQLITE_OK ||
            fail(index, err));
}

qd_index *qd_index_open(const char *output_dir, qd_error *err)
{
    qd_index *index = qd_alloc(1, sizeof *index, err);
    if (index && qd_folder_make(output_dir, err) &&
        (realpath(output_dir, index->folder.text) || qd_fail(err, "cannot use %s", output_dir)) &&
        qd_path_format(&index->path, err, "%s/" QD_INDEX_FILE, index->folder.text) &&
        set_up(index, err))
        return index;
    qd_index_close(index);
    return NULL;
}

void qd_index_close(qd_index *index)
{
    if (index)
        sqlite3_close(index->db);
    free(index);
}

/* Relative if it is below the output folder, so that the two can move together. */
static const char *stored_name(const qd_index *index, const char *folder)
{
    size_t length = strlen(index->folder.text);
    return strncmp(folder, index->folder.text, length) == 0 && folder[length] == '/'
               ? folder + length + 1
               : folder;
}

static bool record_details(qd_index *index, const qd_run_summary *run, double id,
                           const qd_headline *headline, qd_error *err)
{
    const cJSON *cells = qd_json_item(run->scores, "cells"), *best = qd_run_summary_best(run);
    bool ok = query(index, NULL, err, "DELETE FROM settings WHERE run = ?", "d", id) &&
              query(index, NULL, err, "DELETE FROM scores WHERE run = ?", "d", id) &&
              query(index, NULL, err, "DELETE FROM cells WHERE run = ?", "d", id);
    for (const cJSON *item = run->settings->child; ok && item; item = item->next)
        ok = query(index, NULL, err, "REPLACE INTO settings VALUES (?, ?, ?)", "dtt", id,
                   item->string, item->valuestring);
    for (const cJSON *item = best ? best->child : NULL; ok && item; item = item->next)
        ok =
            !cJSON_IsNumber(item) || query(index, NULL, err, "REPLACE INTO scores VALUES (?, ?, ?)",
                                           "dtd", id, item->string, item->valuedouble);
    ok = ok && (!*headline->origin.text ||
                query(index, NULL, err, "REPLACE INTO scores VALUES (?, 'iteration', ?)", "dd", id,
                      (double)headline->iteration));
    for (const cJSON *cell = cells ? cells->child : NULL; ok && cell; cell = cell->next)
        ok = query(index, NULL, err, "REPLACE INTO cells VALUES (?, ?, ?, ?, ?, ?)", "dtttdd", id,
                   qd_json_text(cell, "name"), qd_json_text(cell, "client"),
                   qd_json_text(cell, "device"), qd_json_number(cell, "fid"),
                   qd_json_number(cell, "tvd"));
    return ok;
}

static bool record_summary(qd_index *index, const qd_run_summary *run, const char *folder,
                           const qd_headline *headline, qd_error *err)
{
    const char *features = qd_json_text(run->scores, "features"),
               *path = qd_run_summary_setting(run, "dataloader.path");
    if (!headline->final && qd_json_text(run->scores, "training_features"))
        features = qd_json_text(run->scores, "training_features");
    char against[NAME_MAX + 64];
    if (features && headline->held_out) {
        snprintf(against, sizeof against, "%s (held out)", features);
        features = against;
    }
    const char *best = *headline->origin.text ? run->best : NULL;
    return query(index, NULL, err,
                 "UPDATE runs SET state = ?, error = ?, started = datetime(?, 'unixepoch'),"
                 " updated = datetime(?, 'unixepoch'), data = ?, grid = printf('%dx%d', ?, ?),"
                 " iterations = ?, features = ?, best = ?, fid = ?, tvd = ? WHERE folder = ?",
                 "ttddtdddttddt", run->state, qd_json_text(run->scores, "error"),
                 (double)run->started, (double)run->updated,
                 *path ? path : qd_run_summary_setting(run, "dataloader.dataset_name"),
                 (double)run->grid.rows, (double)run->grid.columns, (double)run->history.iterations,
                 features, best, headline->fid, headline->tvd, folder);
}

bool qd_index_record(qd_index *index, const qd_run_summary *run, qd_error *err)
{
    const char *folder = stored_name(index, run->folder.text);
    qd_headline headline = qd_headline_of(run);
    cJSON *rows = cJSON_CreateArray();
    bool ok =
        query(index, NULL, err, "BEGIN IMMEDIATE", "") &&
        query(index, NULL, err,
              "INSERT INTO runs (folder) SELECT ?1"
              " WHERE NOT EXISTS (SELECT 1 FROM runs WHERE folder = ?1)",
              "t", folder) &&
        query(index, rows, err, "SELECT id FROM runs WHERE folder = ?", "t", folder) &&
        record_summary(index, run, folder, &headline, err) &&
        record_details(index, run, number_in(cJSON_GetArrayItem(rows, 0), "id"), &headline, err) &&
        query(index, NULL, err, "COMMIT", "");
    if (!ok)
        sqlite3_exec(index->db, "ROLLBACK", NULL, NULL, NULL);
    cJSON_Delete(rows);
    return ok;
}

/* A folder that cannot be read is left out, with a warning. */
static bool record_folder(qd_index *index, const char *folder, qd_error *err)
{
    qd_run_summary run;
    qd_error problem;
    bool readable =
        qd_run_summary_read(&run, folder, &problem) && qd_run_summary_read_history(&run, &problem);
    if (!readable)
        qd_warn("%s", problem.message);
    bool ok = qd_interrupt_check(err) && (!readable || qd_index_record(index, &run, err));
    qd_run_summary_release(&run);
    return ok;
}

static bool full_name(const qd_index *index, const char *stored, qd_path *path, qd_error *err)
{
    return *stored == '/' ? qd_path_format(path, err, "%s", stored)
                          : qd_path_format(path, err, "%s/%s", index->folder.text, stored);
}

static bool is_run_folder(const char *folder)
{
    qd_path config;
    qd_error unused;
    return qd_run_folder_has_scores(folder) &&
           qd_path_format(&config, &unused, "%s/config.yml", folder) && qd_is_file(config.text);
}

/* Drops the runs whose folders are gone. The others are read if the query's `reread` is 1. */
static bool revisit(qd_index *index, const char *sql, qd_error *err)
{
    cJSON *rows = cJSON_CreateArray();
    bool ok = rows ? query(index, rows, err, sql, "") : qd_fail(err, "out of memory");
    for (const cJSON *row = ok ? rows->child : NULL; ok && row; row = row->next) {
        const char *stored = qd_json_text(row, "folder");
        qd_path folder;
        if (!full_name(index, stored, &folder, err))
            ok = false;
        else if (!is_run_folder(folder.text))
            ok = query(index, NULL, err, "DELETE FROM runs WHERE folder = ?", "t", stored);
        else if (number_in(row, "reread") == 1)
            ok = record_folder(index, folder.text, err);
    }
    cJSON_Delete(rows);
    return ok;
}

bool qd_index_catch_up(qd_index *index, qd_error *err)
{
    return revisit(index, "SELECT folder, 1 AS reread FROM runs WHERE state = 'running'", err);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool scan(qd_index *index, qd_error *err)
{
    FTS *walk = fts_open((char *[]){index->folder.text, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, by_name);
    if (!walk)
        return qd_fail(err, "cannot read %s", index->folder.text);
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D && is_run_folder(entry->fts_path)) {
            ok = record_folder(index, entry->fts_path, err);
            if (entry->fts_level > 0)
                fts_set(walk, entry, FTS_SKIP);
        }
    fts_close(walk);
    return ok;
}

static bool refill(const char *output_dir, qd_error *err)
{
    qd_index *index = qd_index_open(output_dir, err);
    bool ok = index && revisit(index, "SELECT folder, folder LIKE '/%' AS reread FROM runs", err) &&
              scan(index, err);
    qd_index_close(index);
    return ok;
}

bool qd_index_rebuild(const char *output_dir, qd_error *err)
{
    qd_path path;
    if (refill(output_dir, err))
        return true;
    if (err->code != QD_BAD_INPUT || !qd_path_format(&path, err, "%s/" QD_INDEX_FILE, output_dir) ||
        !qd_is_file(path.text))
        return false;
    /* What cannot be read may as well be a file of the user's. */
    qd_path kept;
    if (!qd_derived_set_aside(path.text, &kept, err))
        return false;
    qd_info("replacing the damaged %s, which is kept as %s", path.text, kept.text);
    return qd_path_remove(path.text, err) && refill(output_dir, err);
}

static bool add_details(qd_index *index, cJSON *run, qd_error *err)
{
    cJSON *rows = cJSON_CreateArray();
    qd_path folder;
    bool ok = query(index, rows, err,
                    "SELECT key, CASE key WHEN 'iteration' THEN CAST(value AS INTEGER) ELSE value "
                    "END AS value"
                    " FROM scores WHERE run = ?1 AND key NOT IN ('fid', 'tvd')"
                    " UNION ALL SELECT key, value FROM settings WHERE run = ?1",
                    "d", number_in(run, "id")) &&
              full_name(index, qd_json_text(run, "folder"), &folder, err);
    for (const cJSON *row = rows ? rows->child : NULL; row; row = row->next)
        cJSON_AddStringToObject(run, qd_json_text(row, "key"), qd_json_text(row, "value"));
    if (ok)
        cJSON_ReplaceItemInObjectCaseSensitive(run, "folder", cJSON_CreateString(folder.text));
    cJSON_Delete(rows);
    return ok;
}

cJSON *qd_index_list(qd_index *index, qd_error *err)
{
    cJSON *runs = cJSON_CreateArray();
    bool ok = runs ? query(index, runs, err, "SELECT * FROM runs ORDER BY started, id", "")
                   : qd_fail(err, "out of memory");
    for (cJSON *run = ok ? runs->child : NULL; ok && run; run = run->next)
        ok = add_details(index, run, err);
    if (!ok)
        cJSON_Delete(runs);
    return ok ? runs : NULL;
}
