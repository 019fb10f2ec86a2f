#include "master/commands/lipizzaner.h"

#include "common/base/log.h"
#include "common/protocol/http.h"
#include "master/clients/local.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool qd_cuda_device_parse(qd_cuda_device *device, const char *number, qd_error *err)
{
    int index = 0;
    if (!qd_flag_integer(number, 0, 999, &index, err))
        return false;
    snprintf(device->text, sizeof device->text, "cuda:%d", index);
    return true;
}

bool qd_run_on_cuda_device(const qd_master_command *command, const char *number, int argc,
                           char **argv, qd_error *err)
{
    qd_cuda_device device;
    if (!qd_cuda_device_parse(&device, number, err))
        return qd_wrap(err, QD_CUDA_FLAG);
    const qd_flag *flag = command->flags;
    while (flag->name && strcmp(flag->name, "device") != 0)
        flag++;
    if (!flag->name) {
        qd_info("%s uses no GPU, so " QD_CUDA_FLAG " has no effect", argv[1]);
        return command->run(argc - 1, argv + 1, err);
    }
    char setting[32];
    snprintf(setting, sizeof setting, "--device=%s", device.text);
    argv[0] = argv[1];
    argv[1] = setting;
    return command->run(argc, argv, err);
}

bool qd_become_client(const char *device, const char *threads, const char *token_file,
                      qd_error *err)
{
    qd_path program;
    qd_token token;
    if (!qd_local_program(&program, err) || !qd_token_load(&token, token_file, err))
        return false;
    if (!*token.text)
        qd_info("without a token this client serves only this machine; set " QD_TOKEN_VARIABLE
                " here and for the master to serve others");
    const char *passed[][2] = {{"--device", device},
                               {"--threads", threads},
                               {"--token-file", token_file},
                               {"--listen", *token.text ? "0.0.0.0" : NULL}};
    const char *argv[2 * QD_COUNT(passed) + 2] = {program.text};
    for (size_t i = 0, count = 1; i < QD_COUNT(passed); i++) {
        if (passed[i][1]) {
            argv[count++] = passed[i][0];
            argv[count++] = passed[i][1];
        }
    }
    execv(program.text, (char *const *)argv);
    return qd_fail(err, "cannot start %s: %s", program.text, strerror(errno));
}
