/* A mixture's samples as users get them. A one-hot table's go through rejection sampling. */
#include "master/mixture/proposals.h"

#include "common/base/log.h"
#include "common/base/rng_keys.h"

#include <stdlib.h>
#include <string.h>

/* Beyond those of qd_mixture_draw and of identifiers, which get the same key. */
enum { FOR_ROUNDS = 8, FOR_CHANCES };
/* Proposals for each row, at which sampling gives up; and the rows that it is patient for. */
enum { USUAL_TRIES = 8, LENIENT_TRIES = 100, MOST_TRIES = 50000, GRACE_ROWS = 20 };

typedef struct {
    qd_generators generators;
    qd_sample_plan plan;
    qd_sample_sink *sink;
    void *context;
    float *block;
    int done, filled;
} sampling;

static bool flush(sampling *s, qd_error *err)
{
    int count = s->filled;
    s->filled = 0;
    s->done += count;
    return s->sink(s->context, s->block, s->done - count, count, s->generators.shape, err);
}

static bool sample_all(sampling *s, qd_error *err)
{
    int shares[QD_MAX_CELLS];
    qd_mixture_deal(s->generators.mixture, s->plan, shares);
    bool ok = true;
    while (ok && s->done < s->plan.total) {
        s->filled = QD_MIN(s->plan.block, s->plan.total - s->done);
        ok = qd_mixture_draw(s->generators, s->plan, shares, s->done, s->filled, s->block, err) &&
             flush(s, err);
    }
    return ok;
}

/* `scores` is NULL if every row is kept. */
static bool keep_by_chance(sampling *s, const qd_proposals *p, const float *scores, qd_key key,
                           qd_error *err)
{
    size_t width = qd_shape_size(s->generators.shape);
    for (int row = 0; row < p->count && s->done < s->plan.total; row++) {
        if (scores && !(qd_draw_unit(key, row) < expf(scores[row])))
            continue;
        memcpy(s->block + s->filled++ * width, p->samples + row * width, width * sizeof *s->block);
        if (s->filled == QD_MIN(s->plan.block, s->plan.total - s->done) && !flush(s, err))
            return false;
    }
    return true;
}

static bool give_up(const sampling *s, int64_t tried, int64_t sound, qd_error *err)
{
    if (s->plan.wanted && sound > tried / LENIENT_TRIES)
        return qd_reject(err,
                         "--where: that combination is too rare: %d of %lld generated rows were "
                         "kept. Ask for fewer conditions, or train on such rows alone",
                         s->done + s->filled, (long long)tried);
    return qd_reject(err,
                     "hardly any generated row keeps the table's rules: %lld of %lld. Train for "
                     "longer, or with dataloader.lookups and dataloader.orders set to none",
                     (long long)sound, (long long)tried);
}

static bool sample_by_rejection(sampling *s, qd_proposals *p, qd_error *err)
{
    const qd_calibration *calibration = p->calibration;
    size_t columns = calibration->columns;
    uint8_t *bins = qd_alloc(p->size, columns, err);
    float *scores = qd_alloc(p->size, sizeof *scores, err);
    bool ok = bins && scores, rejects = true;
    int64_t sound = 0;
    for (uint32_t round = 0; ok && s->done < s->plan.total; round++) {
        int64_t tried = (int64_t)round * p->size, allowed = s->done + s->filled + GRACE_ROWS;
        rejects &= s->plan.strict || tried < allowed * LENIENT_TRIES;
        ok = (tried < allowed * MOST_TRIES || give_up(s, tried, sound, err)) &&
             qd_proposals_draw(p, qd_key_derive(s->plan.key, FOR_ROUNDS, round, 0), err);
        if (!ok)
            break;
        sound += qd_proposals_decode(p, rejects, &s->plan);
        for (int row = 0; row < p->count; row++)
            qd_bin_row(calibration->edges, (int)columns, p->values + row * columns,
                       bins + row * columns);
        qd_calibration_score(calibration, bins, p->count, s->plan.threads, scores);
        ok = keep_by_chance(s, p, rejects ? scores : NULL,
                            qd_key_derive(s->plan.key, FOR_CHANCES, round, 0), err);
    }
    free(bins);
    free(scores);
    return ok;
}

static bool sample_table(sampling *s, const qd_scaling *scaling, qd_error *err)
{
    qd_calibration calibration;
    qd_proposals proposals = {0};
    int64_t wanted = s->plan.wanted ? INT32_MAX : (int64_t)s->plan.total * USUAL_TRIES / 2;
    bool ok = qd_calibration_load(&calibration, s->generators.mixture, scaling, err);
    if (ok && s->plan.strict && !calibration.width)
        qd_warn("%s has no calibration for these generators and weights, so its rows are less "
                "faithful; `master ensemble` makes a mixture that has one",
                s->generators.mixture->folder.text);
    ok = ok && qd_proposals_init(&proposals, s->generators, scaling, &calibration, wanted, err) &&
         sample_by_rejection(s, &proposals, err);
    qd_proposals_release(&proposals);
    qd_calibration_release(&calibration);
    return ok;
}

bool qd_mixture_sample(const qd_mixture *mixture, qd_backend *backend, qd_sample_plan plan,
                       qd_sample_sink *sink, void *context, qd_error *err)
{
    sampling s = {{mixture, backend, .threads = plan.threads}, plan, sink, context};
    qd_scaling scaling;
    if (qd_mixture_check(mixture, backend, &s.generators.shape, &scaling, err))
        s.block = qd_alloc(plan.block, qd_shape_size(s.generators.shape) * sizeof *s.block, err);
    bool ok = s.block && (scaling.one_hot ? sample_table(&s, &scaling, err) : sample_all(&s, err));
    free(s.block);
    qd_scaling_release(&scaling);
    return ok;
}
