/* Where the clients come from, and the grid that they make. No I/O. */
#pragma once

#include "common/config/config.h"
#include "master/clients/probe_results.h"

#define QD_DISTRIBUTION_KEY "general.distribution."
#define QD_DISCOVERY_KEY QD_DISTRIBUTION_KEY "discovery."

/* The most addresses, ports counted, that client_nodes may list. */
enum { QD_MAX_LISTED = 4 * QD_MAX_CELLS };

typedef enum { QD_FROM_LOCAL, QD_FROM_LIST, QD_FROM_DISCOVERY, QD_FROM_LAUNCHER } qd_client_source;

typedef struct {
    qd_client_source source;
    qd_topology topology;
    int grid_size;                 /* 0 while it depends on the clients that are free */
    const char *size_origin;       /* completes "the size comes from ..." */
    bool sized_for_regions;        /* the size is from grid.local_cells */
    qd_probe_results listed;       /* client_nodes, if they count: expanded, each address once */
    qd_launcher_settings launcher; /* with its preset applied, and `clients` never auto */
} qd_grid_plan;

/* `local`, a launcher and `in_docker` override the rest of the config, in that order. What can
 * never work is bad input. Release the plan whether or not this succeeds. */
bool qd_grid_plan_make(qd_grid_plan *plan, const qd_config *config, bool local, bool in_docker,
                       qd_error *err);
void qd_grid_plan_release(qd_grid_plan *plan);

/* The grid check: settles grid_size for the clients that were found, or says what would do. */
bool qd_grid_plan_settle(qd_grid_plan *plan, const qd_probe_results *found, qd_error *err);

/* Of a plan whose size is known. */
int qd_grid_plan_cell_count(const qd_grid_plan *plan);
