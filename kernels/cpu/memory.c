/* Memory, and the operations that only move it. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"

#include <stdlib.h>
#include <string.h>

qd_mem *qd_cpu_share(qd_backend *backend, const void *host, size_t bytes, qd_error *err)
{
    (void)backend;
    qd_mem *mem = qd_alloc(1, sizeof *mem, err);
    if (mem)
        *mem = (qd_mem){.words = (float *)host, .count = bytes / 4};
    return mem;
}

qd_mem *qd_cpu_alloc(qd_backend *backend, size_t words, qd_error *err)
{
    /* calloc leaves untouched pages out of memory, which aligned_alloc and memset would not. */
    char *allocation = qd_alloc(QD_MIN(words, SIZE_MAX / 8) + 16, sizeof(float), err);
    if (!allocation)
        return NULL;
    qd_mem *mem = qd_cpu_share(backend, allocation + (-(uintptr_t)allocation & 63), 4 * words, err);
    if (mem)
        mem->allocation = allocation;
    else
        free(allocation);
    return mem;
}

void qd_cpu_free(qd_backend *backend, qd_mem *mem)
{
    (void)backend;
    if (mem)
        free(mem->allocation);
    free(mem);
}

bool qd_cpu_finish(qd_backend *backend, qd_error *err)
{
    return !atomic_load(&cpu_of(backend)->out_of_memory) ||
           qd_fail(err, "out of memory in a matrix product or convolution");
}

void qd_cpu_upload(qd_backend *backend, qd_span dst, const void *src, size_t words)
{
    (void)backend;
    memcpy(required(dst, 0, words), src, 4 * words);
}

bool qd_cpu_download(qd_backend *backend, void *dst, qd_span src, size_t words, qd_error *err)
{
    memcpy(dst, required(src, 0, words), 4 * words);
    return qd_cpu_finish(backend, err);
}

void qd_cpu_copy_each(qd_backend *backend, int members, const qd_span *dst, const qd_span *src,
                      size_t words)
{
    for (int i = 0; i < members; i++)
        qd_cpu_upload(backend, dst[i], required(src[i], 0, words), words);
}

void qd_cpu_gather_members(qd_backend *backend, int members, qd_span dst, qd_span src,
                           qd_span choice, size_t words)
{
    for (int i = 0; i < members; i++) {
        uint32_t chosen;
        memcpy(&chosen, required(choice, i, 1), sizeof chosen);
        qd_cpu_upload(backend, qd_span_from(dst, i), required(src, (int)chosen, words), words);
    }
}

void qd_cpu_transpose(qd_backend *backend, int members, qd_span dst, qd_span src, qd_axes axes)
{
    (void)backend;
    size_t inner = axes.inner, count = inner * axes.outer * axes.middle;
    for (int i = 0; i < members; i++) {
        float *to = required(dst, i, count);
        const float *from = required(src, i, count);
        if (axes.outer == 1 || axes.middle == 1) {
            memcpy(to, from, count * sizeof *to);
            continue;
        }
        for (size_t m = 0; m < (size_t)axes.middle; m++)
            for (size_t o = 0; o < (size_t)axes.outer; o++, to += inner)
                memcpy(to, from + (o * axes.middle + m) * inner, inner * sizeof *to);
    }
}

void qd_cpu_copy_columns(qd_backend *backend, int members, qd_span y, qd_span x,
                         qd_strided_copy copy)
{
    (void)backend;
    for (int i = 0; i < members; i++) {
        float *to = required(y, i, qd_strided_words(copy, copy.y_pitch));
        const float *from = required(x, i, qd_strided_words(copy, copy.x_pitch));
        for (size_t line = 0; line < copy.lines; line++)
            memcpy(to + line * copy.y_pitch, from + line * copy.x_pitch, copy.width * sizeof *to);
    }
}
