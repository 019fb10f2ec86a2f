#include "master/report/headline.h"

#include "common/base/json.h"
#include "master/rundir/best.h"
#include "master/rundir/result.h"

#include <math.h>
#include <string.h>

/* Its rows are then scores on single regions. */
static bool has_regions(const qd_run_summary *run)
{
    const char *regions = qd_run_summary_setting(run, "grid.regions");
    return strcmp(regions, "clusters") == 0 || strcmp(regions, "labels") == 0;
}

static void take_best_row(qd_headline *headline, const qd_run_summary *run)
{
    const qd_history *history = &run->history;
    for (int iteration = 1; iteration <= history->iterations; iteration++) {
        const float *fids = qd_history_at(history, iteration, "fid");
        int cell = qd_lowest_cell(fids, history->cells);
        if (cell < 0 || fids[cell] >= headline->fid)
            continue;
        headline->fid = fids[cell];
        headline->tvd = qd_history_at(history, iteration, "tvd")[cell];
        headline->scored = qd_grid_label(run->grid, "cell", cell);
        headline->scored_iteration = iteration;
    }
}

qd_headline qd_headline_of(const qd_run_summary *run)
{
    const cJSON *entry = qd_run_summary_best(run);
    qd_kept_mixture kept = qd_kept_mixture_read(run->folder.text, run->best);
    qd_headline headline = {kept.origin, kept.iteration, qd_json_number(entry, "fid"),
                            qd_json_number(entry, "tvd")};
    if (entry) {
        const char *origin = qd_json_text(entry, "origin");
        qd_error absent;
        snprintf(headline.origin.text, sizeof headline.origin.text, "%s", origin ? origin : "");
        qd_json_integer(entry, "iteration", 0, INT32_MAX, &headline.iteration, &absent);
    }
    headline.final = !isnan(headline.fid);
    /* A table's held-out rows serve its own scores, and not its FID. */
    const char *held_out = qd_json_text(run->scores, "held_out");
    headline.held_out = headline.final && held_out && strcmp(held_out, "test") == 0 &&
                        isnan(qd_json_number(entry, "shapes"));
    int cell = 0;
    if (!headline.final && !isnan(kept.score.fid)) {
        headline.fid = kept.score.fid;
        if (qd_cell_number(run->grid, kept.origin.text, &cell))
            headline.tvd = qd_history_at(&run->history, kept.iteration, "tvd")[cell];
    } else if (!headline.final && !has_regions(run)) {
        take_best_row(&headline, run);
    }
    return headline;
}

cJSON *qd_headline_describe(const qd_run_summary *run)
{
    qd_headline headline = qd_headline_of(run);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", run->best);
    cJSON_AddStringToObject(json, "origin", headline.origin.text);
    cJSON_AddNumberToObject(json, "iteration", headline.iteration);
    cJSON_AddNumberToObject(json, "fid", headline.fid);
    cJSON_AddBoolToObject(json, "final", headline.final);
    cJSON_AddBoolToObject(json, "held_out", headline.held_out);
    cJSON_AddBoolToObject(json, "separate", qd_scores_are_separate(run->scores));
    cJSON_AddStringToObject(json, "scored", headline.scored.text);
    cJSON_AddNumberToObject(json, "scored_iteration", headline.scored_iteration);
    return json;
}
