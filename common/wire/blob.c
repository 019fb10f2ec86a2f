#include "common/wire/blob.h"

#include <stdlib.h>
#include <string.h>

static const char *setting(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

bool qd_cache_path(qd_path *path, const char *subfolder, const char *name, qd_error *err)
{
    static const char *const places[][2] = {
        {"QUADRILLE_CACHE", ""}, {"XDG_CACHE_HOME", "/quadrille"}, {"HOME", "/.cache/quadrille"}};
    for (size_t i = 0; i < QD_COUNT(places); i++) {
        const char *base = setting(places[i][0]);
        qd_path folder;
        if (!base)
            continue;
        return (qd_path_format(&folder, err, "%s%s/%s", base, places[i][1], subfolder) &&
                qd_folder_make(folder.text, err) &&
                qd_path_format(path, err, "%s/%s", folder.text, name)) ||
               qd_wrap(err, "the cache (QUADRILLE_CACHE moves it)");
    }
    return qd_fail(err, "there is no home folder for the cache; set QUADRILLE_CACHE");
}

static bool blob_path(qd_path *path, const qd_digest *digest, qd_error *err)
{
    return qd_cache_path(path, "blobs", digest->text, err);
}

static bool file_has_digest(const char *path, const qd_digest *digest)
{
    qd_error ignored;
    qd_mapping contents;
    if (!qd_file_map(&contents, path, &ignored))
        return false;
    bool same = strcmp(qd_digest_of(contents.data, contents.size).text, digest->text) == 0;
    qd_mapping_release(&contents);
    return same;
}

bool qd_blob_present(const qd_digest *digest)
{
    qd_error ignored;
    qd_path path;
    return blob_path(&path, digest, &ignored) && file_has_digest(path.text, digest);
}

bool qd_blob_map(qd_mapping *mapping, const qd_digest *digest, qd_error *err)
{
    qd_path path;
    return blob_path(&path, digest, err) && qd_file_map(mapping, path.text, err);
}

bool qd_blob_store(const void *data, size_t size, qd_digest *digest, qd_error *err)
{
    qd_path path;
    *digest = qd_digest_of(data, size);
    return blob_path(&path, digest, err) &&
           (file_has_digest(path.text, digest) || qd_file_write(path.text, data, size, err));
}

bool qd_blob_receive(const qd_digest *digest, size_t size, qd_blob_reader *read, void *context,
                     qd_error *err)
{
    qd_path path;
    qd_draft draft;
    if (!blob_path(&path, digest, err) || !qd_draft_open(&draft, path.text, err))
        return false;
    char buffer[16384];
    size_t left = size;
    for (int got = 0; left && (got = read(context, buffer, QD_MIN(left, sizeof buffer))) > 0;) {
        fwrite(buffer, 1, (size_t)got, draft.stream);
        left -= (size_t)got;
    }
    /* A failed write is the commit's to report. */
    bool written = fflush(draft.stream) == 0 && !ferror(draft.stream);
    if (written && (left || !file_has_digest(draft.temporary.text, digest))) {
        qd_draft_discard(&draft);
        return left ? qd_reject(err, "the body ended after %zu of %zu bytes", size - left, size)
                    : qd_reject(err, "the body does not have this SHA-256");
    }
    return qd_draft_commit(&draft, err);
}
