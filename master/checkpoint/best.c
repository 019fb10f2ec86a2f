#include "master/checkpoint/best.h"

#include "common/wire/json.h"
#include "master/results/blend.h"
#include "master/scoring/rating.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

enum { FORMAT = 1 };

static qd_score score_so_far(const char *folder)
{
    qd_error ignored;
    qd_path path;
    cJSON *json = qd_path_format(&path, &ignored, "%s/best.json", folder)
                      ? qd_json_read_file(path.text, &ignored)
                      : NULL;
    qd_score score = {qd_json_number(json, "fid"), NAN, qd_json_number(json, "inception_score")};
    cJSON_Delete(json);
    return score;
}

/* Copies, not links, so that damage to a checkpoint does not reach them. */
static bool copy_mixture(const char *folder, const qd_checkpoint *checkpoint, qd_grid grid,
                         int cell, qd_error *err)
{
    qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
    qd_blend blend;
    bool ok = qd_blend_init(&blend, folder, near.count, err);
    for (int i = 0; ok && i < near.count; i++) {
        double weight = checkpoint->weights[cell][i];
        for (int role = 0; ok && weight > 0 && role < QD_ROLE_COUNT; role++) {
            qd_label name = qd_part_file_name(grid, role, near.cells[i]);
            qd_path from, to;
            ok = qd_checkpoint_path(checkpoint, grid, role, near.cells[i], &from, err) &&
                 qd_path_format(&to, err, "%s/%s", folder, name.text) &&
                 qd_file_copy(from.text, to.text, err) && qd_path_sync(to.text, err);
            if (role == QD_GENERATOR)
                qd_blend_add(&blend, name.text, weight);
        }
    }
    ok = ok && qd_blend_save(&blend, err);
    qd_blend_release(&blend);
    return ok;
}

/* The last step, so it syncs the small files too. */
static bool describe(const char *folder, int iteration, qd_label cell, qd_score score,
                     qd_error *err)
{
    qd_path path;
    if (!qd_path_format(&path, err, "%s/best.json", folder))
        return false;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    cJSON_AddNumberToObject(json, "iteration", iteration);
    cJSON_AddStringToObject(json, "cell", cell.text);
    qd_json_add_exact(json, "fid", score.fid);
    qd_json_add_exact(json, "inception_score", score.inception_score);
    return qd_json_write_file(path.text, json, err) && qd_path_sync(path.text, err) &&
           qd_path_format(&path, err, "%s/mixture.yml", folder) && qd_path_sync(path.text, err) &&
           qd_path_sync(folder, err);
}

/* In one step where there is an old one and the file system can swap folders. */
static bool replace(const char *folder, const char *draft, qd_error *err)
{
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, folder, RENAME_EXCHANGE) == 0)
        return qd_path_remove(draft, err);
    return qd_path_remove(folder, err) &&
           (rename(draft, folder) == 0 ||
            qd_fail(err, "cannot write %s: %s", folder, strerror(errno)));
}

static bool beats(qd_score score, qd_score other, qd_criterion criterion)
{
    double rank = qd_score_rank(score, criterion);
    return !isnan(rank) && !(qd_score_rank(other, criterion) <= rank);
}

bool qd_best_consider(const char *run_folder, const qd_checkpoint *checkpoint,
                      const qd_config *config, const qd_score *scores, qd_error *err)
{
    qd_grid grid = qd_grid_of(config);
    qd_criterion criterion = config->score.type;
    int best = 0;
    for (int cell = 1; cell < grid.cells; cell++)
        if (beats(scores[cell], scores[best], criterion))
            best = cell;
    qd_path folder, draft;
    if (!qd_path_format(&folder, err, "%s/best", run_folder) ||
        !qd_path_format(&draft, err, "%s.part", folder.text))
        return false;
    qd_score to_beat = score_so_far(folder.text);
    if (!isnan(qd_score_rank(to_beat, criterion)) && !beats(scores[best], to_beat, criterion))
        return true;
    return qd_path_remove(draft.text, err) && qd_folder_make(draft.text, err) &&
           copy_mixture(draft.text, checkpoint, grid, best, err) &&
           describe(draft.text, checkpoint->iteration, qd_grid_label(grid, "cell", best),
                    scores[best], err) &&
           replace(folder.text, draft.text, err);
}
