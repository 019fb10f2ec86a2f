#include "master/rundir/best_of_regions.h"

#include "common/score/best_generator.h"
#include "master/mixture/mixture.h"
#include "master/rundir/own_files.h"

#include <stdlib.h>
#include <string.h>

#define ORIGIN "ensemble"

typedef struct {
    const qd_checkpoint *checkpoint;
    qd_grid grid;
    qd_path draft;
    qd_moments *mixed; /* of the cells so far */
    int scored, latest;
} gathering;

static bool read_best(const gathering *g, int cell, qd_best_generator **best, qd_error *err)
{
    qd_path path;
    qd_mapping contents = {0};
    qd_tensors state = {0};
    bool ok = qd_checkpoint_path(g->checkpoint, g->grid, QD_PART_STATE, cell, &path, err) &&
              qd_file_map(&contents, path.text, err) &&
              qd_tensors_parse(&state, contents.data, contents.size, err) &&
              qd_best_generator_read(best, &state, g->mixed->features, g->mixed->classes, err);
    qd_tensors_release(&state);
    qd_mapping_release(&contents);
    return ok;
}

/* A cell that has no score yet gives its latest generator. */
static bool add_cell(gathering *g, int cell, qd_error *err)
{
    qd_best_generator *best = NULL;
    qd_path path;
    bool ok = read_best(g, cell, &best, err);
    for (int role = best ? QD_DISCRIMINATOR : QD_GENERATOR; ok && role < QD_ROLE_COUNT; role++)
        ok = qd_kept_mixture_copy(g->draft.text, g->checkpoint, g->grid, role, cell, err);
    if (ok && best) {
        ok = qd_part_check(QD_GENERATOR, &best->file, err) &&
             qd_path_format(&path, err, "%s/%s", g->draft.text,
                            qd_part_file_name(g->grid, QD_GENERATOR, cell).text) &&
             qd_file_write_synced(path.text, best->file.data, best->file.size, err);
        qd_moments_merge(g->mixed, best->moments, *best->moments->count / g->grid.cells);
        g->scored++;
    }
    g->latest = QD_MAX(g->latest, best ? best->iteration : g->checkpoint->iteration);
    qd_best_generator_drop(best);
    return ok;
}

static bool is_of_a_cell(qd_kept_mixture kept)
{
    return kept.iteration != QD_NO_ITERATION && strcmp(kept.origin.text, ORIGIN) != 0;
}

/* Gives the mixture that the regions must beat. One that cannot be read is no rival. */
static bool keep_rival(const char *run_folder, const qd_config *config, qd_kept_mixture *rival,
                       qd_error *err)
{
    qd_kept_mixture held = qd_kept_mixture_read(run_folder, QD_BEST);
    if (is_of_a_cell(held) &&
        held.iteration != qd_kept_mixture_read(run_folder, QD_BEFORE_REGIONS).iteration &&
        !qd_kept_mixture_duplicate(run_folder, QD_BEST, QD_BEFORE_REGIONS, held, config, err) &&
        err->code != QD_BAD_INPUT)
        return false;
    qd_path folder;
    qd_error unreadable;
    qd_mixture mixture = {0};
    *rival = qd_kept_mixture_read(run_folder, QD_BEFORE_REGIONS);
    if (!qd_path_format(&folder, &unreadable, "%s/" QD_BEFORE_REGIONS, run_folder) ||
        !qd_mixture_load(&mixture, folder.text, &unreadable))
        rival->score = QD_NO_SCORE;
    qd_mixture_release(&mixture);
    return true;
}

bool qd_best_of_regions_install(const char *run_folder, const qd_checkpoint *checkpoint,
                                const qd_config *config, const qd_reference *reference,
                                qd_error *err)
{
    gathering g = {
        checkpoint, qd_grid_of(config),
        .mixed = qd_moments_new(reference->moments->features, reference->moments->classes, err)};
    qd_path folder;
    qd_kept_mixture rival;
    bool ok = g.mixed && keep_rival(run_folder, config, &rival, err) &&
              qd_kept_mixture_begin(&g.draft, run_folder, QD_BEST, config, err);
    for (int cell = 0; ok && cell < g.grid.cells; cell++)
        ok = add_cell(&g, cell, err);
    qd_kept_mixture about = {g.latest, {ORIGIN}, QD_NO_SCORE, QD_NO_ITERATION};
    ok = ok && (g.scored < g.grid.cells || qd_score_of(reference, g.mixed, &about.score, err));
    free(g.mixed);
    if (ok && qd_score_beats(rival.score, about.score, config->score.type))
        return qd_kept_mixture_duplicate(run_folder, QD_BEFORE_REGIONS, QD_BEST, rival, config,
                                         err);
    return ok && qd_kept_mixture_finish(g.draft.text, g.grid, QD_WHOLE_GRID, NULL, about, err) &&
           qd_path_format(&folder, err, "%s/" QD_BEST, run_folder) &&
           qd_folder_replace(folder.text, g.draft.text, qd_mixture_files_of(config), err);
}
