/* The CPU backend. Each operation runs at once, on the calling thread, member by member. */
#include "kernels/cpu/cpu.h"

#include "kernels/cpu/elements.h"
#include "kernels/cpu/product.h"
#include "kernels/cpu/window.h"

#include <assert.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

struct qd_mem {
    float *words;
    size_t count;
    void *allocation; /* NULL for shared memory */
};

typedef struct {
    qd_backend base;
    const qd_elements *elements;
    atomic_bool out_of_memory;
} cpu_backend;

/* Adam's moments decay into subnormal numbers wherever a gradient stays zero, and many processors
 * take a hundred times longer over those. Compute treats them as zero. */
static unsigned flush_subnormals(void)
{
#ifdef __x86_64__
    unsigned before = _mm_getcsr();
    _mm_setcsr(before | 0x8040);
    return before;
#else
    return 0;
#endif
}

static void restore_subnormals(const unsigned *before)
{
#ifdef __x86_64__
    _mm_setcsr(*before);
#else
    (void)before;
#endif
}

#define WITHOUT_SUBNORMALS                                                                         \
    __attribute__((cleanup(restore_subnormals), unused)) unsigned mode = flush_subnormals()

/* A member's `count` words, or NULL for a span that is left out. */
static void *words_of(qd_span span, int member, size_t count)
{
    if (!span.mem)
        return NULL;
    size_t first = qd_span_from(span, member).offset;
    assert(first + count <= span.mem->count);
    return span.mem->words + first;
}

static void *required(qd_span span, int member, size_t count)
{
    void *words = words_of(span, member, count);
    assert(words);
    return words;
}

static const qd_elements *elements_of(qd_backend *backend)
{
    return ((cpu_backend *)backend)->elements;
}

static void note(qd_backend *backend, bool succeeded)
{
    if (!succeeded)
        atomic_store(&((cpu_backend *)backend)->out_of_memory, true);
}

static void cpu_close(qd_backend *backend)
{
    free(backend);
}

static qd_mem *cpu_share(qd_backend *backend, const void *host, size_t bytes, qd_error *err)
{
    (void)backend;
    qd_mem *mem = qd_alloc(1, sizeof *mem, err);
    if (mem)
        *mem = (qd_mem){.words = (float *)host, .count = bytes / 4};
    return mem;
}

static qd_mem *cpu_alloc(qd_backend *backend, size_t words, qd_error *err)
{
    /* calloc leaves untouched pages out of memory, which aligned_alloc and memset would not. */
    char *allocation = qd_alloc(QD_MIN(words, SIZE_MAX / 8) + 16, sizeof(float), err);
    if (!allocation)
        return NULL;
    qd_mem *mem = cpu_share(backend, allocation + (-(uintptr_t)allocation & 63), 4 * words, err);
    if (mem)
        mem->allocation = allocation;
    else
        free(allocation);
    return mem;
}

static void cpu_free(qd_backend *backend, qd_mem *mem)
{
    (void)backend;
    if (mem)
        free(mem->allocation);
    free(mem);
}

static bool cpu_finish(qd_backend *backend, qd_error *err)
{
    return !atomic_load(&((cpu_backend *)backend)->out_of_memory) ||
           qd_fail(err, "out of memory in a matrix product");
}

static void cpu_upload(qd_backend *backend, qd_span dst, const void *src, size_t words)
{
    (void)backend;
    memcpy(required(dst, 0, words), src, 4 * words);
}

static bool cpu_download(qd_backend *backend, void *dst, qd_span src, size_t words, qd_error *err)
{
    memcpy(dst, required(src, 0, words), 4 * words);
    return cpu_finish(backend, err);
}

static void cpu_replay(qd_backend *backend, qd_graph **graph, void (*body)(void *), void *context)
{
    (void)backend, (void)graph;
    body(context);
}

static void cpu_graph_free(qd_backend *backend, qd_graph *graph)
{
    (void)backend, (void)graph;
}

static void cpu_copy_each(qd_backend *backend, int members, const qd_span *dst, const qd_span *src,
                          size_t words)
{
    for (int i = 0; i < members; i++)
        cpu_upload(backend, dst[i], required(src[i], 0, words), words);
}

static void cpu_choose(qd_backend *backend, int members, qd_span dst, qd_span src, qd_span choice,
                       size_t words)
{
    for (int i = 0; i < members; i++) {
        uint32_t chosen;
        memcpy(&chosen, required(choice, i, 1), sizeof chosen);
        cpu_upload(backend, qd_span_from(dst, i), required(src, (int)chosen, words), words);
    }
}

static void cpu_normal(qd_backend *backend, int members, qd_span y, qd_span keys, size_t count)
{
    for (int i = 0; i < members; i++) {
        qd_key key;
        memcpy(&key, required(keys, i, QD_WORDS(key)), sizeof key);
        elements_of(backend)->normal(required(y, i, count), key, count);
    }
}

static void cpu_batch(qd_backend *backend, int members, qd_span y, qd_samples samples,
                      qd_span picks, int rows)
{
    size_t size = (size_t)samples.size;
    const uint8_t *bytes = (const uint8_t *)samples.mem->words;
    for (int i = 0; i < members; i++) {
        qd_batch_pick pick;
        memcpy(&pick, required(picks, i, QD_WORDS(pick)), sizeof pick);
        float *out = required(y, i, rows * size);
        for (int row = 0; row < rows; row++, out += size) {
            uint32_t at = (uint32_t)(((uint64_t)pick.first + row) % samples.count);
            if (pick.shuffle)
                at = qd_shuffled(pick.key, at, samples.count);
            if (samples.type == QD_SAMPLE_BYTES)
                elements_of(backend)->scale_bytes(out, bytes + at * size, size);
            else
                memcpy(out, bytes + 4 * size * at, 4 * size);
        }
    }
}

static void cpu_product(qd_backend *backend, int members, qd_span c, qd_span a, qd_span b,
                        qd_product shape)
{
    WITHOUT_SUBNORMALS;
    size_t m = shape.m, n = shape.n, k = shape.k;
    for (int i = 0; i < members; i++)
        note(backend, qd_cpu_product(required(c, i, m * n), required(a, i, m * k),
                                     required(b, i, k * n), shape, false));
}

static size_t units_count(qd_units units)
{
    return (size_t)units.rows * units.channels * units.area;
}

static void cpu_activate(qd_backend *backend, int members, qd_span y, qd_span bias, qd_units units)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++)
        elements_of(backend)->activate(required(y, i, units_count(units)),
                                       words_of(bias, i, units.channels), units);
}

static void cpu_activate_backward(qd_backend *backend, int members, qd_span dy, qd_span dbias,
                                  qd_span y, qd_units units)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++)
        elements_of(backend)->activate_backward(required(dy, i, units_count(units)),
                                                words_of(dbias, i, units.channels),
                                                required(y, i, units_count(units)), units);
}

static float *window_input(qd_span span, int member, qd_window w)
{
    return required(span, member, (size_t)w.rows * w.channels * w.height * w.width);
}

static float *window_output(qd_span span, int member, qd_window w)
{
    return required(span, member, (size_t)w.rows * w.out_channels * w.out_height * w.out_width);
}

static float *window_filters(qd_span span, int member, qd_window w)
{
    return required(span, member, (size_t)w.out_channels * w.channels * w.kernel * w.kernel);
}

static void cpu_convolve(qd_backend *backend, int members, qd_span y, qd_span x, qd_span filters,
                         qd_window w)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++)
        note(backend, qd_cpu_convolve(window_output(y, i, w), window_input(x, i, w),
                                      window_filters(filters, i, w), w));
}

static void cpu_convolve_backward(qd_backend *backend, int members, qd_span dx, qd_span dy,
                                  qd_span filters, qd_window w)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++)
        note(backend, qd_cpu_convolve_backward(window_input(dx, i, w), window_output(dy, i, w),
                                               window_filters(filters, i, w), w));
}

static void cpu_convolve_filter_gradient(qd_backend *backend, int members, qd_span dfilters,
                                         qd_span dy, qd_span x, qd_window w)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++)
        note(backend,
             qd_cpu_convolve_filter_gradient(window_filters(dfilters, i, w),
                                             window_output(dy, i, w), window_input(x, i, w), w));
}

static void cpu_max_pool(qd_backend *backend, int members, qd_span y, qd_span x, qd_window w)
{
    (void)backend;
    for (int i = 0; i < members; i++)
        qd_cpu_max_pool(window_output(y, i, w), window_input(x, i, w), w);
}

static void cpu_max_pool_backward(qd_backend *backend, int members, qd_span dx, qd_span dy,
                                  qd_span x, qd_window w)
{
    (void)backend;
    for (int i = 0; i < members; i++)
        qd_cpu_max_pool_backward(window_input(dx, i, w), window_output(dy, i, w),
                                 window_input(x, i, w), w);
}

static void cpu_bce(qd_backend *backend, int members, qd_span total, qd_span dlogits,
                    qd_span logits, int rows, float target, float scale)
{
    (void)backend;
    for (int i = 0; i < members; i++) {
        const float *x = required(logits, i, rows);
        float *dx = words_of(dlogits, i, rows);
        double sum = 0;
        for (int row = 0; row < rows; row++) {
            double logit = x[row], tail = exp(-fabs(logit));
            sum += (logit > 0 ? logit : 0) - logit * target + log1p(tail);
            if (dx)
                dx[row] = (float)(scale * ((logit > 0 ? 1 : tail) / (1 + tail) - target));
        }
        *(float *)required(total, i, 1) += (float)(scale * sum);
    }
}

static void cpu_adam(qd_backend *backend, int members, qd_adam_state state, qd_span gradient,
                     qd_span steps, size_t count, qd_adam rule)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++) {
        qd_adam_step step;
        memcpy(&step, required(steps, i, QD_WORDS(step)), sizeof step);
        elements_of(backend)->adam(
            required(state.weights, i, count), required(state.first_moment, i, count),
            required(state.second_moment, i, count), words_of(state.average, i, count),
            required(gradient, i, count), count, rule, step);
    }
}

static void cpu_all_finite(qd_backend *backend, int members, qd_span flag, qd_span x, size_t count)
{
    for (int i = 0; i < members; i++)
        *(float *)required(flag, i, 1) =
            elements_of(backend)->all_finite(required(x, i, count), count);
}

static const qd_backend_ops cpu_ops = {
    .close = cpu_close,
    .alloc = cpu_alloc,
    .share = cpu_share,
    .free = cpu_free,
    .upload = cpu_upload,
    .download = cpu_download,
    .peek = cpu_download,
    .finish = cpu_finish,
    .replay = cpu_replay,
    .graph_free = cpu_graph_free,
    .copy_each = cpu_copy_each,
    .choose = cpu_choose,
    .normal = cpu_normal,
    .batch = cpu_batch,
    .product = cpu_product,
    .activate = cpu_activate,
    .activate_backward = cpu_activate_backward,
    .convolve = cpu_convolve,
    .convolve_backward = cpu_convolve_backward,
    .convolve_filter_gradient = cpu_convolve_filter_gradient,
    .max_pool = cpu_max_pool,
    .max_pool_backward = cpu_max_pool_backward,
    .bce = cpu_bce,
    .adam = cpu_adam,
    .all_finite = cpu_all_finite,
};

static const qd_elements *pick_elements(qd_error *err)
{
    const qd_elements *usable[3] = {&qd_elements_portable};
    int count = 1;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = &qd_elements_avx2;
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl"))
        usable[count++] = &qd_elements_avx512;
#endif
    const char *wanted = getenv("QUADRILLE_CPU");
    if (!wanted || !*wanted)
        return usable[count - 1];
    for (int i = 0; i < count; i++)
        if (strcmp(usable[i]->name, wanted) == 0)
            return usable[i];
    qd_error_set(
        err, QD_BAD_INPUT,
        "QUADRILLE_CPU is '%s'; of portable, avx2 and avx512, this processor runs up to %s", wanted,
        usable[count - 1]->name);
    return NULL;
}

qd_backend *qd_cpu_open(qd_error *err)
{
    const qd_elements *elements = pick_elements(err);
    cpu_backend *cpu = elements ? qd_alloc(1, sizeof *cpu, err) : NULL;
    if (!cpu)
        return NULL;
    cpu->base = (qd_backend){.ops = &cpu_ops, .concurrent = true};
    snprintf(cpu->base.name, sizeof cpu->base.name, "cpu (%s)", elements->name);
    cpu->elements = elements;
    return &cpu->base;
}
