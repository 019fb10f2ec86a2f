#include "master/run/division.h"

#include "common/base/blob.h"
#include "common/base/rng_keys.h"
#include "common/grid/region_plan.h"
#include "master/eval/clusters.h"
#include "master/rundir/folder.h"

#include <stdlib.h>

static bool cluster(qd_inputs *inputs, const qd_config *config, bool conditional, qd_error *err)
{
    uint32_t count = inputs->data.samples.count;
    /* A generator draws classes in the whole data's shares, so its region must have those. */
    qd_clustering clustering = conditional                                 ? QD_CLUSTER_EACH_CLASS
                               : config->grid.regions == QD_REGIONS_LABELS ? QD_CLUSTER_BY_CLASS
                                                                           : QD_CLUSTER_ALL;
    int32_t *cell_of = qd_alloc(count, sizeof *cell_of, err);
    bool ok = cell_of &&
              qd_cluster(&inputs->data, qd_grid_of(config), clustering,
                         qd_key_for(config->general.seed, 0, 0, QD_FOR_REGIONS), cell_of, err) &&
              qd_regions_encode(cell_of, count, &inputs->regions_file, err);
    free(cell_of);
    return ok;
}

static bool read_kept(qd_inputs *inputs, const char *path, qd_error *err)
{
    qd_mapping contents = {0};
    bool ok = qd_file_map(&contents, path, err);
    qd_bytes_append(&inputs->regions_file, contents.data, contents.size);
    qd_mapping_release(&contents);
    return ok && qd_bytes_check(&inputs->regions_file, err);
}

bool qd_division_prepare(qd_inputs *inputs, qd_config *config, const char *run_folder,
                         qd_error *err)
{
    const qd_bytes *file = &inputs->regions_file;
    bool conditional = inputs->nets[QD_DISCRIMINATOR].classes.count;
    qd_path path;
    if (!qd_regions_plan(config, &inputs->data, conditional, err) ||
        !qd_path_format(&path, err, "%s/" QD_REGIONS_FILE, run_folder))
        return false;
    if (!qd_has_regions(config))
        return true;
    bool kept = config->general.resuming && qd_is_file(path.text);
    return (kept ? read_kept(inputs, path.text, err) : cluster(inputs, config, conditional, err)) &&
           (qd_regions_decode(&inputs->regions, file->data, file->size, inputs->data.samples.count,
                              qd_grid_of(config).cells, err) ||
            qd_wrap(err, "%s is damaged; remove it, and the data is divided again", path.text)) &&
           qd_blob_store(file->data, file->size, &inputs->blobs[QD_BLOB_REGIONS], err);
}

bool qd_division_keep(const qd_inputs *inputs, const char *run_folder, qd_error *err)
{
    const qd_bytes *file = &inputs->regions_file;
    qd_path path;
    return !file->size || (qd_path_format(&path, err, "%s/" QD_REGIONS_FILE, run_folder) &&
                           qd_file_write_synced(path.text, file->data, file->size, err));
}
