/* Gathering the real client program, on loopback ports that it picks. */
#include "tests/master/clients/mocks.h"

#include "master/clients/local.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define CLIENT QD_BINARY_DIR "/bin/client"

static qd_client_node node_at(const char *address)
{
    int port = (int)strtol(strchr(address, ':') + 1, NULL, 10);
    return (qd_client_node){"127.0.0.1", port, port};
}

static void use_script(const char *text)
{
    const char *script = scratch_file("client", text);
    assert_int_equal(chmod(script, 0700), 0);
    setenv(QD_CLIENT_PROGRAM_VARIABLE, script, 1);
}

static bool gather_local(void)
{
    options = (qd_client_pool_options){.device = "cpu", .threads = 1};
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
    assert_int_equal(pool.count, 1);
    assert_int_equal(pool.grid_size, 2);
    assert_contains(pool.members[0].device, "cpu");
    assert_true(pool.members[0].wants_token);
    assert_int_equal(status_code_at(&pool.members[0].address, &pool.token), 200);
    assert_int_equal(status_code_at(&pool.members[0].address, &(qd_token){"the-users-token"}), 401);
    assert_logged("2x2 on 1 local client; the size comes from the default");
    assert_not_logged(pool.token.text);

    qd_token first = pool.token;
    assert_ok(gather_local());
    assert_string_not_equal(pool.token.text, first.text);
    qd_client_pool_release(&pool);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void a_listed_client_needs_its_token(void **state)
{
    setenv(QD_CLIENT_PROGRAM_VARIABLE, CLIENT, 1);
    assert_ok(gather_local());
    qd_client_node node = node_at(pool.members[0].address.text);
    const qd_config listing = {.distribution = {.client_nodes = &node, .client_node_count = 1}};
    const qd_client_pool_options plain = {0};
    qd_client_pool other;
    assert_fails(qd_client_pool_gather(&other, &listing, &plain, NULL, &err), QD_FAILED,
                 "1 asking for a token");
    qd_client_pool_release(&other);
    setenv(QD_TOKEN_VARIABLE, "a-wrong-one", 1);
    assert_fails(qd_client_pool_gather(&other, &listing, &plain, NULL, &err), QD_FAILED,
                 "1 with another token");
    qd_client_pool_release(&other);
    setenv(QD_TOKEN_VARIABLE, pool.token.text, 1);
    assert_ok(qd_client_pool_gather(&other, &listing, &plain, NULL, &err));
    assert_string_equal(other.members[0].id, pool.members[0].id);
    assert_true(other.members[0].wants_token);
    qd_client_pool_release(&other);
}

/* The client is a script that notes its process id, and fails while a file "broken" is there. */
static void gather_watched(void)
{
    setenv("REAL_CLIENT", CLIENT, 1);
    use_script("#!/bin/sh\necho $$ > \"$0.pid\"\n"
               "test -e \"$0.broken\" && echo 'the GPU has fallen off' >&2 && exit 3\n"
               "exec \"$REAL_CLIENT\" \"$@\"\n");
    assert_ok(qd_path_remove(scratch("client.broken"), &err) && gather_local());
}

static pid_t watched_pid(void)
{
    pid_t pid = (pid_t)strtol(file_text(scratch("client.pid")), NULL, 10);
    check(pid > 1, "the script wrote no process id");
    return pid;
}

static void a_client_that_ends_is_noticed(void **state)
{
    gather_watched();
    char how[2048];
    assert_false(qd_client_pool_member_ended(&pool, 0, how, sizeof how));
    kill(watched_pid(), SIGTERM);
    await_true(qd_client_pool_member_ended(&pool, 0, how, sizeof how));
    assert_contains(how, "exited with status 0");
    assert_contains(how, "logs/client-0.log");
}

/* Whether a new member took the place of the newest. */
static bool lose_newest(void)
{
    int count = pool.count;
    qd_client_pool_lose(&pool, count - 1);
    refresh_until(!qd_client_pool_may_grow(&pool));
    return pool.count > count;
}

static void a_lost_client_is_killed_and_restarted_three_times_between_checkpoints(void **state)
{
    gather_watched();
    for (int restart = 1; restart <= 5; restart++) {
        pid_t old = watched_pid();
        kill(old, SIGSTOP);
        assert_true(lose_newest());
        assert_int_equal(kill(old, 0), -1);
        const qd_client_info *new = &pool.members[restart];
        assert_true(!new->lost &&new->wants_token);
        assert_int_equal(status_code_at(&new->address, &pool.token), 200);
        if (restart == 2)
            qd_client_pool_credit(&pool, restart);
        qd_client_pool_credit(&pool, 0); /* which is lost, and earns nothing */
    }
    assert_false(lose_newest());
    assert_logged("local client 0 is given up");
}

static void a_client_that_no_longer_starts_is_given_up_with_its_reason(void **state)
{
    gather_watched();
    scratch_file("client.broken", "");
    assert_false(lose_newest());
    assert_logged("again (3 of 3)");
    assert_logged("local client 0 exited with status 3 while starting");
    assert_logged("the GPU has fallen off");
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
        pool_test(an_empty_config_starts_a_guarded_client),
        pool_test(a_listed_client_needs_its_token),
        pool_test(a_client_that_ends_is_noticed),
        pool_test(a_lost_client_is_killed_and_restarted_three_times_between_checkpoints),
        pool_test(a_client_that_no_longer_starts_is_given_up_with_its_reason),
        pool_test(a_missing_device_is_reported_from_the_log),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
