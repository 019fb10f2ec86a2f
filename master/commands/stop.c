#include "master/commands/commands.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/base/log.h"
#include "master/commands/run_argument.h"
#include "master/rundir/lock.h"

#include <errno.h>

enum { LOOK_MS = 50, PATIENCE_MS = 120000 };

extern const qd_master_command qd_command_stop;

static bool stop(int argc, char **argv, qd_error *err)
{
    qd_run_argument choice;
    if (!qd_run_argument_parse(&choice, argc, argv, err))
        return false;
    const char *folder = choice.folder.text;
    if (choice.help) {
        qd_command_print_help(&qd_command_stop, stdout);
        return true;
    }
    if (!qd_run_folder_is_held(folder)) {
        printf("%s is not running\n", folder);
        return true;
    }
    if (!qd_run_folder_ask_to_stop(folder, err))
        return false;
    qd_info("waiting for the master to take a checkpoint and stop");
    for (int64_t start_ms = qd_now_ms(); qd_run_folder_is_held(folder); qd_sleep_ms(LOOK_MS)) {
        if (!qd_interrupt_check(err))
            return false;
        if (qd_now_ms() - start_ms > PATIENCE_MS)
            return qd_fail(err, "the master of %s has been asked, but has not stopped in %d s",
                           folder, PATIENCE_MS / 1000);
    }
    printf("stopped; to go on: %s --resume %s\n", program_invocation_short_name, folder);
    return true;
}

const qd_master_command qd_command_stop = {
    .name = "stop",
    .arguments = "[RUN_FOLDER]",
    .summary = "Has a running grid take a checkpoint and stop, and waits for that.",
    .flags = qd_run_argument_flags,
    .run = stop,
};
