#include "master/results/scores.h"

#include "common/wire/json.h"
#include "master/results/picture.h"

#include <math.h>
#include <string.h>

enum { FORMAT = 1, MOST_CELLS_PRINTED = 36, NAME_WIDTH = 12 };

static void add_rated(cJSON *json, const qd_rated_blend *rated)
{
    qd_rating_add_to(json, &rated->rating);
    qd_blend_add_to(json, &rated->blend);
}

static void add_text(cJSON *json, const char *key, const char *text)
{
    cJSON_AddItemToObject(json, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

static const qd_member *client_of(const qd_standing *standing, int cell)
{
    return &standing->roster->members[standing->harvest->owners[cell]];
}

static cJSON *describe(const qd_standing *standing)
{
    const qd_verdict *verdict = standing->verdict;
    const qd_error *failure = standing->failure;
    qd_grid grid = standing->harvest->grid;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    add_text(json, "state",
             verdict                           ? "finished"
             : !failure                        ? "running"
             : failure->code == QD_INTERRUPTED ? "interrupted"
                                               : "failed");
    if (failure && failure->code != QD_INTERRUPTED)
        add_text(json, "error", failure->message);
    cJSON_AddNumberToObject(json, "iterations", standing->harvest->metrics.written);
    const char *guide = standing->inputs->scored ? standing->inputs->features : NULL;
    const qd_panel *panel = verdict && verdict->panel.inputs ? &verdict->panel : NULL;
    add_text(json, "features", panel ? panel->features.text : guide);
    add_text(json, "training_features", guide);
    if (panel)
        add_text(json, "ranked_by", qd_rank_name(verdict->criterion));
    add_text(json, "best",
             verdict && verdict->best >= 0 ? qd_grid_label(grid, "cell", verdict->best).text
                                           : NULL);
    cJSON *cells = cJSON_AddArrayToObject(json, "cells");
    for (int cell = 0; cell < grid.cells; cell++) {
        cJSON *entry = cJSON_CreateObject();
        add_text(entry, "name", qd_grid_label(grid, "cell", cell).text);
        add_text(entry, "client", client_of(standing, cell)->address.text);
        add_text(entry, "device", client_of(standing, cell)->device);
        if (verdict)
            add_rated(entry, &verdict->cells[cell]);
        if (panel && panel->extractor == &panel->onnx)
            qd_json_add_exact(entry, "training_fid", verdict->cells[cell].training_score.fid);
        cJSON_AddItemToArray(cells, entry);
    }
    if (verdict)
        add_rated(cJSON_AddObjectToObject(json, "ensemble"), &verdict->ensemble);
    if (panel)
        qd_panel_add_to(json, panel);
    return json;
}

bool qd_scores_write(const qd_standing *standing, qd_error *err)
{
    cJSON *json = describe(standing);
    char *text = cJSON_Print(json);
    qd_path path;
    qd_draft draft;
    bool ok = (text || qd_fail(err, "out of memory")) &&
              qd_path_format(&path, err, "%s/scores.json", standing->harvest->folder) &&
              qd_draft_open(&draft, path.text, err);
    if (ok)
        fprintf(draft.stream, "%s\n", text);
    cJSON_free(text);
    cJSON_Delete(json);
    return ok && qd_draft_commit(&draft, err);
}

static void print_scores(const qd_standing *standing, FILE *out)
{
    const qd_verdict *verdict = standing->verdict;
    qd_grid grid = standing->harvest->grid;
    qd_label best = qd_grid_label(grid, "cell", verdict->best);
    char note[64];
    qd_score_print_heading(NAME_WIDTH, standing->inputs->features, out);
    for (int cell = 0; cell < grid.cells; cell++)
        if (grid.cells <= MOST_CELLS_PRINTED || cell == verdict->best)
            qd_score_print(NAME_WIDTH, qd_grid_label(grid, "cell", cell).text,
                           verdict->cells[cell].training_score,
                           client_of(standing, cell)->address.text, out);
    snprintf(note, sizeof note, "%d of %d generators", verdict->ensemble.blend.count, grid.cells);
    if (verdict->panel.extractor != &verdict->panel.onnx)
        qd_score_print(NAME_WIDTH, "ensemble", verdict->ensemble.score, note, out);
    fprintf(out, "best cell: %s\n\n", best.text);
    qd_panel_print(
        &verdict->panel, (const char *[]){"ensemble", best.text},
        (const qd_rating *[]){&verdict->ensemble.rating, &verdict->cells[verdict->best].rating}, 2,
        out);
    fputc('\n', out);
}

void qd_scores_print(const qd_standing *standing, const qd_config *config, FILE *out)
{
    const qd_verdict *verdict = standing->verdict;
    if (verdict->best >= 0)
        print_scores(standing, out);
    fprintf(out, "run folder: %s\n", standing->harvest->folder);
    qd_path picture;
    qd_error too_long;
    if (qd_path_format(&picture, &too_long, "%s/mixture-1.%s", verdict->ensemble.blend.folder.text,
                       qd_picture_extension(config->general.image_format)) &&
        qd_is_file(picture.text))
        fprintf(out, "pictures: %s\n", picture.text);
}

static double rank_of(const cJSON *entry, const char *ranked_by)
{
    qd_score score = {qd_json_number(entry, "fid"), NAN, qd_json_number(entry, "inception_score")};
    bool by_inception = ranked_by && strcmp(ranked_by, qd_rank_name(QD_BY_INCEPTION_SCORE)) == 0;
    return qd_score_rank(score, by_inception ? QD_BY_INCEPTION_SCORE : QD_BY_FID);
}

static bool pick_best_so_far(const char *state, const char *run_folder, qd_path *folder,
                             qd_error *err)
{
    if (!qd_path_format(folder, err, "%s/best", run_folder))
        return false;
    if (!qd_blend_present(folder->text))
        return qd_reject(err, "the run's state is '%s', so it has no mixture", state);
    qd_info("the run's state is '%s'; taking its best mixture so far", state);
    return true;
}

static bool pick_best(const cJSON *json, const char *run_folder, qd_path *folder, qd_error *err)
{
    int format = 0;
    if (!qd_json_integer(json, "format", 1, INT32_MAX, &format, err))
        return false;
    if (format > FORMAT)
        return qd_reject(err, "its format %d is newer than this program's %d; upgrade Quadrille",
                         format, FORMAT);
    const char *state = qd_json_text(json, "state"), *best = "ensemble";
    if (!state || strcmp(state, "finished") != 0)
        return pick_best_so_far(state ? state : "", run_folder, folder, err);
    const char *ranked_by = qd_json_text(json, "ranked_by");
    double lowest = rank_of(qd_json_item(json, "ensemble"), ranked_by);
    const cJSON *cells = qd_json_item(json, "cells");
    for (const cJSON *cell = cells ? cells->child : NULL; cell; cell = cell->next) {
        if (rank_of(cell, ranked_by) < lowest && qd_json_text(cell, "name")) {
            lowest = rank_of(cell, ranked_by);
            best = qd_json_text(cell, "name");
        }
    }
    return qd_path_format(folder, err, "%s/%s", run_folder, best);
}

bool qd_scores_best_mixture(const char *run_folder, qd_path *folder, qd_error *err)
{
    qd_path path;
    cJSON *json = qd_path_format(&path, err, "%s/scores.json", run_folder)
                      ? qd_json_read_file(path.text, err)
                      : NULL;
    bool ok = json && (pick_best(json, run_folder, folder, err) || qd_wrap(err, "%s", path.text));
    cJSON_Delete(json);
    return ok;
}
