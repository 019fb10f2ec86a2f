/* The CUDA backend's sources on the test double. None of this is a result from a GPU. */
#include "tests/support/check.h"

#include "kernels/conformance/cases.h"
#include "kernels/conformance/suite.h"
#include "kernels/device/device.h"
#include "tests/cuda_double/double.h"

#include <pthread.h>
#include <unistd.h>

enum { WORDS = 1 << 16 };

static qd_backend *backend;
static qd_span memory;

static bool open_double(const char *device)
{
    char why[200];
    backend = qd_device_open(device, why, sizeof why, &err);
    memory.mem = backend ? backend->ops->alloc(backend, WORDS, &err) : NULL;
    return memory.mem != NULL;
}

static int close_double(void **state)
{
    if (backend)
        backend->ops->free(backend, memory.mem);
    qd_device_close(backend);
    cuda_double_counts counts = cuda_double_count();
    assert_int_equal(counts.objects, 0);
    assert_int_equal(counts.rejections, 0);
    assert_int_equal(counts.intrusions, 0);
    return 0;
}

/* On the second device, since a thread has the first without asking. */
static int with_room(void **state)
{
    unsetenv("QUADRILLE_DOUBLE_MEMORY");
    return !open_double("cuda:1");
}

static int with_8_mb(void **state)
{
    setenv("QUADRILLE_DOUBLE_MEMORY", "8000000", 1);
    return !open_double("cuda:1");
}

static float value_at(size_t offset)
{
    float value;
    assert_ok(backend->ops->download(backend, &value, qd_span_at(memory, offset), 1, &err));
    return value;
}

static void set_value(size_t offset, float value)
{
    backend->ops->upload(backend, qd_span_at(memory, offset), &value, 1);
}

static void conforms(void **state)
{
    assert_contains(backend->name, "test double");
    assert_ok(qd_conformance_run(backend, stdout, &err));
}

/* Word 8 is the product of words 0 and 4, and word 13, unaligned, is the same by convolution. */
static void multiply_twice(void *context)
{
    (void)context;
    qd_span factor = qd_span_at(memory, 4);
    backend->ops->matmul(backend, 1, qd_span_at(memory, 8), memory, factor,
                         (qd_matmul_shape){1, 1, .k = 1});
    backend->ops->conv(backend, 1, qd_span_at(memory, 13), memory, factor,
                       (qd_conv_shape){1, 1, 1, 1, 1, 1, 1, .kernel = 1, .stride = 1});
}

static void tf32_is_the_default_and_can_be_turned_off(void **state)
{
    const float fine = 1 + 0x1p-15F;
    set_value(0, fine);
    set_value(4, 1);
    for (int turn = 0; turn < 3; turn++) {
        bool strict = turn == 1;
        if (turn > 0)
            assert_ok(backend->ops->configure(backend, (qd_backend_settings){1, 1, strict}, &err));
        multiply_twice(NULL);
        assert_near(value_at(8), strict ? fine : 1, 0);
        assert_near(value_at(13), strict ? fine : 1, 0);
    }
}

static long launches_of(qd_case item, int members)
{
    long before = cuda_double_count().launches;
    item.members = members;
    assert_ok(qd_case_run(&item, backend, true, &err));
    return cuda_double_count().launches - before;
}

static long launches_to_copy(int members)
{
    qd_span dst[200], src[200];
    for (int i = 0; i < members; i++) {
        dst[i] = qd_span_at(memory, 1 + i);
        src[i] = memory;
    }
    long before = cuda_double_count().launches;
    backend->ops->copy_each(backend, members, dst, src, 1);
    return cuda_double_count().launches - before;
}

static void launches_do_not_grow_with_members(void **state)
{
    int compared = 0;
    for (size_t i = 0; i < qd_case_count; i++) {
        if (qd_cases[i].members || strncmp(qd_cases[i].op->name, "conv", 4) == 0)
            continue;
        check(launches_of(qd_cases[i], 9) == launches_of(qd_cases[i], 1),
              "%s launches more for a larger group", qd_cases[i].op->name);
        compared++;
    }
    assert_true(compared > 50);
    assert_int_equal(launches_to_copy(200), 1);
}

static void a_step_is_one_graph_launch_and_never_waits(void **state)
{
    qd_recording *graph = NULL;
    set_value(4, 2);
    backend->ops->replay(backend, &graph, multiply_twice, NULL);
    cuda_double_counts before = cuda_double_count();
    for (int step = 1; step <= 100; step++) {
        set_value(0, (float)step);
        backend->ops->replay(backend, &graph, multiply_twice, NULL);
    }
    cuda_double_counts after = cuda_double_count();
    assert_int_equal(after.graph_launches - before.graph_launches, 100);
    assert_int_equal(after.launches - before.launches, 100); /* the uploads */
    assert_int_equal(after.waits, before.waits);
    assert_near(value_at(13), 200, 0);
    backend->ops->recording_free(backend, graph);
}

static void a_graph_survives_a_larger_workspace(void **state)
{
    qd_recording *graph = NULL;
    for (int step = 0; step < 2; step++)
        backend->ops->replay(backend, &graph, multiply_twice, NULL);
    backend->ops->conv(backend, 1, qd_span_at(memory, WORDS / 2), memory, memory,
                       (qd_conv_shape){1, 1, 100, 100, 1, 100, 100, .kernel = 1, .stride = 1});
    set_value(0, 3);
    set_value(4, 5);
    backend->ops->replay(backend, &graph, multiply_twice, NULL);
    assert_near(value_at(13), 15, 0);
    backend->ops->recording_free(backend, graph);
}

typedef struct {
    pthread_t thread;
    int calls;
    float value;
    bool succeeded;
} peeker;

static void *peek_at_word_20(void *context)
{
    peeker *p = context;
    qd_error ignored;
    p->succeeded = backend->ops->peek(backend, &p->value, qd_span_at(memory, 20), 1, &ignored);
    return NULL;
}

/* The second call is the recorded one, which lingers so that the peek arrives inside it. */
static void start_peek_while_recording(void *context)
{
    peeker *p = context;
    if (++p->calls == 2) {
        assert_int_equal(pthread_create(&p->thread, NULL, peek_at_word_20, p), 0);
        usleep(50000);
    }
    multiply_twice(NULL);
}

static void a_peek_avoids_recordings_and_the_queue(void **state)
{
    peeker p = {0};
    qd_recording *graph = NULL;
    set_value(20, 7);
    assert_ok(backend->ops->finish(backend, &err));
    for (int step = 0; step < 2; step++)
        backend->ops->replay(backend, &graph, start_peek_while_recording, &p);
    assert_int_equal(p.calls, 2);
    pthread_join(p.thread, NULL);
    assert_true(p.succeeded);
    assert_near(p.value, 7, 0);
    assert_int_equal(cuda_double_count().intrusions, 0);
    assert_true(cuda_double_count().pending > 0);
    backend->ops->recording_free(backend, graph);
}

static void available_bytes_can_be_had(void **state)
{
    size_t before = backend->ops->available_bytes(backend);
    assert_in_range(before, 1000000, 2000000); /* beside 5 MiB of workspaces */
    qd_mem *all = backend->ops->alloc(backend, before / 4, &err);
    assert_ok(all);
    assert_in_range(backend->ops->available_bytes(backend), 0, 3);
    multiply_twice(NULL); /* finds room for its workspace */
    assert_ok(backend->ops->finish(backend, &err));
    assert_fails(backend->ops->alloc(backend, 300000, &err), QD_FAILED, "out of memory");
    backend->ops->free(backend, all);
}

enum { SAMPLES = 3000001, SAMPLE_SIZE = 3 };

static void assert_last_sample_is_white(qd_mem *data)
{
    qd_batch_pick pick = {.first = SAMPLES - 1};
    uint32_t first_word;
    backend->ops->upload(backend, memory, &pick, QD_WORDS(pick));
    backend->ops->load_batch(backend, 1, qd_span_at(memory, 100),
                             (qd_samples){data, QD_SAMPLE_BYTES, SAMPLES, SAMPLE_SIZE, 1}, memory,
                             2);
    assert_near(value_at(102), 1, 1e-6);
    assert_near(value_at(103), -1, 1e-6);
    assert_ok(backend->ops->peek(backend, &first_word, (qd_span){data}, 1, &err));
    assert_int_equal(first_word, 0);
}

static void large_data_stays_on_the_host(void **state)
{
    static uint8_t bytes[SAMPLES * SAMPLE_SIZE];
    bytes[sizeof bytes - 1] = 255;
    size_t room = backend->ops->available_bytes(backend);
    long objects = cuda_double_count().objects;
    /* The second finds the pages locked, and so takes a copy. */
    qd_mem *in_place = backend->ops->share(backend, bytes, sizeof bytes, &err);
    qd_mem *copied = backend->ops->share(backend, bytes, sizeof bytes, &err);
    assert_ok(in_place && copied);
    assert_int_equal(backend->ops->available_bytes(backend), room);
    assert_last_sample_is_white(in_place);
    bytes[sizeof bytes - 1] = 0;
    assert_last_sample_is_white(copied);
    backend->ops->free(backend, in_place);
    backend->ops->free(backend, copied);
    assert_int_equal(cuda_double_count().objects, objects);

    assert_fails(backend->ops->share(backend, bytes, (size_t)1 << 50, &err), QD_FAILED,
                 "cannot be locked in this machine's memory either");
    qd_mem *small = backend->ops->share(backend, bytes, 400000, &err);
    assert_int_equal(backend->ops->available_bytes(backend), room - 400000);
    backend->ops->free(backend, small);
}

static void only_a_failed_operation_lasts(void **state)
{
    assert_fails(backend->ops->alloc(backend, (size_t)1 << 40, &err), QD_FAILED,
                 "cannot allocate 4398046.5 MB: out of memory");
    assert_ok(backend->ops->finish(backend, &err));
    cuda_double_fail_call(2); /* the first selects the device */
    multiply_twice(NULL);
    for (int asked = 0; asked < 2; asked++)
        assert_fails(backend->ops->finish(backend, &err), QD_FAILED,
                     "cuda:1 failed to multiply matrices");
}

static void a_convolution_does_without_a_workspace_that_is_too_large(void **state)
{
    enum { SIDE = 600, LAST = SIDE * SIDE - 1 };
    qd_span y = {.mem = backend->ops->alloc(backend, LAST + 1, &err)};
    assert_ok(y.mem);
    set_value(SIDE - 1, 3);
    backend->ops->conv(backend, 1, y, memory, memory,
                       (qd_conv_shape){SIDE, 1, 1, 1, SIDE, 1, 1, .kernel = 1, .stride = 1});
    float last;
    assert_ok(backend->ops->download(backend, &last, qd_span_at(y, LAST), 1, &err));
    assert_near(last, 9, 0);
    backend->ops->free(backend, y.mem);
}

static void a_shape_that_cudnn_refuses_takes_its_other_algorithms(void **state)
{
    const qd_conv_shape padded = {1, 1, 1, 1, 1, 3, 3, .kernel = 1, .stride = 1, .padding = 1};
    qd_span filter = qd_span_at(memory, 4), y = qd_span_at(memory, 8);
    set_value(0, 2);
    set_value(4, 3);
    backend->ops->conv(backend, 1, y, memory, filter, padded);
    backend->ops->conv_dx(backend, 1, qd_span_at(memory, 20), y, filter, padded);
    backend->ops->conv_dw(backend, 1, qd_span_at(memory, 24), y, memory, padded);
    assert_near(value_at(8 + 4), 6, 0);
    assert_near(value_at(20), 18, 0);
    assert_near(value_at(24), 12, 0);
}

static void start_next_run(void)
{
    backend->ops->free(backend, memory.mem);
    memory.mem = backend->ops->alloc(backend, WORDS, &err);
    assert_ok(memory.mem);
}

/* The failure strikes each call in turn, those that start cuDNN among them. */
static void a_failed_run_leaves_nothing_for_the_next(void **state)
{
    size_t room = backend->ops->available_bytes(backend);
    long n = 0;
    for (bool failed = true; failed;) {
        close_double(NULL);
        assert_ok(open_double("cuda:1"));
        cuda_double_fail_call(++n);
        multiply_twice(NULL);
        cuda_double_fail_call(0);
        failed = !backend->ops->finish(backend, &err);
        start_next_run();
        assert_int_equal(backend->ops->available_bytes(backend), room);
        set_value(0, 3);
        set_value(4, 5);
        multiply_twice(NULL);
        assert_near(value_at(13), 15, 0);
    }
    assert_true(n > 20);
}

/* Whichever call fails, the result is right or an error says why not, and nothing leaks. */
static void any_call_may_fail(void **state)
{
    int reported = 0, survived = 0;
    for (long n = 1, left = 0; left == 0; n++) {
        float results[6] = {0};
        qd_recording *graph = NULL;
        err.code = QD_OK;
        cuda_double_fail_call(n);
        bool ok = open_double("cuda:0");
        if (ok) {
            set_value(4, 2);
            for (int step = 1; step <= 3; step++) {
                set_value(0, (float)step);
                backend->ops->replay(backend, &graph, multiply_twice, NULL);
            }
            ok = backend->ops->download(backend, results, qd_span_at(memory, 8), 6, &err);
            backend->ops->recording_free(backend, graph);
        }
        left = cuda_double_fail_call(0);
        check(ok ? results[0] == 6 && results[5] == 6 : err.code == QD_FAILED,
              "a failure of call %ld went unnoticed", n);
        reported += !ok;
        survived += ok && left == 0;
        close_double(NULL);
    }
    assert_true(reported > 30);
    assert_true(survived >= 3); /* failures to record, at least, cost only speed */
}

#define ON(set_up, test) cmocka_unit_test_setup_teardown(test, set_up, close_double)

int main(void)
{
    setenv("QUADRILLE_CUDA_PLUGIN", CUDA_DOUBLE_PLUGIN, 1);
    setenv("QUADRILLE_DOUBLE_DEVICES", "2", 1);
    const struct CMUnitTest tests[] = {
        ON(with_8_mb, available_bytes_can_be_had),
        ON(with_8_mb, large_data_stays_on_the_host),
        ON(with_room, conforms),
        ON(with_room, tf32_is_the_default_and_can_be_turned_off),
        ON(with_room, launches_do_not_grow_with_members),
        ON(with_room, a_step_is_one_graph_launch_and_never_waits),
        ON(with_room, a_graph_survives_a_larger_workspace),
        ON(with_room, a_peek_avoids_recordings_and_the_queue),
        ON(with_room, only_a_failed_operation_lasts),
        ON(with_8_mb, a_convolution_does_without_a_workspace_that_is_too_large),
        ON(with_room, a_shape_that_cudnn_refuses_takes_its_other_algorithms),
        ON(with_room, a_failed_run_leaves_nothing_for_the_next),
        cmocka_unit_test(any_call_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
