#include "master/eval/pretrained.h"

#include "common/base/blob.h"
#include "master/data/download.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MODEL "timm/resnet18.a1_in1k"
#define CACHED "models--timm--resnet18.a1_in1k/snapshots"

static const qd_remote_file WEIGHTS = {
    "model.safetensors", "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    46807446};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool is_offline(void)
{
    static const char *const truths[] = {"1", "on", "yes", "true"};
    const char *value = variable("HF_HUB_OFFLINE");
    for (size_t i = 0; value && i < QD_COUNT(truths); i++)
        if (strcasecmp(value, truths[i]) == 0)
            return true;
    return false;
}

/* A file with other bytes is passed over. */
static bool store_if_right(const char *path, const qd_digest *digest, bool *stored, qd_error *err)
{
    qd_mapping file = {0};
    qd_error absent;
    *stored = qd_file_map(&file, path, &absent) && file.size == WEIGHTS.size &&
              strcmp(qd_digest_of(file.data, file.size).text, digest->text) == 0;
    bool ok = !*stored || qd_blob_put(file.data, file.size, digest, err);
    qd_mapping_release(&file);
    return ok;
}

static bool search_hub_cache(const qd_digest *digest, bool *stored, qd_error *err)
{
    static const char *const places[][2] = {{"HF_HUB_CACHE", ""},
                                            {"HF_HOME", "/hub"},
                                            {"XDG_CACHE_HOME", "/huggingface/hub"},
                                            {"HOME", "/.cache/huggingface/hub"}};
    size_t place = 0;
    while (place < QD_COUNT(places) && !variable(places[place][0]))
        place++;
    qd_path folder, path;
    qd_listing revisions = {0};
    qd_error absent;
    bool ok = true;
    if (place < QD_COUNT(places) &&
        qd_path_format(&folder, &absent, "%s%s/" CACHED, variable(places[place][0]),
                       places[place][1]) &&
        qd_listing_init(&revisions, folder.text, &absent))
        for (int i = 0; ok && !*stored && i < revisions.count; i++)
            ok = qd_path_format(&path, err, "%s/%s/%s", folder.text, revisions.entries[i]->d_name,
                                WEIGHTS.name) &&
                 store_if_right(path.text, digest, stored, err);
    qd_listing_release(&revisions);
    return ok;
}

/* The blob is the copy that stays, within the cache's limit. */
static bool download(const qd_digest *digest, qd_error *err)
{
    const char *endpoint = variable("HF_ENDPOINT");
    qd_path base, path, folder;
    bool stored = false;
    if (!qd_path_format(&base, err, "%s/" MODEL "/resolve/main",
                        endpoint ? endpoint : "https://huggingface.co") ||
        !qd_cache_path(&path, "downloads", WEIGHTS.name, err))
        return false;
    folder = path;
    bool ok = qd_download(base.text, WEIGHTS, dirname(folder.text), err) &&
              store_if_right(path.text, digest, &stored, err);
    unlink(path.text);
    /* Another master may have stored and removed it meanwhile. */
    return ok && (stored || qd_blob_present(digest) ||
                  qd_reject(err, "%s was damaged, and has been removed", path.text));
}

bool qd_pretrained_fetch(qd_digest *digest, qd_error *err)
{
    qd_digest_parse(digest, WEIGHTS.sha256);
    bool stored = qd_blob_present(digest);
    if (stored || !search_hub_cache(digest, &stored, err) || stored)
        return stored;
    if (is_offline() ? qd_reject(err, "HF_HUB_OFFLINE is set") : download(digest, err))
        return true;
    qd_error cause = *err;
    return cause.code == QD_BAD_INPUT &&
           qd_reject(err,
                     MODEL " is not in Hugging Face's cache, and cannot be fetched (%s); `hf "
                           "download " MODEL "` puts it there",
                     cause.message);
}
