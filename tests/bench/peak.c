#include "tests/bench/peak.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Enough independent chains to fill two FMA units, or four of half the latency. */
enum { CHAINS = 12, ROUNDS = 1000000 };

static volatile float opaque = 0.5F;

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#define RETURN_PEAK(lanes)                                                                         \
    typedef float vector __attribute__((vector_size(4 * (lanes))));                                \
    vector chains[CHAINS], factor = (vector){0} + opaque;                                          \
    _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) chains[i] = factor + opaque;         \
    double start = thread_seconds();                                                               \
    for (int round = 0; round < ROUNDS; round++)                                                   \
        _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) chains[i] =                      \
            chains[i] * factor + factor;                                                           \
    _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) factor += chains[i];                 \
    volatile vector used = factor;                                                                 \
    (void)used;                                                                                    \
    return 2.0 * (lanes)*CHAINS * ROUNDS / (thread_seconds() - start)

#ifdef __x86_64__
__attribute__((target("avx512f"))) static double peak_avx512(void)
{
    RETURN_PEAK(16);
}

__attribute__((target("avx2,fma"))) static double peak_avx2(void)
{
    RETURN_PEAK(8);
}
#endif

double qd_peak_sample(void)
{
#ifdef __x86_64__
    const char *chosen = getenv("QUADRILLE_CPU");
    if (__builtin_cpu_supports("avx512f") && !(chosen && strcmp(chosen, "avx2") == 0))
        return peak_avx512();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return peak_avx2();
#endif
    RETURN_PEAK(4);
}
