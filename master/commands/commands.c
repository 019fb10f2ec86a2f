#include "master/commands/commands.h"

#include "command_list.h"
#include "common/base/log.h"
#include "common/base/text.h"

#include <string.h>

#define CUDA_FLAG "--cuda-device"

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

bool qd_cuda_device_parse(qd_cuda_device *device, const char *number, qd_error *err)
{
    int index = 0;
    if (!qd_flag_integer(number, 0, 999, &index, err))
        return false;
    snprintf(device->text, sizeof device->text, "cuda:%d", index);
    return true;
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
    if (strchr(word, '.'))
        qd_error_set(err, QD_BAD_INPUT, "'%s' is no command; did you mean --config %s?", word,
                     word);
    else
        qd_error_set(err, QD_BAD_INPUT, "'%s' is no command; did you mean %s?", word,
                     qd_name_nearest(names, word));
    return NULL;
}

/* argv[1] is the command's name, and argv[0] is free to be overwritten. */
static bool run_on_gpu(const qd_master_command *command, const char *number, int argc, char **argv,
                       qd_error *err)
{
    qd_cuda_device device;
    if (!qd_cuda_device_parse(&device, number, err))
        return qd_wrap(err, CUDA_FLAG);
    const qd_flag *flag = command->flags;
    while (flag->name && strcmp(flag->name, "device") != 0)
        flag++;
    if (!flag->name) {
        qd_info("%s uses no GPU, so " CUDA_FLAG " has no effect", argv[1]);
        return command->run(argc - 1, argv + 1, err);
    }
    char setting[32];
    snprintf(setting, sizeof setting, "--device=%s", device.text);
    argv[0] = argv[1];
    argv[1] = setting;
    return command->run(argc, argv, err);
}

bool qd_command_dispatch(int argc, char **argv, qd_error *err)
{
    /* Lipizzaner takes this one flag before the command. */
    bool joined = argc > 1 && strncmp(argv[1], CUDA_FLAG "=", strlen(CUDA_FLAG "=")) == 0;
    int at = joined ? 2 : argc > 1 && strcmp(argv[1], CUDA_FLAG) == 0 ? 3 : 1;
    if (argc <= at || argv[at][0] == '-')
        return qd_command_train.run(argc, argv, err);
    const qd_master_command *command = find_command(argv[at], err);
    if (!command)
        return false;
    if (at == 1)
        return command->run(argc - 1, argv + 1, err);
    return run_on_gpu(command, joined ? strchr(argv[1], '=') + 1 : argv[2], argc - at + 1,
                      argv + at - 1, err);
}
