/* The handlers of the routes in docs/protocol.md. None waits for training. */
#pragma once

#include "client/http/request.h"

/* control.c: the life of an experiment. */
void qd_route_hello(qd_call *call);
void qd_route_status(qd_call *call);
void qd_route_progress(qd_call *call);
void qd_route_start(qd_call *call);
void qd_route_delete(qd_call *call);
void qd_route_find_blob(qd_call *call);
void qd_route_put_blob(qd_call *call);

/* cells.c: a cell's networks, for neighbours and the master. */
void qd_route_version(qd_call *call);
void qd_route_cell_part(qd_call *call);
void qd_route_put_state(qd_call *call);

/* listings.c: Lipizzaner's JSON views of the networks. */
void qd_route_parameters(qd_call *call);
void qd_route_results(qd_call *call);
