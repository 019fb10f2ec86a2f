#include "master/rundir/checkpoint.h"

#include "common/base/json.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/config/stages.h"
#include "common/formats/safetensors.h"
#include "master/rundir/own_files.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "iteration-"
#define UNSEALED "%s/checkpoint/next.part"
#define SUMS "SHA256SUMS"
#define MANIFEST "checkpoint.json"

enum { FORMAT = 1, DIGITS = sizeof(qd_digest) - 1, OWN_FILES = 2 };
/* Small files are synced side by side, so that they share the wait for the disk. */
enum { MOST_UNSYNCED_FILES = 256, MOST_UNSYNCED_BYTES = 16 << 20, SYNC_THREADS = 16 };

const char *const qd_part_names[QD_PART_COUNT] = {"generator", "discriminator", "state", "mixture"};

void qd_checkpoint_release(qd_checkpoint *checkpoint)
{
    free(checkpoint->weights);
    qd_bytes_release(&checkpoint->sums);
    qd_bytes_release(&checkpoint->unsynced);
    *checkpoint = (qd_checkpoint){.iteration = QD_NO_ITERATION};
}

qd_label qd_part_file_name(qd_grid grid, int part, int cell)
{
    qd_label name;
    snprintf(name.text, sizeof name.text, "%.32s.safetensors",
             qd_grid_label(grid, qd_part_names[part], cell).text);
    return name;
}

bool qd_checkpoint_path(const qd_checkpoint *checkpoint, qd_grid grid, int part, int cell,
                        qd_path *path, qd_error *err)
{
    return qd_path_format(path, err, "%s/%s", checkpoint->folder.text,
                          qd_part_file_name(grid, part, cell).text);
}

static bool map_file(qd_mapping *contents, const qd_checkpoint *checkpoint, const char *name,
                     qd_error *err)
{
    qd_path path;
    *contents = (qd_mapping){0};
    return qd_path_format(&path, err, "%s/%s", checkpoint->folder.text, name) &&
           qd_file_map(contents, path.text, err);
}

/* Of a line of sha256sum's, without its end. */
static bool check_sum(const qd_checkpoint *checkpoint, const char *line, size_t length,
                      qd_error *err)
{
    char name[64];
    qd_mapping contents;
    if (length <= DIGITS + 2 || length >= DIGITS + 2 + sizeof name || memchr(line, '/', length))
        return qd_reject(err, SUMS " has been altered");
    snprintf(name, sizeof name, "%.*s", (int)length - DIGITS - 2, line + DIGITS + 2);
    bool ok = map_file(&contents, checkpoint, name, err) &&
              (memcmp(qd_digest_of(contents.data, contents.size).text, line, DIGITS) == 0 ||
               qd_reject(err, "%s does not match its checksum", name));
    qd_mapping_release(&contents);
    return ok;
}

static bool check_sums(const qd_checkpoint *checkpoint, int *files, qd_error *err)
{
    qd_mapping sums;
    bool ok = map_file(&sums, checkpoint, SUMS, err);
    for (size_t at = 0; ok && at < sums.size; ++*files) {
        const char *line = sums.data + at, *end = memchr(line, '\n', sums.size - at);
        ok = end ? check_sum(checkpoint, line, end - line, err)
                 : qd_reject(err, SUMS " is cut short");
        at += ok ? end - line + 1 : 0;
    }
    qd_mapping_release(&sums);
    return ok;
}

static bool read_manifest(qd_checkpoint *checkpoint, const cJSON *json, int iteration, int files,
                          qd_error *err)
{
    const cJSON *mixtures = qd_json_item(json, "weights");
    checkpoint->cells = cJSON_GetArraySize(mixtures);
    checkpoint->learning_rate = qd_json_number(json, "learning_rate");
    if (files != QD_PART_MIXTURE * checkpoint->cells + OWN_FILES)
        return qd_reject(err, SUMS " lacks some of its files");
    checkpoint->weights = qd_alloc(checkpoint->cells, sizeof *checkpoint->weights, err);
    if (!checkpoint->weights)
        return false;
    int cell = 0;
    for (const cJSON *list = mixtures ? mixtures->child : NULL; list; list = list->next, cell++) {
        int place = 0;
        for (const cJSON *w = list->child; w && place < QD_MAX_NEIGHBOURHOOD; w = w->next)
            checkpoint->weights[cell][place++] = w->valuedouble;
    }
    bool any = iteration == QD_NO_ITERATION;
    return qd_json_integer(json, "iteration", any ? 0 : iteration, any ? INT32_MAX : iteration,
                           &checkpoint->iteration, err);
}

/* Sets *newer if it is sound, but from a later Quadrille. QD_NO_ITERATION takes `parent` itself,
 * whatever its iteration. */
static bool load(qd_checkpoint *checkpoint, const char *parent, int iteration, bool *newer,
                 qd_error *err)
{
    qd_mapping text = {0};
    int files = 0, format = 0;
    qd_checkpoint_release(checkpoint);
    bool ok =
        (iteration == QD_NO_ITERATION
             ? qd_path_format(&checkpoint->folder, err, "%s", parent)
             : qd_path_format(&checkpoint->folder, err, "%s/" PREFIX "%d", parent, iteration)) &&
        check_sums(checkpoint, &files, err) && map_file(&text, checkpoint, MANIFEST, err);
    cJSON *json = ok ? qd_json_parse(text.data, text.size, err) : NULL;
    ok = json && qd_json_integer(json, "format", 1, INT32_MAX, &format, err);
    *newer = format > FORMAT;
    ok = ok &&
         (!*newer || qd_reject(err,
                               "its format %d is newer than this program's %d; upgrade "
                               "Quadrille",
                               format, FORMAT)) &&
         read_manifest(checkpoint, json, iteration, files, err);
    cJSON_Delete(json);
    qd_mapping_release(&text);
    return ok;
}

/* A folder that holds only a user's files is no checkpoint. */
static int iteration_named(const char *parent, const char *name)
{
    int64_t iteration = QD_NO_ITERATION;
    qd_path path;
    qd_error too_long;
    if (fnmatch(PREFIX "@(0|[1-9]*([0-9]))", name, FNM_EXTMATCH) != 0 ||
        !qd_parse_integer(name + strlen(PREFIX), 0, INT32_MAX - 1, &iteration) ||
        !qd_path_format(&path, &too_long, "%s/%s", parent, name) ||
        !qd_holds_own_files(path.text, QD_CHECKPOINT_FILES))
        return QD_NO_ITERATION;
    return (int)iteration;
}

static int newest_before(const char *parent, const qd_listing *names, int limit)
{
    int newest = QD_NO_ITERATION;
    for (int i = 0; i < names->count; i++) {
        int iteration = iteration_named(parent, names->entries[i]->d_name);
        if (iteration < limit)
            newest = QD_MAX(newest, iteration);
    }
    return newest;
}

static bool load_newest(qd_checkpoint *checkpoint, const char *parent, qd_error *err)
{
    qd_listing names;
    qd_checkpoint_release(checkpoint);
    if (!qd_listing_init(&names, parent, err))
        return false;
    int iteration = newest_before(parent, &names, INT32_MAX);
    bool ok = iteration == QD_NO_ITERATION, newer = false;
    for (; !ok && iteration != QD_NO_ITERATION;
         iteration = newest_before(parent, &names, iteration)) {
        ok = load(checkpoint, parent, iteration, &newer, err);
        if (!ok && (newer || err->code != QD_BAD_INPUT))
            break;
        if (!ok)
            qd_warn("the checkpoint of iteration %d is damaged, and is passed over: %s", iteration,
                    err->message);
    }
    qd_listing_release(&names);
    if (ok)
        return true;
    if (iteration != QD_NO_ITERATION)
        return qd_wrap(err, "%s", checkpoint->folder.text);
    return qd_reject(err,
                     "no checkpoint in %s is sound; restore a copy, or begin a new run from this "
                     "one's networks with general.start_from",
                     parent);
}

bool qd_checkpoint_find(qd_checkpoint *checkpoint, const char *run_folder, qd_error *err)
{
    qd_path parent;
    qd_checkpoint_release(checkpoint);
    return qd_path_format(&parent, err, "%s/checkpoint", run_folder) &&
           load_newest(checkpoint, parent.text, err);
}

bool qd_checkpoint_open(qd_checkpoint *checkpoint, const char *folder, qd_error *err)
{
    qd_path manifest;
    bool newer = false;
    if (!qd_path_format(&manifest, err, "%s/" MANIFEST, folder))
        return false;
    if (!qd_is_file(manifest.text))
        return load_newest(checkpoint, folder, err);
    return load(checkpoint, folder, QD_NO_ITERATION, &newer, err) || qd_wrap(err, "%s", folder);
}

bool qd_checkpoint_abandon(const char *run_folder, qd_error *err)
{
    qd_path unsealed;
    return qd_path_format(&unsealed, err, UNSEALED, run_folder) &&
           qd_own_files_remove(unsealed.text, QD_CHECKPOINT_FILES, err);
}

bool qd_checkpoint_begin(qd_checkpoint *checkpoint, const char *run_folder, qd_grid grid,
                         qd_error *err)
{
    qd_checkpoint_release(checkpoint);
    checkpoint->cells = grid.cells;
    checkpoint->weights = qd_alloc(grid.cells, sizeof *checkpoint->weights, err);
    return checkpoint->weights && qd_checkpoint_abandon(run_folder, err) &&
           qd_path_format(&checkpoint->folder, err, UNSEALED, run_folder) &&
           qd_folder_make(checkpoint->folder.text, err);
}

static bool sync_file(void *paths, int index, int worker, qd_error *err)
{
    (void)worker;
    return qd_path_sync(((const qd_path *)paths)[index].text, err);
}

static bool sync_files(qd_checkpoint *checkpoint, qd_error *err)
{
    qd_bytes *paths = &checkpoint->unsynced;
    bool ok = qd_parallel((int)(paths->size / sizeof(qd_path)), SYNC_THREADS, sync_file,
                          paths->data, err);
    qd_bytes_release(paths);
    checkpoint->unsynced_bytes = 0;
    return ok;
}

static bool write_file(qd_checkpoint *checkpoint, const char *name, const qd_bytes *contents,
                       qd_error *err)
{
    qd_path *path = qd_bytes_extend(&checkpoint->unsynced, sizeof *path);
    checkpoint->unsynced_bytes += contents->size;
    bool full = checkpoint->unsynced.size >= MOST_UNSYNCED_FILES * sizeof *path ||
                checkpoint->unsynced_bytes >= MOST_UNSYNCED_BYTES;
    return qd_bytes_check(&checkpoint->unsynced, err) && qd_bytes_check(contents, err) &&
           qd_path_format(path, err, "%s/%s", checkpoint->folder.text, name) &&
           qd_file_write(path->text, contents->data, contents->size, err) &&
           (!full || sync_files(checkpoint, err));
}

static bool add_file(qd_checkpoint *checkpoint, const char *name, const qd_bytes *contents,
                     qd_error *err)
{
    qd_bytes_printf(&checkpoint->sums, "%s  %s\n",
                    qd_digest_of(contents->data, contents->size).text, name);
    return write_file(checkpoint, name, contents, err);
}

bool qd_part_read_weights(double *weights, qd_grid grid, int cell, const qd_bytes *body,
                          qd_error *err)
{
    cJSON *json = qd_json_parse(qd_bytes_text(body), body->size, err);
    qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
    double sum = 0;
    for (int i = 0; i < near.count; i++) {
        weights[i] = qd_json_number(json, qd_grid_label(grid, "cell", near.cells[i]).text);
        sum += weights[i] >= 0 ? weights[i] : NAN;
    }
    cJSON_Delete(json);
    return fabs(sum - 1) < 1e-6 || qd_reject(err, "its mixture weights do not sum to 1");
}

bool qd_part_check(int part, const qd_bytes *body, qd_error *err)
{
    qd_tensors file;
    bool ok = qd_tensors_parse(&file, body->data, body->size, err) &&
              qd_tensors_check_kind(
                  &file, part == QD_PART_STATE ? QD_VERSION_KIND : qd_part_names[part], err);
    qd_tensors_release(&file);
    return ok;
}

bool qd_checkpoint_add(qd_checkpoint *checkpoint, qd_grid grid, int part, int cell,
                       const qd_bytes *body, qd_error *err)
{
    if (part == QD_PART_MIXTURE)
        return qd_part_read_weights(checkpoint->weights[cell], grid, cell, body, err);
    return qd_part_check(part, body, err) &&
           add_file(checkpoint, qd_part_file_name(grid, part, cell).text, body, err);
}

static void write_manifest(const qd_checkpoint *checkpoint, int iteration, qd_grid grid,
                           qd_bytes *out)
{
    int near = qd_grid_neighbourhood(grid, 0).count;
    qd_bytes_printf(out,
                    "{\"format\": %d, \"iteration\": %d, \"learning_rate\": %s, \"weights\": [",
                    FORMAT, iteration, qd_decimal_of(checkpoint->learning_rate).text);
    for (int cell = 0; cell < grid.cells; cell++) {
        for (int i = 0; i < near; i++)
            qd_bytes_printf(out, "%s%s", i ? ", " : "\n  [",
                            qd_decimal_of(checkpoint->weights[cell][i]).text);
        qd_bytes_printf(out, cell + 1 < grid.cells ? "]," : "]]}\n");
    }
}

static bool give_name(qd_checkpoint *checkpoint, const char *run_folder, int iteration,
                      qd_error *err)
{
    qd_path parent, named;
    if (!qd_path_format(&parent, err, "%s/checkpoint", run_folder) ||
        !qd_path_format(&named, err, "%s/" PREFIX "%d", parent.text, iteration) ||
        !qd_path_sync(checkpoint->folder.text, err) ||
        !qd_folder_replace(named.text, checkpoint->folder.text, QD_CHECKPOINT_FILES, err))
        return false;
    checkpoint->folder = named;
    checkpoint->iteration = iteration;
    return qd_path_sync(parent.text, err);
}

bool qd_checkpoint_seal(qd_checkpoint *checkpoint, const char *run_folder, int iteration,
                        const qd_config *config, qd_error *err)
{
    qd_bytes settings = {0}, manifest = {0};
    qd_stage_view stage;
    qd_stage_at(config, iteration, &stage);
    checkpoint->learning_rate = stage.config.trainer.default_adam_learning_rate;
    qd_config_write_yaml(config, &settings);
    write_manifest(checkpoint, iteration, qd_grid_of(config), &manifest);
    bool ok = add_file(checkpoint, "config.yml", &settings, err) &&
              add_file(checkpoint, MANIFEST, &manifest, err) &&
              write_file(checkpoint, SUMS, &checkpoint->sums, err) && sync_files(checkpoint, err) &&
              give_name(checkpoint, run_folder, iteration, err);
    qd_bytes_release(&settings);
    qd_bytes_release(&manifest);
    return ok;
}

/* Each loses its name first, so that a half-removed one is never taken for a damaged one. */
bool qd_checkpoints_prune(const char *run_folder, int kept, int also_kept, qd_error *err)
{
    qd_path parent, unsealed, path;
    qd_listing names = {0};
    bool ok = qd_path_format(&parent, err, "%s/checkpoint", run_folder) &&
              qd_path_format(&unsealed, err, UNSEALED, run_folder) &&
              qd_listing_init(&names, parent.text, err);
    for (int i = 0; ok && i < names.count; i++) {
        int iteration = iteration_named(parent.text, names.entries[i]->d_name);
        if (iteration != QD_NO_ITERATION && iteration != kept && iteration != also_kept)
            ok = qd_path_format(&path, err, "%s/%s", parent.text, names.entries[i]->d_name) &&
                 (rename(path.text, unsealed.text) == 0
                      ? qd_folder_discard_draft(path.text, unsealed.text, QD_CHECKPOINT_FILES, err)
                      : qd_own_files_remove(path.text, QD_CHECKPOINT_FILES, err));
    }
    qd_listing_release(&names);
    return ok;
}

bool qd_checkpoints_prune_if_sound(const char *run_folder, int kept, qd_error *err)
{
    qd_path parent;
    qd_listing names;
    if (!qd_path_format(&parent, err, "%s/checkpoint", run_folder) ||
        !qd_listing_init(&names, parent.text, err))
        return false;
    int earlier = newest_before(parent.text, &names, kept);
    qd_listing_release(&names);
    qd_checkpoint checkpoint = {0};
    bool newer = false, sound = load(&checkpoint, parent.text, kept, &newer, err);
    qd_checkpoint_release(&checkpoint);
    return !sound || qd_checkpoints_prune(run_folder, kept, earlier, err);
}
