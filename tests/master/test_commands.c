/* How the master finds its command, on its own and in the image. */
#include "tests/support/programs.h"

#include "master/launchers/shell.h"

#include <sys/stat.h>

static void cuda_device_may_come_before_the_command(void **state)
{
    const char *slurm = scratch_file("slurm.yml", "launcher: {type: slurm}");
    assert_contains(
        run_program(0, "master", ARGS("--cuda-device", "3", "train", "-f", slurm, "--dry-run")).out,
        "--device cuda:3");
    assert_contains(run_program(0, "master", ARGS("--cuda-device=2", "-f", slurm, "--dry-run")).out,
                    "--device cuda:2");
    assert_contains(run_program(2, "master", ARGS("--cuda-device", "x", "train")).err,
                    "--cuda-device: 'x'");
    assert_contains(run_program(2, "master", ARGS("--cuda-device")).err, "needs a value");

    run_master(0, "run", ARGS("--set", "trainer.n_iterations=1"));
    const char *run = scratch("run"), *found = scratch("found.txt");
    run_program(0, "master",
                ARGS("--cuda-device=63", "generate", "--mixture-source", run, "--output",
                     scratch("samples"), "--sample-size", "1"));
    const char *const *on_gpu[] = {
        ARGS("--cuda-device", "63", "score", run),
        ARGS("--cuda-device", "63", "ensemble-generator", "--generators", run, "-o", found)};
    for (size_t i = 0; i < QD_COUNT(on_gpu); i++) {
        program master = start_program("master", on_gpu[i]);
        assert_int_not_equal(await_exit(&master), 0);
        assert_contains(master.err, "cuda:63");
    }
}

static void the_images_master_discovers_clients_once_it_has_a_token(void **state)
{
    static const char *const cases[][2] = {
        {"QUADRILLE_TOKEN=t", "[True]"}, {"QUADRILLE_TOKEN=t DOCKER=False", "[False]"}, {"", "[]"}};
    const char *stub = scratch_file("quadrille-master", "#!/bin/sh\nprintf [%s] \"$DOCKER\"\n");
    assert_int_equal(chmod(stub, 0700), 0);
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        qd_bytes script = {0}, printed = {0};
        qd_shell_assign("stubs", scratch("."), &script);
        qd_shell_assign("entry", QD_SOURCE_DIR "/docker/entrypoint.sh", &script);
        qd_bytes_printf(&script, "PATH=$stubs:$PATH role=master %s \"$entry\"", cases[i][0]);
        assert_ok(qd_shell_run(&script, scratch("shell.log"), &printed, &err));
        assert_string_equal(printed.data, cases[i][1]);
        qd_bytes_release(&script);
        qd_bytes_release(&printed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(cuda_device_may_come_before_the_command, end_programs),
        cmocka_unit_test(the_images_master_discovers_clients_once_it_has_a_token),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
