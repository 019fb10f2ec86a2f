#include "master/rundir/best_of_regions.h"

#include "common/score/best_generator.h"
#include "master/rundir/own_files.h"

#include <stdlib.h>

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

bool qd_best_of_regions_install(const char *run_folder, const qd_checkpoint *checkpoint,
                                const qd_config *config, const qd_reference *reference,
                                qd_error *err)
{
    gathering g = {
        checkpoint, qd_grid_of(config),
        .mixed = qd_moments_new(reference->moments->features, reference->moments->classes, err)};
    qd_path folder;
    bool ok = g.mixed && qd_kept_mixture_begin(&g.draft, run_folder, QD_BEST, config, err);
    for (int cell = 0; ok && cell < g.grid.cells; cell++)
        ok = add_cell(&g, cell, err);
    qd_kept_mixture about = {g.latest, {"ensemble"}, QD_NO_SCORE, QD_NO_ITERATION};
    ok = ok && (g.scored < g.grid.cells || qd_score_of(reference, g.mixed, &about.score, err)) &&
         qd_kept_mixture_finish(g.draft.text, g.grid, QD_WHOLE_GRID, NULL, about, err) &&
         qd_path_format(&folder, err, "%s/" QD_BEST, run_folder) &&
         qd_folder_replace(folder.text, g.draft.text, qd_mixture_files_of(config), err);
    free(g.mixed);
    return ok;
}
