/* Takes what the clients send during a run, and puts it into the run folder. */
#pragma once

#include "common/net/presets.h"
#include "master/results/metrics.h"
#include "master/results/progress.h"

/* What is collected from each cell. The first two are the qd_roles. */
enum { QD_PART_MIXTURE = QD_ROLE_COUNT, QD_PART_COUNT };
extern const char *const qd_part_names[QD_PART_COUNT];

typedef struct {
    const char *folder;
    qd_grid grid;
    int *owners;                             /* each cell's client */
    double (*weights)[QD_MAX_NEIGHBOURHOOD]; /* each cell's, once collected */
    size_t part_size_limit;
    qd_metrics metrics;
    qd_progress progress;
    bool warned_of_divergence;
} qd_harvest;

/* Deals the cells. Borrows the folder's name. Release it whether or not this succeeds. */
bool qd_harvest_init(qd_harvest *harvest, const char *folder, const qd_config *config,
                     const qd_net nets[QD_ROLE_COUNT], int clients, qd_error *err);
void qd_harvest_release(qd_harvest *harvest);

/* For both, what a client should not have sent is bad input. */
bool qd_harvest_record(qd_harvest *harvest, const qd_record *record, qd_error *err);
bool qd_harvest_part(qd_harvest *harvest, int cell, int part, const qd_bytes *body, qd_error *err);

/* "ROLE-R-C.safetensors" */
qd_label qd_network_file_name(qd_grid grid, qd_role role, int cell);
/* Where a cell's own network is kept. */
bool qd_harvest_network_path(const qd_harvest *harvest, qd_role role, int cell, qd_path *path,
                             qd_error *err);
