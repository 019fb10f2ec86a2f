/* A seed must train as it did in release 0.1.0, and a run of that release must go on as it would
 * have. tests/reference/pin_release.sh made the fixtures; never remake them. */
#include "common/formats/safetensors.h"
#include "tests/support/runs.h"

#include <spawn.h>
#include <unistd.h>

/* Processors round differently, and a few steps of Adam magnify that. */
static const double TRAINED = 1e-3, DRAWN = 1e-6;
static const char *const cases[] = {"perceptron", "table", "layers"};

/* Works on a copy, from within its folder, since the configs' paths are relative. */
static int copy_fixtures(void **state)
{
    assert_int_equal(isolate(state), 0);
    /* Under the hinge loss a bias's gradient can cancel exactly, and Adam makes half a step of what
     * rounding leaves of it. So every processor gets the same instructions. */
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        setenv("QUADRILLE_CPU", "avx2", 1);
        setenv("DNNL_MAX_CPU_ISA", "AVX2", 1);
    }
#endif
    const char *fixtures = QD_SOURCE_DIR "/tests/fixtures";
    const char *const *command = ARGS("cp", "-R", fixtures, scratch("old"));
    pid_t copying = 0;
    assert_int_equal(posix_spawnp(&copying, "cp", NULL, NULL, (char **)command, environ), 0);
    return await_child(copying) || chdir(scratch("old/release-0.1.0"));
}

static const char *pinned(const char *name, const char *file)
{
    return scratch("old/release-0.1.0/%s/%s", name, file);
}

static const char *state_of(const char *run, int iteration)
{
    return scratch("%s/checkpoint/iteration-%d/state-0-0.safetensors", run, iteration);
}

/* Over every tensor of the expected file: weights, buffers, Adam's moments and the average. */
static double largest_difference(const char *path, const char *expected_path)
{
    qd_mapping contents[2];
    qd_tensors files[2];
    for (int i = 0; i < 2; i++)
        assert_ok(qd_file_map(&contents[i], i ? expected_path : path, &err) &&
                  qd_tensors_parse(&files[i], contents[i].data, contents[i].size, &err));
    double largest = 0;
    size_t compared = 0;
    for (const cJSON *entry = files[1].header->child; entry; entry = entry->next) {
        qd_tensor tensor;
        if (strcmp(entry->string, "__metadata__") == 0)
            continue;
        const char *want = qd_tensors_find(&files[1], entry->string, &tensor, &err);
        const char *got = want ? qd_tensors_need(&files[0], &tensor, &err) : NULL;
        assert_ok(got);
        for (size_t at = 0; at < qd_tensor_bytes(&tensor); at += sizeof(float), compared++) {
            float a = 0, b = 0;
            memcpy(&a, got + at, sizeof a);
            memcpy(&b, want + at, sizeof b);
            largest = isfinite(a - b) ? fmax(largest, fabsf(a - b)) : INFINITY;
        }
    }
    assert_true(compared > 100);
    for (int i = 0; i < 2; i++) {
        qd_tensors_release(&files[i]);
        qd_mapping_release(&contents[i]);
    }
    return largest;
}

/* `quantile` is what the release chose for a table. */
static void train(const char *name, const char *out, int iterations)
{
    const char *scaling =
        strcmp(name, "table") ? "dataloader.scaling=auto" : "dataloader.scaling=quantile";
    run_program(0, "master",
                ARGS("--config", scratch("old/release-0.1.0/%s.yml", name), "--device", "cpu",
                     "--out", scratch("%s", out), "--overwrite", SET(scaling),
                     SET(number_setting("trainer.n_iterations", iterations))));
}

static void a_seed_gives_the_same_first_weights(void **state)
{
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        train(cases[i], "first", 0);
        assert_near(largest_difference(state_of("first", 0), pinned(cases[i], "first.safetensors")),
                    0, DRAWN);
    }
}

static void a_seed_gives_the_same_batches_noise_and_dropout(void **state)
{
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        train(cases[i], "trained", 2);
        const char *expected = pinned(cases[i], "run/checkpoint/iteration-2/state-0-0.safetensors");
        assert_near(largest_difference(state_of("trained", 2), expected), 0, TRAINED);
    }
}

static void a_stored_run_gives_the_same_samples(void **state)
{
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        run_program(0, "master",
                    ARGS("generate", "--mixture-source", pinned(cases[i], "run"), "-o",
                         scratch("%s.csv", cases[i]), "--sample-size", "4", "--format", "csv"));
        char *got = (char *)file_text(scratch("%s.csv", cases[i]));
        char *want = (char *)file_text(pinned(cases[i], "samples.csv"));
        /* Numbers may differ by one in their last digit. */
        while (*want) {
            if (*want >= '0' && *want <= '9') {
                double unit = strcspn(want, ".") < strcspn(want, ",\n") ? 0.1001 : 1;
                double value = strtod(got, &got), expected = strtod(want, &want);
                assert_near(value, expected, unit);
            } else {
                assert_int_equal(*got++, *want++);
            }
        }
        assert_string_equal(got, "");
    }
}

static void a_stored_run_goes_on_with_its_optimizers_state(void **state)
{
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        char run[64];
        snprintf(run, sizeof run, "old/release-0.1.0/%s/run", cases[i]);
        program master = run_resume(0, run, ARGS(SET("trainer.n_iterations=3")));
        assert_contains(master.err, "from iteration 2");
        const char *expected = pinned(cases[i], "resumed.safetensors");
        assert_near(largest_difference(state_of(run, 3), expected), 0, TRAINED);
        assert_true(largest_difference(state_of(run, 2), expected) > 10 * TRAINED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_seed_gives_the_same_first_weights, end_programs),
        cmocka_unit_test_teardown(a_seed_gives_the_same_batches_noise_and_dropout, end_programs),
        cmocka_unit_test_teardown(a_stored_run_gives_the_same_samples, end_programs),
        cmocka_unit_test_teardown(a_stored_run_goes_on_with_its_optimizers_state, end_programs),
    };
    return cmocka_run_group_tests(tests, copy_fixtures, NULL);
}
