/* Choosing a device, with the test double as the plug-in. */
#include "tests/support/check.h"

#include "kernels/device/device.h"
#include "tests/cuda_double/double.h"

static char why[500];

static int use_double(void **state)
{
    unsetenv("QUADRILLE_DOUBLE_DEVICES");
    return setenv("QUADRILLE_CUDA_PLUGIN", CUDA_DOUBLE_PLUGIN, 1);
}

static qd_backend *open_device(const char *device)
{
    return qd_device_open(device, why, sizeof why, &err);
}

static void assert_opens(const char *device, const char *name, const char *reason)
{
    qd_backend *backend = open_device(device);
    assert_ok(backend);
    assert_contains(backend->name, name);
    assert_contains(why, reason);
    assert_int_equal(qd_device_is_gpu(backend), strstr(name, "cuda") != NULL);
    qd_device_close(backend);
}

static void assert_no_gpu(const char *reason)
{
    assert_int_equal(qd_device_count_gpus(), 0);
    assert_fails(open_device("cuda"), QD_FAILED, reason);
    assert_opens("auto", "cpu (", reason);
}

static void unknown_names_are_bad_input(void **state)
{
    const char *names[] = {"", "gpu", "CPU", "cuda:", "cuda:-1", "cuda:1x", "cuda0", "cuda:99999"};
    for (size_t i = 0; i < QD_COUNT(names); i++)
        assert_fails(open_device(names[i]), QD_BAD_INPUT, "expected auto, cpu, cuda or cuda:N");
}

static void devices_open_by_name(void **state)
{
    setenv("QUADRILLE_DOUBLE_DEVICES", "3", 1);
    assert_int_equal(qd_device_count_gpus(), 3);
    assert_opens("cpu", "cpu (", "as requested");
    assert_opens("auto", "cuda:0 (test double", "the first CUDA device");
    assert_opens("cuda:2", "cuda:2 (test double", "as requested");
    assert_fails(open_device("cuda:3"), QD_FAILED, "the last GPU here is cuda:2");
}

static void only_auto_falls_back(void **state)
{
    setenv("QUADRILLE_DOUBLE_DEVICES", "0", 1);
    assert_no_gpu("CUDA finds no GPU");
    setenv("QUADRILLE_CUDA_PLUGIN", scratch("absent.so"), 1);
    assert_no_gpu("absent.so");
    setenv("QUADRILLE_CUDA_PLUGIN", "libm.so.6", 1);
    assert_no_gpu("qd_cuda_plugin_entry");
}

static void stale_plugins_are_refused(void **state)
{
    setenv("QUADRILLE_CUDA_PLUGIN", QD_BINARY_DIR "/tests/cuda_double/libstale-version.so", 1);
    assert_no_gpu("another version");
    setenv("QUADRILLE_CUDA_PLUGIN", QD_BINARY_DIR "/tests/cuda_double/libstale-ops_size.so", 1);
    assert_no_gpu("another version");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(unknown_names_are_bad_input, use_double),
        cmocka_unit_test_setup(devices_open_by_name, use_double),
        cmocka_unit_test_setup(only_auto_falls_back, use_double),
        cmocka_unit_test_setup(stale_plugins_are_refused, use_double),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
