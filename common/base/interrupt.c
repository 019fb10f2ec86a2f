#include "common/base/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int signals_seen;
static atomic_bool insisted;

static void note_signal(int number)
{
    int earlier = atomic_fetch_add(&signals_seen, 1);
    if (earlier && number == SIGINT)
        atomic_store(&insisted, true);
    if (earlier >= 2) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void qd_interrupt_catch(void)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, before;
    /* Signals that wait together are then taken in turn, Ctrl-C first, and not within each other.
     */
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < QD_COUNT(caught); i++) {
        sigaction(caught[i], NULL, &before);
        if (before.sa_handler != SIG_IGN || caught[i] == SIGINT)
            sigaction(caught[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

void qd_interrupt_request(void)
{
    int none = 0;
    atomic_compare_exchange_strong(&signals_seen, &none, 1);
}

bool qd_interrupted_again(void)
{
    return atomic_load(&insisted);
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
