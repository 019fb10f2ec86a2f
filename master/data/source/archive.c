#include "master/data/source/archive.h"

#include "common/base/blob.h"
#include "common/base/interrupt.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <zip.h>

/* Deflate shrinks nothing by more than 1032 times. An archive that claims more reuses its bytes. */
enum { MOST_FILES = 2000000, MOST_GIB = 256, HIGHEST_RATIO = 1100, CHUNK_BYTES = 1 << 16 };

static zip_t *open_archive(const char *path, qd_error *err)
{
    int code = 0;
    zip_t *archive = zip_open(path, ZIP_RDONLY, &code);
    if (!archive) {
        zip_error_t problem;
        zip_error_init_with_code(&problem, code);
        qd_error_set(err, QD_BAD_INPUT, "it is a truncated or damaged zip file (%s)",
                     zip_error_strerror(&problem));
        zip_error_fini(&problem);
    }
    return archive;
}

/* A slash sorts first, so each folder's files stay together. */
static int by_path(const void *left, const void *right)
{
    const uint8_t *a = (const uint8_t *)((const qd_data_file *)left)->path;
    const uint8_t *b = (const uint8_t *)((const qd_data_file *)right)->path;
    while (*a && *a == *b)
        a++, b++;
    return (*a == '/' ? 1 : 2 * *a) - (*b == '/' ? 1 : 2 * *b);
}

static bool add_member(qd_data_files *source, const zip_stat_t *info, qd_error *err)
{
    qd_path path;
    const char *name = info->name + (strncmp(info->name, "./", 2) == 0 ? 2 : 0);
    if (!qd_path_format(&path, err, "%s/%s", source->root.text, name))
        return false;
    /* Some programs on Windows write their own separator. */
    for (char *at = path.text + strlen(source->root.text); (at = strchr(at, '\\'));)
        *at = '/';
    if (path.text[strlen(path.text) - 1] == '/')
        return true;
    if (!qd_data_files_add(source, path.text, err))
        return false;
    qd_data_file *added = qd_data_files_at(source, source->count - 1);
    added->member = info->index;
    added->size = info->size;
    return true;
}

bool qd_archive_list(qd_data_files *source, qd_error *err)
{
    zip_t *archive = open_archive(source->root.text, err);
    if (!archive)
        return false;
    source->archived = true;
    zip_int64_t count = zip_get_num_entries(archive, 0);
    bool ok =
        count <= MOST_FILES ||
        qd_reject(err, "it holds %lld files, and the limit is %d; unpack it, and give the folder",
                  (long long)count, MOST_FILES);
    for (zip_int64_t i = 0; ok && i < count; i++) {
        zip_stat_t info;
        ok = zip_stat_index(archive, i, 0, &info) == 0
                 ? add_member(source, &info, err)
                 : qd_reject(err, "the zip file is damaged (%s)", zip_strerror(archive));
    }
    zip_discard(archive);
    if (ok && source->count)
        qsort(qd_data_files_at(source, 0), source->count, sizeof(qd_data_file), by_path);
    return ok;
}

static bool check_size(const qd_data_files *source, FILE *target, qd_error *err)
{
    double total = 0;
    for (int i = 0; i < source->count; i++)
        total += (double)qd_data_files_at(source, i)->size;
    struct stat packed;
    struct statvfs disk;
    if (total > MOST_GIB * 0x1p30)
        return qd_reject(err,
                         "it unpacks to %.0f GiB, and the limit is %d; unpack it yourself, and "
                         "give the folder or the array",
                         ceil(total / 0x1p30), MOST_GIB);
    if (stat(source->root.text, &packed) == 0 && total > HIGHEST_RATIO * (double)packed.st_size)
        return qd_reject(err, "it claims to unpack to %.0f times its size, and the limit is %d",
                         total / (double)packed.st_size, HIGHEST_RATIO);
    return fstatvfs(fileno(target), &disk) != 0 || !disk.f_blocks ||
           total <= (double)disk.f_bavail * (double)disk.f_frsize ||
           qd_fail(err,
                   "unpacking %s takes %.1f GiB, more than the cache's disk has free "
                   "(QUADRILLE_CACHE moves the cache)",
                   source->root.text, total / 0x1p30);
}

/* Reading on to the end makes libzip verify the checksum. */
static bool unpack_member(zip_t *archive, const qd_data_file *file, FILE *target, qd_error *err)
{
    zip_file_t *member = zip_fopen_index(archive, file->member, 0);
    if (!member)
        return qd_reject(err, "it cannot be unpacked (%s)", zip_strerror(archive));
    char chunk[CHUNK_BYTES];
    size_t done = 0;
    bool ok = true;
    for (zip_int64_t got = 1; ok && got;) {
        got = zip_fread(member, chunk, sizeof chunk);
        done += QD_MAX(got, 0);
        if (got < 0)
            ok = qd_reject(err, "it is damaged (%s)", zip_file_strerror(member));
        else if (got ? done > file->size : done < file->size)
            ok = qd_reject(err, "it does not have the %zu bytes that the archive claims",
                           file->size);
        else if (fwrite(chunk, 1, got, target) != (size_t)got)
            ok = qd_fail(err, "cannot unpack it into the cache: %s", strerror(errno));
        else
            ok = qd_interrupt_check(err);
    }
    zip_fclose(member);
    return ok;
}

bool qd_archive_unpack(qd_data_files *source, qd_error *err)
{
    qd_atomic_file draft;
    if (!qd_blob_begin(&draft, err))
        return false;
    zip_t *archive =
        check_size(source, draft.stream, err) ? open_archive(source->root.text, err) : NULL;
    bool ok = archive;
    size_t offset = 0;
    for (int i = 0; ok && i < source->count; i++) {
        qd_data_file *file = qd_data_files_at(source, i);
        if (i % 256 == 0)
            qd_show_progress("unpacking", i, source->count);
        file->offset = offset;
        offset += file->size;
        ok = unpack_member(archive, file, draft.stream, err) ||
             qd_wrap(err, "%s", qd_data_files_name(source, i));
    }
    ok = ok &&
         (fflush(draft.stream) == 0 || qd_fail(err, "cannot unpack %s into the cache: %s",
                                               source->root.text, strerror(errno))) &&
         qd_file_map(&source->contents, draft.temporary.text, err);
    if (archive)
        zip_discard(archive);
    qd_atomic_file_discard(&draft);
    return ok;
}
