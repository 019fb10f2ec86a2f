#include "kernels/conformance/memory_checks.h"

#include "kernels/conformance/cases.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Large enough that an upload takes several trips through a backend's staging memory. */
enum { WORDS = (5 << 18) + 3, FEW = 64 };

/* Two fresh runs of device memory, and what the first should hold. */
struct qd_workbench {
    qd_backend *backend;
    const qd_backend_ops *ops;
    qd_span memory, spare;
    uint32_t *want, *got;
};

/* Words of every kind, signalling NaNs too: these operations move bits, not numbers. */
static void make_pattern(uint32_t *words, size_t count, uint32_t seed)
{
    for (size_t i = 0; i < count; i++)
        words[i] = ((uint32_t)i + seed) * 2654435761U;
}

static bool same_words(const uint32_t *got, const uint32_t *want, size_t count, qd_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (got[i] != want[i])
            return qd_fail(err, "word %zu is 0x%08x, not 0x%08x", i, got[i], want[i]);
    return true;
}

static bool holds_wanted(qd_workbench *b, qd_span span, size_t count, qd_error *err)
{
    return b->ops->download(b->backend, b->got, span, count, err) &&
           same_words(b->got, b->want, count, err);
}

static bool renew_spare(qd_workbench *b, qd_error *err)
{
    b->ops->free(b->backend, b->spare.mem);
    b->spare.mem = b->ops->alloc(b->backend, WORDS, err);
    return b->spare.mem != NULL;
}

static bool memory_starts_as_zeros(qd_workbench *b, qd_error *err)
{
    make_pattern(b->got, WORDS, 1);
    b->ops->upload(b->backend, b->spare, b->got, WORDS);
    return renew_spare(b, err) && holds_wanted(b, b->spare, WORDS, err);
}

static bool shared_memory_has_the_contents(qd_workbench *b, qd_error *err)
{
    make_pattern(b->want, WORDS, 2);
    qd_span shared = {.mem = b->ops->share(b->backend, b->want, 4 * WORDS - 1, err)};
    bool ok = shared.mem && holds_wanted(b, shared, WORDS - 1, err);
    b->ops->free(b->backend, shared.mem);
    return ok;
}

static bool free_spares_queued_work(qd_workbench *b, qd_error *err)
{
    make_pattern(b->want, FEW, 3);
    b->ops->upload(b->backend, b->spare, b->want, FEW);
    b->ops->copy_each(b->backend, 1, &b->memory, &b->spare, FEW);
    b->ops->free(b->backend, NULL);
    return renew_spare(b, err) && holds_wanted(b, b->memory, FEW, err);
}

static bool uploads_land_in_order(qd_workbench *b, qd_error *err)
{
    static const size_t runs[][2] = {{1, WORDS - 2}, {5, 1}, {3, 7}, {WORDS - 9, 4}};
    for (uint32_t i = 0; i < QD_COUNT(runs); i++) {
        size_t offset = runs[i][0], count = runs[i][1];
        make_pattern(b->want + offset, count, 100 * i);
        memcpy(b->got, b->want + offset, 4 * count);
        b->ops->upload(b->backend, qd_span_at(b->memory, offset), b->got, count);
        memset(b->got, 0xEE, 4 * count);
    }
    return holds_wanted(b, b->memory, WORDS, err);
}

static bool download_takes_one_run(qd_workbench *b, qd_error *err)
{
    make_pattern(b->want, FEW, 4);
    b->ops->upload(b->backend, b->memory, b->want, FEW);
    memset(b->want, 0, 3 * sizeof *b->want);
    memset(b->want + 10, 0, (FEW - 10) * sizeof *b->want);
    return b->ops->download(b->backend, b->got + 3, qd_span_at(b->memory, 3), 7, err) &&
           same_words(b->got, b->want, FEW, err);
}

static bool finish_completes_writes(qd_workbench *b, qd_error *err)
{
    make_pattern(b->want, FEW, 5);
    b->ops->upload(b->backend, qd_span_at(b->memory, 1), b->want, FEW);
    return b->ops->finish(b->backend, err) &&
           b->ops->peek(b->backend, b->got, qd_span_at(b->memory, 1), FEW, err) &&
           same_words(b->got, b->want, FEW, err);
}

enum { COPIES = 300, COPY_PITCH = 268, COPY_TOTAL = COPIES * COPY_PITCH };

/* Every run starts at a multiple of four words, but for the shifts of the last one. */
static bool copy_runs(qd_workbench *b, size_t size, size_t dst_shift, size_t src_shift,
                      qd_error *err)
{
    qd_span dst[COPIES], src[COPIES];
    make_pattern(b->got, COPY_TOTAL, (uint32_t)(size + 2 * dst_shift + 4 * src_shift));
    b->ops->upload(b->backend, b->spare, b->got, COPY_TOTAL);
    for (size_t i = 0; i < COPIES; i++) {
        bool last = i == COPIES - 1;
        dst[i] = (qd_span){b->memory.mem, i * 7 % COPIES * COPY_PITCH + last * dst_shift, 99};
        src[i] = (qd_span){b->spare.mem, i / 2 * COPY_PITCH + last * src_shift, 77};
        memcpy(b->want + dst[i].offset, b->got + src[i].offset, size * sizeof *b->want);
    }
    b->ops->copy_each(b->backend, COPIES, dst, src, size);
    memset(src, 0, sizeof src);
    return holds_wanted(b, b->memory, COPY_TOTAL, err);
}

static bool copies_go_where_listed(qd_workbench *b, qd_error *err)
{
    return copy_runs(b, 260, 0, 0, err) && copy_runs(b, 261, 0, 0, err) &&
           copy_runs(b, 260, 1, 0, err) && copy_runs(b, 260, 0, 1, err);
}

/* Adds the square of spare[0] to memory[0], by way of spare[1]. */
static void add_square(void *context)
{
    qd_workbench *b = context;
    qd_span square = qd_span_at(b->spare, 1);
    b->ops->matmul(b->backend, 1, square, b->spare, b->spare, (qd_matmul_shape){1, 1, .k = 1});
    b->ops->activate(b->backend, 1, b->memory, square, (qd_bias_act){1, 1, .area = 1});
}

/* Replays add_square on 1 to `times` without waiting, and frees the graph while it is queued. */
static void add_squares(qd_workbench *b, int times)
{
    qd_recording *graph = NULL;
    for (int i = 1; i <= times; i++) {
        b->ops->upload(b->backend, b->spare, &(float){(float)i}, 1);
        b->ops->replay(b->backend, &graph, add_square, b);
    }
    b->ops->recording_free(b->backend, graph);
}

static bool total_is(qd_workbench *b, float total, qd_error *err)
{
    float got;
    return b->ops->download(b->backend, &got, b->memory, 1, err) &&
           (got == total || qd_fail(err, "the replays added up to %g, not %g", got, total));
}

static bool each_replay_runs_once(qd_workbench *b, qd_error *err)
{
    add_squares(b, 5);
    return total_is(b, 1 + 4 + 9 + 16 + 25, err);
}

static bool graphs_free_at_any_stage(qd_workbench *b, qd_error *err)
{
    for (int times = 0; times <= 3; times++)
        add_squares(b, times);
    return total_is(b, 1 + 5 + 14, err);
}

enum { DRIVER_ROUNDS = 40 };

typedef struct {
    qd_workbench *bench;
    atomic_bool done;
} driver;

static void *drive(void *context)
{
    driver *d = context;
    for (int round = 0; round < DRIVER_ROUNDS; round++)
        add_squares(d->bench, 3);
    atomic_store(&d->done, true);
    return NULL;
}

/* A new thread drives the backend and records graphs, while this one keeps looking at it. */
static bool disturbs_nothing(qd_workbench *b, bool (*look)(qd_workbench *, qd_error *),
                             qd_error *err)
{
    driver d = {.bench = b};
    pthread_t thread;
    if (pthread_create(&thread, NULL, drive, &d) != 0)
        return qd_fail(err, "cannot start a thread");
    bool ok;
    do {
        ok = look(b, err);
        usleep(100); /* locks need not be fair */
    } while (ok && !atomic_load(&d.done));
    pthread_join(thread, NULL);
    return ok && total_is(b, DRIVER_ROUNDS * 14, err);
}

static bool peek_finds_wanted(qd_workbench *b, qd_error *err)
{
    memset(b->got, 0, FEW * sizeof *b->got);
    return b->ops->peek(b->backend, b->got, qd_span_at(b->memory, FEW), FEW, err) &&
           same_words(b->got, b->want, FEW, err);
}

static bool peeks_disturb_nothing(qd_workbench *b, qd_error *err)
{
    make_pattern(b->want, FEW, 7);
    b->ops->upload(b->backend, qd_span_at(b->memory, FEW), b->want, FEW);
    return b->ops->finish(b->backend, err) && disturbs_nothing(b, peek_finds_wanted, err);
}

/* Other programs share the memory, so only a wrong unit or an unset number can be told. */
static bool room_is_plausible(qd_workbench *b, qd_error *err)
{
    size_t bytes = b->ops->available_bytes(b->backend);
    return (bytes >= (size_t)4 * WORDS && bytes < (size_t)1 << 48) ||
           qd_fail(err, "it reports %zu bytes", bytes);
}

static bool any_thread_may_ask_for_room(qd_workbench *b, qd_error *err)
{
    b->ops->free(b->backend, b->spare.mem); /* so there is at least that much */
    b->spare.mem = b->ops->alloc(b->backend, FEW, err);
    return b->spare.mem && disturbs_nothing(b, room_is_plausible, err);
}

enum { SIDE = 384, SQUARE = SIDE * SIDE, RESULTS = 4 * SQUARE };

/* A product and the three convolutions, each large enough to be shared between threads. */
static bool compute_with(qd_workbench *b, int threads, int callers, uint32_t *results,
                         qd_error *err)
{
    qd_backend *backend = b->backend;
    qd_span left = b->spare, right = qd_span_at(left, SQUARE), out = b->memory;
    qd_conv_shape w = {16, 16, 24, 24, 16, 12, 12, .kernel = 4, .stride = 2, .padding = 1};
    memset(results, 0, RESULTS * sizeof *results);
    b->ops->upload(backend, out, results, RESULTS);
    if (!b->ops->configure(backend, (qd_backend_settings){.threads = threads, .callers = callers},
                           err))
        return false;
    b->ops->matmul(backend, 1, out, left, right, (qd_matmul_shape){SIDE, SIDE, .k = SIDE});
    b->ops->conv(backend, 1, qd_span_at(out, SQUARE), left, right, w);
    b->ops->conv_dx(backend, 1, qd_span_at(out, 2 * SQUARE), left, right, w);
    b->ops->conv_dw(backend, 1, qd_span_at(out, 3 * SQUARE), left, right, w);
    return b->ops->download(backend, results, out, RESULTS, err);
}

/* The cases check the other setting, precision. */
static bool threads_change_no_result(qd_workbench *b, qd_error *err)
{
    qd_span zero_key = b->memory;
    b->ops->normal(b->backend, 1, b->spare, zero_key, 2 * SQUARE);
    return compute_with(b, 3, 1, b->want, err) && compute_with(b, 4, 2, b->got, err) &&
           same_words(b->got, b->want, RESULTS, err) && compute_with(b, 1, 1, b->got, err) &&
           same_words(b->got, b->want, RESULTS, err);
}

#define CHECK(op, function)                                                                        \
    {                                                                                              \
        .name = #op, .slot = QD_SLOT(op), .run = (function)                                        \
    }

const qd_memory_check qd_memory_checks[] = {
    CHECK(alloc, memory_starts_as_zeros),
    CHECK(share, shared_memory_has_the_contents),
    CHECK(upload, uploads_land_in_order),
    CHECK(download, download_takes_one_run),
    CHECK(finish, finish_completes_writes),
    CHECK(copy_each, copies_go_where_listed),
    CHECK(free, free_spares_queued_work),
    CHECK(replay, each_replay_runs_once),
    CHECK(recording_free, graphs_free_at_any_stage),
    CHECK(peek, peeks_disturb_nothing),
    CHECK(available_bytes, any_thread_may_ask_for_room),
    CHECK(configure, threads_change_no_result),
};

const size_t qd_memory_check_count = QD_COUNT(qd_memory_checks);

bool qd_memory_check_run(const qd_memory_check *check, qd_backend *backend, qd_error *err)
{
    qd_workbench b = {.backend = backend, .ops = backend->ops};
    bool ok = (b.want = qd_alloc(WORDS, sizeof *b.want, err)) &&
              (b.got = qd_alloc(WORDS, sizeof *b.got, err)) &&
              (b.memory.mem = b.ops->alloc(backend, WORDS, err)) && renew_spare(&b, err) &&
              check->run(&b, err);
    b.ops->free(backend, b.memory.mem);
    b.ops->free(backend, b.spare.mem);
    free(b.want);
    free(b.got);
    return ok;
}
