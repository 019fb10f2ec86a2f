#include "kernels/cpu/thread_pool.h"

#include "kernels/cpu/subnormals.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A thread with nothing to do polls, then offers its core to others, then sleeps. It stays
 * awake through the gaps in a training step, since Linux often wakes it on its caller's core. */
enum { POLLS = 64, YIELDING_NS = 2000000 };

/* Where a caller offers its tiles. Other threads read the function and the job only while they
 * hold a tile, which keeps the caller from leaving. */
typedef struct {
    /* The tiles not yet started: the first in the low half, the end in the high half. */
    _Atomic uint64_t open;
    atomic_int helped; /* how many tiles the spare threads have finished */
    atomic_int tiles;
    atomic_bool occupied;
    qd_tile_function *function;
    const void *job;
    char own_cache_line[96];
} offer;

typedef struct {
    pthread_cond_t changed;
    atomic_int sleepers;
} signal_point;

struct qd_thread_pool {
    offer *offers;
    pthread_t *threads;
    int offer_count, thread_count;
    int spares; /* thread_count, once all have started */
    atomic_int started;
    atomic_bool closing;
    pthread_mutex_t lock;
    signal_point work, progress;
};

static _Thread_local bool in_tile;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void await(qd_thread_pool *pool, signal_point *point, bool (*ready)(void *), void *subject)
{
    for (int poll = 0; poll < POLLS; poll++) {
        if (ready(subject))
            return;
#ifdef __x86_64__
        _mm_pause();
#endif
    }
    for (int64_t end_ns = now_ns() + YIELDING_NS; now_ns() < end_ns; sched_yield())
        if (ready(subject))
            return;
    pthread_mutex_lock(&pool->lock);
    point->sleepers++;
    while (!ready(subject))
        pthread_cond_wait(&point->changed, &pool->lock);
    point->sleepers--;
    pthread_mutex_unlock(&pool->lock);
}

static void announce(qd_thread_pool *pool, signal_point *point)
{
    if (!point->sleepers)
        return;
    /* Whoever holds the lock is between its last look and its sleep. */
    pthread_mutex_lock(&pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&point->changed);
}

static bool any_open(uint64_t open)
{
    return (uint32_t)open < open >> 32;
}

/* The caller works from the front and the others from the back, so that each tends to meet the
 * same data, still in its cache, in the next operation. -1 if no tile is left. */
static int claim(offer *o, bool from_front)
{
    uint64_t open = o->open;
    while (any_open(open))
        if (atomic_compare_exchange_weak(&o->open, &open,
                                         from_front ? open + 1 : open - (UINT64_C(1) << 32)))
            return (int)(from_front ? (uint32_t)open : (open >> 32) - 1);
    return -1;
}

static bool has_news(void *subject)
{
    qd_thread_pool *pool = subject;
    for (int i = 0; i < pool->offer_count; i++)
        if (any_open(pool->offers[i].open))
            return true;
    return pool->closing;
}

/* A run of few tiles always gets the same spare threads, whose caches hold its data. */
static bool is_wanted(const qd_thread_pool *pool, const offer *o, int number)
{
    int first = (int)(o - pool->offers) * pool->spares / pool->offer_count;
    return (number - first + pool->spares) % pool->spares < o->tiles - 1;
}

static void *serve(void *subject)
{
    WITHOUT_SUBNORMALS;
    qd_thread_pool *pool = subject;
    int number = pool->started++;
    in_tile = true;
    while (!pool->closing) {
        for (offer *o = pool->offers; o < pool->offers + pool->offer_count; o++) {
            for (int tile; is_wanted(pool, o, number) && (tile = claim(o, false)) >= 0;) {
                o->function(o->job, tile);
                o->helped++;
                announce(pool, &pool->progress);
            }
        }
        await(pool, &pool->work, has_news, pool);
    }
    return NULL;
}

qd_thread_pool *qd_thread_pool_new(int spares, int callers, qd_error *err)
{
    qd_thread_pool *pool = qd_alloc(1, sizeof *pool, err);
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work.changed, NULL);
    pthread_cond_init(&pool->progress.changed, NULL);
    pool->offers = qd_alloc(callers, sizeof *pool->offers, err);
    pool->offer_count = callers;
    pool->spares = spares;
    pool->threads = qd_alloc(spares, sizeof *pool->threads, err);
    bool ok = pool->offers && pool->threads;
    while (ok && pool->thread_count < spares) {
        int failure = pthread_create(&pool->threads[pool->thread_count], NULL, serve, pool);
        ok = !failure || qd_fail(err, "cannot start a compute thread: %s", strerror(failure));
        pool->thread_count += ok;
    }
    if (ok)
        return pool;
    qd_thread_pool_free(pool);
    return NULL;
}

void qd_thread_pool_free(qd_thread_pool *pool)
{
    if (!pool)
        return;
    pool->closing = true;
    announce(pool, &pool->work);
    for (int i = 0; pool->threads && i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->progress.changed);
    pthread_cond_destroy(&pool->work.changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool->threads);
    free(pool->offers);
    free(pool);
}

int qd_thread_pool_share(const qd_thread_pool *pool)
{
    return pool && !in_tile ? 1 + qd_tile_count(pool->thread_count, pool->offer_count) : 1;
}

static offer *occupy(qd_thread_pool *pool)
{
    for (int i = 0; i < pool->offer_count; i++)
        if (!pool->offers[i].occupied && !atomic_exchange(&pool->offers[i].occupied, true))
            return &pool->offers[i];
    return NULL;
}

typedef struct {
    offer *offer;
    int tiles;
} loan;

static bool is_repaid(void *subject)
{
    const loan *lent = subject;
    return lent->offer->helped == lent->tiles;
}

void qd_thread_pool_run(qd_thread_pool *pool, int tiles, qd_tile_function *function,
                        const void *job)
{
    WITHOUT_SUBNORMALS;
    offer *o = pool && tiles > 1 && !in_tile ? occupy(pool) : NULL;
    if (!o) {
        for (int tile = 0; tile < tiles; tile++)
            function(job, tile);
        return;
    }
    o->function = function;
    o->job = job;
    o->helped = 0;
    o->tiles = tiles;
    o->open = (uint64_t)tiles << 32;
    announce(pool, &pool->work);
    loan lent = {o, tiles};
    in_tile = true;
    for (int tile; (tile = claim(o, true)) >= 0; lent.tiles--)
        function(job, tile);
    in_tile = false;
    await(pool, &pool->progress, is_repaid, &lent);
    o->occupied = false;
}
