#include "master/data/download.h"

#include "common/base/interrupt.h"
#include "common/protocol/http.h"
#include "master/data/source/reader.h"
#include "master/data/source/stream.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { CONNECT_SECONDS = 15, SILENCE_SECONDS = 60 };

typedef struct {
    qd_atomic_file draft;
    size_t received, size;
} transfer;

static size_t receive(const char *data, size_t one, size_t size, void *context)
{
    transfer *t = context;
    t->received += size;
    qd_show_progress("downloading", t->received, t->size);
    return t->received > t->size ? 0 : fwrite(data, one, size, t->draft.stream);
}

static int should_stop(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)context, (void)a, (void)b, (void)c, (void)d;
    return qd_interrupted();
}

static bool fetch(transfer *t, const char *url, qd_error *err)
{
    CURL *curl = curl_easy_init();
    if (!curl)
        return qd_fail(err, "out of memory");
    char problem[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 5L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_SECONDS);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, t);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_stop);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    /* A proxy's loopback is not this machine's. */
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "localhost,127.0.0.1");
    CURLcode result = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    qd_log_status("");
    if (fflush(t->draft.stream) != 0 || ferror(t->draft.stream))
        return qd_fail(err, "cannot write %s: %s", t->draft.path.text, strerror(errno));
    /* One that is too long is left to fail its checksum. */
    return qd_interrupt_check(err) &&
           (result == CURLE_OK || t->received > t->size ||
            qd_reject(err, "%s", *problem ? problem : curl_easy_strerror(result)));
}

static bool verify(const transfer *t, const char *sha256, qd_error *err)
{
    qd_mapping contents;
    if (!qd_file_map(&contents, t->draft.temporary.text, err))
        return false;
    qd_digest found = qd_digest_of(contents.data, contents.size);
    qd_mapping_release(&contents);
    return (t->received == t->size && strcmp(found.text, sha256) == 0) ||
           qd_reject(err, "what came does not have the checksum (SHA-256) %s", sha256);
}

bool qd_download(const char *base, qd_remote_file file, const char *folder, qd_error *err)
{
    qd_path path, url;
    if (!qd_path_format(&path, err, "%s/%s", folder, file.name) ||
        !qd_path_format(&url, err, "%s/%s", base, file.name))
        return false;
    if (qd_is_file(path.text))
        return true;
    qd_info("downloading %s (%.1f MB)", url.text, (double)file.size / 1e6);
    transfer t = {.size = file.size};
    bool ok = qd_http_setup(err) && qd_folder_make(folder, err) &&
              qd_atomic_file_open(&t.draft, path.text, err) && fetch(&t, url.text, err) &&
              verify(&t, file.sha256, err) && qd_atomic_file_commit(&t.draft, err);
    qd_atomic_file_discard(&t.draft);
    return ok || qd_wrap(err, "downloading %s", url.text);
}

enum { TAR_BLOCK = 512, TAR_NAME_SIZE = 100, TAR_SIZE_AT = 124, TAR_TYPE_AT = 156 };

static bool read_block(gzFile archive, char block[TAR_BLOCK], qd_error *err)
{
    size_t got = 0;
    return qd_stream_read(archive, block, TAR_BLOCK, &got, err) &&
           (got == TAR_BLOCK || qd_reject(err, "it is truncated")) && qd_interrupt_check(err);
}

static bool unpack_member(gzFile archive, char header[TAR_BLOCK], const char *folder, qd_error *err)
{
    header[TAR_NAME_SIZE] = header[TAR_BLOCK - 1] = '\0';
    const char *slash = strrchr(header, '/');
    qd_path path;
    qd_atomic_file draft = {0};
    bool ok = !strchr("0", header[TAR_TYPE_AT]) ||
              (qd_path_format(&path, err, "%s/%s", folder, slash ? slash + 1 : header) &&
               qd_atomic_file_open(&draft, path.text, err));
    char block[TAR_BLOCK];
    for (long left = strtol(header + TAR_SIZE_AT, NULL, 8); ok && left > 0; left -= TAR_BLOCK) {
        ok = read_block(archive, block, err);
        if (ok && draft.stream)
            fwrite(block, 1, QD_MIN(left, TAR_BLOCK), draft.stream);
    }
    ok = ok && (!draft.stream || qd_atomic_file_commit(&draft, err));
    qd_atomic_file_discard(&draft);
    return ok;
}

bool qd_unpack(const char *archive, const char *folder, qd_error *err)
{
    qd_path partial;
    char header[TAR_BLOCK];
    gzFile file = qd_stream_open(archive, err);
    bool ok = file && qd_path_format(&partial, err, "%s.part", folder) &&
              qd_folder_make(partial.text, err) && read_block(file, header, err);
    while (ok && *header)
        ok = unpack_member(file, header, partial.text, err) && read_block(file, header, err);
    gzclose(file);
    ok = ok && (rename(partial.text, folder) == 0 || errno == ENOTEMPTY ||
                qd_fail(err, "cannot make %s: %s", folder, strerror(errno)));
    return ok || qd_wrap(err, "unpacking %s", archive);
}
