/* Counter-based randomness, shared by host and device code. A value is a pure function of a key
 * and an index, so results never depend on which thread or client draws them, or in what order. */
#pragma once

#include <stdint.h>

#ifdef __CUDACC__
#define QD_SHARED static __host__ __device__ __forceinline__
#else
#define QD_SHARED static inline __attribute__((always_inline))
#endif

typedef struct {
    uint32_t low, high;
} qd_key;

typedef struct {
    uint32_t word[4];
} qd_block;

/* Philox4x32-10 (Salmon et al., 2011) of the counter (c0, c1, c2, c3). */
QD_SHARED qd_block qd_philox(qd_key key, uint32_t c0, uint32_t c1, uint32_t c2, uint32_t c3)
{
    for (int round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)0xD2511F53U * c0;
        uint64_t second = (uint64_t)0xCD9E8D57U * c2;
        c0 = (uint32_t)(second >> 32) ^ c1 ^ key.low;
        c1 = (uint32_t)second;
        c2 = (uint32_t)(first >> 32) ^ c3 ^ key.high;
        c3 = (uint32_t)first;
        key.low += 0x9E3779B9U;
        key.high += 0xBB67AE85U;
    }
    qd_block block = {{c0, c1, c2, c3}};
    return block;
}

/* An independent key for each (a, b, c). The last counter word keeps keys apart from draws. */
QD_SHARED qd_key qd_key_derive(qd_key key, uint32_t a, uint32_t b, uint32_t c)
{
    qd_block block = qd_philox(key, a, b, c, 1);
    qd_key derived = {block.word[0], block.word[1]};
    return derived;
}

/* Uniform in (0, 1), and exact in a float. */
QD_SHARED float qd_unit(uint32_t word)
{
    return ((float)(int32_t)(word >> 9) + 0.5F) * (1.0F / 8388608.0F);
}

/* Where `index` lands in the key's shuffle of [0, count); index < count <= 2^31.
 * A Feistel network over the next even number of bits, repeated until the result is in range. */
QD_SHARED uint32_t qd_shuffled(qd_key key, uint32_t index, uint32_t count)
{
    int half = 1;
    while (half < 16 && (1U << (2 * half)) < count)
        half++;
    uint32_t mask = (1U << half) - 1;
    do {
        uint32_t left = index >> half, right = index & mask;
        for (uint32_t round = 0; round < 8; round++) {
            uint32_t mixed = (right ^ key.low) * 0x85EBCA6BU + round * 0x9E3779B9U;
            mixed = (mixed ^ (mixed >> 15) ^ key.high) * 0xC2B2AE35U;
            mixed = left ^ ((mixed >> 16) & mask);
            left = right;
            right = mixed;
        }
        index = left << half | right;
    } while (index >= count);
    return index;
}
