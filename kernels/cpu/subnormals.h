/* Adam's moments decay into subnormal numbers wherever a gradient stays zero, and many processors
 * take a hundred times longer over those. Compute treats them as zero. */
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

static inline unsigned qd_subnormals_flush(void)
{
#ifdef __x86_64__
    unsigned before = _mm_getcsr();
    _mm_setcsr(before | 0x8040);
    return before;
#else
    return 0;
#endif
}

static inline void qd_subnormals_restore(const unsigned *before)
{
#ifdef __x86_64__
    _mm_setcsr(*before);
#else
    (void)before;
#endif
}

/* Holds for this thread, until the end of the block. */
#define WITHOUT_SUBNORMALS                                                                         \
    __attribute__((cleanup(qd_subnormals_restore), unused)) unsigned mode = qd_subnormals_flush()
