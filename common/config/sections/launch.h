/* The keys that say where the clients come from, and those of a sweep. */
#pragma once

#include "common/base/file.h"

/* One entry of client_nodes. */
typedef struct {
    char address[256];
    int first_port, last_port;
} qd_client_node;

typedef struct {
    char name[256], subnet[32]; /* the subnet as A.B.C.D/BITS, its host bits zero */
    int first_port, last_port;
    int expected_clients, wait_seconds;
} qd_discovery_settings;

typedef struct {
    bool auto_discover;
    qd_client_node *client_nodes;
    int client_node_count;
    int client_timeout_seconds;
    qd_discovery_settings discovery;
} qd_distribution_settings;

typedef enum {
    QD_LAUNCHER_NONE,
    QD_LAUNCHER_LOCAL,
    QD_LAUNCHER_SSH,
    QD_LAUNCHER_TMUX,
    QD_LAUNCHER_SLURM,
    QD_LAUNCHER_CONDOR,
    QD_LAUNCHER_SWARM,
} qd_launcher_type;

/* Text whose every line ends with a newline. */
typedef struct {
    char text[8192];
} qd_lines;

/* Read these through qd_launcher_resolve, which applies the preset. */
typedef struct {
    qd_launcher_type type; /* any overrides client_nodes and discovery */
    int clients, cpus, gpus, memory_mb, time_seconds, wait_seconds;
    char partition[256], ssh_command[1024], image[512], preset[64];
    qd_lines hosts, directives, setup;
    qd_path client_program, cache_dir;
    char *presets; /* as one line of YAML, or NULL */
} qd_launcher_settings;

enum { QD_MAX_TRIALS = 10000 };

typedef struct {
    char *seeds, *grid, *random, *final; /* each as one line of YAML, or NULL */
    int samples, random_seed, parallel, timeout_seconds;
    qd_path configs;
} qd_sweep_settings;
