#include "master/mixture/proposals.h"

#include "common/formats/one_hot.h"

#include <stdlib.h>
#include <string.h>

enum { FEWEST_ROWS = 250, MOST_ROWS = 20000, MOST_VALUES = 1 << 24 };

bool qd_proposals_init(qd_proposals *p, qd_generators generators, const qd_scaling *scaling,
                       const qd_calibration *calibration, int64_t wanted, qd_error *err)
{
    int width = qd_shape_size(generators.shape), columns = scaling->column_count;
    int most = QD_MIN(MOST_ROWS, MOST_VALUES / QD_MAX(width, columns));
    *p = (qd_proposals){generators, scaling, calibration,
                        (int)QD_MIN(QD_MAX(wanted, FEWEST_ROWS), most)};
    p->samples = qd_alloc(p->size, width * sizeof *p->samples, err);
    p->values = qd_alloc(p->size, columns * sizeof *p->values, err);
    return p->samples && p->values;
}

void qd_proposals_release(qd_proposals *p)
{
    free(p->samples);
    free(p->values);
    *p = (qd_proposals){0};
}

bool qd_proposals_draw(qd_proposals *p, qd_key key, qd_error *err)
{
    qd_sample_plan plan = {p->size, p->size, QD_INDEPENDENT_PROBABILITY, key};
    int shares[QD_MAX_CELLS];
    p->generators.shift = p->calibration->shift;
    p->count = p->size;
    qd_mixture_deal(p->generators.mixture, plan, shares);
    return qd_mixture_draw(p->generators, plan, shares, 0, p->size, p->samples, err);
}

int qd_proposals_decode(qd_proposals *p, bool rules, const qd_sample_plan *plan)
{
    size_t width = qd_shape_size(p->generators.shape), left = 0;
    int sound = 0;
    for (float *sample = p->samples; sample < p->samples + p->size * width; sample += width) {
        double *values = p->values + left * p->scaling->column_count;
        qd_calibration_map_ranks(p->calibration, p->scaling, sample);
        qd_one_hot_decode(p->scaling, sample, values);
        if (rules && !qd_one_hot_keeps_rules(p->scaling, sample, values))
            continue;
        sound++;
        if (!plan || !plan->wanted || plan->wanted(plan->wanted_context, values))
            memmove(p->samples + left++ * width, sample, width * sizeof *sample);
    }
    p->count = (int)left;
    return sound;
}
