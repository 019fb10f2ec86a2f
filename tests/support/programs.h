/* Running the real master and clients, on loopback and on made-up data. */
#pragma once

#include "common/base/json.h"
#include "common/protocol/http.h"
#include "tests/support/check.h"

#include <sys/types.h>

#define DOUBLE_PLUGIN QD_BINARY_DIR "/tests/libquadrille-cuda-double.so"

/* A list that ends with NULL. */
#define ARGS(...) ((const char *[]){__VA_ARGS__, NULL})

/* A cmocka group set-up: gives this program a cache of its own, and a clean environment. */
int isolate(void **state);
/* A cmocka tear-down: ends every process that the test started and left. */
int end_programs(void **state);

typedef struct {
    pid_t pid;
    const char *out_path, *err_path;
    qd_address address;    /* of a client */
    const char *out, *err; /* once it has ended */
} program;

program start_program(const char *name, const char *const *args);
/* Its exit status, or 128 plus the signal. */
int await_exit(program *p);
/* Until its standard error holds the text. */
void await_message(const program *p, const char *text);
/* The file's contents, once it is there and holds the text. Fails if the program ends first. */
const char *await_text(const program *p, const char *path, const char *text);
/* Runs it to its end, and checks the status. */
program run_program(int expected_status, const char *name, const char *const *args);

/* A CPU client on a free port, once it listens. `args` may be NULL. */
program start_client(const char *const *args);
/* A --set value that lists these clients. */
const char *nodes_setting(const program *clients, int count);

/* The folder of 240 labelled IDX images of 8x8: a bright bar in one of four places, on noise. */
const char *bar_images(void);
/* A quick run on those images into scratch(out). `args` come last, and may be NULL. */
program start_master(const char *out, const char *const *args);
program run_master(int expected_status, const char *out, const char *const *args);

/* The caller releases the body. `token` and `body` may be NULL. */
qd_reply request(const program *client, const char *method, const char *path, const char *token,
                 const char *body);
/* The JSON of a GET that must succeed. The caller deletes it. */
cJSON *get_json(const program *client, const char *path);
bool is_busy(const program *client);

cJSON *read_json_file(const char *path);
bool same_bytes(const char *path, const char *other_path);
/* Whether two runs of a grid with this side saved the same networks and weights. */
bool same_networks(const char *out, const char *other_out, int side);
