#include "master/commands/mixture_argument.h"

#include "master/rundir/checkpoint.h"
#include "master/rundir/folder.h"
#include "master/rundir/milestones.h"
#include "master/rundir/result.h"

#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A checkpoint has a mixture for each cell and no choice among them, so this is their average. */
static bool average_cells(qd_mixture *mixture, const qd_checkpoint *checkpoint, qd_grid grid,
                          qd_error *err)
{
    if (!qd_mixture_init(mixture, checkpoint->folder.text, grid.cells, err))
        return false;
    for (int cell = 0; cell < grid.cells; cell++)
        qd_mixture_add(mixture, qd_part_file_name(grid, QD_GENERATOR, cell).text, 0);
    for (int cell = 0; cell < grid.cells; cell++) {
        qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
        for (int i = 0; i < near.count; i++)
            mixture->weights[near.cells[i]] += fmax(checkpoint->weights[cell][i], 0);
    }
    return qd_mixture_normalise(mixture, checkpoint->folder.text, err);
}

static bool mixture_of_checkpoint(qd_mixture *mixture, const qd_checkpoint *checkpoint,
                                  qd_error *err)
{
    qd_path path;
    qd_config config = {0};
    bool ok = qd_path_format(&path, err, "%s/config.yml", checkpoint->folder.text) &&
              qd_config_load(&config, path.text, NULL, 0, err) &&
              (qd_grid_of(&config).cells == checkpoint->cells ||
               qd_reject(err, "%s does not have the grid of its checkpoint", path.text)) &&
              average_cells(mixture, checkpoint, qd_grid_of(&config), err);
    qd_config_release(&config);
    return ok;
}

bool qd_mixture_of_argument(qd_mixture *mixture, const char *source, qd_error *err)
{
    *mixture = (qd_mixture){0};
    if (qd_is_file(source))
        return qd_mixture_of_file(mixture, source, err);
    if (!qd_is_folder(source))
        return qd_reject(err, "there is no file or folder %s", source);
    qd_path folder;
    if (qd_mixture_present(source) || qd_run_folder_has_scores(source))
        return qd_mixture_folder_of(source, &folder, err) &&
               qd_mixture_load(mixture, folder.text, err);
    qd_milestone kept[QD_MOST_MILESTONES];
    const char *name = realpath(source, folder.text) ? strrchr(folder.text, '/') : NULL;
    if (name && strcmp(name + 1, QD_HISTORY) == 0 && qd_milestones_list(dirname(folder.text), kept))
        return qd_reject(err, "%s holds several mixtures; name one, such as its iteration-%d",
                         source, kept->iteration);
    qd_checkpoint checkpoint = {0};
    bool ok =
        qd_checkpoint_open(&checkpoint, source, err) &&
        (checkpoint.iteration != QD_NO_ITERATION ||
         qd_reject(err, "%s holds neither a mixture.yml nor a run's scores.json, and no checkpoint",
                   source)) &&
        mixture_of_checkpoint(mixture, &checkpoint, err);
    qd_checkpoint_release(&checkpoint);
    return ok;
}
