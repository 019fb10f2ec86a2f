#include "master/results/harvest.h"

#include "common/base/clock.h"
#include "common/wire/json.h"
#include "common/wire/protocol.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const qd_part_names[QD_PART_COUNT] = {"generator", "discriminator", "mixture"};

bool qd_harvest_init(qd_harvest *harvest, const char *folder, const qd_config *config,
                     const qd_net nets[QD_ROLE_COUNT], int clients, qd_error *err)
{
    qd_grid grid = qd_grid_of(config);
    *harvest = (qd_harvest){
        .folder = folder,
        .grid = grid,
        .owners = qd_alloc(grid.cells, sizeof *harvest->owners, err),
        .weights = qd_alloc(grid.cells, sizeof *harvest->weights, err),
        .part_size_limit = 4 * QD_MAX(nets[0].words, nets[1].words) + QD_MAX_JSON_BYTES,
    };
    if (!harvest->owners || !harvest->weights)
        return false;
    qd_grid_deal(grid, clients, harvest->owners);
    qd_progress_init(&harvest->progress, config->trainer.n_iterations, qd_now_ms());
    return qd_metrics_init(&harvest->metrics, folder, grid, err);
}

void qd_harvest_release(qd_harvest *harvest)
{
    qd_metrics_release(&harvest->metrics);
    free(harvest->owners);
    free(harvest->weights);
    *harvest = (qd_harvest){0};
}

bool qd_harvest_record(qd_harvest *harvest, const qd_record *record, qd_error *err)
{
    if (!harvest->warned_of_divergence &&
        isnan(record->figures[QD_LOSS] + record->figures[QD_LOSS + 1])) {
        harvest->warned_of_divergence = true;
        qd_warn(
            "%s diverged in iteration %d, and kept its earlier networks; if that goes on, lower "
            "trainer.params.default_adam_learning_rate",
            qd_grid_label(harvest->grid, "cell", record->cell).text, record->iteration);
    }
    if (!qd_metrics_add(&harvest->metrics, record, err))
        return false;
    for (const qd_record *all; (all = qd_metrics_complete(&harvest->metrics));) {
        double best_fid = NAN;
        for (int cell = 0; cell < harvest->grid.cells; cell++)
            best_fid = fmin(best_fid, all[cell].figures[QD_FID]);
        if (!qd_metrics_flush(&harvest->metrics, err))
            return false;
        qd_progress_advance(&harvest->progress, best_fid, qd_now_ms());
    }
    return true;
}

qd_label qd_network_file_name(qd_grid grid, qd_role role, int cell)
{
    qd_label name;
    snprintf(name.text, sizeof name.text, "%.32s.safetensors",
             qd_grid_label(grid, qd_role_names[role], cell).text);
    return name;
}

bool qd_harvest_network_path(const qd_harvest *harvest, qd_role role, int cell, qd_path *path,
                             qd_error *err)
{
    return qd_path_format(path, err, "%s/%s/%s", harvest->folder,
                          qd_grid_label(harvest->grid, "cell", cell).text,
                          qd_network_file_name(harvest->grid, role, cell).text);
}

static bool take_weights(qd_harvest *harvest, int cell, const qd_bytes *body, qd_error *err)
{
    cJSON *json = qd_json_parse(qd_bytes_text(body), body->size, err);
    qd_neighbourhood near = qd_grid_neighbourhood(harvest->grid, cell);
    double sum = 0;
    for (int i = 0; i < near.count; i++) {
        double weight =
            qd_json_number(json, qd_grid_label(harvest->grid, "cell", near.cells[i]).text);
        harvest->weights[cell][i] = weight;
        sum += weight >= 0 ? weight : NAN;
    }
    cJSON_Delete(json);
    return fabs(sum - 1) < 1e-6 || qd_reject(err, "its mixture weights do not sum to 1");
}

bool qd_harvest_part(qd_harvest *harvest, int cell, int part, const qd_bytes *body, qd_error *err)
{
    if (part == QD_PART_MIXTURE)
        return take_weights(harvest, cell, body, err);
    qd_tensors file;
    qd_path folder, path;
    bool ok = qd_tensors_parse(&file, body->data, body->size, err) &&
              qd_tensors_check_kind(&file, qd_role_names[part], err) &&
              qd_path_format(&folder, err, "%s/%s", harvest->folder,
                             qd_grid_label(harvest->grid, "cell", cell).text) &&
              qd_folder_make(folder.text, err) &&
              qd_harvest_network_path(harvest, part, cell, &path, err) &&
              qd_file_write(path.text, body->data, body->size, err);
    qd_tensors_release(&file);
    return ok;
}
