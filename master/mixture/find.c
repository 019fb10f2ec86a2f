#include "master/mixture/find.h"

#include "common/base/interrupt.h"
#include "common/model/presets.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define CONVERT "docs/lipizzaner.md says how to convert Lipizzaner's .pkl files"

typedef struct {
    dev_t device;
    ino_t inode;
    qd_digest digest;
} identity;

static bool has_extension(const char *name, const char *extension)
{
    const char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static bool is_known(const qd_generator_list *generators, const identity *file)
{
    const identity *known = (const identity *)generators->identities.data;
    for (int i = 0; i < generators->count; i++)
        if ((known[i].device == file->device && known[i].inode == file->inode) ||
            strcmp(known[i].digest.text, file->digest.text) == 0)
            return true;
    return false;
}

static bool put(qd_generator_list *generators, const qd_path *path, const identity *file,
                qd_error *err)
{
    if (is_known(generators, file))
        return true;
    if (generators->count == QD_MAX_CELLS)
        return qd_reject(err, "there are more than %d generators", QD_MAX_CELLS);
    qd_bytes_append(&generators->paths, path, sizeof *path);
    qd_bytes_append(&generators->identities, file, sizeof *file);
    if (!qd_bytes_check(&generators->paths, err) || !qd_bytes_check(&generators->identities, err))
        return false;
    generators->count++;
    return true;
}

/* Whether it is a generator. Otherwise `problem` says why, unless it is another kind of file. */
static bool identify(const char *path, qd_digest *digest, qd_error *problem)
{
    qd_mapping contents = {0};
    qd_tensors file = {0};
    bool generator = false;
    if (qd_file_map(&contents, path, problem) &&
        qd_tensors_parse(&file, contents.data, contents.size, problem)) {
        const char *kind = qd_tensors_text(&file, "kind");
        generator = kind && strcmp(kind, qd_role_names[QD_GENERATOR]) == 0;
    }
    if (generator)
        *digest = qd_digest_of(contents.data, contents.size);
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return generator;
}

static bool add_file(qd_generator_list *generators, const qd_path *path, bool named, qd_error *err)
{
    struct stat info;
    if (stat(path->text, &info) != 0)
        return qd_reject(err, "cannot open %s: %s", path->text, strerror(errno));
    identity file = {info.st_dev, info.st_ino};
    qd_error problem = {0};
    if (is_known(generators, &file))
        return true;
    if (identify(path->text, &file.digest, &problem))
        return put(generators, path, &file, err);
    if (named)
        return qd_reject(err, "%s is not a generator%s%s", path->text, problem.code ? ": " : "",
                         has_extension(path->text, ".pkl") ? CONVERT : problem.message);
    if (problem.code)
        qd_warn("passing over %s: %s", path->text, problem.message);
    return true;
}

/* A run's checkpoints and history hold its generators as they were earlier. */
static bool is_passed_over(const char *folder, const char *name)
{
    qd_path scores;
    qd_error too_long;
    return *name == '.' || strcmp(name, "checkpoint") == 0 ||
           (strcmp(name, "history") == 0 &&
            qd_path_format(&scores, &too_long, "%s/scores.json", folder) &&
            qd_is_file(scores.text));
}

static bool add_folder(qd_generator_list *generators, const char *folder, const char *prefix,
                       qd_error *err)
{
    qd_listing listing = {0};
    bool ok = qd_interrupt_check(err) && qd_listing_init(&listing, folder, err);
    int length = (int)strlen(folder);
    for (int i = 0; ok && i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        qd_path path;
        struct stat info;
        ok = qd_path_format(&path, err, "%.*s/%s", length - (folder[length - 1] == '/'), folder,
                            name);
        if (!ok || is_passed_over(folder, name))
            continue;
        /* A link to a folder is not followed, as it may lead in a circle. */
        if (lstat(path.text, &info) == 0 && S_ISDIR(info.st_mode))
            ok = add_folder(generators, path.text, prefix, err);
        else if (has_extension(name, ".safetensors") && strncmp(name, prefix, strlen(prefix)) == 0)
            ok = add_file(generators, &path, false, err);
        generators->pickles += has_extension(name, ".pkl");
    }
    qd_listing_release(&listing);
    return ok;
}

bool qd_generator_list_add(qd_generator_list *generators, const char *path, const char *prefix,
                           qd_error *err)
{
    qd_path file;
    return qd_is_folder(path)
               ? add_folder(generators, path, prefix, err)
               : qd_path_format(&file, err, "%s", path) && add_file(generators, &file, true, err);
}

bool qd_generator_list_check(const qd_generator_list *generators, const char *place,
                             const char *prefix, qd_error *err)
{
    return generators->count || qd_reject(err, "%s holds no generator named %s*.safetensors%s",
                                          place, prefix, generators->pickles ? "; " CONVERT : "");
}

void qd_generator_list_release(qd_generator_list *generators)
{
    qd_bytes_release(&generators->paths);
    qd_bytes_release(&generators->identities);
    *generators = (qd_generator_list){0};
}
