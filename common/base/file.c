#include "common/base/file.h"

#include "common/base/crypto.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DRAFT_DIGITS = 12 };

bool qd_path_format(qd_path *path, qd_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path->text, sizeof path->text, format, args);
    va_end(args);
    return (length >= 0 && (size_t)length < sizeof path->text) ||
           qd_reject(err, "the path %.60s... is too long", path->text);
}

bool qd_path_absolute(qd_path *absolute, const char *path, qd_error *err)
{
    if (*path == '/')
        return qd_path_format(absolute, err, "%s", path);
    /* This honours $PWD: nodes may know a link such as /home, and not what it leads to here. */
    char *here = get_current_dir_name();
    if (!here)
        return qd_fail(err, "cannot tell the working directory: %s", strerror(errno));
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    bool ok = strcmp(path, ".") == 0 ? qd_path_format(absolute, err, "%s", here)
                                     : qd_path_format(absolute, err, "%s/%s", here, path);
    free(here);
    return ok;
}

bool qd_path_of_self(qd_path *program, qd_error *err)
{
    static const char replaced[] = " (deleted)"; /* Linux appends this after a rebuild or upgrade */
    *program = (qd_path){0};
    ssize_t length = readlink("/proc/self/exe", program->text, sizeof program->text - 1);
    if (length < 0)
        return qd_fail(err, "cannot read /proc/self/exe: %s", strerror(errno));
    char *ending = program->text + QD_MAX(length - (ssize_t)strlen(replaced), 0);
    if (strcmp(ending, replaced) == 0)
        *ending = '\0';
    return true;
}

bool qd_path_of_program(qd_path *folder, qd_error *err)
{
    if (!qd_path_of_self(folder, err))
        return false;
    *strrchr(folder->text, '/') = '\0';
    return true;
}

bool qd_is_file(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

bool qd_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool qd_output_check(const char *path, bool overwrite, qd_error *err)
{
    struct stat info;
    if (lstat(path, &info) != 0)
        return true;
    if (!qd_is_file(path))
        return qd_reject(err, "%s exists and is not a file; choose another name", path);
    return overwrite ||
           qd_reject(err, "%s exists; choose another name, or give --overwrite to replace it",
                     path);
}

bool qd_folder_make(const char *path, qd_error *err)
{
    qd_path part;
    if (!qd_path_format(&part, err, "%s/", path))
        return false;
    for (char *slash = strchr(part.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int problem = mkdir(part.text, 0777) == 0 ? 0 : errno;
        if (problem && !qd_is_folder(part.text))
            return qd_fail(err, "cannot make the folder %s: %s", part.text, strerror(problem));
        *slash = '/';
    }
    return true;
}

bool qd_file_remove(const char *path, qd_error *err)
{
    return unlink(path) == 0 || errno == ENOENT || errno == EISDIR ||
           qd_fail(err, "cannot remove %s: %s", path, strerror(errno));
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

bool qd_path_remove(const char *path, qd_error *err)
{
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           qd_fail(err, "cannot remove %s: %s", path, strerror(errno));
}

bool qd_path_sync(const char *path, qd_error *err)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    /* Some file systems cannot sync a folder. */
    bool ok = (file >= 0 && (fsync(file) == 0 || errno == EINVAL)) ||
              qd_fail(err, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    return ok;
}

static int is_own_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

bool qd_listing_init(qd_listing *listing, const char *folder, qd_error *err)
{
    *listing = (qd_listing){0};
    int count = scandir(folder, &listing->entries, is_own_entry, alphasort);
    listing->count = QD_MAX(count, 0);
    return count >= 0 || errno == ENOENT ||
           qd_reject(err, "cannot read %s: %s", folder, strerror(errno));
}

void qd_listing_release(qd_listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
    *listing = (qd_listing){0};
}

bool qd_file_map(qd_mapping *mapping, const char *path, qd_error *err)
{
    /* Without O_NONBLOCK, opening a named pipe would hang. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return qd_reject(err, "cannot read %s: %s", path, strerror(errno));
    struct stat info;
    bool ok = (fstat(file, &info) == 0 && S_ISREG(info.st_mode)) ||
              qd_reject(err, "cannot read %s: it is not a file", path);
    if (ok) {
        size_t size = (size_t)info.st_size;
        const char *data = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0) : "";
        ok = data != MAP_FAILED || qd_fail(err, "cannot map %s: %s", path, strerror(errno));
        if (ok)
            *mapping = (qd_mapping){data, size};
    }
    close(file);
    return ok;
}

void qd_mapping_release(qd_mapping *mapping)
{
    if (mapping->size)
        munmap((void *)mapping->data, mapping->size);
    *mapping = (qd_mapping){0};
}

bool qd_atomic_file_open(qd_atomic_file *draft, const char *path, qd_error *err)
{
    qd_id suffix;
    draft->stream = NULL;
    if (!qd_id_make(&suffix, err) || !qd_path_format(&draft->path, err, "%s", path) ||
        !qd_path_format(&draft->temporary, err, "%s.%.*s.part", path, DRAFT_DIGITS, suffix.text))
        return false;
    draft->stream = fopen(draft->temporary.text, "wxe");
    return draft->stream || qd_fail(err, "cannot write %s: %s", path, strerror(errno));
}

bool qd_atomic_file_commit(qd_atomic_file *draft, qd_error *err)
{
    bool written = !ferror(draft->stream);
    written = fclose(draft->stream) == 0 && written;
    draft->stream = NULL;
    if (written && rename(draft->temporary.text, draft->path.text) == 0)
        return true;
    int problem = errno;
    unlink(draft->temporary.text);
    return qd_fail(err, "cannot write %s: %s", draft->path.text, strerror(problem));
}

void qd_atomic_file_discard(qd_atomic_file *draft)
{
    if (!draft->stream)
        return;
    fclose(draft->stream);
    draft->stream = NULL;
    unlink(draft->temporary.text);
}

int qd_atomic_file_target_length(const char *name)
{
    int length = (int)strlen(name) - DRAFT_DIGITS - (int)strlen("..part");
    bool is_draft = length > 0 && name[length] == '.' &&
                    strspn(name + length + 1, "0123456789abcdef") == DRAFT_DIGITS &&
                    strcmp(name + length + 1 + DRAFT_DIGITS, ".part") == 0;
    return is_draft ? length : 0;
}

static bool write_whole(const char *path, const void *data, size_t size, bool synced, qd_error *err)
{
    qd_atomic_file draft;
    if (!qd_atomic_file_open(&draft, path, err))
        return false;
    if (size)
        fwrite(data, 1, size, draft.stream);
    /* A failed write is the commit's to report. */
    if (!synced || fflush(draft.stream) != 0 || qd_path_sync(draft.temporary.text, err))
        return qd_atomic_file_commit(&draft, err);
    qd_atomic_file_discard(&draft);
    return false;
}

bool qd_file_write(const char *path, const void *data, size_t size, qd_error *err)
{
    return write_whole(path, data, size, false, err);
}

bool qd_file_write_synced(const char *path, const void *data, size_t size, qd_error *err)
{
    return write_whole(path, data, size, true, err);
}

/* Not through a mapping, which would fault if the file shrank meanwhile. */
bool qd_file_copy(const char *existing, const char *path, qd_error *err)
{
    FILE *source = fopen(existing, "re");
    if (!source)
        return qd_reject(err, "cannot read %s: %s", existing, strerror(errno));
    qd_atomic_file draft;
    char buffer[1 << 15];
    bool ok = qd_atomic_file_open(&draft, path, err);
    for (size_t got; ok && (got = fread(buffer, 1, sizeof buffer, source));)
        if (fwrite(buffer, 1, got, draft.stream) != got)
            break;
    ok = ok && (!ferror(source) || qd_fail(err, "cannot read %s: %s", existing, strerror(errno))) &&
         qd_atomic_file_commit(&draft, err);
    qd_atomic_file_discard(&draft);
    fclose(source);
    return ok;
}

bool qd_file_link(const char *existing, const char *path, qd_error *err)
{
    return link(existing, path) == 0 || qd_file_copy(existing, path, err);
}
