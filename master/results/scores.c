#include "master/results/scores.h"

#include "common/wire/json.h"
#include "master/results/picture.h"
#include "master/results/sheets.h"

#include <math.h>
#include <string.h>

enum { FORMAT = 1, MOST_CELLS_PRINTED = 36 };

static void add_rated(cJSON *json, const qd_rated_blend *rated)
{
    qd_json_add_exact(json, "fid", rated->score.fid);
    qd_json_add_exact(json, "tvd", rated->score.tvd);
    cJSON *weights = cJSON_AddObjectToObject(json, "weights");
    for (int i = 0; i < rated->blend.count; i++)
        qd_json_add_exact(weights, rated->blend.files[i], rated->blend.weights[i]);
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
    add_text(json, "features", standing->inputs->scored ? standing->inputs->features : NULL);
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
        cJSON_AddItemToArray(cells, entry);
    }
    if (verdict)
        add_rated(cJSON_AddObjectToObject(json, "ensemble"), &verdict->ensemble);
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

static void print_row(const char *name, qd_score score, const char *note, FILE *out)
{
    char tvd[32] = "-";
    if (!isnan(score.tvd))
        snprintf(tvd, sizeof tvd, "%.3f", score.tvd);
    fprintf(out, "%-12s %9.2f %7s  %s\n", name, score.fid, tvd, note);
}

void qd_scores_print(const qd_standing *standing, const qd_config *config, FILE *out)
{
    const qd_verdict *verdict = standing->verdict;
    qd_grid grid = standing->harvest->grid;
    if (verdict->best >= 0) {
        char note[64];
        fprintf(out, "%-12s %9s %7s  (features: %s)\n", "mixture", "FID", "TVD",
                standing->inputs->features);
        for (int cell = 0; cell < grid.cells; cell++)
            if (grid.cells <= MOST_CELLS_PRINTED || cell == verdict->best)
                print_row(qd_grid_label(grid, "cell", cell).text, verdict->cells[cell].score,
                          client_of(standing, cell)->address.text, out);
        snprintf(note, sizeof note, "%d of %d generators", verdict->ensemble.blend.count,
                 grid.cells);
        print_row("ensemble", verdict->ensemble.score, note, out);
        fprintf(out, "best cell: %s\n", qd_grid_label(grid, "cell", verdict->best).text);
    }
    fprintf(out, "run folder: %s\n", standing->harvest->folder);
    if (qd_shape_is_image(standing->inputs->data.shape))
        fprintf(out, "pictures: %s/mixture-1.%s\n", verdict->ensemble.blend.folder.text,
                qd_picture_extension(config->general.image_format));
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
        return qd_reject(err, "the run's state is '%s', so it has no mixture", state ? state : "");
    double lowest = qd_json_number(qd_json_item(json, "ensemble"), "fid");
    const cJSON *cells = qd_json_item(json, "cells");
    for (const cJSON *cell = cells ? cells->child : NULL; cell; cell = cell->next) {
        if (qd_json_number(cell, "fid") < lowest && qd_json_text(cell, "name")) {
            lowest = qd_json_number(cell, "fid");
            best = qd_json_text(cell, "name");
        }
    }
    return qd_path_format(folder, err, "%s/%s", run_folder, best);
}

bool qd_scores_best_mixture(const char *run_folder, qd_path *folder, qd_error *err)
{
    qd_path path;
    qd_mapping text;
    if (!qd_path_format(&path, err, "%s/scores.json", run_folder) ||
        !qd_file_map(&text, path.text, err))
        return false;
    cJSON *json = qd_json_parse(text.data, text.size, err);
    bool ok = json && pick_best(json, run_folder, folder, err);
    cJSON_Delete(json);
    qd_mapping_release(&text);
    return ok || qd_wrap(err, "%s", path.text);
}
