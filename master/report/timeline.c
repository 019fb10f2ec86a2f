#include "master/report/timeline.h"

#include "common/base/json.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/report/fixed_noise.h"
#include "master/report/headline.h"
#include "master/rundir/milestones.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* These keep the sheets under 6 MB of the page, unless two samples alone take more. */
enum { LONGEST_SIDE = 6, SHEET_VALUES = 250000, ALL_VALUES = 4300000, FEWEST_SHEETS = 2 };

/* A result stands in for the milestone of its iteration. */
static int list_mixtures(const qd_run_summary *run, qd_milestone list[QD_MOST_MILESTONES + 1])
{
    int count = qd_milestones_list(run->folder.text, list), place = 0;
    qd_headline result = qd_headline_of(run);
    if (!count || !*result.origin.text)
        return count;
    while (place < count && list[place].iteration > result.iteration)
        place++;
    if (place == count || list[place].iteration != result.iteration)
        memmove(list + place + 1, list + place, (count++ - place) * sizeof *list);
    list[place] = (qd_milestone){.origin = result.origin, result.iteration};
    snprintf(list[place].name.text, sizeof list[place].name.text, "%.47s", run->best);
    return count;
}

/* The classes get equal parts of the sheet, so that a rare one is seen too. */
static bool add_sheet(cJSON *entry, const qd_fixed_noise *source, qd_error *err)
{
    int size = qd_shape_size(source->view.shape), classes = source->description.net.classes.count;
    int side = (int)fmax(1, fmin(sqrt((double)SHEET_VALUES / size), LONGEST_SIDE));
    int count = side * side;
    qd_sample_place places[LONGEST_SIDE * LONGEST_SIDE];
    for (int i = 0; i < count; i++)
        places[i] = (qd_sample_place){i, (int)((int64_t)i * classes / count)};
    cJSON_AddNumberToObject(entry, "classes", classes);
    cJSON_AddNumberToObject(entry, "values", (double)count * size);
    float *samples = qd_fixed_noise_draw(source, places, count, err);
    bool ok =
        samples && cJSON_AddItemToObject(entry, "samples",
                                         qd_samples_json(&source->view, samples, count, NULL, err));
    free(samples);
    return ok;
}

static bool draw(cJSON *entry, const qd_run_summary *run, const char *name, qd_error *err)
{
    qd_fixed_noise source = {0};
    qd_backend *backend = qd_cpu_open(err);
    bool ok = backend && qd_fixed_noise_open(&source, backend, run->folder.text, name, err) &&
              (source.view.showing == QD_SHOW_PICTURES ||
               qd_reject(err, "its samples are no pictures")) &&
              add_sheet(entry, &source, err);
    qd_fixed_noise_release(&source);
    qd_device_close(backend);
    return ok || qd_wrap(err, "drawing %s", name);
}

/* Takes it out of `earlier` if that has it. */
static cJSON *entry_for(const qd_milestone *mixture, const qd_run_summary *run, cJSON *earlier,
                        qd_error *err)
{
    qd_path path;
    struct stat info = {0};
    char stamp[128];
    if (!qd_path_format(&path, err, "%s/%s/mixture.yml", run->folder.text, mixture->name.text))
        return NULL;
    stat(path.text, &info);
    snprintf(stamp, sizeof stamp, "%s %d %lld.%ld", mixture->name.text, mixture->iteration,
             (long long)info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
    for (cJSON *entry = earlier ? earlier->child : NULL; entry; entry = entry->next)
        if (strcmp(qd_json_text(entry, "made_from"), stamp) == 0)
            return cJSON_DetachItemViaPointer(earlier, entry);
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddStringToObject(entry, "name", mixture->name.text);
    cJSON_AddStringToObject(entry, "origin", mixture->origin.text);
    cJSON_AddNumberToObject(entry, "iteration", mixture->iteration);
    if ((cJSON_AddStringToObject(entry, "made_from", stamp) || qd_fail(err, "out of memory")) &&
        draw(entry, run, mixture->name.text, err))
        return entry;
    cJSON_Delete(entry);
    return NULL;
}

bool qd_timeline_update(cJSON **timeline, const qd_run_summary *run, qd_error *err)
{
    qd_milestone list[QD_MOST_MILESTONES + 1];
    int count = list_mixtures(run, list), stride = 1;
    cJSON *sheets = cJSON_CreateArray();
    bool ok = true;
    for (int i = 0; sheets && i < count; i++) {
        if (i % stride && strcmp(list[i].name.text, run->best) != 0)
            continue;
        cJSON *entry = entry_for(&list[i], run, *timeline, err);
        ok &= cJSON_AddItemToArray(sheets, entry);
        if (entry)
            stride = (int)ceil(
                count / fmax(floor(ALL_VALUES / qd_json_number(entry, "values")), FEWEST_SHEETS));
    }
    cJSON_Delete(*timeline);
    *timeline = sheets;
    return ok;
}
