#include "master/report/report.h"

#include "common/base/build.h"
#include "common/base/json.h"
#include "common/model/presets.h"
#include "master/report/headline.h"
#include "master/report/sharing.h"
#include "master/rundir/derived.h"

#include <math.h>
#include <string.h>

/* The build makes these from page/. */
extern const char qd_page_html[], qd_page_css[], qd_page_js[];

/* Long runs of large grids show evenly spaced iterations, about this many values of a figure. */
enum { SERIES_VALUES = 30000, FEWEST_FRAMES = 25, MOST_FRAMES = 500 };

static bool has_values(const qd_history *history, int iteration, const char *name)
{
    return qd_lowest_cell(qd_history_at(history, iteration, name), history->cells) >= 0;
}

/* As raw text, since an item for each value would take ten times the memory. */
static cJSON *frame_of(const float *values, int cells)
{
    char text[QD_MAX_CELLS * 12 + 2], *end = text;
    for (int cell = 0; cell < cells; cell++)
        end += isnan(values[cell]) ? sprintf(end, ",null") : sprintf(end, ",%.4g", values[cell]);
    text[0] = '[';
    memcpy(end, "]", 2);
    return cJSON_CreateRaw(text);
}

/* {at: [iteration, ...], values: [[value of each cell], ...]}, never without the iteration `kept`.
 */
static cJSON *series_of(const qd_history *history, const char *name, int kept)
{
    cJSON *json = cJSON_CreateObject(), *at = cJSON_AddArrayToObject(json, "at"),
          *values = cJSON_AddArrayToObject(json, "values");
    int present = 0, seen = 0;
    for (int iteration = 1; iteration <= history->iterations; iteration++)
        present += has_values(history, iteration, name);
    int frames = QD_MAX(FEWEST_FRAMES, QD_MIN(SERIES_VALUES / history->cells, MOST_FRAMES));
    int stride = (present + frames - 1) / frames;
    for (int iteration = 1; present && iteration <= history->iterations; iteration++) {
        if (!has_values(history, iteration, name))
            continue;
        if (++seen % stride && seen != 1 && seen != present && iteration != kept)
            continue;
        cJSON_AddItemToArray(at, cJSON_CreateNumber(iteration));
        cJSON_AddItemToArray(values,
                             frame_of(qd_history_at(history, iteration, name), history->cells));
    }
    return json;
}

/* Users may add columns of their own to metrics.csv. */
static bool is_own_figure(const qd_history *history, int column)
{
    return qd_figure_named(history->names[column]) >= 0 ||
           column >= history->column_count - QD_ROLE_COUNT; /* the origins */
}

/* Only a finished run's count is sure to agree with its file. */
static double absent_rows(const qd_run_summary *run)
{
    double done =
        strcmp(run->state, "finished") == 0 ? qd_json_number(run->scores, "iterations") : 0;
    return fmax(done, run->history.iterations) * run->grid.cells - run->history.rows;
}

static cJSON *describe(const qd_run_summary *run, const qd_report_samples *report_samples,
                       qd_report_options options)
{
    const qd_history *history = &run->history;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "shared", !options.real_samples);
    cJSON_AddStringToObject(json, "name", strrchr(run->folder.text, '/') + 1);
    cJSON_AddStringToObject(json, "version", QD_VERSION);
    cJSON_AddStringToObject(json, "commit", qd_build_commit);
    cJSON_AddStringToObject(json, "state", run->state);
    cJSON_AddItemToObject(json, "result", qd_headline_describe(run));
    cJSON_AddNumberToObject(json, "started", (double)run->started);
    cJSON_AddNumberToObject(json, "updated", (double)run->updated);
    cJSON_AddNumberToObject(json, "seconds_left", options.seconds_left);
    cJSON_AddNumberToObject(json, "rows", run->grid.rows);
    cJSON_AddNumberToObject(json, "columns", run->grid.columns);
    cJSON_AddNumberToObject(json, "iterations", history->iterations);
    cJSON_AddNumberToObject(json, "planned", qd_run_summary_planned_iterations(run));
    cJSON_AddNumberToObject(json, "absent_rows", absent_rows(run));
    if (options.real_samples) {
        cJSON_AddStringToObject(json, "note", options.note ? options.note : "");
        cJSON_AddStringToObject(json, "config", qd_bytes_text(&run->config_text));
        cJSON_AddItemReferenceToObject(json, "settings", run->settings);
        cJSON_AddItemReferenceToObject(json, "scores", run->scores);
    } else {
        cJSON_AddItemToObject(json, "settings", qd_shared_settings(run));
        cJSON_AddItemToObject(json, "scores", qd_shared_scores(run));
    }
    cJSON_AddItemReferenceToObject(json, "drawn", report_samples->json);
    cJSON_AddItemReferenceToObject(json, "timeline", report_samples->timeline);
    int kept = qd_headline_of(run).iteration;
    cJSON *series = cJSON_AddObjectToObject(json, "series");
    for (int i = 0; i < history->column_count; i++)
        if (options.real_samples || is_own_figure(history, i))
            cJSON_AddItemToObject(series, history->names[i],
                                  series_of(history, history->names[i], kept));
    return json;
}

/* With no "<" left, no text can end the script element that holds it. */
static void write_inert(const char *json, FILE *out)
{
    for (size_t plain; *json; json += plain + (json[plain] != '\0')) {
        plain = strcspn(json, "<");
        fwrite(json, 1, plain, out);
        if (json[plain])
            fputs("\\u003c", out);
    }
}

static const char *write_until(const char *page, const char *marker, FILE *out)
{
    const char *found = strstr(page, marker);
    fwrite(page, 1, found - page, out);
    return found + strlen(marker);
}

bool qd_report_check(const char *path, qd_error *err)
{
    return qd_derived_check(path, "<title>Quadrille report</title>", err);
}

bool qd_report_write(const qd_run_summary *run, const qd_report_samples *report_samples,
                     qd_report_options options, const char *path, qd_error *err)
{
    qd_bytes json = {0};
    qd_atomic_file draft;
    qd_json_emit(describe(run, report_samples, options), &json);
    bool ok = qd_bytes_check(&json, err) && qd_atomic_file_open(&draft, path, err);
    if (ok) {
        const char *rest = write_until(qd_page_html, "/* STYLE */", draft.stream);
        fputs(qd_page_css, draft.stream);
        rest = write_until(rest, "\"FIGURES\"", draft.stream);
        write_inert(qd_bytes_text(&json), draft.stream);
        rest = write_until(rest, "/* SCRIPT */", draft.stream);
        fputs(qd_page_js, draft.stream);
        fputs(rest, draft.stream);
        ok = qd_atomic_file_commit(&draft, err);
    }
    qd_bytes_release(&json);
    return ok;
}
