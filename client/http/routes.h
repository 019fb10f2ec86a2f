/* The handlers of the routes in docs/development.md. None waits for training. */
#pragma once

#include "client/http/request.h"

/* control.c: the life of an experiment. */
void qd_route_hello(qd_server_request *call);
void qd_route_status(qd_server_request *call);
void qd_route_progress(qd_server_request *call);
void qd_route_start(qd_server_request *call);
void qd_route_delete(qd_server_request *call);
void qd_route_find_blob(qd_server_request *call);
void qd_route_put_blob(qd_server_request *call);

/* cells.c: a cell's networks, for neighbours and the master. */
void qd_route_snapshot(qd_server_request *call);
void qd_route_cell_part(qd_server_request *call);
void qd_route_put_state(qd_server_request *call);

/* lipizzaner_routes.c: Lipizzaner's JSON views of the networks. */
void qd_route_parameters(qd_server_request *call);
void qd_route_results(qd_server_request *call);
