#include "master/rundir/best.h"

#include "common/base/json.h"
#include "master/mixture/mixture.h"
#include "master/rundir/own_files.h"

#include <string.h>

#define DRAFT "%s/%s.part"

enum { FORMAT = 1 };

qd_kept_mixture qd_kept_mixture_read(const char *run_folder, const char *name)
{
    qd_error absent;
    qd_path path;
    cJSON *json = qd_path_format(&path, &absent, "%s/%s/best.json", run_folder, name)
                      ? qd_json_read_file(path.text, &absent)
                      : NULL;
    const char *origin = qd_json_text(json, "cell");
    qd_kept_mixture kept = {.iteration = QD_NO_ITERATION,
                            .chosen_at = QD_NO_ITERATION,
                            .score = qd_score_from_json(json),
                            .milestone = cJSON_IsTrue(qd_json_item(json, "milestone"))};
    snprintf(kept.origin.text, sizeof kept.origin.text, "%s", origin ? origin : "");
    qd_json_integer(json, "iteration", 0, INT32_MAX, &kept.iteration, &absent);
    qd_json_integer(json, "chosen_at", 0, INT32_MAX, &kept.chosen_at, &absent);
    cJSON_Delete(json);
    if (strcmp(name, QD_PREVIOUS) == 0 && kept.chosen_at == QD_NO_ITERATION)
        kept.iteration = QD_NO_ITERATION;
    return kept;
}

bool qd_previous_is_own(const char *run_folder)
{
    qd_path folder;
    qd_error too_long;
    return qd_kept_mixture_read(run_folder, QD_PREVIOUS).iteration != QD_NO_ITERATION ||
           !qd_path_format(&folder, &too_long, "%s/" QD_PREVIOUS, run_folder) ||
           !qd_holds_own_files(folder.text, QD_MIXTURE_FILES);
}

bool qd_kept_mixture_begin(qd_path *draft, const char *run_folder, const char *name,
                           const qd_config *config, qd_error *err)
{
    qd_path folder;
    return qd_path_format(&folder, err, "%s/%s", run_folder, name) &&
           qd_path_format(draft, err, DRAFT, run_folder, name) &&
           qd_folder_discard_draft(folder.text, draft->text, qd_mixture_files_of(config), err) &&
           qd_folder_make(draft->text, err);
}

/* The last step, which marks a draft as whole. */
static bool describe(const char *draft, qd_kept_mixture kept, qd_error *err)
{
    qd_path path;
    qd_bytes text = {0};
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "format", FORMAT);
    cJSON_AddNumberToObject(json, "iteration", kept.iteration);
    cJSON_AddStringToObject(json, "cell", kept.origin.text);
    qd_json_add_exact(json, "fid", kept.score.fid);
    qd_json_add_exact(json, "inception_score", kept.score.inception_score);
    if (kept.chosen_at != QD_NO_ITERATION)
        cJSON_AddNumberToObject(json, "chosen_at", kept.chosen_at);
    if (kept.milestone)
        cJSON_AddTrueToObject(json, "milestone");
    qd_json_emit(json, &text);
    bool ok = qd_bytes_check(&text, err) && qd_path_format(&path, err, "%s/best.json", draft) &&
              qd_file_write_synced(path.text, text.data, text.size, err) &&
              qd_path_sync(draft, err);
    qd_bytes_release(&text);
    return ok;
}

/* The weight that one of the grid's cells has in the mixture of `cell`. */
static double weight_in(qd_grid grid, int cell, const double *weights, int member)
{
    if (cell == QD_WHOLE_GRID)
        return 1.0 / grid.cells;
    qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
    for (int i = 0; i < near.count; i++)
        if (near.cells[i] == member)
            return weights[i];
    return 0;
}

bool qd_kept_mixture_finish(const char *draft, qd_grid grid, int cell, const double *weights,
                            qd_kept_mixture about, qd_error *err)
{
    qd_mixture mixture;
    qd_path path;
    bool ok = qd_mixture_init(&mixture, draft, grid.cells, err);
    for (int member = 0; ok && member < grid.cells; member++)
        if (weight_in(grid, cell, weights, member) > 0)
            qd_mixture_add(&mixture, qd_part_file_name(grid, QD_GENERATOR, member).text,
                           weight_in(grid, cell, weights, member));
    ok = ok && qd_mixture_save(&mixture, err) &&
         qd_path_format(&path, err, "%s/mixture.yml", draft) && qd_path_sync(path.text, err) &&
         describe(draft, about, err);
    qd_mixture_release(&mixture);
    return ok;
}

int qd_best_part_count(qd_grid grid)
{
    return 1 + QD_ROLE_COUNT * qd_grid_neighbourhood(grid, 0).count;
}

int qd_best_part_kind(int part, int *member)
{
    *member = part ? (part - 1) / QD_ROLE_COUNT : 0;
    return part ? (part - 1) % QD_ROLE_COUNT : QD_PART_MIXTURE;
}

bool qd_best_add(qd_best_draft *draft, const char *run_folder, const qd_config *config, int part,
                 const qd_bytes *body, qd_error *err)
{
    qd_grid grid = qd_grid_of(config);
    const qd_cell_metrics *record = &draft->record;
    int member = 0, kind = qd_best_part_kind(part, &member);
    qd_path folder, path;
    if (kind == QD_PART_MIXTURE)
        return qd_part_read_weights(draft->weights, grid, record->cell, body, err) &&
               qd_kept_mixture_begin(&folder, run_folder, QD_BEST, config, err);
    int cell = qd_grid_neighbourhood(grid, record->cell).cells[member];
    qd_kept_mixture about = {record->iteration, qd_grid_label(grid, "cell", record->cell),
                             qd_cell_metrics_score(record), QD_NO_ITERATION};
    return qd_part_check(kind, body, err) &&
           qd_path_format(&folder, err, DRAFT, run_folder, QD_BEST) &&
           qd_path_format(&path, err, "%s/%s", folder.text,
                          qd_part_file_name(grid, kind, cell).text) &&
           (draft->weights[member] == 0 ||
            qd_file_write_synced(path.text, body->data, body->size, err)) &&
           (part + 1 < qd_best_part_count(grid) ||
            qd_kept_mixture_finish(folder.text, grid, record->cell, draft->weights, about, err));
}

/* Not a link, so that damage to the original does not reach it. */
static bool copy_into(const char *draft, const char *folder, const char *name, qd_error *err)
{
    qd_path from, to;
    return qd_path_format(&from, err, "%s/%s", folder, name) &&
           qd_path_format(&to, err, "%s/%s", draft, name) &&
           qd_file_copy(from.text, to.text, err) && qd_path_sync(to.text, err);
}

bool qd_kept_mixture_copy(const char *draft, const qd_checkpoint *checkpoint, qd_grid grid,
                          qd_role role, int cell, qd_error *err)
{
    return copy_into(draft, checkpoint->folder.text, qd_part_file_name(grid, role, cell).text, err);
}

bool qd_kept_mixture_fill(const char *draft, const qd_checkpoint *checkpoint, qd_grid grid,
                          int cell, qd_kept_mixture about, qd_error *err)
{
    const double *weights = cell == QD_WHOLE_GRID ? NULL : checkpoint->weights[cell];
    bool ok = true;
    for (int member = 0; member < grid.cells; member++)
        for (int role = 0; ok && weight_in(grid, cell, weights, member) > 0 && role < QD_ROLE_COUNT;
             role++)
            ok = (about.milestone && role != QD_GENERATOR) ||
                 qd_kept_mixture_copy(draft, checkpoint, grid, role, member, err);
    return ok && qd_kept_mixture_finish(draft, grid, cell, weights, about, err);
}

bool qd_best_draft_unscored(const char *run_folder, const qd_checkpoint *checkpoint,
                            const qd_config *config, qd_error *err)
{
    qd_grid grid = qd_grid_of(config);
    qd_kept_mixture about = {checkpoint->iteration, qd_grid_label(grid, "cell", 0), QD_NO_SCORE,
                             QD_NO_ITERATION};
    qd_path draft;
    return qd_kept_mixture_begin(&draft, run_folder, QD_BEST, config, err) &&
           qd_kept_mixture_fill(draft.text, checkpoint, grid, 0, about, err);
}

bool qd_best_install(const char *run_folder, int saved, const qd_config *config, qd_error *err)
{
    qd_criterion criterion = config->score.type;
    qd_kept_mixture held = qd_kept_mixture_read(run_folder, QD_BEST);
    qd_kept_mixture drafted = qd_kept_mixture_read(run_folder, QD_BEST ".part");
    /* A swap that was cut short leaves the beaten mixture as the draft. */
    bool better =
        qd_score_beats(drafted.score, held.score, criterion) ||
        (isnan(qd_score_rank(held.score, criterion)) && drafted.iteration > held.iteration);
    qd_path folder, draft;
    return qd_path_format(&folder, err, "%s/" QD_BEST, run_folder) &&
           qd_path_format(&draft, err, DRAFT, run_folder, QD_BEST) &&
           (better && drafted.iteration <= saved ? qd_folder_replace : qd_folder_discard_draft)(
               folder.text, draft.text, qd_mixture_files_of(config), err);
}

/* A user may have listed further generators in mixture.yml. */
static bool copy_mixture(const char *draft, const qd_mixture *mixture, qd_error *err)
{
    qd_listing names;
    bool ok = qd_listing_init(&names, mixture->folder.text, err);
    for (int i = 0; ok && i < mixture->count; i++)
        ok = copy_into(draft, mixture->folder.text, mixture->files[i], err);
    for (int i = 0; ok && i < names.count; i++) {
        const char *name = names.entries[i]->d_name;
        const char *generator = qd_role_names[QD_GENERATOR];
        if (qd_is_own_file(QD_MIXTURE_FILES, name) && !qd_atomic_file_target_length(name) &&
            strncmp(name, generator, strlen(generator)) != 0)
            ok = copy_into(draft, mixture->folder.text, name, err);
    }
    qd_listing_release(&names);
    return ok;
}

bool qd_kept_mixture_duplicate(const char *run_folder, const char *from, const char *to,
                               qd_kept_mixture about, const qd_config *config, qd_error *err)
{
    qd_path source, folder, draft;
    qd_mixture mixture = {0};
    if (!qd_path_format(&source, err, "%s/%s", run_folder, from) ||
        !qd_path_format(&folder, err, "%s/%s", run_folder, to))
        return false;
    if (strcmp(from, to) == 0 && qd_mixture_present(folder.text))
        return describe(folder.text, about, err);
    bool ok = qd_mixture_load(&mixture, source.text, err) &&
              qd_kept_mixture_begin(&draft, run_folder, to, config, err) &&
              copy_mixture(draft.text, &mixture, err) && describe(draft.text, about, err) &&
              qd_folder_replace(folder.text, draft.text, qd_mixture_files_of(config), err) &&
              qd_path_sync(run_folder, err);
    qd_mixture_release(&mixture);
    return ok;
}
