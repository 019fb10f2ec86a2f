#include "master/report/region_samples.h"

#include "common/base/json.h"
#include "common/base/rng_keys.h"
#include "common/grid/regions.h"
#include "master/rundir/folder.h"

#include <stdlib.h>

static cJSON *samples_of(qd_region region, const qd_dataset *data, const qd_sample_format *view,
                         qd_error *err)
{
    uint32_t count = QD_MIN(region.count, (uint32_t)qd_sample_format_count(view, false));
    size_t size = data->samples.size;
    qd_key key = qd_key_for(0, 0, 0, QD_FOR_PICTURES);
    float *samples = qd_alloc(count, size * sizeof *samples, err);
    for (uint32_t i = 0; samples && i < count; i++)
        qd_dataset_sample(data, region.members[qd_shuffled(key, i, region.count)],
                          samples + i * size);
    cJSON *json = samples ? qd_samples_json(view, samples, (int)count, NULL, err) : NULL;
    free(samples);
    return json;
}

bool qd_region_samples_add(cJSON *json, const qd_run_summary *run, const qd_dataset *data,
                           const qd_sample_format *view, qd_error *err)
{
    qd_path path;
    if (!qd_path_format(&path, err, "%s/" QD_REGIONS_FILE, run->folder.text))
        return false;
    if (!qd_is_file(path.text))
        return true;
    qd_mapping file = {0};
    qd_regions regions = {0};
    bool ok = qd_file_map(&file, path.text, err) &&
              qd_regions_decode(&regions, file.data, file.size, data->samples.count,
                                run->grid.cells, err);
    cJSON *displays = cJSON_AddObjectToObject(json, "regions");
    for (int cell = 0; ok && cell < run->grid.cells; cell++) {
        qd_label name = qd_grid_label(run->grid, "cell", cell);
        ok = !qd_json_item(qd_json_item(json, "cells"), name.text) ||
             cJSON_AddItemToObject(displays, name.text,
                                   samples_of(qd_region_of(&regions, cell), data, view, err));
    }
    qd_regions_release(&regions);
    qd_mapping_release(&file);
    return ok || qd_wrap(err, "%s", path.text);
}
