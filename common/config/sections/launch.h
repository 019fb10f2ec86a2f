/* The keys that say where the clients come from. */
#pragma once

#include <stdbool.h>

/* One entry of client_nodes. */
typedef struct {
    char address[256];
    int first_port, last_port;
} qd_node;

typedef struct {
    char name[256], subnet[32]; /* the subnet as A.B.C.D/BITS, its host bits zero */
    int first_port, last_port;
    int expected_clients, wait_seconds;
} qd_discovery_settings;

typedef struct {
    bool auto_discover;
    qd_node *client_nodes;
    int client_node_count;
    int client_timeout_seconds;
    qd_discovery_settings discovery;
} qd_distribution_settings;

typedef struct {
    bool local; /* launcher.type is local; overrides client_nodes and discovery */
} qd_launcher_settings;

typedef struct {
    char *yaml;
} qd_sweep_settings;
