#include "master/rundir/backup_owner.h"

#include "common/base/json.h"
#include "master/rundir/ancestry.h"
#include "master/rundir/lock.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

enum { FORMAT = 1 };

/* A run folder's title to a backup, from the weakest up. */
typedef enum { NO_TITLE, OWNER_GONE, COPIED_BACK, OWNER } title;

typedef struct {
    qd_id run; /* empty if there is no record, as in a backup that an earlier version made */
    char host[HOST_NAME_MAX + 1];
    qd_path folder;
} owner;

static void copy_text(char *field, size_t size, const cJSON *json, const char *key)
{
    const char *text = qd_json_text(json, key);
    snprintf(field, size, "%s", text ? text : "");
}

static void read_owner(owner *o, const char *copy)
{
    qd_error ignored;
    cJSON *json = qd_path_format(&o->folder, &ignored, "%s/logs/" QD_BACKUP_RECORD, copy)
                      ? qd_json_read_file(o->folder.text, &ignored)
                      : NULL;
    copy_text(o->run.text, sizeof o->run.text, json, "run");
    copy_text(o->host, sizeof o->host, json, "host");
    copy_text(o->folder.text, sizeof o->folder.text, json, "folder");
    cJSON_Delete(json);
}

static title title_by_record(const char *copy, const char *run_folder, const qd_run_id *identity)
{
    owner recorded, carried;
    qd_run_id stored;
    char host[HOST_NAME_MAX + 1] = "";
    read_owner(&recorded, copy);
    if (strcmp(recorded.run.text, identity->run.text) == 0)
        return OWNER;
    if (!qd_run_id_read(&stored, copy) || strcmp(stored.lineage.text, identity->lineage.text) != 0)
        return NO_TITLE;
    if (!*recorded.run.text)
        return OWNER_GONE;
    if (qd_run_id_read(&stored, recorded.folder.text) &&
        strcmp(stored.run.text, recorded.run.text) == 0)
        return NO_TITLE;
    read_owner(&carried, run_folder);
    if (strcmp(carried.run.text, recorded.run.text) == 0)
        return COPIED_BACK;
    /* Another machine's folder may be out of sight, and not gone. */
    gethostname(host, sizeof host - 1);
    return strcmp(host, recorded.host) == 0 ? OWNER_GONE : NO_TITLE;
}

static title title_to(const char *copy, const char *run_folder, const qd_run_id *identity)
{
    title held = title_by_record(copy, run_folder, identity);
    if (held == NO_TITLE || qd_run_folder_is_held(copy))
        return NO_TITLE;
    qd_ancestry stands = qd_ancestry_of(run_folder, copy);
    return stands == QD_SAME_POINT || stands == QD_AHEAD ? held : NO_TITLE;
}

static bool is_vacant(const char *folder)
{
    qd_error ignored;
    qd_listing names;
    bool vacant = qd_listing_init(&names, folder, &ignored) && !names.count;
    qd_listing_release(&names);
    return vacant;
}

static bool name_new(qd_path *copy, const char *parent, const char *name, const qd_run_id *identity,
                     qd_error *err)
{
    bool ok = qd_path_format(copy, err, "%s/%s", parent, name);
    while (ok && !is_vacant(copy->text))
        ok = (access(parent, X_OK) == 0 || qd_fail(err, "cannot read %s", parent)) &&
             qd_path_format(copy, err, "%s/%s-%.8s", parent, name,
                            qd_digest_keyed(identity->run.text, copy->text).text);
    return ok;
}

bool qd_backup_find(qd_path *copy, const char *parent, const char *run_folder,
                    const qd_run_id *identity, qd_error *err)
{
    const char *name = strrchr(run_folder, '/') + 1;
    size_t length = strlen(name);
    title best = NO_TITLE;
    qd_listing names;
    bool ok = qd_listing_init(&names, parent, err);
    for (int i = 0; ok && i < names.count; i++) {
        const char *entry = names.entries[i]->d_name;
        qd_path path;
        if (strncmp(entry, name, length) != 0 ||
            fnmatch("?(-+([0-9a-f]))", entry + length, FNM_EXTMATCH) != 0)
            continue;
        ok = qd_path_format(&path, err, "%s/%s", parent, entry);
        title held = ok ? title_to(path.text, run_folder, identity) : NO_TITLE;
        if (held > best) {
            best = held;
            *copy = path;
        }
    }
    qd_listing_release(&names);
    return ok && (best != NO_TITLE || name_new(copy, parent, name, identity, err));
}

bool qd_backup_claim(const char *copy, const char *run_folder, const qd_run_id *identity,
                     qd_error *err)
{
    qd_path path;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    if (!qd_path_format(&path, err, "%s/logs", copy) || !qd_folder_make(path.text, err) ||
        !qd_path_format(&path, err, "%s/logs/" QD_BACKUP_RECORD, copy))
        return false;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    cJSON_AddStringToObject(json, "run", identity->run.text);
    cJSON_AddStringToObject(json, "host", host);
    cJSON_AddStringToObject(json, "folder", run_folder);
    return qd_json_write_file(path.text, json, err) && qd_path_sync(path.text, err);
}
