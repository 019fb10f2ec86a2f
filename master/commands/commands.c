#include "master/commands/commands.h"

#include "command_list.h"
#include "common/base/text.h"

#include <string.h>

#define DECLARE(name) extern const qd_master_command qd_command_##name;
#define LIST(name) &qd_command_##name,

QD_EACH_COMMAND(DECLARE)
const qd_master_command *const qd_master_commands[] = {QD_EACH_COMMAND(LIST) NULL};

void qd_command_print_help(const qd_master_command *command, FILE *out)
{
    fprintf(out, "usage: master %s %s\n\n%s\n\n", command->name, command->arguments,
            command->summary);
    qd_flags_print(command->flags, out);
}

bool qd_command_dispatch(int argc, char **argv, qd_error *err)
{
    if (argc < 2 || argv[1][0] == '-')
        return qd_command_train.run(argc, argv, err);
    const char *names[QD_COUNT(qd_master_commands)] = {0};
    for (int i = 0; qd_master_commands[i]; i++) {
        const qd_master_command *command = qd_master_commands[i];
        names[i] = command->name;
        if (strcmp(argv[1], command->name) == 0 ||
            (command->alias && strcmp(argv[1], command->alias) == 0))
            return command->run(argc - 1, argv + 1, err);
    }
    if (strchr(argv[1], '.'))
        return qd_reject(err, "'%s' is no command; did you mean --config %s?", argv[1], argv[1]);
    return qd_reject(err, "'%s' is no command; did you mean %s?", argv[1],
                     qd_name_nearest(names, argv[1]));
}
