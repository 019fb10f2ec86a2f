/* The conformance suite on a real GPU, in both precisions. */
#include "tests/support/check.h"

#include "kernels/conformance/suite.h"
#include "kernels/device/device.h"

static qd_backend *open_gpu(void)
{
    char why[200];
    return qd_device_open("cuda", why, sizeof why, &err);
}

static void gpu_conforms(void **state)
{
    qd_backend *gpu = open_gpu();
    assert_ok(gpu);
    assert_null(strstr(gpu->name, "test double"));
    assert_ok(qd_conformance_run(gpu, stdout, &err));
    qd_device_close(gpu);
}

int main(void)
{
    unsetenv("QUADRILLE_CUDA_PLUGIN");
    if (qd_device_count_gpus() == 0) {
        const char *setting = getenv("QUADRILLE_REQUIRE_GPU");
        bool required = setting && strcmp(setting, "1") == 0;
        qd_device_close(open_gpu()); /* for the reason */
        printf("%s: %s\n", required ? "FAILED, as a GPU is required" : "SKIPPED", err.message);
        return required ? 1 : EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(gpu_conforms)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
