#include "common/base/interrupt.h"
#include "common/base/log.h"
#include "master/commands/commands.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    qd_error err = {0};
    qd_interrupt_catch();
    if (qd_command_dispatch(argc, argv, &err) &&
        (fflush(stdout) == 0 || qd_fail(&err, "cannot write the output: %s", strerror(errno))))
        return 0;
    qd_log(err.code == QD_INTERRUPTED ? QD_LOG_INFO : QD_LOG_ERROR, "%s", err.message);
    return (int)err.code;
}
