#include "master/rundir/milestones.h"

#include "common/grid/regions.h"
#include "common/grid/workload.h"
#include "master/mixture/mixture.h"
#include "master/rundir/own_files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT "%s/" QD_HISTORY "/next.part"

/* Each takes a checkpoint, whose cost to the master grows with the grid. */
enum { USUAL_COUNT = 10, FEWEST_STEPS = 100, FEWEST_STEPS_PER_CELL = 10 };

static int divide_up(int count, int by)
{
    return count / by + (count % by > 0);
}

int qd_milestone_period(const qd_config *config, const qd_dataset *data)
{
    if (!qd_shape_is_image(data->shape))
        return 0;
    int iterations = config->trainer.n_iterations;
    int cells = qd_grid_of(config).cells,
        steps = QD_MAX(FEWEST_STEPS, FEWEST_STEPS_PER_CELL * cells);
    int shortest = divide_up(steps, qd_workload_of(config, data->samples.count).steps);
    int period = QD_MAX(divide_up(iterations, USUAL_COUNT), shortest);
    /* Only a scored iteration ranks the cells, so move to one unless that leaves too few. */
    int scored = config->score.enabled && cells > 1 ? QD_MAX(config->score.period, 1) : 1;
    if (scored / 2 <= period)
        period = scored * QD_MAX((period + scored / 2) / scored, divide_up(shortest, scored));
    return period < iterations ? period : 0;
}

static qd_label name_of(int iteration)
{
    qd_label name;
    snprintf(name.text, sizeof name.text, QD_HISTORY "/iteration-%d", iteration);
    return name;
}

/* A mixture that a user copied there lacks the mark. */
static bool read_own(const char *run_folder, const char *name, qd_milestone *found)
{
    qd_kept_mixture kept = qd_kept_mixture_read(run_folder, name);
    *found = (qd_milestone){name_of(kept.iteration), kept.origin, kept.iteration};
    return kept.milestone && strcmp(found->name.text, name) == 0;
}

static int latest_first(const void *left, const void *right)
{
    const qd_milestone *a = left, *b = right;
    return (a->iteration < b->iteration) - (a->iteration > b->iteration);
}

/* For free(): all that Quadrille put there, the latest first. */
static qd_milestone *find_all(const char *run_folder, int *count, qd_error *err)
{
    qd_path path;
    qd_listing names = {0};
    bool ok = qd_path_format(&path, err, "%s/" QD_HISTORY, run_folder) &&
              (!qd_is_folder(path.text) || qd_listing_init(&names, path.text, err));
    qd_milestone *all = ok ? qd_alloc(names.count + 1, sizeof *all, err) : NULL;
    *count = 0;
    for (int i = 0; all && i < names.count; i++)
        *count += qd_path_format(&path, err, QD_HISTORY "/%s", names.entries[i]->d_name) &&
                  read_own(run_folder, path.text, &all[*count]);
    if (all)
        qsort(all, *count, sizeof *all, latest_first);
    qd_listing_release(&names);
    return all;
}

int qd_milestones_list(const char *run_folder, qd_milestone list[QD_MOST_MILESTONES])
{
    qd_error unreadable;
    qd_path folder;
    int count = 0, listed = 0;
    qd_milestone *all = find_all(run_folder, &count, &unreadable);
    for (int i = 0; i < count && listed < QD_MOST_MILESTONES; i++)
        if (qd_path_format(&folder, &unreadable, "%s/%s", run_folder, all[i].name.text) &&
            qd_mixture_present(folder.text))
            list[listed++] = all[i];
    free(all);
    return listed;
}

static bool is_no_folder(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0 && !qd_is_folder(path);
}

bool qd_milestone_save(const char *run_folder, const qd_checkpoint *checkpoint,
                       const qd_cell_metrics *record, const qd_config *config, qd_error *err)
{
    qd_grid grid = qd_grid_of(config);
    qd_label name = name_of(record->iteration);
    qd_path parent, folder, draft;
    if (!qd_path_format(&parent, err, "%s/" QD_HISTORY, run_folder) ||
        !qd_path_format(&folder, err, "%s/%s", run_folder, name.text) ||
        !qd_path_format(&draft, err, DRAFT, run_folder))
        return false;
    qd_milestone own;
    if (is_no_folder(parent.text) || is_no_folder(folder.text) ||
        (qd_holds_own_files(folder.text, QD_MIXTURE_FILES) &&
         !read_own(run_folder, name.text, &own))) {
        qd_warn("the generators of iteration %d are not kept, since files that Quadrille did not "
                "write are in the way of %s",
                record->iteration, folder.text);
        return true;
    }
    qd_kept_mixture about = {record->iteration, qd_grid_label(grid, "cell", record->cell),
                             qd_cell_metrics_score(record), QD_NO_ITERATION, .milestone = true};
    int cell = qd_trains_on_region(config, record->iteration) ? QD_WHOLE_GRID : record->cell;
    if (cell == QD_WHOLE_GRID) {
        about.origin = (qd_label){"ensemble"};
        about.score = QD_NO_SCORE;
    }
    return qd_folder_discard_draft(folder.text, draft.text, QD_MIXTURE_FILES, err) &&
           qd_folder_make(draft.text, err) &&
           qd_kept_mixture_fill(draft.text, checkpoint, grid, cell, about, err) &&
           qd_folder_replace(folder.text, draft.text, QD_MIXTURE_FILES, err) &&
           qd_path_sync(parent.text, err) && qd_path_sync(run_folder, err);
}

/* It loses its name first, so that no reader finds half a mixture. */
static bool remove_one(const char *run_folder, const qd_milestone *milestone, qd_error *err)
{
    qd_path folder, draft;
    return qd_path_format(&folder, err, "%s/%s", run_folder, milestone->name.text) &&
           qd_path_format(&draft, err, DRAFT, run_folder) &&
           qd_own_files_remove(draft.text, QD_MIXTURE_FILES, err) &&
           (rename(folder.text, draft.text) == 0
                ? qd_folder_discard_draft(folder.text, draft.text, QD_MIXTURE_FILES, err)
                : qd_own_files_remove(folder.text, QD_MIXTURE_FILES, err));
}

/* The one that leaves the smallest gap, and never the latest. */
static int most_crowded(const qd_milestone *all, int count)
{
    int chosen = 1, smallest = INT32_MAX;
    for (int i = 1; i < count; i++) {
        int gap = all[i - 1].iteration - (i + 1 < count ? all[i + 1].iteration : 0);
        if (gap < smallest) {
            smallest = gap;
            chosen = i;
        }
    }
    return chosen;
}

bool qd_milestones_prune(const char *run_folder, int last, qd_error *err)
{
    qd_path parent, draft;
    if (!qd_path_format(&parent, err, "%s/" QD_HISTORY, run_folder) ||
        !qd_path_format(&draft, err, DRAFT, run_folder))
        return false;
    int count = 0;
    qd_milestone *all = find_all(run_folder, &count, err);
    bool had_own = count || qd_is_folder(draft.text);
    bool ok = all && qd_own_files_remove(draft.text, QD_MIXTURE_FILES, err);
    while (ok && count && (all->iteration > last || count > QD_MOST_MILESTONES)) {
        int gone = all->iteration > last ? 0 : most_crowded(all, count);
        ok = remove_one(run_folder, &all[gone], err);
        memmove(all + gone, all + gone + 1, (--count - gone) * sizeof *all);
    }
    if (had_own)
        rmdir(parent.text); /* if that has emptied it */
    free(all);
    return ok;
}

bool qd_milestones_prune_copy(const char *copy, const char *run_folder, qd_error *err)
{
    int count = 0;
    qd_milestone *all = find_all(copy, &count, err), original;
    bool ok = all;
    for (int i = count - 1; ok && i >= 0 && count > QD_MOST_MILESTONES; i--) {
        if (read_own(run_folder, all[i].name.text, &original))
            continue;
        ok = remove_one(copy, &all[i], err);
        count--;
    }
    free(all);
    return ok;
}
