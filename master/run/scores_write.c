#include "master/run/scores_write.h"

#include "common/base/json.h"
#include "master/export/image.h"
#include "master/rundir/result.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* What is not needed of the reserve leaves room for the report and the index of runs. */
enum { RESERVE_BYTES = 8 << 20 };
enum { MOST_CELLS_PRINTED = 36, NAME_WIDTH = 12 };

static void add_rated(cJSON *json, const qd_scored_mixture *rated)
{
    qd_score_set_add_to(json, &rated->rating);
    qd_mixture_add_to(json, &rated->mixture);
}

static void add_text(cJSON *json, const char *key, const char *text)
{
    cJSON_AddItemToObject(json, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

static const qd_client_info *client_of(const qd_run_state *run_state, int cell)
{
    return &run_state->pool->members[run_state->collector->owners[cell]];
}

static cJSON *mixture_named(const char *name, int iteration)
{
    cJSON *json = cJSON_CreateObject();
    add_text(json, "name", name);
    cJSON_AddNumberToObject(json, "iteration", iteration);
    return json;
}

static cJSON *describe_candidate(const qd_candidate *candidate)
{
    cJSON *json = mixture_named(candidate->name.text, candidate->iteration);
    add_text(json, "origin", candidate->origin.text);
    return json;
}

static void add_result(cJSON *json, const qd_run_result *final)
{
    cJSON *result = describe_candidate(final->result);
    add_rated(result, final->result->rated);
    cJSON_AddItemToObject(json, "result", result);
    cJSON *list = cJSON_AddArrayToObject(json, "candidates");
    for (int i = 0; i < final->candidate_count; i++) {
        cJSON *entry = describe_candidate(&final->candidates[i]);
        qd_score_add_to(entry, final->candidates[i].rated->rating.score);
        cJSON_AddItemToArray(list, entry);
    }
}

/* An extended run keeps its earlier result until a mixture that is new since then beats it. */
static void add_result_so_far(cJSON *json, const qd_collector *collector)
{
    qd_kept_mixture best = qd_kept_mixture_read(collector->folder, QD_BEST);
    qd_kept_mixture previous = qd_kept_mixture_read(collector->folder, QD_PREVIOUS);
    bool overtaken = best.iteration > previous.chosen_at &&
                     !qd_score_beats(previous.score, best.score, collector->config->score.type);
    if (previous.iteration != QD_NO_ITERATION && !overtaken)
        cJSON_AddItemToObject(json, "result", mixture_named(QD_PREVIOUS, previous.iteration));
    else if (best.iteration != QD_NO_ITERATION)
        cJSON_AddItemToObject(json, "result", mixture_named(QD_BEST, best.iteration));
}

static cJSON *describe(const qd_run_state *run_state)
{
    const qd_run_result *final = run_state->final;
    const qd_error *failure = run_state->failure;
    qd_grid grid = run_state->collector->grid;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", QD_SCORES_FORMAT);
    add_text(json, "state",
             final                             ? "finished"
             : !failure                        ? "running"
             : failure->code == QD_INTERRUPTED ? "interrupted"
                                               : "failed");
    if (failure && failure->code != QD_INTERRUPTED)
        add_text(json, "error", failure->message);
    cJSON_AddNumberToObject(json, "iterations", QD_MAX(run_state->collector->saved.iteration, 0));
    const char *guide = run_state->inputs->scored ? run_state->inputs->features : NULL;
    const qd_evaluator *evaluator = final && final->evaluator.inputs ? &final->evaluator : NULL;
    add_text(json, "features", evaluator ? evaluator->features.text : guide);
    add_text(json, "training_features", guide);
    if (evaluator)
        add_text(json, "ranked_by", qd_rank_name(final->criterion));
    bool regions = final && final->divided;
    /* Programs pass this on as a mixture's folder, so it must never name a single region. */
    add_text(json, "best",
             regions && evaluator        ? "ensemble"
             : final && final->best >= 0 ? qd_grid_label(grid, "cell", final->best).text
                                         : NULL);
    if (final)
        add_result(json, final);
    else
        add_result_so_far(json, run_state->collector);
    cJSON *cells = cJSON_AddArrayToObject(json, "cells");
    for (int cell = 0; cell < grid.cells; cell++) {
        cJSON *entry = cJSON_CreateObject();
        add_text(entry, "name", qd_grid_label(grid, "cell", cell).text);
        add_text(entry, "client", client_of(run_state, cell)->address.text);
        add_text(entry, "device", client_of(run_state, cell)->device);
        if (final)
            add_rated(entry, &final->cells[cell]);
        if (evaluator && evaluator->separate)
            qd_json_add_exact(entry, "training_fid", final->cells[cell].training_score.fid);
        if (regions && evaluator)
            qd_json_add_exact(entry, "region_coverage", final->cells[cell].region_coverage);
        cJSON_AddItemToArray(cells, entry);
    }
    if (final)
        cJSON_AddItemReferenceToObject(json, "class_names", run_state->inputs->data.class_names);
    if (final)
        add_rated(cJSON_AddObjectToObject(json, "ensemble"), &final->ensemble);
    if (evaluator)
        cJSON_AddNumberToObject(json, "cell_samples", final->cell_samples);
    if (evaluator)
        qd_evaluator_add_to(json, evaluator);
    else
        cJSON_AddItemToObject(json, "warnings", qd_warnings_to_json());
    return json;
}

bool qd_scores_write_reserved(qd_atomic_file *draft, const qd_run_state *run_state, qd_error *err)
{
    cJSON *json = describe(run_state);
    char *text = cJSON_Print(json);
    bool ok = text || qd_fail(err, "out of memory");
    /* A failed write is the commit's to report. */
    if (ok && fprintf(draft->stream, "%s\n", text) > 0 && fflush(draft->stream) == 0)
        ok = ftruncate(fileno(draft->stream), ftell(draft->stream)) == 0
                 ? qd_path_sync(draft->temporary.text, err)
                 : qd_fail(err, "cannot write %s", draft->path.text);
    cJSON_free(text);
    cJSON_Delete(json);
    ok = ok && qd_atomic_file_commit(draft, err);
    qd_atomic_file_discard(draft);
    return ok;
}

static bool open_draft(qd_atomic_file *draft, const qd_run_state *run_state, qd_error *err)
{
    qd_path path;
    return qd_path_format(&path, err, "%s/scores.json", run_state->collector->folder) &&
           qd_atomic_file_open(draft, path.text, err);
}

bool qd_scores_write(const qd_run_state *run_state, qd_error *err)
{
    qd_atomic_file draft;
    return open_draft(&draft, run_state, err) && qd_scores_write_reserved(&draft, run_state, err);
}

bool qd_scores_reserve(qd_atomic_file *reserve, const qd_run_state *run_state, qd_error *err)
{
    struct statvfs disk = {0};
    if (!open_draft(reserve, run_state, err))
        return false;
    /* It must not be what fills a small disk. */
    int file = fileno(reserve->stream);
    fstatvfs(file, &disk);
    off_t size = (off_t)QD_MIN(disk.f_bavail * disk.f_frsize / 8, RESERVE_BYTES);
    while (size && posix_fallocate(file, 0, size) != 0)
        size /= 2;
    return true;
}

static void print_cells(const qd_run_state *run_state, FILE *out)
{
    const qd_run_result *final = run_state->final;
    qd_grid grid = run_state->collector->grid;
    for (int cell = 0; cell < grid.cells; cell++) {
        const qd_scored_mixture *rated = &final->cells[cell];
        char note[64];
        snprintf(note, sizeof note, "on its region, of which it covers %.0f%%",
                 100 * rated->region_coverage);
        if (grid.cells <= MOST_CELLS_PRINTED || cell == final->best)
            qd_score_print(
                NAME_WIDTH, qd_grid_label(grid, "cell", cell).text, rated->training_score,
                isnan(rated->region_coverage) ? client_of(run_state, cell)->address.text : note,
                out);
    }
}

static void print_scores(const qd_run_state *run_state, FILE *out)
{
    const qd_run_result *final = run_state->final;
    qd_grid grid = run_state->collector->grid;
    char note[64];
    qd_score_print_heading(NAME_WIDTH, run_state->inputs->features, out);
    print_cells(run_state, out);
    snprintf(note, sizeof note, "%d of %d generators", final->ensemble.mixture.count, grid.cells);
    bool same_features = !final->evaluator.separate;
    if (same_features)
        qd_score_print(NAME_WIDTH, "ensemble", final->ensemble.score, note, out);
    for (int i = final->best >= 0 ? 2 : 1; same_features && i < final->candidate_count; i++) {
        const qd_candidate *kept = &final->candidates[i];
        snprintf(note, sizeof note, "%.32s at iteration %d", kept->origin.text, kept->iteration);
        qd_score_print(NAME_WIDTH, kept->name.text, kept->rated->score, note, out);
    }
    if (final->best >= 0)
        fprintf(out, "best cell: %s\n", qd_grid_label(grid, "cell", final->best).text);
    fputc('\n', out);
    const qd_candidate *first = final->result;
    const qd_candidate *second = &final->candidates[first == final->candidates && final->best >= 0];
    qd_evaluator_print(&final->evaluator, (const char *[]){first->name.text, second->name.text},
                       (const qd_score_set *[]){&first->rated->rating, &second->rated->rating},
                       final->best >= 0 || first != final->candidates ? 2 : 1, out);
    fputc('\n', out);
}

void qd_scores_print(const qd_run_state *run_state, const qd_config *config, FILE *out)
{
    const qd_run_result *final = run_state->final;
    if (final->best >= 0 || (final->divided && final->evaluator.inputs))
        print_scores(run_state, out);
    const qd_candidate *result = final->result;
    fprintf(out, "result: %s, from iteration %d of %d\n", result->rated->mixture.folder.text,
            result->iteration, run_state->collector->saved.iteration);
    fprintf(out, "run folder: %s\n", run_state->collector->folder);
    qd_path picture;
    qd_error too_long;
    if (qd_path_format(&picture, &too_long, "%s/mixture-1.%s", result->rated->mixture.folder.text,
                       qd_picture_extension(config->general.image_format)) &&
        qd_is_file(picture.text))
        fprintf(out, "pictures: %s\n", picture.text);
}
