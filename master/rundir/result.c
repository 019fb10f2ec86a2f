#include "master/rundir/result.h"

#include "common/base/json.h"
#include "common/base/log.h"
#include "master/mixture/mixture.h"
#include "master/rundir/best.h"
#include "master/rundir/folder.h"
#include "master/rundir/milestones.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Release 0.1.0 stored no choice. The best of its last iteration stands, unless best/ had scored
 * better on the same features. */
static void choose_result(cJSON *scores, const char *run_folder)
{
    const char *ranked_by = qd_json_text(scores, "ranked_by");
    qd_criterion criterion =
        ranked_by && strcmp(ranked_by, qd_rank_name(QD_BY_INCEPTION_SCORE)) == 0
            ? QD_BY_INCEPTION_SCORE
            : QD_BY_FID;
    const cJSON *last = qd_json_item(scores, "ensemble"), *cells = qd_json_item(scores, "cells");
    for (const cJSON *cell = cells ? cells->child : NULL; cell; cell = cell->next)
        if (qd_score_beats(qd_score_from_json(cell), qd_score_from_json(last), criterion))
            last = cell;
    qd_kept_mixture best = qd_kept_mixture_read(run_folder, QD_BEST);
    double iterations = qd_json_number(scores, "iterations");
    bool earlier = best.iteration < iterations &&
                   cJSON_Compare(qd_json_item(scores, "features"),
                                 qd_json_item(scores, "training_features"), true) &&
                   qd_score_beats(best.score, qd_score_from_json(last), criterion);
    cJSON *result = earlier || !last ? cJSON_CreateObject() : cJSON_Duplicate(last, true);
    if (!qd_json_item(result, "name"))
        cJSON_AddStringToObject(result, "name", earlier ? QD_BEST : "ensemble");
    cJSON_AddStringToObject(result, "origin",
                            earlier ? best.origin.text : qd_json_text(result, "name"));
    cJSON_AddNumberToObject(result, "iteration", earlier ? best.iteration : iterations);
    if (earlier)
        qd_score_add_to(result, best.score);
    cJSON_AddItemToObject(scores, "result", result);
}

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
        (qd_json_text(scores, "state") || qd_reject(err, "it does not give the run's state"))) {
        if (qd_scores_say(scores, "finished") && !qd_json_item(scores, "result"))
            choose_result(scores, run_folder);
        return scores;
    }
    qd_error_prefix(err, "%s", path.text);
    cJSON_Delete(scores);
    return NULL;
}

bool qd_scores_say(const cJSON *scores, const char *state)
{
    const char *own = qd_json_text(scores, "state");
    return own && strcmp(own, state) == 0;
}

bool qd_scores_are_separate(const cJSON *scores)
{
    const char *features = qd_json_text(scores, "features"),
               *guide = qd_json_text(scores, "training_features");
    return (features && guide && strcmp(features, guide) != 0) ||
           qd_json_item(cJSON_GetArrayItem(qd_json_item(scores, "cells"), 0), "training_fid");
}

qd_result qd_result_of(const cJSON *scores)
{
    bool finished = qd_scores_say(scores, "finished");
    const cJSON *entry = qd_json_item(scores, "result");
    const char *name = qd_json_text(entry, "name");
    if (!name || (strpbrk(name, "./") && fnmatch(QD_MILESTONE_NAMES, name, FNM_EXTMATCH) != 0))
        name = finished ? "ensemble" : QD_BEST;
    qd_result result = {.entry = finished ? entry : NULL};
    snprintf(result.name.text, sizeof result.name.text, "%s", name);
    return result;
}

static bool result_folder(const char *run_folder, qd_path *folder, qd_error *err)
{
    cJSON *scores = qd_scores_read(run_folder, err);
    const char *state = qd_json_text(scores, "state");
    bool ok =
        scores && qd_path_format(folder, err, "%s/%s", run_folder, qd_result_of(scores).name.text);
    if (ok && !qd_scores_say(scores, "finished")) {
        ok = qd_mixture_present(folder->text) ||
             qd_reject(err, "%s: the run's state is '%s', so it has no mixture", run_folder, state);
        if (ok)
            qd_info("the run's state is '%s'; taking its best mixture so far", state);
    }
    cJSON_Delete(scores);
    return ok;
}

static void warn_of_region(const char *source)
{
    qd_path run;
    qd_error no_run;
    char *whole = realpath(source, NULL);
    const char *name = whole ? strrchr(whole, '/') + 1 : "";
    cJSON *scores = fnmatch("cell-*", name, 0) == 0 && qd_path_format(&run, &no_run, "%s/..", whole)
                        ? qd_scores_read(run.text, &no_run)
                        : NULL;
    if (qd_json_item(cJSON_GetArrayItem(qd_json_item(scores, "cells"), 0), "region_coverage"))
        qd_warn("%s makes only its region of the data; the run's folder gives all of it", source);
    cJSON_Delete(scores);
    free(whole);
}

bool qd_mixture_folder_of(const char *source, qd_path *folder, qd_error *err)
{
    warn_of_region(source);
    if (qd_mixture_present(source))
        return qd_path_format(folder, err, "%s", source);
    if (qd_run_folder_has_scores(source))
        return result_folder(source, folder, err);
    return qd_reject(err, "%s %s", source,
                     qd_is_folder(source) ? "holds neither a mixture.yml nor a run's scores.json"
                                          : "is not a folder");
}

cJSON *qd_status_read(const char *run_folder)
{
    qd_path path;
    qd_error absent;
    return qd_path_format(&path, &absent, "%s/logs/status.json", run_folder)
               ? qd_json_read_file(path.text, &absent)
               : NULL;
}
