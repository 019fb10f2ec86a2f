/* The widest vector of floats in the instruction set that a file is compiled for. */
#pragma once

#include <stdint.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))

/* For unrolled loops. Sanitizers would keep their vectors in memory, which makes every test that
 * trains many times slower, and they would take minutes to compile. */
#define UNCHECKED __attribute__((noinline, no_sanitize("address", "undefined")))

/* ZIP lists the lanes that interleave two vectors, starting from lane `at` of each. */
#define ZIP_2(at) (at), (at) + LANES, (at) + 1, (at) + 1 + LANES
#if defined(__AVX512F__)
enum { LANES = 16, REGISTERS = 32 };
#define ZIP(at) ZIP_2(at), ZIP_2((at) + 2), ZIP_2((at) + 4), ZIP_2((at) + 6)
#elif defined(__AVX2__)
enum { LANES = 8, REGISTERS = 16 };
#define ZIP(at) ZIP_2(at), ZIP_2((at) + 2)
#elif defined(__x86_64__)
enum { LANES = 4, REGISTERS = 16 };
#define ZIP ZIP_2
#else
enum { LANES = 4, REGISTERS = 32 };
#define ZIP ZIP_2
#endif

typedef float vector __attribute__((vector_size(4 * LANES)));
typedef int32_t lane_numbers __attribute__((vector_size(4 * LANES)));

#ifdef __clang__
#define SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (lane_numbers){lanes})
#endif

#if defined(__AVX2__) && !defined(__AVX512F__)
INLINE __m256i lanes_below(int count)
{
    return (__m256i)((lane_numbers){0, 1, 2, 3, 4, 5, 6, 7} < count);
}
#endif

/* The first `count` lanes, or all if there are fewer; the rest are zeros. count is positive. */
INLINE vector load(const float *from, int count)
{
    vector v = {0};
    if (count >= LANES) {
        memcpy(&v, from, sizeof v);
        return v;
    }
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(__AVX2__)
    return _mm256_maskload_ps(from, lanes_below(count));
#else
    return (vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0};
#endif
}

/* For a vector that several products use, each of which GCC would otherwise let load it anew. */
INLINE vector load_once(const float *from)
{
    vector v = load(from, LANES);
#ifdef __AVX2__
    __asm__("" : "+v"(v));
#endif
    return v;
}

INLINE void store(float *to, vector v, int count)
{
    if (count >= LANES) {
        memcpy(to, &v, sizeof v);
        return;
    }
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), v);
#elif defined(__AVX2__)
    _mm256_maskstore_ps(to, lanes_below(count), v);
#else
    to[0] = v[0];
    if (count > 1)
        to[1] = v[1];
    if (count > 2)
        to[2] = v[2];
#endif
}

/* Each round of interleaving moves one bit of the row's number into the lane's. */
INLINE void transpose_square(vector rows[LANES])
{
#pragma GCC unroll 4
    for (int round = 1; round < LANES; round *= 2) {
        vector zipped[LANES];
#pragma GCC unroll 8
        for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = SHUFFLE(rows[i], rows[i + LANES / 2], ZIP(0));
            zipped[2 * i + 1] = SHUFFLE(rows[i], rows[i + LANES / 2], ZIP(LANES / 2));
        }
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++)
            rows[i] = zipped[i];
    }
}
