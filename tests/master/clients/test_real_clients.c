/* Gathering the real client program, on loopback ports that it picks. */
#include "tests/master/clients/mocks.h"

#include "common/base/clock.h"
#include "master/clients/local.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define CLIENT QD_BINARY_DIR "/bin/client"

static qd_node node_at(const char *address)
{
    int port = (int)strtol(strchr(address, ':') + 1, NULL, 10);
    return (qd_node){"127.0.0.1", port, port};
}

static void use_script(const char *text)
{
    const char *script = scratch_file("client", text);
    assert_int_equal(chmod(script, 0700), 0);
    setenv(QD_CLIENT_PROGRAM_VARIABLE, script, 1);
}

static bool gather_local(void)
{
    options = (qd_roster_options){.device = "cpu", .threads = 1};
    return gather();
}

static int status_code_at(const qd_address *address, const qd_token *token)
{
    qd_http *http = qd_http_new(&err);
    assert_ok(http);
    qd_request request = {
        .address = address->text, .path = "/status", .token = token, .silence_ms = 60000};
    assert_ok(qd_http_send(http, &request, &err));
    qd_reply reply;
    assert_true(qd_http_next(http, 120000, &reply));
    qd_bytes_release(&reply.body);
    qd_http_free(http);
    return reply.status;
}

static void an_empty_config_starts_a_guarded_client(void **state)
{
    setenv(QD_CLIENT_PROGRAM_VARIABLE, CLIENT, 1);
    setenv(QD_TOKEN_VARIABLE, "the-users-token", 1);
    assert_ok(gather_local());
    assert_int_equal(roster.count, 1);
    assert_int_equal(roster.grid_size, 2);
    assert_contains(roster.members[0].device, "cpu");
    assert_true(roster.members[0].wants_token);
    assert_int_equal(status_code_at(&roster.members[0].address, &roster.token), 200);
    assert_int_equal(status_code_at(&roster.members[0].address, &(qd_token){"the-users-token"}),
                     401);
    assert_logged("2x2 on 1 local client; the size comes from the default");
    assert_not_logged(roster.token.text);

    qd_token first = roster.token;
    assert_ok(gather_local());
    assert_string_not_equal(roster.token.text, first.text);
    qd_roster_release(&roster);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void a_listed_client_needs_its_token(void **state)
{
    setenv(QD_CLIENT_PROGRAM_VARIABLE, CLIENT, 1);
    assert_ok(gather_local());
    qd_node node = node_at(roster.members[0].address.text);
    const qd_config listing = {.distribution = {.client_nodes = &node, .client_node_count = 1}};
    const qd_roster_options plain = {0};
    qd_roster other;
    assert_fails(qd_roster_gather(&other, &listing, &plain, NULL, &err), QD_FAILED,
                 "1 asking for a token");
    qd_roster_release(&other);
    setenv(QD_TOKEN_VARIABLE, "a-wrong-one", 1);
    assert_fails(qd_roster_gather(&other, &listing, &plain, NULL, &err), QD_FAILED,
                 "1 with another token");
    qd_roster_release(&other);
    setenv(QD_TOKEN_VARIABLE, roster.token.text, 1);
    assert_ok(qd_roster_gather(&other, &listing, &plain, NULL, &err));
    assert_string_equal(other.members[0].id, roster.members[0].id);
    assert_true(other.members[0].wants_token);
    qd_roster_release(&other);
}

static void a_client_that_ends_is_noticed(void **state)
{
    setenv("REAL_CLIENT", CLIENT, 1);
    use_script("#!/bin/sh\necho $$ > \"$0.pid\"\nexec \"$REAL_CLIENT\" \"$@\"\n");
    assert_ok(gather_local());
    char how[2048];
    assert_false(qd_roster_member_ended(&roster, 0, how, sizeof how));
    pid_t pid = (pid_t)strtol(file_text(scratch("client.pid")), NULL, 10);
    check(pid > 1, "the script wrote no process id");
    kill(pid, SIGTERM);
    while (!qd_roster_member_ended(&roster, 0, how, sizeof how))
        qd_sleep_ms(1);
    assert_contains(how, "exited with status 0");
    assert_contains(how, "logs/client-0.log");
}

static void a_missing_device_is_reported_from_the_log(void **state)
{
    setenv(QD_CLIENT_PROGRAM_VARIABLE, CLIENT, 1);
    options.device = "cuda:63";
    assert_fails(gather(), QD_FAILED, "local client 0 exited with status 1 while starting");
    assert_contains(err.message, "client-0.log, ends:\n");
}

static int set_up(void **state)
{
    setenv("QUADRILLE_CACHE", scratch("cache"), 1);
    return !qd_http_setup(&err);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        roster_test(an_empty_config_starts_a_guarded_client),
        roster_test(a_listed_client_needs_its_token),
        roster_test(a_client_that_ends_is_noticed),
        roster_test(a_missing_device_is_reported_from_the_log),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
