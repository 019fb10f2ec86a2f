/* Keeps the server's threads for requests. CivetWeb gives a connection a thread for as long as it
 * is open, so connections that are idle, silent or half sent could take them all. When that
 * happens, they are closed. A process has one server. */
#pragma once

/* More than a cell has neighbours. */
enum { QD_SERVER_THREADS = 64 };

struct mg_connection;

/* CivetWeb's callbacks init_connection and connection_close. */
int qd_connection_opened(const struct mg_connection *connection, void **data);
void qd_connection_closes(const struct mg_connection *connection);

/* Between these two the connection is not closed, however slow its request is. The second also
 * accepts one that was not spared. */
void qd_connection_spare(const struct mg_connection *connection);
void qd_connection_stop_sparing(const struct mg_connection *connection);
