/* Straight-through Gumbel-softmax. */
#include "kernels/conformance/describe.h"

static void make_layout(uint32_t *words, const qd_case *c)
{
    static const float damage[] = {NAN,  INFINITY, -INFINITY, -7,   1e30F,
                                   0.4F, 0.5F,     1.5F,      2.4F, 2.5F};
    static const float breaks[] = {QD_FIRST_LEVEL, QD_GATED_VALUE, QD_GATED_VALUE, QD_FREE_VALUE};
    for (int i = 0; i < c->gumbel.width; i++) {
        uint32_t low = words[i] & 0xFFFF, high = words[i] >> 16;
        float code = !c->gumbel.run || low % c->gumbel.run ? QD_NEXT_LEVEL
                     : c->gumbel.damaged                   ? damage[high % QD_COUNT(damage)]
                                                           : breaks[high % QD_COUNT(breaks)];
        memcpy(&words[i], &code, sizeof code);
    }
}

/* Only the backward operation has dy. */
enum { RESULT, X, GUMBEL, LAYOUT, DY };

static qd_case_operands plan_for(const qd_case *c, const char *result, const char *dy)
{
    size_t count = (size_t)c->gumbel.rows * c->gumbel.width;
    qd_values noise = c->values == QD_COARSE ? QD_COARSE : QD_ORDINARY;
    return described(
        OPERANDS({result, QD_OUTPUT, .words = count}, {"x", QD_INPUT, .words = count, c->values},
                 {"gumbel", QD_INPUT, .words = count, noise},
                 {"layout", QD_INPUT, .words = c->gumbel.width, QD_BITS, .adjust = make_layout},
                 {dy, QD_INPUT, .words = count}),
        "%d rows of %d%s", c->gumbel.rows, c->gumbel.width, c->gumbel.damaged ? ", damaged" : "");
}

/* At a place in any row. */
static int code_at(const qd_operand_view *v, const qd_case *c, size_t at)
{
    return (int)fmax(fmin(floor(v[LAYOUT].value[at % c->gumbel.width] + 0.5), QD_FREE_VALUE), 0);
}

static bool follows_level(const qd_operand_view *v, const qd_case *c, size_t at, int code)
{
    return at % c->gumbel.width && code_at(v, c, at) == code &&
           code_at(v, c, at - 1) <= QD_NEXT_LEVEL;
}

static double sum_at(const qd_operand_view *v, size_t at)
{
    return (float)(v[X].value[at] + v[GUMBEL].value[at]);
}

typedef struct {
    size_t first, end, winner;
    bool gated, unordered;
} block;

static double hard_at(block b, size_t at)
{
    return b.unordered ? NAN : (double)(at == b.winner);
}

/* The result starts as the operand `passed`, which stays at free values. */
static void each_block(const qd_operand_view *v, const qd_case *c, int passed,
                       void (*work)(const qd_operand_view *, const qd_case *, block))
{
    size_t count = (size_t)c->gumbel.rows * c->gumbel.width;
    memcpy(v[RESULT].value, v[passed].value, count * sizeof(double));
    for (size_t at = 0; at < count;) {
        block b = {at, .winner = at};
        if (code_at(v, c, at) > QD_NEXT_LEVEL) {
            at++;
            continue;
        }
        do {
            b.unordered |= isnan(sum_at(v, at)) != 0;
            b.winner = sum_at(v, at) > sum_at(v, b.winner) ? at : b.winner;
        } while (follows_level(v, c, ++at, QD_NEXT_LEVEL));
        b.end = at;
        b.gated = follows_level(v, c, at, QD_GATED_VALUE);
        if (b.gated)
            v[RESULT].value[at] *= hard_at(b, at - 1);
        work(v, c, b);
    }
}

static qd_case_operands gumbel_softmax_plan(const qd_case *c)
{
    return plan_for(c, "y", NULL);
}

static void gumbel_softmax_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->gumbel_softmax(b, members, s[RESULT], s[X], s[GUMBEL], s[LAYOUT], c->gumbel.rows,
                           c->gumbel.width);
}

static void choose(const qd_operand_view *v, const qd_case *c, block b)
{
    (void)c;
    for (size_t at = b.first; at < b.end; at++)
        v[RESULT].value[at] = hard_at(b, at);
}

static void gumbel_softmax_reference(const qd_operand_view *v, const qd_case *c)
{
    each_block(v, c, X, choose);
}

OPERATION(gumbel_softmax, .tolerance = 0);

static qd_case_operands gumbel_softmax_backward_plan(const qd_case *c)
{
    return plan_for(c, "dx", "dy");
}

static void gumbel_softmax_backward_queue(qd_backend *b, int members, const qd_span *s,
                                          const qd_case *c)
{
    b->ops->gumbel_softmax_backward(b, members, s[RESULT], s[DY], s[X], s[GUMBEL], s[LAYOUT],
                                    c->gumbel.rows, c->gumbel.width, c->gumbel.temperature);
}

static void differentiate(const qd_operand_view *v, const qd_case *c, block b)
{
    double *d = v[RESULT].value, *soft = v[RESULT].scale, temperature = c->gumbel.temperature;
    double total = 0, mean = 0, largest = 1;
    if (b.gated) {
        d[b.end - 1] += v[DY].value[b.end] * v[X].value[b.end];
        largest += fabs(v[X].value[b.end]);
    }
    for (size_t at = b.first; at < b.end; at++)
        total += soft[at] = exp((sum_at(v, at) - sum_at(v, b.winner)) / temperature);
    for (size_t at = b.first; at < b.end; at++)
        mean += soft[at] / total * d[at];
    for (size_t at = b.first; at < b.end; at++) {
        double share = soft[at] / total;
        d[at] = share * (d[at] - mean) / temperature;
        /* The smallest shares have the rounding of a large exponent, or become 0. */
        v[RESULT].scale[at] = (share + 1e-6) * largest / temperature;
    }
}

static void gumbel_softmax_backward_reference(const qd_operand_view *v, const qd_case *c)
{
    each_block(v, c, DY, differentiate);
}

OPERATION(gumbel_softmax_backward, .tolerance = 2e-6);
