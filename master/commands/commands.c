#include "master/commands/commands.h"

#include "command_list.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "master/commands/lipizzaner.h"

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

static const qd_master_command *find_command(const char *word, qd_error *err)
{
    const char *names[QD_COUNT(qd_master_commands)] = {0};
    for (int i = 0; qd_master_commands[i]; i++) {
        const qd_master_command *command = qd_master_commands[i];
        names[i] = command->name;
        if (strcmp(word, command->name) == 0 ||
            (command->alias && strcmp(word, command->alias) == 0))
            return command;
    }
    if ((qd_is_folder(word) || qd_is_file(word)) && !strstr(word, ".yml") && !strstr(word, ".yaml"))
        qd_error_set(err, QD_BAD_INPUT, "'%s' is no command; did you mean train %s?", word, word);
    else if (strchr(word, '.'))
        qd_error_set(err, QD_BAD_INPUT, "'%s' is no command; did you mean --config %s?", word,
                     word);
    else
        qd_error_set(err, QD_BAD_INPUT, "'%s' is no command; did you mean %s?", word,
                     qd_name_nearest(names, word));
    return NULL;
}

bool qd_command_dispatch(int argc, char **argv, qd_error *err)
{
    /* Lipizzaner takes this one flag before the command. */
    bool joined = argc > 1 && strncmp(argv[1], QD_CUDA_FLAG "=", strlen(QD_CUDA_FLAG "=")) == 0;
    int at = joined ? 2 : argc > 1 && strcmp(argv[1], QD_CUDA_FLAG) == 0 ? 3 : 1;
    if (argc <= at || argv[at][0] == '-')
        return qd_command_train.run(argc, argv, err);
    const qd_master_command *command = find_command(argv[at], err);
    if (!command)
        return false;
    if (at == 1)
        return command->run(argc - 1, argv + 1, err);
    return qd_run_on_cuda_device(command, joined ? strchr(argv[1], '=') + 1 : argv[2],
                                 argc - at + 1, argv + at - 1, err);
}
