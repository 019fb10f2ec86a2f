/* Gathering, against mocks on loopback ports that this program owns. */
#include "tests/master/clients/mocks.h"

#include "master/clients/local.h"
#include "master/clients/probe.h"

#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PORTS = 5 };

static int ports[PORTS];
static qd_client_node nodes[PORTS + 1];

static int listen_on_loopback(void **state)
{
    mocks_listen("127.0.0.1:0,127.0.0.1:0,127.0.0.1:0,127.0.0.1:0,127.0.0.1:0");
    struct mg_server_port bound[PORTS];
    assert_int_equal(mg_get_server_ports(mocks.server, PORTS, bound), PORTS);
    for (int i = 0; i < PORTS; i++)
        ports[i] = bound[i].port;
    return 0;
}

static void list_port(int port)
{
    nodes[config.distribution.client_node_count++] = (qd_client_node){"127.0.0.1", port, port};
    config.distribution.client_nodes = nodes;
}

static void list_mocks(int count)
{
    for (int i = 0; i < count; i++)
        list_port(mock_at("127.0.0.1", ports[i])->port);
}

/* "127.0.0.1:PORT" and then `rest`, until the next call. */
static const char *at_port(int port, const char *rest)
{
    static char text[256];
    snprintf(text, sizeof text, "127.0.0.1:%d%s", port, rest);
    return text;
}

/* A socket that holds a port, and refuses connections until it listens. */
static int hold_port(int *port)
{
    int held = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    check(held >= 0 && bind(held, (struct sockaddr *)&address, size) == 0 &&
              getsockname(held, (struct sockaddr *)&address, &size) == 0,
          "cannot bind a port");
    *port = ntohs(address.sin_port);
    return held;
}

static void four_clients_make_two_by_two_in_listed_order(void **state)
{
    list_mocks(4);
    assert_ok(gather());
    assert_int_equal(pool.grid_size, 2);
    assert_int_equal(pool.count, 4);
    for (int i = 0; i < 4; i++) {
        assert_string_equal(pool.members[i].address.text, at_port(ports[i], ""));
        assert_string_equal(pool.members[i].device, "mock");
        assert_int_equal(pool.members[i].id[31], '1' + i);
    }
    char how[64];
    assert_false(pool.local);
    assert_false(qd_client_pool_member_ended(&pool, 0, how, sizeof how));
    assert_logged("2x2 on 4 clients; the size comes from general.distribution.client_nodes");
    assert_not_logged("warning");
}

static void no_more_clients_are_taken_than_cells(void **state)
{
    list_mocks(5);
    config.grid.size = 2;
    mocks.at[0].busy = true;
    assert_ok(gather());
    assert_int_equal(pool.count, 4);
    assert_string_equal(pool.members[0].address.text, at_port(ports[1], ""));
    assert_logged("warning: 127.0.0.1:");
    config.grid.size = 1;
    assert_ok(gather());
    assert_int_equal(pool.count, 1);
    assert_logged("no cell to host: 3");
}

static void each_unusable_client_is_named(void **state)
{
    int closed = 0, held = hold_port(&closed);
    list_mocks(3);
    list_port(closed);
    mocks.at[0].busy = true;
    mocks.at[1].foreign = true;
    mocks.at[2].protocol = 99;
    assert_fails(gather(), QD_FAILED, "0 free, 1 unreachable, 1 not Quadrille, 1 of another");
    assert_logged(at_port(ports[0], ": busy"));
    assert_logged(at_port(ports[1], ": not a Quadrille client (HTTP status 404)"));
    assert_logged(at_port(ports[2], ": speaks protocol 99 (version 7.7.7), and this master "));
    assert_logged(at_port(closed, ": unreachable ("));
    close(held);
}

static void a_client_that_is_still_starting_is_asked_again(void **state)
{
    list_mocks(4);
    mocks.at[2].hellos_to_drop = 1;
    assert_ok(gather());
    assert_int_equal(pool.count, 4);
    assert_int_equal(mocks.at[0].hellos, 1);
}

static void one_client_at_two_addresses_counts_once(void **state)
{
    list_mocks(3);
    config.grid.topology = QD_RING;
    mocks.at[2].id = mocks.at[0].id;
    assert_ok(gather());
    assert_int_equal(pool.grid_size, 2);
    assert_logged(at_port(ports[2], ": the same client as"));
}

static void the_token_is_proved_and_never_sent(void **state)
{
    list_mocks(3);
    config.grid.size = 2;
    mocks.at[0].token = "open-sesame";
    mocks.at[1].token = "something-else";
    options.token_file = scratch_file("token", "open-sesame\n");
    assert_ok(gather());
    assert_int_equal(pool.count, 2);
    assert_true(pool.members[0].wants_token);
    assert_false(pool.members[1].wants_token);
    assert_string_equal(pool.token.text, "open-sesame");
    assert_logged(at_port(ports[1], ": holds a different token"));
    assert_not_logged("open-sesame");
    assert_null(strstr(mocks.heard, "open-sesame"));

    options.token_file = NULL;
    assert_ok(gather());
    assert_logged(at_port(ports[0], ": needs a token"));
}

static void every_probe_has_its_own_nonce(void **state)
{
    list_mocks(4);
    assert_ok(gather());
    assert_ok(gather());
    int nonces = 0;
    for (const char *at = mocks.heard; (at = strstr(at, "nonce=")); nonces++) {
        at += strlen("nonce=");
        assert_int_equal(strspn(at, "0123456789abcdef"), 32);
        assert_null(memmem(at + 1, strlen(at + 1), at, 32));
    }
    assert_int_equal(nonces, 8);
}

static void bad_input_is_found_before_any_contact(void **state)
{
    list_mocks(3);
    assert_fails(qd_client_pool_check(&config, &options, &err), QD_BAD_INPUT, "3 clients");
    assert_fails(gather(), QD_BAD_INPUT, "3 clients");
    config.grid.size = 2;
    assert_ok(qd_client_pool_check(&config, &options, &err));
    options.token_file = scratch("missing");
    assert_fails(qd_client_pool_check(&config, &options, &err), QD_BAD_INPUT, "missing");
    options = (qd_client_pool_options){.device = "tpu"};
    assert_fails(gather(), QD_BAD_INPUT, "tpu");
    assert_string_equal(mocks.heard, "");
}

static void local_only_options_get_a_warning(void **state)
{
    list_mocks(1);
    options.threads = 2;
    assert_ok(gather());
    assert_logged("warning: --device and --threads only apply");
}

static void a_silent_server_times_out(void **state)
{
    int port = 0, held = hold_port(&port);
    assert_int_equal(listen(held, 1), 0);
    qd_probe_result silent = qd_probe_result_at("127.0.0.1", port);
    assert_ok(
        qd_probe(&(qd_probe_results){.at = &silent, .count = 1}, &(qd_probe_options){0}, 50, &err));
    assert_int_equal(silent.seen, QD_PROBED_UNREACHABLE);
    assert_contains(silent.detail, "no answer");
    close(held);
}

static void discovery_replaces_the_list(void **state)
{
    list_mocks(4);
    discover_at("", "127.0.0.1/32", ports[3], ports[3]);
    assert_ok(gather());
    assert_int_equal(pool.grid_size, 1);
    assert_string_equal(pool.members[0].address.text, at_port(ports[3], ""));
    assert_int_equal(mocks.at[0].hellos, 0);
    assert_logged("client_nodes is not used");
}

/* The local client is a script that gives the address of a mock. */
static const mock *launch_mock(int port)
{
    char text[512];
    snprintf(text, sizeof text, "#!/bin/sh\necho " QD_LISTENING_PREFIX "%s\nexec sleep 300\n",
             at_port(port, ""));
    const char *script = scratch_file("client", text);
    assert_int_equal(chmod(script, 0700), 0);
    setenv(QD_CLIENT_PROGRAM_VARIABLE, script, 1);
    options.device = "cpu";
    return mock_at("127.0.0.1", port);
}

static void local_keeps_the_listed_size_and_contacts_none_of_them(void **state)
{
    list_mocks(3);
    const mock *launched = launch_mock(ports[4]);
    config.grid.topology = QD_RING;
    options.local = true;
    assert_ok(gather());
    assert_logged("ring of 3 on 1 local client; the size comes from general.distribution.client");
    options.local = false;
    config.launcher.type = QD_LAUNCHER_LOCAL;
    assert_ok(gather());
    assert_true(pool.local);
    assert_int_equal(launched->hellos, 2);
    assert_int_equal(mocks.at[0].hellos, 0);
}

static void a_local_client_of_another_version_is_refused(void **state)
{
    launch_mock(ports[0]);
    mocks.at[0].protocol = 99;
    assert_fails(gather(), QD_FAILED, "local client 0 cannot be used");
    assert_contains(err.message, "speaks protocol 99");
}

static void a_lost_client_returns_and_a_restarted_one_is_new(void **state)
{
    list_mocks(4);
    options.run = "0123456789abcdef0123456789abcdef";
    assert_ok(gather());
    assert_contains(mocks.heard, "&run=0123456789abcdef0123456789abcdef");
    pthread_mutex_lock(&mocks.lock);
    mocks.at[2].id = 77;
    mocks.at[3].busy = true;
    pthread_mutex_unlock(&mocks.lock);
    for (int i = 1; i < 4; i++)
        qd_client_pool_lose(&pool, i);
    refresh_until(pool.count == 5);
    assert_false(pool.members[1].lost);
    assert_true(pool.members[2].lost);
    assert_true(pool.members[3].lost);
    assert_false(pool.members[4].lost);
    assert_string_equal(pool.members[4].address.text, at_port(ports[2], ""));
    assert_true(qd_client_pool_may_grow(&pool));
}

static void a_spare_is_taken_only_after_a_loss(void **state)
{
    list_mocks(3);
    config.grid.size = 1;
    assert_ok(gather());
    assert_int_equal(pool.count, 1);
    pthread_mutex_lock(&mocks.lock);
    mocks.at[0].busy = true;
    pthread_mutex_unlock(&mocks.lock);
    qd_client_pool_lose(&pool, 0);
    refresh_until(pool.count > 1);
    assert_int_equal(pool.count, 2);
    assert_string_equal(pool.members[1].address.text, at_port(ports[1], ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        pool_test(four_clients_make_two_by_two_in_listed_order),
        pool_test(no_more_clients_are_taken_than_cells),
        pool_test(each_unusable_client_is_named),
        pool_test(a_client_that_is_still_starting_is_asked_again),
        pool_test(one_client_at_two_addresses_counts_once),
        pool_test(the_token_is_proved_and_never_sent),
        pool_test(every_probe_has_its_own_nonce),
        pool_test(bad_input_is_found_before_any_contact),
        pool_test(local_only_options_get_a_warning),
        pool_test(a_lost_client_returns_and_a_restarted_one_is_new),
        pool_test(a_spare_is_taken_only_after_a_loss),
        pool_test(a_silent_server_times_out),
        pool_test(discovery_replaces_the_list),
        pool_test(local_keeps_the_listed_size_and_contacts_none_of_them),
        pool_test(a_local_client_of_another_version_is_refused),
    };
    return cmocka_run_group_tests(tests, listen_on_loopback, mocks_stop);
}
