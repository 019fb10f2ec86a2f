#include "common/base/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int signals_seen;

static void note_signal(int number)
{
    if (atomic_fetch_add(&signals_seen, 1) >= 2) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void qd_interrupt_catch(void)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, before;
    for (size_t i = 0; i < QD_COUNT(caught); i++) {
        sigaction(caught[i], NULL, &before);
        if (before.sa_handler != SIG_IGN || caught[i] == SIGINT)
            sigaction(caught[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
}

bool qd_interrupted(void)
{
    return atomic_load(&signals_seen) > 0;
}

bool qd_interrupt_check(qd_error *err)
{
    if (!qd_interrupted())
        return true;
    qd_error_set(err, QD_INTERRUPTED, "interrupted");
    return false;
}
