/* `client --self-test` on one GPU, as a child process. */
#pragma once

#include "kernels/error.h"

#include <stdio.h>
#include <sys/types.h>

typedef struct {
    const char *client;
    pid_t pid;
    FILE *output; /* NULL if it could not be started, for the reason in `problem` */
    int problem;
} qd_self_test;

/* The same thread must finish it, which reports a failure to start too. */
void qd_self_test_start(qd_self_test *test, const char *client, int gpu);
/* Waits for the suite to pass, or ends it at its first failure. */
bool qd_self_test_finish(qd_self_test *test, qd_error *err);
