#include "master/results/result.h"

#include "common/wire/json.h"
#include "master/checkpoint/best.h"
#include "master/results/blend.h"
#include "master/scoring/rating.h"

#include <string.h>

cJSON *qd_scores_read(const char *run_folder, qd_error *err)
{
    qd_path path;
    int format = 0;
    cJSON *scores = qd_path_format(&path, err, "%s/scores.json", run_folder)
                        ? qd_json_read_file(path.text, err)
                        : NULL;
    if (!scores)
        return NULL;
    if (qd_json_integer(scores, "format", 1, INT32_MAX, &format, err) &&
        (format <= QD_SCORES_FORMAT ||
         qd_reject(err, "its format %d is newer than this program's %d; upgrade Quadrille", format,
                   QD_SCORES_FORMAT)) &&
        (qd_json_text(scores, "state") || qd_reject(err, "it does not give the run's state")))
        return scores;
    qd_error_prefix(err, "%s", path.text);
    cJSON_Delete(scores);
    return NULL;
}

bool qd_scores_say_finished(const cJSON *scores)
{
    const char *state = qd_json_text(scores, "state");
    return state && strcmp(state, "finished") == 0;
}

static double rank_of(const cJSON *entry, const cJSON *scores)
{
    const char *ranked_by = qd_json_text(scores, "ranked_by");
    bool by_inception = ranked_by && strcmp(ranked_by, qd_rank_name(QD_BY_INCEPTION_SCORE)) == 0;
    return qd_score_rank(qd_score_from_json(entry),
                         by_inception ? QD_BY_INCEPTION_SCORE : QD_BY_FID);
}

/* Release 0.1.0 stored no choice. Its result is the ensemble, unless a cell beat that. */
static const cJSON *best_of_last_iteration(const cJSON *scores)
{
    const cJSON *best = qd_json_item(scores, "ensemble"), *cells = qd_json_item(scores, "cells");
    for (const cJSON *cell = cells ? cells->child : NULL; cell; cell = cell->next)
        if (rank_of(cell, scores) < rank_of(best, scores))
            best = cell;
    return best;
}

qd_result qd_result_of(const cJSON *scores)
{
    bool finished = qd_scores_say_finished(scores);
    const cJSON *entry = qd_json_item(scores, "result");
    if (finished && !entry)
        entry = best_of_last_iteration(scores);
    const char *name = qd_json_text(entry, "name");
    if (!name || strpbrk(name, "./"))
        name = finished ? "ensemble" : QD_BEST;
    qd_result result = {.entry = finished ? entry : NULL};
    snprintf(result.name.text, sizeof result.name.text, "%s", name);
    return result;
}

bool qd_scores_best_mixture(const char *run_folder, qd_path *folder, qd_error *err)
{
    cJSON *scores = qd_scores_read(run_folder, err);
    const char *state = qd_json_text(scores, "state");
    bool ok =
        scores && qd_path_format(folder, err, "%s/%s", run_folder, qd_result_of(scores).name.text);
    if (ok && !qd_scores_say_finished(scores)) {
        ok = qd_blend_present(folder->text) ||
             qd_reject(err, "%s: the run's state is '%s', so it has no mixture", run_folder, state);
        if (ok)
            qd_info("the run's state is '%s'; taking its best mixture so far", state);
    }
    cJSON_Delete(scores);
    return ok;
}
