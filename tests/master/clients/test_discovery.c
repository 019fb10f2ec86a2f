/* Discovery, inside a network namespace of its own, which has no way out. */
#include "tests/master/clients/mocks.h"

#include "common/base/interrupt.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#define SERVICE "tasks.clients.test"

static const char *hosts_file;

/* In place, so that a mount of the file sees the new text. */
static bool overwrite(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    fputs(text, file);
    return fclose(file) == 0;
}

static bool run_ip(const char *commands)
{
    FILE *ip = popen("PATH=$PATH:/usr/sbin:/sbin ip -batch -", "w");
    if (!ip)
        return false;
    fputs(commands, ip);
    return pclose(ip) == 0;
}

static bool enter_namespaces(void)
{
    char users[32], groups[32];
    snprintf(users, sizeof users, "0 %u 1", getuid());
    snprintf(groups, sizeof groups, "0 %u 1", getgid());
    hosts_file = scratch_file("hosts", "");
    const char *sources = scratch_file("nsswitch.conf", "hosts: files\n");
    setenv("RESOLV_MULTI", "on", 1);
    return unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS) == 0 &&
           overwrite("/proc/self/setgroups", "deny") && overwrite("/proc/self/uid_map", users) &&
           overwrite("/proc/self/gid_map", groups) &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount(hosts_file, "/etc/hosts", NULL, MS_BIND, NULL) == 0 &&
           mount(sources, "/etc/nsswitch.conf", NULL, MS_BIND, NULL) == 0 &&
           (!qd_is_folder("/run/nscd") || mount("none", "/run/nscd", "tmpfs", 0, NULL) == 0);
}

/* Like a Swarm task: a bridge that few clients are on, and an overlay that all are on. */
static bool make_networks(void)
{
    return run_ip("link set lo up\n"
                  "link add bridged type veth peer name overlaid\n"
                  "address add 10.1.0.1/29 dev bridged\n"
                  "address add 10.2.0.1/29 dev overlaid\n"
                  "address add 10.2.0.2/29 dev overlaid\n"
                  "address add 10.2.0.3/29 dev overlaid\n"
                  "address add 10.2.0.4/29 dev overlaid\n"
                  "link set bridged up\n"
                  "link set overlaid up\n");
}

static int listen_everywhere(void **state)
{
    mocks_listen("10.1.0.1:5000,10.2.0.1:5000,10.2.0.2:5000,10.2.0.3:5000,10.2.0.4:5000,"
                 "10.2.0.1:5002,127.0.0.1:5000,127.5.0.9:5000,127.5.200.9:5000,0.0.0.0:5100");
    return 0;
}

static void four_on_the_overlay(void)
{
    static const char *const hosts[] = {"10.2.0.1", "10.2.0.2", "10.2.0.3", "10.2.0.4"};
    for (int i = 0; i < 4; i++)
        mock_at(hosts[i], 5000);
}

static void docker_scans_own_subnets_and_counts_each_client_once(void **state)
{
    four_on_the_overlay();
    mock_at("10.1.0.1", 5000)->id = mocks.at[2].id;
    const mock *on_loopback = mock_at("127.0.0.1", 5000);
    config.distribution.client_nodes = &(qd_client_node){"127.0.0.1", 5000, 5002};
    config.distribution.client_node_count = 1;
    discover_at("", "", 5000, 5000);
    setenv("DOCKER", "True", 1);
    assert_ok(gather());
    assert_int_equal(pool.grid_size, 2);
    assert_string_equal(pool.members[0].address.text, "10.2.0.1:5000");
    assert_string_equal(pool.members[2].address.text, "10.2.0.3:5000");
    assert_int_equal(mocks.at[4].hellos, 1);
    assert_int_equal(on_loopback->hellos, 0);
    assert_logged("the size comes from the number of free clients");
    assert_not_logged("warning");
}

static void a_wide_own_subnet_is_refused(void **state)
{
    config.distribution.auto_discover = true;
    discover_at("", "", 5000, 5000);
    assert_true(run_ip("address add 172.16.0.1/15 dev bridged\n"));
    bool gathered = gather();
    assert_true(run_ip("address delete 172.16.0.1/15 dev bridged\n"));
    assert_fails(gathered, QD_BAD_INPUT, "172.16.0.0/15 is too wide");
    assert_contains(err.message, "general.distribution.discovery.subnet");
    assert_string_equal(mocks.heard, "");
}

static void a_machine_without_a_network_is_told_so(void **state)
{
    config.distribution.auto_discover = true;
    discover_at("", "", 5000, 5000);
    assert_true(run_ip("link set bridged down\nlink set overlaid down\n"));
    bool gathered = gather();
    assert_true(run_ip("link set bridged up\nlink set overlaid up\n"));
    assert_fails(gathered, QD_FAILED, "no IPv4 network but loopback");
}

static void every_port_of_a_subnet_is_asked(void **state)
{
    four_on_the_overlay();
    mock_at("10.2.0.1", 5002);
    discover_at("", "10.2.0.0/30", 5000, 5003);
    assert_fails(gather(), QD_FAILED, "(3 free): one cell for each makes no square");
    config.grid.topology = QD_RING;
    assert_ok(gather());
    assert_int_equal(pool.grid_size, 3);
    assert_string_equal(pool.members[1].address.text, "10.2.0.1:5002");
    assert_not_logged("unreachable");
}

static void a_name_gives_all_its_addresses(void **state)
{
    four_on_the_overlay();
    assert_true(overwrite(hosts_file, "10.2.0.4 " SERVICE "\n10.2.0.2 " SERVICE "\n"
                                      "10.1.0.1 " SERVICE "\n"));
    config.grid.size = 3;
    discover_at(SERVICE, "", 5000, 5003);
    assert_ok(gather());
    assert_int_equal(pool.count, 2);
    assert_string_equal(pool.members[0].address.text, "10.2.0.2:5000");
    assert_logged("warning: 10.1.0.1:5000-5003: unreachable");

    discover_at(SERVICE, "10.2.0.2/31", 5000, 5000);
    assert_ok(gather());
    assert_int_equal(pool.count, 3);
    assert_int_equal(mocks.at[1].hellos, 2);
}

static void an_unknown_name_is_reported(void **state)
{
    assert_true(overwrite(hosts_file, ""));
    discover_at(SERVICE, "", 5000, 5000);
    assert_fails(gather(), QD_FAILED, "cannot resolve '" SERVICE "'");
}

static int hellos_so_far(const mock *asked)
{
    pthread_mutex_lock(&mocks.lock);
    int hellos = asked->hellos;
    pthread_mutex_unlock(&mocks.lock);
    return hellos;
}

static void *publish_after_first_round(void *unused)
{
    /* A check cannot fail on this thread, but the test's own then will. */
    int64_t give_up_ms = qd_now_ms() + WAIT_LIMIT_MS;
    while (!hellos_so_far(&mocks.at[0]) && qd_now_ms() < give_up_ms)
        usleep(1000);
    overwrite(hosts_file, "10.2.0.1 " SERVICE "\n10.2.0.2 " SERVICE "\n"
                          "10.2.0.3 " SERVICE "\n10.2.0.4 " SERVICE "\n");
    return NULL;
}

static void expected_clients_are_waited_for(void **state)
{
    four_on_the_overlay();
    mocks.at[3].hellos_to_drop = 1;
    assert_true(overwrite(hosts_file, "10.2.0.1 " SERVICE "\n"));
    discover_at(SERVICE, "", 5000, 5000);
    config.distribution.discovery.expected_clients = 4;
    config.distribution.discovery.wait_seconds = 120;
    pthread_t publisher;
    assert_int_equal(pthread_create(&publisher, NULL, publish_after_first_round, NULL), 0);
    assert_ok(gather());
    pthread_join(publisher, NULL);
    assert_int_equal(pool.count, 4);
    assert_logged("1 of 4 are free");
}

static void the_wait_ends_with_the_clients_that_came(void **state)
{
    mock_at("10.2.0.1", 5000);
    discover_at("", "10.2.0.0/30", 5000, 5000);
    config.grid.size = 2;
    config.distribution.discovery.expected_clients = 2;
    config.distribution.discovery.wait_seconds = 1;
    assert_ok(gather());
    assert_int_equal(pool.count, 1);
    assert_logged("warning: only 1 of the 2 expected clients");
}

static void a_long_scan_stops_at_the_expected_number(void **state)
{
    mock_at("127.5.0.9", 5000);
    const mock *far = mock_at("127.5.200.9", 5000);
    discover_at("", "127.5.0.0/16", 5000, 5000);
    config.distribution.discovery.expected_clients = 1;
    assert_ok(gather());
    assert_string_equal(pool.members[0].address.text, "127.5.0.9:5000");
    assert_int_equal(far->hellos, 0);
    assert_logged("65534 probes");
}

static void hundreds_are_found_with_few_descriptors(void **state)
{
    mock_at("*", 5100);
    discover_at("", "127.3.0.0/23", 5100, 5100);
    config.grid.topology = QD_RING;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, before.rlim_max}), 0);
    bool gathered = gather();
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_ok(gathered);
    assert_int_equal(pool.count, 510);
    assert_string_equal(pool.members[509].address.text, "127.3.1.254:5100");
}

static void mixing_loopback_with_other_addresses_gets_a_warning(void **state)
{
    mock_at("127.0.0.1", 5000);
    mock_at("10.2.0.1", 5000);
    config.distribution.client_nodes =
        (qd_client_node[]){{"", 5000, 5000}, {"10.2.0.1", 5000, 5000}};
    config.distribution.client_node_count = 2;
    config.grid.size = 2;
    assert_ok(gather());
    assert_logged("warning: 127.0.0.1:5000 is a loopback address and 10.2.0.1:5000 is not");
}

/* Must come last: the flag stays set. */
static void an_interrupt_ends_the_wait(void **state)
{
    discover_at("", "10.2.0.0/30", 5000, 5000);
    config.distribution.discovery.expected_clients = 4;
    config.distribution.discovery.wait_seconds = 3600;
    qd_interrupt_catch();
    raise(SIGINT);
    assert_fails(gather(), QD_INTERRUPTED, "interrupted");
}

static void a_relay_is_not_sent_the_token(void **state)
{
    setenv(QD_TOKEN_VARIABLE, "secret", 1);
    mock *relay = mock_at("10.2.0.1", 5000), *real = mock_at("10.2.0.2", 5000);
    relay->token = real->token = "secret";
    relay->id = real->id;
    relay->relays_to = "10.2.0.2:5000";
    discover_at("", "10.2.0.0/30", 5000, 5000);
    assert_ok(gather());
    assert_int_equal(pool.count, 1);
    assert_string_equal(pool.members[0].address.text, "10.2.0.2:5000");
    assert_logged("10.2.0.1:5000: passes requests on");
    assert_null(strstr(mocks.heard, "secret"));
}

static void a_replacement_under_the_name_is_taken_in(void **state)
{
    mock_at("10.2.0.3", 5000);
    mock_at("10.2.0.4", 5000);
    config.grid.size = 2;
    assert_true(overwrite(hosts_file, "10.2.0.3 " SERVICE "\n"));
    discover_at(SERVICE, "", 5000, 5000);
    assert_ok(gather());
    assert_true(overwrite(hosts_file, "10.2.0.4 " SERVICE "\n"));
    qd_client_pool_lose(&pool, 0);
    refresh_until(pool.count == 2);
    assert_string_equal(pool.members[1].address.text, "10.2.0.4:5000");
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    if (!enter_namespaces()) {
        printf("skipped: cannot make network and mount namespaces: %s\n", strerror(errno));
        return EXIT_SKIPPED;
    }
    if (!make_networks()) {
        puts("skipped: cannot make veth interfaces, which needs `ip` from iproute2");
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        pool_test(docker_scans_own_subnets_and_counts_each_client_once),
        pool_test(a_wide_own_subnet_is_refused),
        pool_test(a_machine_without_a_network_is_told_so),
        pool_test(every_port_of_a_subnet_is_asked),
        pool_test(a_name_gives_all_its_addresses),
        pool_test(an_unknown_name_is_reported),
        pool_test(expected_clients_are_waited_for),
        pool_test(the_wait_ends_with_the_clients_that_came),
        pool_test(a_long_scan_stops_at_the_expected_number),
        pool_test(hundreds_are_found_with_few_descriptors),
        pool_test(mixing_loopback_with_other_addresses_gets_a_warning),
        pool_test(a_relay_is_not_sent_the_token),
        pool_test(a_replacement_under_the_name_is_taken_in),
        pool_test(an_interrupt_ends_the_wait),
    };
    return cmocka_run_group_tests(tests, listen_everywhere, mocks_stop);
}
