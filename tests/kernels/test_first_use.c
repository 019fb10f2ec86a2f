/* The check before a GPU's first use, with the test double as the GPU. */
#include "tests/support/runs.h"

#include "common/gpu/first_use.h"

#include <sys/stat.h>
#include <unistd.h>

#define CLIENT QD_BINARY_DIR "/bin/client"
#define CHECKING "checking cuda:0 against the reference"
#define REFUSED "cuda:0 failed its first-use check: "

static int use_double(void **state)
{
    static const char *const settings[] = {"QUADRILLE_DOUBLE_DEFECT", "QUADRILLE_DOUBLE_DEVICES",
                                           "QUADRILLE_DOUBLE_REPLACED", "LD_LIBRARY_PATH"};
    for (size_t i = 0; i < QD_COUNT(settings); i++)
        unsetenv(settings[i]);
    return isolate(state) || !qd_path_remove(scratch("cache/gpus"), &err) ||
           setenv("QUADRILLE_CUDA_PLUGIN", DOUBLE_PLUGIN, 1);
}

static int passes_remembered(void)
{
    qd_listing files;
    assert_ok(qd_listing_init(&files, scratch("cache/gpus"), &err));
    int count = files.count;
    qd_listing_release(&files);
    return count;
}

static program start_on(const char *device)
{
    return start_program("client", ARGS("--listen", "127.0.0.1:0", "--device", device));
}

/* What the client logged before it listened. */
static const char *log_of(program client)
{
    await_text(&client, client.out_path, "\n");
    return file_text(client.err_path);
}

static const char *refusal_of(const char *device)
{
    return run_program(1, "client", ARGS("--listen", "127.0.0.1:0", "--device", device)).err;
}

static void assert_trusted(void)
{
    const char *log = log_of(start_on("auto"));
    assert_contains(log, "device: cuda:0");
    assert_null(strstr(log, CHECKING));
}

static void clients_may_check_at_once_and_without_a_cache(void **state)
{
    program clients[3] = {start_on("auto"), start_on("cuda")};
    setenv("QUADRILLE_CACHE", scratch_file("not-a-folder", "x"), 1);
    clients[2] = start_on("auto");
    setenv("QUADRILLE_CACHE", scratch("cache"), 1);
    for (size_t i = 0; i < QD_COUNT(clients); i++)
        assert_contains(log_of(clients[i]), "device: cuda:0");
    assert_contains(log_of(clients[2]), CHECKING);
    assert_int_equal(passes_remembered(), 1);
    assert_trusted();
}

static void cuda_refuses_a_gpu_that_is_wrong_or_crashes(void **state)
{
    static const char *const defects[][2] = {{"products", REFUSED "replay: "},

                                             {"tf32", REFUSED "matmul in TF32: "},
                                             {"abort", REFUSED "it died (Aborted)"}};
    for (size_t i = 0; i < QD_COUNT(defects); i++) {
        setenv("QUADRILLE_DOUBLE_DEFECT", defects[i][0], 1);
        const char *log = refusal_of("cuda");
        assert_contains(log, defects[i][1]);
        assert_int_equal(passes_remembered(), 0);
    }
}

static void auto_takes_the_cpu_and_a_remote_master_sees_why(void **state)
{
    setenv("QUADRILLE_DOUBLE_DEFECT", "products", 1);
    program client = start_client(ARGS("--device", "auto"));
    assert_contains(log_of(client), "taking the CPU: " REFUSED "replay");
    program master = run_master(
        0, "remote", ARGS(TINY, SET(nodes_setting(&client, 1)), SET("trainer.n_iterations=1")));
    assert_contains(master.err, "), as its GPU failed the first-use check");
}

static void the_master_scores_only_on_a_checked_gpu(void **state)
{
    setenv("QUADRILLE_DOUBLE_DEFECT", "products", 1);
    const char *log = run_master(0, "scored",
                                 ARGS(TINY, SET("master.calculate_score=true"), "--device", "auto",
                                      SET("trainer.n_iterations=1")))
                          .err;
    assert_contains(log, "taking the CPU: " REFUSED);
    assert_null(strstr(log, "measuring generators on"));
    log =
        run_program(1, "master", ARGS("score", scratch("scored/ensemble"), "--device", "cuda")).err;
    assert_contains(log, REFUSED);
}

static void a_failed_self_test_takes_a_pass_back(void **state)
{
    qd_first_use_record(0, true);
    assert_int_equal(passes_remembered(), 1);
    setenv("QUADRILLE_DOUBLE_DEFECT", "products", 1);
    run_program(1, "client", ARGS("--self-test"));
    assert_int_equal(passes_remembered(), 0);
}

/* The device goes wrong after its pass, so it is refused exactly when it is checked again. */
static void a_change_of_any_part_checks_again(void **state)
{
    static const char *const parts[] = {"card", "driver", "runtime", "cublas", "cudnn"};
    setenv("QUADRILLE_DOUBLE_DEVICES", "2", 1);
    qd_first_use_record(0, true);
    setenv("QUADRILLE_DOUBLE_DEFECT", "products", 1);
    assert_trusted();
    assert_contains(refusal_of("cuda:1"), "cuda:1 failed its first-use check");
    for (size_t i = 0; i < QD_COUNT(parts); i++) {
        setenv("QUADRILLE_DOUBLE_REPLACED", parts[i], 1);
        assert_contains(refusal_of("cuda"), REFUSED);
    }
    unsetenv("QUADRILLE_DOUBLE_REPLACED");

    const char *copy = scratch("copy.so");
    assert_ok(qd_file_copy(DOUBLE_PLUGIN, copy, &err));
    setenv("QUADRILLE_CUDA_PLUGIN", copy, 1);
    assert_trusted();
    end_programs(state);
    FILE *file = fopen(copy, "a");
    check(file && fputc(0, file) == 0 && fclose(file) == 0, "cannot append to %s", copy);
    assert_contains(refusal_of("cuda"), REFUSED);
    setenv("QUADRILLE_CUDA_PLUGIN", DOUBLE_PLUGIN, 1);

    /* Another release of the driver, with the same version of its API. Any library will do. */
    assert_ok(qd_file_copy(QD_BINARY_DIR "/tests/cuda_double/libstale-version.so",
                           scratch_file("driver/libcuda.so.1.2", ""), &err));
    assert_int_equal(symlink("libcuda.so.1.2", scratch("driver/libcuda.so.1")), 0);
    setenv("LD_LIBRARY_PATH", scratch("driver"), 1);
    assert_contains(refusal_of("cuda"), REFUSED);
}

static void assert_devices(const char *device, int most, const char *client, const char *expected)
{
    qd_devices devices = qd_devices_for(device, most, client);
    char text[200] = "";
    for (int i = 0, used = 0; i < devices.count; i++)
        used += snprintf(text + used, sizeof text - used, "%s%s", i ? " " : "", devices.names[i]);
    assert_string_equal(text, expected);
}

static void auto_deals_work_only_to_gpus_that_pass(void **state)
{
    setenv("QUADRILLE_DOUBLE_DEVICES", "3", 1);
    setenv("QUADRILLE_DOUBLE_DEFECT", "products", 1);
    assert_devices("auto", 9, CLIENT, "cpu");
    assert_devices("auto", 9, NULL, "cuda:0 cuda:1 cuda:2");
    assert_devices("cuda", 2, CLIENT, "cuda:0 cuda:1");
    assert_devices("cuda:2", 9, CLIENT, "cuda:2");
    assert_devices("cpu", 9, CLIENT, "cpu");

    qd_first_use_record(2, true);
    assert_devices("auto", 9, CLIENT, "cuda:2");
    qd_first_use_record(0, true);
    assert_devices("auto", 9, CLIENT, "cuda:0 cuda:2");
    assert_devices("auto", 1, CLIENT, "auto");
    setenv("QUADRILLE_DOUBLE_DEVICES", "0", 1);
    assert_devices("auto", 9, CLIENT, "auto");
    assert_devices("cuda", 9, CLIENT, "cuda");
}

#define ON_AUTO TINY, "--device", "auto", SET("trainer.n_iterations=1")

static void the_master_says_which_gpus_it_leaves_out(void **state)
{
    setenv("QUADRILLE_DOUBLE_DEVICES", "2", 1);
    setenv("QUADRILLE_DOUBLE_DEFECT", "products", 1);
    const char *log = run_master(0, "none", ARGS(ON_AUTO)).err;
    assert_contains(log, "leaving out a GPU: " REFUSED "replay");
    assert_contains(log, "leaving out a GPU: cuda:1");
    assert_contains(log, "on 1 local client;");
    assert_contains(log, ": cpu (");

    qd_first_use_record(1, true);
    log = run_master(0, "second", ARGS(ON_AUTO)).err;
    assert_contains(log, "on 1 local client;");
    assert_contains(log, ": cuda:1 (test double");

    char data[PATH_MAX + 32];
    snprintf(data, sizeof data, "dataloader.path=%s", bar_images());
    const char *config = scratch_file("sweep.yml", "sweep: {seeds: [1, 2], parallel: 2}");
    log = run_program(
              0, "master",
              ARGS("sweep", "--config", config, "--out", scratch("sweep"), ON_AUTO, SET(data)))
              .err;
    assert_contains(log, "leaving out a GPU: " REFUSED);
    assert_null(strstr(log, " failed: "));
}

static void only_the_suites_own_word_is_a_pass(void **state)
{
    static const char *const clients[][2] = {{"echo 'ok      alloc'", "ok      alloc"},
                                             {"echo '3 passed, 10 failed'", "10 failed"},
                                             {"kill -ALRM $$", "not done in 100 s"}};
    char why[200], script[100];
    for (size_t i = 0; i < QD_COUNT(clients); i++) {
        snprintf(script, sizeof script, "#!/bin/sh\n%s\n", clients[i][0]);
        const char *client = scratch_file("mock-client", script);
        assert_int_equal(chmod(client, 0700), 0);
        assert_fails(qd_device_open_checked("cuda", client, why, sizeof why, &err), QD_FAILED,
                     clients[i][1]);
    }
    assert_fails(qd_device_open_checked("cuda", scratch("absent"), why, sizeof why, &err),
                 QD_FAILED, "absent does not run");
}

#define ON_DOUBLE(test) cmocka_unit_test_setup_teardown(test, use_double, end_programs)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_DOUBLE(clients_may_check_at_once_and_without_a_cache),
        ON_DOUBLE(cuda_refuses_a_gpu_that_is_wrong_or_crashes),
        ON_DOUBLE(auto_takes_the_cpu_and_a_remote_master_sees_why),
        ON_DOUBLE(the_master_scores_only_on_a_checked_gpu),
        ON_DOUBLE(a_failed_self_test_takes_a_pass_back),
        ON_DOUBLE(a_change_of_any_part_checks_again),
        ON_DOUBLE(auto_deals_work_only_to_gpus_that_pass),
        ON_DOUBLE(the_master_says_which_gpus_it_leaves_out),
        ON_DOUBLE(only_the_suites_own_word_is_a_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
