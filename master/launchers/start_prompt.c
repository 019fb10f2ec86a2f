#include "master/launchers/start_prompt.h"

#include "common/base/interrupt.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static struct sigaction usual;
static bool watching;
static atomic_bool shown;

static void note_signal(int number)
{
    shown = true;
    sigaction(number, &usual, NULL);
}

void qd_start_prompt_watch(void)
{
    shown = false;
    watching = isatty(STDERR_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
    if (watching)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART},
                  &usual);
}

void qd_start_prompt_stop_watching(void)
{
    if (watching)
        sigaction(SIGINT, &usual, NULL);
    /* It came as the wait ended, too late for the question. */
    if (atomic_exchange(&shown, false))
        qd_interrupt_request();
}

bool qd_start_prompt_shown(void)
{
    return shown;
}

bool qd_start_prompt_ask(int ready, int wanted, qd_error *err)
{
    /* Nobody tends the clients meanwhile, so the question cannot stay open for long. */
    enum { STEP_MS = 100, STEPS = 1200 };
    char answer[64] = "";
    shown = false;
    if (ready) {
        fprintf(stderr, "\nStart with %d of %d clients? The others join when they come. [y/N] ",
                ready, wanted);
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        for (int step = 0; step < STEPS && !qd_interrupted() && !input.revents; step++)
            poll(&input, 1, STEP_MS);
        if (input.revents && read(STDIN_FILENO, answer, sizeof answer) > 0 &&
            (*answer == 'y' || *answer == 'Y'))
            return true;
    }
    qd_interrupt_request();
    return qd_interrupt_check(err);
}
