/* Many kills, many experiments and many clients. QUADRILLE_ENDURANCE=full gives the full counts. */
#include "common/base/clock.h"
#include "common/base/rng_keys.h"
#include "master/rundir/folder.h"
#include "tests/support/runs.h"

#include <signal.h>

static int count_of(int quick, int full)
{
    const char *wish = getenv("QUADRILLE_ENDURANCE");
    return wish && strcmp(wish, "full") == 0 ? full : quick;
}

enum { CLIENTS = 3 };

static program start_killable(const char *out, const program *clients, int period)
{
    return start_master(out, ARGS(TINY, SET("grid.size=3"), SET("trainer.n_iterations=24"),
                                  SET("trainer.params.score.enabled=true"),
                                  SET("trainer.params.score.period=8"),
                                  SET(number_setting("general.checkpoint_period", period)),
                                  SET(nodes_setting(clients, CLIENTS))));
}

static void expect_success(program master, int seed)
{
    int status = await_exit(&master);
    check(status == 0, "seed %d: status %d: %s", seed, status, master.err);
}

static void a_kill_at_any_moment_changes_nothing(void **state)
{
    program clients[CLIENTS] = {start_client(NULL), start_client(NULL), start_client(NULL)};
    int64_t span_ms = qd_now_ms();
    expect_success(start_killable("reference", clients, 0), -1);
    span_ms = qd_now_ms() - span_ms;

    /* A kill may fall outside training, so there are more until enough have fallen within. */
    int resumed = 0, healed = 0, kills = count_of(5, 50), enough = kills / 5, seed = 0;
    for (; seed < kills || QD_MIN(resumed, healed) < enough; seed++) {
        check(seed < 4 * kills, "%d kills: only %d resumed and %d healed", seed, resumed, healed);
        qd_key key = {(uint32_t)seed, 0};
        int victim = seed % 2 ? qd_draw_below(key, 0, CLIENTS) : -1;
        bool anytime = seed % 5 == 4; /* the others fall within training, which is a small part */
        int period = qd_draw_below(key, 1, 3) + !anytime;
        char milestone[64];
        snprintf(milestone, sizeof milestone, "checkpoint of iteration %d,",
                 period * (1 + qd_draw_below(key, 3, 6)));
        assert_ok(qd_path_remove(scratch("killed"), &err));
        program master = start_killable("killed", clients, period);
        if (!anytime)
            await_message(&master, milestone);
        qd_sleep_ms((int64_t)(qd_draw_unit(key, 2) * (double)span_ms / (anytime ? 1 : 12)));
        kill(victim < 0 ? master.pid : clients[victim].pid, SIGKILL);
        if (victim < 0) {
            await_exit(&master);
            master = qd_run_folder_holds_run(scratch("killed"))
                         ? start_resume("killed", NULL)
                         : start_killable("killed", clients, period);
        }
        expect_success(master, seed);
        const char *said = file_text(master.err_path);
        check(anytime || !strstr(said, "starts again"), "seed %d lost its checkpoint", seed);
        resumed += victim < 0 && strstr(said, "resuming");
        healed += victim >= 0 && strstr(said, "going on from");
        if (victim >= 0) {
            await_exit(&clients[victim]);
            clients[victim] = start_client(NULL);
        }
        check(same_networks("killed", "reference", 3), "seed %d gives other networks", seed);
        assert_same_history("killed", "reference");
        /* A master that is killed while it says goodbye leaves the clients to their leases. */
        for (int i = 0; i < CLIENTS; i++) {
            qd_reply reply = request(&clients[i], "DELETE", "/experiments", NULL, NULL);
            qd_bytes_release(&reply.body);
        }
    }
    print_message("%d kills: %d resumed from a checkpoint, %d healed\n", seed, resumed, healed);
}

typedef struct {
    long resident_kb;
    int descriptors, threads;
} holdings;

static int count_entries(pid_t pid, const char *folder)
{
    char path[64];
    qd_listing names;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, folder);
    assert_ok(qd_listing_init(&names, path, &err));
    int count = names.count;
    qd_listing_release(&names);
    return count;
}

/* The least of a few looks, since a connection that was just closed may linger. */
static holdings holdings_of(pid_t pid)
{
    char path[64], line[256];
    holdings held = {0, INT32_MAX, count_entries(pid, "task")};
    for (int look = 0; look < 20; look++, qd_sleep_ms(10))
        held.descriptors = QD_MIN(held.descriptors, count_entries(pid, "fd"));
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *file = fopen(path, "r");
    check(file, "cannot read %s", path);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "RssAnon:", 8) == 0)
            held.resident_kb = strtol(line + 8, NULL, 10);
    fclose(file);
    return held;
}

static void a_client_holds_no_more_after_many_experiments(void **state)
{
    /* Else what is freed would stay with each of the server's threads, and hide a leak. */
    setenv("GLIBC_TUNABLES",
           "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=4096",
           1);
    program clients[] = {start_client(NULL), start_client(NULL)};
    unsetenv("GLIBC_TUNABLES");
    int experiments = count_of(6, 200);
    holdings halfway = {0};
    for (int i = 1; i <= experiments; i++) {
        run_master(0, "again",
                   ARGS(TINY, SET("network.width=128"), SET("trainer.params.score.enabled=true"),
                        SET("trainer.params.score.period=3"),
                        SET(number_setting("general.seed", i)), SET(nodes_setting(clients, 2)),
                        "--overwrite"));
        if (i == experiments / 2)
            halfway = holdings_of(clients[0].pid);
    }
    holdings end = holdings_of(clients[0].pid);
    print_message("after %d and %d experiments: %ld and %ld kB, %d and %d descriptors\n",
                  experiments / 2, experiments, halfway.resident_kb, end.resident_kb,
                  halfway.descriptors, end.descriptors);
    assert_true(halfway.resident_kb > 0 && end.descriptors <= halfway.descriptors);
    assert_true(end.threads <= halfway.threads);
    /* One state of these networks is over 500 kB, and the rest is for threads' stacks as they are
     * first used. The sanitizers keep what is freed, and find leaks of any size at the exit. */
#ifndef __SANITIZE_ADDRESS__
    assert_in_range(end.resident_kb, 1, halfway.resident_kb + 1024);
#endif
    kill(clients[0].pid, SIGTERM);
    assert_int_equal(await_exit(&clients[0]), 0);
}

static void one_master_drives_a_client_for_each_cell(void **state)
{
    static program clients[144];
    int side = count_of(3, 12);
    const char *size = number_setting("grid.size", side);
    for (int i = 0; i < side * side; i++)
        clients[i] = start_client(NULL);
    program master = run_master(0, "spread",
                                ARGS(TINY, SET(size), SET("general.checkpoint_period=2"),
                                     SET(nodes_setting(clients, side * side))));
    check(!strstr(master.err, "warning: client"), "%s", master.err);
    for (int i = 0; i < side * side; i++)
        assert_contains(file_text(clients[i].err_path), "hosting 1 of");
    run_master(0, "together", ARGS(TINY, SET(size)));
    assert_true(same_networks("spread", "together", side));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_kill_at_any_moment_changes_nothing, end_programs),
        cmocka_unit_test_teardown(a_client_holds_no_more_after_many_experiments, end_programs),
        cmocka_unit_test_teardown(one_master_drives_a_client_for_each_cell, end_programs),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, isolate, NULL);
}
