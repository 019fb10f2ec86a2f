#include "master/rundir/derived.h"

#include <string.h>
#include <sys/stat.h>

bool qd_derived_check(const char *path, const char *mark, qd_error *err)
{
    if (!qd_is_file(path))
        return qd_output_check(path, false, err);
    char start[1024];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    bool own = file && (!size || memmem(start, size, mark, strlen(mark)));
    if (file)
        fclose(file);
    return own || qd_reject(err,
                            "%s was not written by Quadrille; move it away, or replace it with "
                            "`master report --overwrite`",
                            path);
}

bool qd_derived_set_aside(const char *path, qd_path *kept, qd_error *err)
{
    struct stat taken;
    bool ok = qd_path_format(kept, err, "%s.old", path);
    for (int twin = 2; ok && lstat(kept->text, &taken) == 0; twin++)
        ok = qd_path_format(kept, err, "%s.old.%d", path, twin);
    return ok && qd_file_link(path, kept->text, err);
}
