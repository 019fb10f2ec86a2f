#include "client/http/server.h"
#include "client/options.h"
#include "client/watchdog.h"
#include "common/base/build.h"
#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "common/gpu/first_use.h"
#include "common/protocol/http.h"
#include "kernels/conformance/suite.h"
#include "kernels/device/device.h"

#include <malloc.h>

static bool serve(const qd_host *host, const qd_client_options *options, qd_error *err)
{
    qd_endpoint endpoint = options->endpoint;
    qd_service service;
    qd_interrupt_catch();
    if (!qd_http_setup(err) || !qd_service_init(&service, host, err))
        return false;
    qd_server *server = qd_server_start(&service, &endpoint, err);
    if (!server)
        return false;
    printf(QD_LISTENING_PREFIX "%s:%d\n", endpoint.host, endpoint.port);
    fflush(stdout);
    qd_watchdog watchdog = {options->watchdog, options->watchdog_seconds, qd_now_ms()};
    while (!qd_interrupted() && qd_watchdog_holds(&watchdog, qd_now_ms()))
        qd_sleep_ms(100);
    qd_server_stop(server);
    return true;
}

static bool load_token(qd_token *token, const qd_client_options *options, qd_error *err)
{
    return qd_token_load(token, options->token_file, err) &&
           (*token->text || options->endpoint.loopback || options->no_auth ||
            qd_reject(err,
                      "anyone who reaches %s could use this client: set " QD_TOKEN_VARIABLE
                      " or --token-file, here and for the master, or pass --no-auth",
                      options->endpoint.host));
}

static bool self_test(qd_backend *backend, const char *device, qd_error *err)
{
    bool passed = qd_conformance_run(backend, stdout, err);
    if (qd_device_is_gpu(backend))
        qd_first_use_record(qd_device_gpu_index(device), passed);
    return passed;
}

static bool run(int argc, char **argv, qd_error *err)
{
    qd_client_options options;
    if (!qd_client_options_parse(&options, argc, argv, err))
        return false;
    if (options.help || options.version) {
        if (options.help)
            qd_client_print_help(stdout);
        else
            qd_build_print("quadrille-client", stdout);
        return true;
    }
    qd_host host = {.threads = options.threads};
    /* With an arena each, the server threads would all keep the versions that they have sent. */
    mallopt(M_ARENA_MAX, 1 + options.threads / 4);
    char why[512];
    qd_path self;
    if (!load_token(&host.token, &options, err) || !qd_path_of_self(&self, err))
        return false;
    host.backend = options.self_test
                       ? qd_device_open(options.device, why, sizeof why, err)
                       : qd_device_open_checked(options.device, self.text, why, sizeof why, err);
    if (!host.backend)
        return false;
    qd_info("device: %s: %s", host.backend->name, why);
    bool ok = options.self_test ? self_test(host.backend, options.device, err)
                                : serve(&host, &options, err);
    qd_device_close(host.backend);
    return ok;
}

int main(int argc, char **argv)
{
    qd_error err = {0};
    if (run(argc, argv, &err))
        return 0;
    qd_log(QD_LOG_ERROR, "%s", err.message);
    return (int)err.code;
}
