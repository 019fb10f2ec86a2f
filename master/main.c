#include "common/base/interrupt.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "master/commands/commands.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool dispatch(int argc, char **argv, qd_error *err)
{
    static const char *const names[] = {"train", "generate", NULL};
    static bool (*const commands[])(int, char **, qd_error *) = {qd_command_train,
                                                                 qd_command_generate};
    if (argc < 2 || argv[1][0] == '-')
        return qd_command_train(argc, argv, err);
    int command = qd_name_index(names, argv[1]);
    if (command >= 0)
        return commands[command](argc - 1, argv + 1, err);
    if (strchr(argv[1], '.'))
        return qd_reject(err, "'%s' is no command; did you mean --config %s?", argv[1], argv[1]);
    return qd_reject(err, "'%s' is no command; did you mean %s?", argv[1],
                     qd_name_nearest(names, argv[1]));
}

int main(int argc, char **argv)
{
    qd_error err = {0};
    qd_interrupt_catch();
    if (dispatch(argc, argv, &err) &&
        (fflush(stdout) == 0 || qd_fail(&err, "cannot write the output: %s", strerror(errno))))
        return 0;
    qd_log(err.code == QD_INTERRUPTED ? QD_LOG_INFO : QD_LOG_ERROR, "%s", err.message);
    return (int)err.code;
}
