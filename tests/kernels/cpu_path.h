/* The body of each test program that runs the conformance suite on one set of element kernels.
 * They are separate programs so that ctest shows which of them this processor had to skip. */
#pragma once

#include "tests/support/check.h"

#include "kernels/conformance/suite.h"
#include "kernels/device/device.h"

static inline void cpu_path_conforms(void **state)
{
    qd_backend *cpu = *state;
    assert_contains(cpu->name, getenv("QUADRILLE_CPU"));
    assert_ok(qd_conformance_run(cpu, stdout, &err));
}

static inline int test_cpu_path(const char *name)
{
    char why[200];
    setenv("QUADRILLE_CPU", name, 1);
    qd_backend *cpu = qd_device_open("cpu", why, sizeof why, &err);
    if (!cpu) {
        bool lacking = err.code == QD_BAD_INPUT && strcmp(name, "portable") != 0;
        printf("%s: %s\n", lacking ? "SKIPPED" : "FAILED", err.message);
        return lacking ? EXIT_SKIPPED : 1;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(cpu_path_conforms, cpu)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    qd_device_close(cpu);
    return failures;
}
