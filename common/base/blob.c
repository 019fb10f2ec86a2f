#include "common/base/blob.h"

#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum { USUAL_LIMIT_MB = 20000, GRACE_SECONDS = 600 };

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

typedef struct {
    const char *name;
    struct stat info;
} cached_file;

static int by_last_use(const void *left, const void *right)
{
    const cached_file *a = left, *b = right;
    return (a->info.st_mtime > b->info.st_mtime) - (a->info.st_mtime < b->info.st_mtime);
}

static bool evict(int folder, const cached_file *blob)
{
    int file = openat(folder, blob->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool mapped = file >= 0 && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    bool gone = !mapped && unlinkat(folder, blob->name, 0) == 0;
    if (file >= 0)
        close(file);
    return gone;
}

/* Drafts that a killed process left behind count as blobs, and go the same way. */
static bool make_room(size_t needed, qd_error *err)
{
    int64_t limit_mb = USUAL_LIMIT_MB;
    const char *given = setting(QD_CACHE_LIMIT_VARIABLE);
    if (given && !qd_parse_integer(given, 0, INT32_MAX, &limit_mb))
        return qd_reject(err, QD_CACHE_LIMIT_VARIABLE " must be a whole number of megabytes");
    qd_path path;
    qd_listing names;
    if (!qd_cache_path(&path, "blobs", "", err) || !qd_listing_init(&names, path.text, err))
        return false;
    int folder = open(path.text, O_RDONLY | O_CLOEXEC), count = 0;
    cached_file *blobs = qd_alloc(names.count, sizeof *blobs, err);
    int64_t excess = (int64_t)needed - limit_mb * 1000000;
    for (int i = 0; blobs && i < names.count; i++) {
        blobs[count].name = names.entries[i]->d_name;
        if (fstatat(folder, blobs[count].name, &blobs[count].info, 0) == 0)
            excess += blobs[count++].info.st_size;
    }
    if (blobs)
        qsort(blobs, count, sizeof *blobs, by_last_use);
    for (int i = 0; excess > 0 && i < count; i++)
        if (time(NULL) - blobs[i].info.st_mtime > GRACE_SECONDS && evict(folder, &blobs[i]))
            excess -= blobs[i].info.st_size;
    bool ok = blobs;
    if (folder >= 0)
        close(folder);
    free(blobs);
    qd_listing_release(&names);
    return ok;
}

static bool digest_file(const char *path, qd_digest *digest, qd_error *err)
{
    qd_mapping contents;
    if (!qd_file_map(&contents, path, err))
        return false;
    *digest = qd_digest_of(contents.data, contents.size);
    qd_mapping_release(&contents);
    return true;
}

bool qd_blob_present(const qd_digest *digest)
{
    qd_error ignored;
    qd_path path;
    qd_digest found;
    if (!blob_path(&path, digest, &ignored))
        return false;
    utimensat(AT_FDCWD, path.text, NULL, 0);
    return digest_file(path.text, &found, &ignored) && strcmp(found.text, digest->text) == 0;
}

bool qd_blob_map(qd_mapping *mapping, const qd_digest *digest, qd_error *err)
{
    qd_path path;
    if (!blob_path(&path, digest, err) || !qd_file_map(mapping, path.text, err))
        return false;
    /* A lock lasts as long as any mapping that was made through its descriptor. */
    int file = open(path.text, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        futimens(file, NULL);
        if (mapping->size && flock(file, LOCK_SH) == 0)
            (void)mmap((void *)mapping->data, 1, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0);
        close(file);
    }
    return true;
}

/* Reading past the end of a file that has shrunk raises SIGBUS, where a system call just fails. */
static bool is_cut_short(const qd_mapping *mapping)
{
    int ends[2];
    if (!mapping->size || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    bool unreadable = write(ends[1], mapping->data + mapping->size - 1, 1) != 1;
    close(ends[0]);
    close(ends[1]);
    return unreadable;
}

bool qd_blob_is_intact(const qd_mapping *mapping, const qd_digest *digest)
{
    return !is_cut_short(mapping) &&
           strcmp(qd_digest_of(mapping->data, mapping->size).text, digest->text) == 0;
}

bool qd_blob_store(const void *data, size_t size, qd_digest *digest, qd_error *err)
{
    *digest = qd_digest_of(data, size);
    return qd_blob_put(data, size, digest, err);
}

bool qd_blob_put(const void *data, size_t size, const qd_digest *digest, qd_error *err)
{
    qd_path path;
    return qd_blob_present(digest) || (make_room(size, err) && blob_path(&path, digest, err) &&
                                       qd_file_write(path.text, data, size, err));
}

bool qd_blob_begin(qd_atomic_file *draft, qd_error *err)
{
    qd_path path;
    draft->stream = NULL;
    return qd_cache_path(&path, "blobs", "new", err) && qd_atomic_file_open(draft, path.text, err);
}

/* With `expected`, any other digest is refused. */
static bool finish(qd_atomic_file *draft, const qd_digest *expected, qd_digest *digest,
                   qd_error *err)
{
    if (fflush(draft->stream) != 0 || ferror(draft->stream))
        return qd_atomic_file_commit(draft, err); /* which reports the failed write */
    bool ok = digest_file(draft->temporary.text, digest, err) &&
              (!expected || strcmp(expected->text, digest->text) == 0 ||
               qd_reject(err, "the body does not have this SHA-256")) &&
              make_room(0, err) && blob_path(&draft->path, digest, err) &&
              qd_atomic_file_commit(draft, err);
    qd_atomic_file_discard(draft);
    return ok;
}

bool qd_blob_finish(qd_atomic_file *draft, qd_digest *digest, qd_error *err)
{
    return finish(draft, NULL, digest, err);
}

bool qd_blob_receive(const qd_digest *digest, size_t size, qd_blob_reader *read, void *context,
                     qd_error *err)
{
    qd_atomic_file draft;
    struct statvfs disk;
    if (!make_room(0, err) || !qd_blob_begin(&draft, err))
        return false;
    if (fstatvfs(fileno(draft.stream), &disk) == 0 && disk.f_blocks &&
        size / disk.f_frsize > disk.f_bavail) {
        qd_atomic_file_discard(&draft);
        return qd_fail(err, "its cache has no room for %.0f MB (QUADRILLE_CACHE moves it)",
                       (double)size / 1e6);
    }
    char buffer[16384];
    size_t left = size;
    for (int got = 0; left && (got = read(context, buffer, QD_MIN(left, sizeof buffer))) > 0;) {
        fwrite(buffer, 1, (size_t)got, draft.stream);
        left -= (size_t)got;
    }
    qd_digest found;
    if (!left)
        return finish(&draft, digest, &found, err);
    qd_atomic_file_discard(&draft);
    return qd_reject(err, "the body ended after %zu of %zu bytes", size - left, size);
}
