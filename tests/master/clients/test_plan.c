/* The choice of source and the grid check, which touch no network. */
#include "tests/support/check.h"

#include "master/clients/plan.h"

static qd_config config;
static qd_grid_plan plan;
static qd_probe_results found;
static qd_client_node nodes[4];

static int start_afresh(void **state)
{
    config = (qd_config){.distribution.client_nodes = nodes};
    qd_grid_plan_release(&plan);
    qd_probe_results_release(&found);
    return 0;
}

static void list(const char *host, int first_port, int last_port)
{
    qd_client_node *node = &nodes[config.distribution.client_node_count++];
    *node = (qd_client_node){.first_port = first_port, .last_port = last_port};
    snprintf(node->address, sizeof node->address, "%s", host);
}

static void find(int count, qd_probe_status seen)
{
    for (int i = 0; i < count; i++)
        assert_ok(qd_probe_results_add(&found, &(qd_probe_result){.seen = seen}, &err));
}

static bool make(bool local, bool in_docker)
{
    qd_grid_plan_release(&plan);
    return qd_grid_plan_make(&plan, &config, local, in_docker, &err);
}

static bool settle(void)
{
    assert_ok(make(false, false));
    return qd_grid_plan_settle(&plan, &found, &err);
}

static void assert_plan(bool local, bool in_docker, qd_client_source source, int grid_size)
{
    assert_ok(make(local, in_docker));
    assert_int_equal(plan.source, source);
    assert_int_equal(plan.grid_size, grid_size);
}

static void an_empty_config_gives_four_local_cells(void **state)
{
    assert_plan(false, false, QD_FROM_LOCAL, 2);
    assert_int_equal(qd_grid_plan_cell_count(&plan), 4);
    config.grid.topology = QD_RING;
    assert_plan(false, false, QD_FROM_LOCAL, 4);
    assert_int_equal(qd_grid_plan_cell_count(&plan), 4);
    config.grid.size = 7;
    assert_plan(false, false, QD_FROM_LOCAL, 7);
    assert_string_equal(plan.size_origin, "grid.size");
}

static void the_cores_size_only_a_local_grid_that_nothing_else_does(void **state)
{
    config.grid.local_cells = 16;
    assert_plan(false, false, QD_FROM_LOCAL, 4);
    assert_contains(plan.size_origin, "cores");
    config.launcher.type = QD_LAUNCHER_SLURM;
    assert_plan(false, false, QD_FROM_LAUNCHER, 2);
    list("a", 5000, 5008);
    assert_plan(true, false, QD_FROM_LOCAL, 3);
}

static void local_overrides_docker_which_overrides_the_list(void **state)
{
    list("a", 5000, 5008);
    assert_plan(false, false, QD_FROM_LIST, 0);
    assert_plan(false, true, QD_FROM_DISCOVERY, 0);
    assert_int_equal(plan.listed.count, 0);
    assert_plan(true, true, QD_FROM_LOCAL, 3);
    assert_contains(plan.size_origin, "client_nodes");
}

static void each_discovery_key_turns_it_on(void **state)
{
    list("a", 5000, 5002);
    config.distribution.auto_discover = true;
    assert_plan(false, false, QD_FROM_DISCOVERY, 0);
    config.distribution.auto_discover = false;
    *config.distribution.discovery.name = 'n';
    assert_plan(false, false, QD_FROM_DISCOVERY, 0);
    *config.distribution.discovery.name = '\0';
    snprintf(config.distribution.discovery.subnet, 32, "10.0.0.0/16");
    assert_plan(false, false, QD_FROM_DISCOVERY, 0);
    assert_plan(true, false, QD_FROM_LOCAL, 2);
    config.distribution.discovery.expected_clients = 16;
    assert_plan(true, false, QD_FROM_LOCAL, 4);
}

static void an_address_listed_twice_counts_once(void **state)
{
    list("", 5000, 5001);
    list("localhost", 5001, 5002);
    list("Node", 5000, 5000);
    list("node", 5000, 5000);
    assert_ok(make(false, false));
    static const char *const expected[] = {"127.0.0.1:5000", "127.0.0.1:5001", "localhost:5002",
                                           "Node:5000"};
    assert_int_equal(plan.listed.count, 4);
    for (int i = 0; i < 4; i++)
        assert_string_equal(qd_probe_result_address(&plan.listed.at[i]).text, expected[i]);
}

static void a_list_that_makes_no_grid_is_bad_input(void **state)
{
    list("a", 5000, 5002);
    assert_fails(make(false, false), QD_BAD_INPUT, "client_nodes gives 3 clients");
    assert_contains(err.message, "1 more (2x2) or 2 fewer (1x1)");
    assert_contains(err.message, "--set grid.size=2");
    assert_fails(make(true, false), QD_BAD_INPUT, "3 clients");
    config.grid.topology = QD_RING;
    assert_plan(true, false, QD_FROM_LOCAL, 3);
    list("b", 1, QD_MAX_CELLS);
    assert_fails(make(false, false), QD_BAD_INPUT, "at most 4096 cells, which is 3 fewer");
    list("c", 1, 65535);
    assert_fails(make(false, false), QD_BAD_INPUT, "more than 16384 addresses");
}

static void bad_addresses_and_subnets_are_bad_input(void **state)
{
    list("a/b?c", 5000, 5000);
    assert_fails(make(false, false), QD_BAD_INPUT, "client_nodes: 'a/b?c' is not a host");
    snprintf(config.distribution.discovery.subnet, 32, "10.0.0.0/15");
    assert_fails(make(false, false), QD_BAD_INPUT, "discovery.subnet: 10.0.0.0/15 is too wide");
    snprintf(config.distribution.discovery.subnet, 32, "10.0/24");
    assert_fails(make(false, false), QD_BAD_INPUT, "is not a subnet");
    snprintf(config.distribution.discovery.subnet, 32, "10.0.0.0/24");
    config.distribution.discovery.expected_clients = 5;
    assert_fails(make(false, false), QD_BAD_INPUT, "expected_clients gives 5 clients");
}

static void a_listed_grid_does_not_shrink(void **state)
{
    list("a", 5000, 5003);
    find(1, QD_PROBED_FREE);
    find(2, QD_PROBED_UNREACHABLE);
    find(1, QD_PROBED_BUSY);
    assert_fails(settle(), QD_FAILED, "(1 free, 2 unreachable, 1 busy)");
    assert_contains(err.message, "--set grid.size=2, or train on this machine with --local");
    config.grid.topology = QD_RING;
    assert_fails(settle(), QD_FAILED, "--set grid.size=4");
    config.grid.size = 4;
    assert_ok(settle());
    assert_int_equal(plan.grid_size, 4);
}

static void aliases_can_leave_a_list_short_of_a_square(void **state)
{
    list("a", 5000, 5003);
    find(3, QD_PROBED_FREE);
    find(1, QD_PROBED_ALIAS);
    assert_fails(settle(), QD_FAILED, "(3 free, 1 reached twice): one cell for each");
}

static void discovery_takes_the_free_clients_if_they_are_square(void **state)
{
    config.distribution.auto_discover = true;
    find(2, QD_PROBED_BUSY);
    assert_fails(settle(), QD_FAILED, "no client can be used");
    find(7, QD_PROBED_FREE);
    assert_fails(settle(), QD_FAILED, "2 more (3x3) or 3 fewer (2x2)");
    assert_contains(err.message, "--local");
    find(2, QD_PROBED_FREE);
    assert_ok(settle());
    assert_int_equal(plan.grid_size, 3);
    find(65 * 65 - 9, QD_PROBED_FREE);
    assert_fails(settle(), QD_FAILED, "--set grid.size=64");
}

static void a_given_size_still_needs_one_client(void **state)
{
    config.grid.size = 3;
    list("a", 5000, 5000);
    find(1, QD_PROBED_WRONG_TOKEN);
    assert_fails(settle(), QD_FAILED, "(0 free, 1 with another token): no client can be used");
}

#define plan_test(test) cmocka_unit_test_setup(test, start_afresh)

int main(void)
{
    const struct CMUnitTest tests[] = {
        plan_test(an_empty_config_gives_four_local_cells),
        plan_test(the_cores_size_only_a_local_grid_that_nothing_else_does),
        plan_test(local_overrides_docker_which_overrides_the_list),
        plan_test(each_discovery_key_turns_it_on),
        plan_test(an_address_listed_twice_counts_once),
        plan_test(a_list_that_makes_no_grid_is_bad_input),
        plan_test(bad_addresses_and_subnets_are_bad_input),
        plan_test(a_listed_grid_does_not_shrink),
        plan_test(aliases_can_leave_a_list_short_of_a_square),
        plan_test(discovery_takes_the_free_clients_if_they_are_square),
        plan_test(a_given_size_still_needs_one_client),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
