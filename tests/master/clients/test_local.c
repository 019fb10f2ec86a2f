/* The local launcher, with shell scripts for clients. Nothing connects to the ports they name. */
#include "tests/support/check.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"
#include "master/clients/local.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define ANNOUNCE "echo '" QD_LISTENING_PREFIX "127.0.0.1:4321'\n"
#define STAY "exec sleep 300\n"

static const qd_devices three_gpus = {3, {"cuda:0", "cuda:1", "cuda:2"}};
static qd_launch launch;
static qd_local_clients *local;
static qd_probe_results results;

static int start_afresh(void **state)
{
    static const qd_token token = {"fresh-token"};
    static int folders;
    launch = (qd_launch){
        .log_folder = scratch("logs $x %d", folders++),
        .token = &token,
        .devices = {1, {"cpu"}},
        .start_limit_ms = 120000,
        .stop_limit_ms = 120000,
    };
    return 0;
}

static int stop(void **state)
{
    qd_local_free(local);
    local = NULL;
    qd_probe_results_release(&results);
    return 0;
}

/* The script's log starts with its process id. */
static void write_client(const char *body)
{
    char text[1024];
    snprintf(text, sizeof text, "#!/bin/sh\necho $$ >&2\n%s", body);
    launch.program = scratch_file("a client; $x", text);
    assert_int_equal(chmod(launch.program, 0700), 0);
}

static bool start(void)
{
    local = qd_local_start(&launch, &results, &err);
    return local;
}

static const char *log_of(int index)
{
    qd_path path;
    assert_ok(qd_path_format(&path, &err, "%s/client-%d.log", launch.log_folder, index));
    return file_text(path.text);
}

static pid_t pid_of(int index)
{
    pid_t pid = (pid_t)strtol(log_of(index), NULL, 10);
    check(pid > 1, "client %d logged no process id", index);
    return pid;
}

static void assert_no_children(void)
{
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void the_client_program_is_beside_the_master(void **state)
{
    qd_path program;
    assert_ok(qd_local_program_beside(&program, "/a/bin/master", &err));
    assert_string_equal(program.text, "/a/bin/client");
    assert_ok(qd_local_program_beside(&program, "/usr/bin/quadrille-master", &err));
    assert_string_equal(program.text, "/usr/bin/quadrille-client");
    unsetenv(QD_CLIENT_PROGRAM_VARIABLE);
    assert_ok(qd_local_program(&program, &err));
    assert_contains(program.text, "/tests/client");
}

static void a_client_gets_its_settings_and_nothing_else(void **state)
{
    setenv(QD_TOKEN_VARIABLE, "the-users-token", 1);
    assert_int_equal(dup2(STDIN_FILENO, 57), 57);
    write_client("echo \"[$*] $(env | grep QUADRILLE_TOKEN) $(readlink /proc/$$/fd/0)\" >&2\n"
                 "test -e /proc/$$/fd/57 && echo leaked >&2\n" ANNOUNCE STAY);
    launch.threads = 3;
    assert_ok(start());
    close(57);
    assert_string_equal(strchr(log_of(0), '['), "[--listen 127.0.0.1:0 --device cpu --threads 3] "
                                                "QUADRILLE_TOKEN=fresh-token /dev/null\n");
    assert_string_equal(qd_probe_result_address(&results.at[0]).text, "127.0.0.1:4321");
    assert_int_equal(getpgid(pid_of(0)), pid_of(0));
}

static void several_clients_take_a_gpu_each(void **state)
{
    write_client("echo \"[$*]\" >&2\nprintf '" QD_LISTENING_PREFIX "'\n"
                 "echo \"127.0.0.1:600${4#cuda:}\"\n" STAY);
    launch.devices = three_gpus;
    assert_ok(start());
    assert_contains(log_of(2), "--device cuda:2]");
    assert_int_equal(results.count, 3);
    for (int i = 0; i < 3; i++)
        assert_int_equal(results.at[i].port, 6000 + i);
    stop(NULL);
    assert_no_children();
}

static void a_failed_start_quotes_the_log_and_ends_the_others(void **state)
{
    write_client("test $4 = cuda:1 && { seq 1 9 >&2; exit 1; }\n" ANNOUNCE STAY);
    launch.devices = three_gpus;
    assert_fails(start(), QD_FAILED, "local client 1 exited with status 1 while starting");
    assert_contains(err.message, "client-1.log, ends:\n5\n6\n7\n8\n9");
    assert_no_children();
}

static void an_earlier_runs_log_is_kept_but_not_quoted(void **state)
{
    write_client("echo earlier >&2\nexit 1\n");
    assert_fails(start(), QD_FAILED, "earlier");
    write_client("exit 2\n");
    assert_fails(start(), QD_FAILED, "status 2");
    assert_null(strstr(err.message, "earlier"));
    assert_contains(log_of(0), "earlier");
}

static void other_failures_to_start_are_explained(void **state)
{
    launch.program = scratch("absent");
    assert_fails(start(), QD_FAILED, "absent: No such file");
    write_client("echo hello\n" STAY);
    assert_fails(start(), QD_FAILED, "printed 'hello' instead of its address");
    write_client("exec yes $(seq -s '' 1 200)\n");
    assert_fails(start(), QD_FAILED, "instead of its address");
    write_client(STAY);
    launch.start_limit_ms = 50;
    assert_fails(start(), QD_FAILED, "did not start to listen in time");
    assert_no_children();
}

static void an_ended_client_is_noticed(void **state)
{
    write_client("echo last words >&2\n" ANNOUNCE STAY);
    assert_ok(start());
    char how[1024];
    assert_false(qd_local_ended(local, 0, how, sizeof how));
    kill(pid_of(0), SIGKILL);
    await_true(qd_local_ended(local, 0, how, sizeof how));
    assert_contains(how, "signal 9");
    assert_contains(how, "client-0.log");
    assert_contains(how, "last words");
    assert_true(qd_local_ended(local, 0, how, 8));
    assert_string_equal(how, "was end");
}

static void release_asks_first_even_a_stopped_client(void **state)
{
    write_client("trap 'echo tidied >&2; exit' TERM\n" ANNOUNCE "while :; do sleep 1; done\n");
    assert_ok(start());
    kill(pid_of(0), SIGSTOP);
    stop(NULL);
    assert_contains(log_of(0), "tidied");
    assert_no_children();
}

static void release_kills_a_client_that_stays(void **state)
{
    write_client("trap '' TERM\n" ANNOUNCE STAY);
    launch.stop_limit_ms = 50;
    assert_ok(start());
    stop(NULL);
    assert_no_children();
}

static void *start_and_leave(void *unused)
{
    start();
    return NULL;
}

static void clients_outlive_the_thread_that_asked_for_them(void **state)
{
    write_client("trap 'echo alive >&2; exit' TERM\n" ANNOUNCE "while :; do sleep 1; done\n");
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, start_and_leave, NULL), 0);
    pthread_join(thread, NULL);
    assert_ok(local);
    qd_sleep_ms(100); /* the kernel signals a thread's children after a join can return */
    stop(NULL);
    assert_contains(log_of(0), "alive");
}

static void clients_die_with_a_killed_master(void **state)
{
    write_client("trap '' TERM\n" ANNOUNCE STAY);
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0); /* so that the orphan is ours */
    pid_t master = fork();
    if (master == 0) {
        if (start())
            raise(SIGKILL);
        _exit(1);
    }
    int status = await_child(master);
    assert_true(WIFSIGNALED(status));
    status = await_child(pid_of(0));
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

/* Must come last: the flag stays set. */
static void an_interrupt_ends_the_start(void **state)
{
    qd_interrupt_catch();
    write_client("kill -INT $PPID\n" STAY);
    assert_fails(start(), QD_INTERRUPTED, "interrupted");
    assert_no_children();
}

#define local_test(test) cmocka_unit_test_setup_teardown(test, start_afresh, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_client_program_is_beside_the_master),
        local_test(a_client_gets_its_settings_and_nothing_else),
        local_test(several_clients_take_a_gpu_each),
        local_test(a_failed_start_quotes_the_log_and_ends_the_others),
        local_test(an_earlier_runs_log_is_kept_but_not_quoted),
        local_test(other_failures_to_start_are_explained),
        local_test(an_ended_client_is_noticed),
        local_test(release_asks_first_even_a_stopped_client),
        local_test(release_kills_a_client_that_stays),
        local_test(clients_outlive_the_thread_that_asked_for_them),
        local_test(clients_die_with_a_killed_master),
        local_test(an_interrupt_ends_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
