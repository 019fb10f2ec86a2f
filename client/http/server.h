/* The client's HTTP server: listening, access and routing. */
#pragma once

#include "client/service.h"

typedef struct mg_context qd_server;

/* Borrows the service. Sets the endpoint's port to the one that it took. */
qd_server *qd_server_start(qd_service *service, qd_endpoint *endpoint, qd_error *err);
/* Stops the experiment too. */
void qd_server_stop(qd_server *server);
