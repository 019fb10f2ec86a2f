#include "master/data/source/stream.h"

#include <errno.h>
#include <string.h>

gzFile qd_stream_open(const char *path, qd_error *err)
{
    gzFile file = gzopen(path, "rbe");
    if (!file)
        qd_error_set(err, QD_BAD_INPUT, "cannot read it: %s", strerror(errno));
    return file;
}

bool qd_stream_read(gzFile file, void *buffer, size_t size, size_t *got, qd_error *err)
{
    *got = gzfread(buffer, 1, size, file);
    int problem = Z_OK;
    const char *message = gzerror(file, &problem);
    if (problem == Z_OK)
        return true;
    if (problem == Z_MEM_ERROR)
        return qd_fail(err, "out of memory");
    if (problem == Z_BUF_ERROR)
        return qd_reject(err, "truncated: the gzip stream ends early");
    const char *after_path = strrchr(message, ':');
    return qd_reject(err, "%s%s", problem == Z_ERRNO ? "cannot read" : "corrupt gzip data",
                     after_path ? after_path : "");
}
