/* Lays a case's operands out in device memory, runs it and judges the result. */
#include "kernels/conformance/cases.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Fills outputs and everything between members. It is a NaN, so a stray read shows too. */
#define UNTOUCHED 0x7FC5A5A5U

enum { GUARD_WORDS = 64 };

/* Cutting two factors to 10 mantissa bits changes their product by less than this share. */
#define TF32_TOLERANCE 0x1p-9

typedef struct {
    const char *name;
    int members, replays;
    size_t shift, gap; /* words before the first member, and between members */
    size_t alignment;  /* of the stride, if not 0 */
    unsigned same;     /* bit i gives operand i stride 0, if it is an input */
    bool without_optional;
    unsigned spared; /* bit i gives operand i no shift and no gap */
} layout;

static const layout layouts[] = {
    {"alone", 1, .same = ~0U},
    {"packed", 3, .gap = 0},
    {"unaligned, without optional spans", 2, .shift = 1, .gap = 3, .without_optional = true},
    {"even inputs at stride 0", 2, .shift = 3, .gap = 2, .same = 0x55},
    {"odd inputs at stride 0", 2, .shift = 2, .gap = 1, .same = 0xAA},
    {"replayed", 2, .alignment = 16, .replays = 4},
};

typedef struct {
    qd_operand operand;
    int members; /* that have words of their own */
    size_t words;
    uint32_t *before, *after;
    double *numbers; /* a view's values and scales */
} buffer;

typedef struct {
    const qd_case *item;
    qd_backend *backend;
    bool tf32;
    layout layout;
    int count;
    buffer buffers[QD_MOST_OPERANDS];
    qd_span spans[QD_MOST_OPERANDS];
    uint64_t random;
    unsigned bad_turn;
} trial;

/* SplitMix64. */
static uint32_t draw(trial *t)
{
    uint64_t z = t->random += 0x9E3779B97F4A7C15U;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBU;
    return (uint32_t)(z >> 32);
}

static const float nonfinite[] = {NAN, INFINITY, -INFINITY};

static float draw_float(trial *t, qd_values values)
{
    static const float magnitudes[] = {0, 1e-30F, 1e-4F, 1, 5, 20, 100, 1e4F, 1e30F, 3e38F};
    float unit = (float)((draw(t) + 0.5) / 0x1p32), centred = 2 * unit - 1;
    if (values == QD_NONFINITE && draw(t) % 3 == 0)
        return nonfinite[draw(t) % QD_COUNT(nonfinite)];
    if (values == QD_NONFINITE || values == QD_EXTREME)
        return centred * magnitudes[draw(t) % QD_COUNT(magnitudes)];
    if (values == QD_COARSE)
        return roundf(4 * centred) / 4;
    return values == QD_POSITIVE ? unit : centred;
}

static void fill_member(trial *t, uint32_t *words, const qd_operand *operand)
{
    for (size_t i = 0; i < operand->words; i++) {
        float value = draw_float(t, operand->values);
        memcpy(&words[i], &value, sizeof value);
        if (operand->values == QD_BITS)
            words[i] = draw(t);
    }
    if (operand->values == QD_ONE_BAD) {
        /* Twelve turns give each of three values in each of three places, and three clean ones. */
        size_t places[] = {operand->words - 1, 0, draw(t) % operand->words};
        unsigned turn = t->bad_turn++;
        if (turn % 4 < 3)
            memcpy(&words[places[turn % 3]], &nonfinite[turn % 4], sizeof *words);
    }
    if (operand->adjust)
        operand->adjust(words, t->item);
}

static void fill(trial *t, int index)
{
    buffer *b = &t->buffers[index];
    for (size_t i = 0; i < b->words; i++)
        b->before[i] = UNTOUCHED;
    for (int member = 0; b->operand.role != QD_OUTPUT && member < b->members; member++)
        fill_member(t, b->before + qd_span_from(t->spans[index], member).offset, &b->operand);
}

static bool place_operand(trial *t, int index, qd_operand operand, qd_error *err)
{
    const layout *l = &t->layout;
    bool shared = operand.role == QD_SHARED_INPUT;
    bool same = shared || operand.role == QD_COMMON ||
                ((l->same >> index & 1) && (operand.role == QD_INPUT || l->members == 1));
    bool spared = l->spared >> index & 1;
    size_t shift = spared ? 0 : l->shift;
    size_t stride = operand.words + (spared ? 0 : l->gap * (l->spared ? 1 : index + 1));
    if (l->alignment)
        stride += l->alignment - stride % l->alignment;

    qd_span *span = &t->spans[index];
    *span = (qd_span){.offset = shared ? 0 : GUARD_WORDS + shift, .stride = same ? 0 : stride};
    buffer *b = &t->buffers[index];
    *b = (buffer){.operand = operand, .members = same ? 1 : l->members};
    b->words = span->offset + b->members * stride + GUARD_WORDS;
    if (!(b->before = qd_alloc(b->words, sizeof *b->before, err)) ||
        !(b->after = qd_alloc(b->words, sizeof *b->after, err)) ||
        !(b->numbers = qd_alloc(2 * operand.words, sizeof *b->numbers, err)))
        return false;
    if (operand.optional && (l->without_optional || (t->item->left_out >> index & 1)))
        return true;
    if (shared)
        fill(t, index);
    span->mem = shared ? t->backend->ops->share(t->backend, b->before, 4 * b->words, err)
                       : t->backend->ops->alloc(t->backend, b->words, err);
    return span->mem != NULL;
}

static double as_number(uint32_t word)
{
    float value;
    memcpy(&value, &word, sizeof value);
    return value;
}

static bool acceptable(uint32_t word, double want, double scale, double tolerance)
{
    double got = as_number(word);
    if (word == UNTOUCHED)
        return false;
    if (isinf(scale))
        return !isfinite(got) == !isfinite(want);
    if (!isfinite(want))
        return isnan(want) ? isnan(got) : got == want;
    /* The last term lets a backend treat the smallest numbers as zero. */
    return fabs(got - want) <= tolerance * (fabs(want) + scale + 1e-28);
}

/* Puts back each output word that it accepts, so that any change left over is a stray write. */
static bool judge_member(trial *t, int member, qd_error *err)
{
    const qd_case_op *op = t->item->op;
    qd_operand_view views[QD_MOST_OPERANDS];
    for (int i = 0; i < t->count; i++) {
        buffer *b = &t->buffers[i];
        views[i] = (qd_operand_view){.present = t->spans[i].mem != NULL,
                                     .words = b->before + qd_span_from(t->spans[i], member).offset,
                                     .value = b->numbers,
                                     .scale = b->numbers + b->operand.words};
        for (size_t at = 0; at < b->operand.words; at++) {
            views[i].value[at] = as_number(views[i].words[at]);
            views[i].scale[at] = 0;
        }
    }
    op->reference(views, t->item);

    bool rounded = op->may_use_tf32 && t->item->values != QD_COARSE && t->tf32;
    double tolerance = op->tolerance + (rounded ? TF32_TOLERANCE : 0);
    for (int i = 0; i < t->count; i++) {
        const qd_operand *operand = &t->buffers[i].operand;
        if (!views[i].present || (operand->role != QD_OUTPUT && operand->role != QD_UPDATED))
            continue;
        uint32_t *got = t->buffers[i].after + qd_span_from(t->spans[i], member).offset;
        for (size_t at = 0; at < operand->words; at++) {
            if (at < operand->words - operand->scratch_words &&
                !acceptable(got[at], views[i].value[at], views[i].scale[at], tolerance))
                return qd_fail(err, "member %d: %s[%zu] is %.9g%s, not %.9g", member, operand->name,
                               at, as_number(got[at]), got[at] == UNTOUCHED ? " (unwritten)" : "",
                               views[i].value[at]);
            got[at] = views[i].words[at];
        }
    }
    return true;
}

static bool judge(trial *t, qd_error *err)
{
    for (int member = 0; member < t->layout.members; member++)
        if (!judge_member(t, member, err))
            return false;
    for (int i = 0; i < t->count; i++) {
        const buffer *b = &t->buffers[i];
        for (size_t at = 0; t->spans[i].mem && at < b->words; at++)
            if (b->after[at] != b->before[at])
                return qd_fail(err, "stray write %td words from the start of %s",
                               (ptrdiff_t)(at - t->spans[i].offset), b->operand.name);
    }
    return true;
}

static void queue(void *context)
{
    trial *t = context;
    t->item->op->queue(t->backend, t->layout.members, t->spans, t->item);
}

/* Each round has new inputs, so a replay that froze a value from device memory fails. */
static bool run_round(trial *t, qd_recording **graph, qd_error *err)
{
    const qd_backend_ops *ops = t->backend->ops;
    for (int i = 0; i < t->count; i++) {
        qd_span whole = {.mem = t->spans[i].mem};
        if (whole.mem && t->buffers[i].operand.role != QD_SHARED_INPUT) {
            fill(t, i);
            ops->upload(t->backend, whole, t->buffers[i].before, t->buffers[i].words);
        }
    }
    if (t->layout.replays)
        ops->replay(t->backend, graph, queue, t);
    else
        queue(t);
    for (int i = 0; i < t->count; i++) {
        qd_span whole = {.mem = t->spans[i].mem};
        if (whole.mem &&
            !ops->download(t->backend, t->buffers[i].after, whole, t->buffers[i].words, err))
            return false;
    }
    return judge(t, err);
}

static bool run_layout(trial *t, const qd_case_operands *plan, qd_error *err)
{
    qd_recording *graph = NULL;
    bool ok = true;
    for (t->count = 0; ok && t->count < QD_MOST_OPERANDS && plan->operands[t->count].name;
         t->count++)
        ok = place_operand(t, t->count, plan->operands[t->count], err);
    for (int round = 0; ok && round < QD_MAX(t->layout.replays, 1); round++)
        ok = run_round(t, &graph, err);

    t->backend->ops->recording_free(t->backend, graph);
    for (int i = 0; i < t->count; i++) {
        t->backend->ops->free(t->backend, t->spans[i].mem);
        free(t->buffers[i].before);
        free(t->buffers[i].after);
        free(t->buffers[i].numbers);
    }
    return ok ||
           qd_wrap(err, "%s (group of %d, %s)", plan->shape, t->layout.members, t->layout.name);
}

bool qd_case_run(const qd_case *item, qd_backend *backend, bool tf32, qd_error *err)
{
    qd_case_operands plan = item->op->plan(item);
    trial t = {.item = item, .backend = backend, .tf32 = tf32};
    if (item->members) {
        t.layout = (layout){"aligned", item->members, .alignment = 4};
        return run_layout(&t, &plan, err);
    }
    for (size_t i = 0; i < QD_COUNT(layouts); i++) {
        t.layout = layouts[i];
        if (!run_layout(&t, &plan, err))
            return false;
    }
    for (int i = 0, count = t.count; item->wide && i < 2 * count; i++) {
        unsigned others = ~(1U << i / 2);
        t.layout = i % 2 ? (layout){"one unaligned stride", 2, .gap = 2, .spared = others}
                         : (layout){"one unaligned start", 2, .shift = 2, .spared = others};
        if (!run_layout(&t, &plan, err))
            return false;
    }
    return true;
}
