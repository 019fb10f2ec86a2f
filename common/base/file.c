#include "common/base/file.h"

#include "common/base/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool qd_path_format(qd_path *path, qd_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path->text, sizeof path->text, format, args);
    va_end(args);
    return (length >= 0 && (size_t)length < sizeof path->text) ||
           qd_reject(err, "the path %.60s... is too long", path->text);
}

bool qd_path_of_program(qd_path *folder, qd_error *err)
{
    *folder = (qd_path){0};
    if (readlink("/proc/self/exe", folder->text, sizeof folder->text - 1) < 0)
        return qd_fail(err, "cannot read /proc/self/exe: %s", strerror(errno));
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

bool qd_draft_open(qd_draft *draft, const char *path, qd_error *err)
{
    qd_id suffix;
    draft->stream = NULL;
    if (!qd_id_make(&suffix, err) || !qd_path_format(&draft->path, err, "%s", path) ||
        !qd_path_format(&draft->temporary, err, "%s.%.12s.part", path, suffix.text))
        return false;
    draft->stream = fopen(draft->temporary.text, "wxe");
    return draft->stream || qd_fail(err, "cannot write %s: %s", path, strerror(errno));
}

bool qd_draft_commit(qd_draft *draft, qd_error *err)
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

void qd_draft_discard(qd_draft *draft)
{
    if (!draft->stream)
        return;
    fclose(draft->stream);
    draft->stream = NULL;
    unlink(draft->temporary.text);
}

bool qd_file_write(const char *path, const void *data, size_t size, qd_error *err)
{
    qd_draft draft;
    if (!qd_draft_open(&draft, path, err))
        return false;
    if (size)
        fwrite(data, 1, size, draft.stream);
    return qd_draft_commit(&draft, err);
}

bool qd_file_link(const char *existing, const char *path, qd_error *err)
{
    if (link(existing, path) == 0)
        return true;
    qd_mapping contents = {0};
    bool ok = qd_file_map(&contents, existing, err) &&
              qd_file_write(path, contents.data, contents.size, err);
    qd_mapping_release(&contents);
    return ok;
}
