#include "client/train/region_selection.h"

#include "common/base/rng_keys.h"
#include "common/score/feature_accumulator.h"

enum { REFERENCE_SAMPLES = 5000 };

/* A neighbour must lead by this factor, so that the luck of the samples starts no cell again. */
static const double LEAD = 1.5;
/* Of the region's variance: a generator with less has collapsed. */
static const double LEAST_VARIANCE = 0.1;

static bool measure_region(qd_context *context, qd_feature_accumulator *accumulator, int cell,
                           qd_error *err)
{
    qd_backend *backend = context->backend;
    qd_region region = qd_region_of(&context->regions, cell);
    qd_samples samples = context->data.samples;
    samples.listed = region.count;
    samples.list =
        backend->ops->share(backend, region.members, region.count * sizeof(uint32_t), err);
    if (!samples.list)
        return false;
    qd_batch_pick pick = {qd_key_for(0, cell, 0, QD_FOR_REFERENCE), .shuffle = true};
    qd_moments *real = qd_feature_accumulator_new_moments(accumulator, err);
    bool ok = real && qd_feature_accumulator_add_real(accumulator, samples, pick,
                                                      (int)QD_MIN(region.count, REFERENCE_SAMPLES),
                                                      real, err);
    backend->ops->free(backend, samples.list);
    context->region_references[cell].moments = real;
    return ok && qd_reference_init(&context->region_references[cell], real, err);
}

bool qd_region_references_measure(qd_context *context, const int *cells, int count, qd_error *err)
{
    qd_feature_accumulator accumulator = {0};
    context->region_references = qd_alloc(context->grid.cells, sizeof(qd_reference), err);
    bool ok = context->region_references &&
              qd_feature_accumulator_init(&accumulator, &context->extractor, NULL, err);
    accumulator.may_continue = qd_context_may_continue;
    accumulator.context = context;
    for (int i = 0; ok && i < count; i++)
        ok = measure_region(context, &accumulator, cells[i], err);
    qd_feature_accumulator_release(&accumulator);
    return ok;
}

bool qd_region_rate(const qd_context *context, qd_snapshot *snapshot, qd_cell_metrics *record,
                    qd_error *err)
{
    qd_score score, to_beat = {snapshot->best ? snapshot->best->fid : NAN};
    if (!qd_score_of(&context->region_references[snapshot->cell], snapshot->moments, &score, err))
        return false;
    record->figures[QD_FID] = score.fid;
    record->figures[QD_TVD] = score.tvd;
    record->figures[QD_INCEPTION_SCORE] = score.inception_score;
    if (!qd_score_beats(score, to_beat, QD_BY_FID))
        return true;
    qd_best_generator_drop(snapshot->best);
    snapshot->best = qd_best_generator_new(snapshot->iteration, score.fid, snapshot->moments, err);
    return snapshot->best &&
           qd_context_encode_network(context, QD_GENERATOR,
                                     qd_individual_eval_weights(snapshot->members[QD_GENERATOR][0]),
                                     &snapshot->best->file, err);
}

bool qd_region_parentage(const qd_context *context, int iteration,
                         qd_snapshot *const *neighbourhood, const bool *sound, int count, int own,
                         qd_parentage *parentage, qd_error *err)
{
    const qd_reference *region = &context->region_references[neighbourhood[own]->cell];
    /* That leaves out a run's last score, so that an extended run goes as a longer one would. */
    bool scored =
        (iteration - 1) % context->config->score.period == 0 && neighbourhood[own]->moments;
    int leader = own;
    double lowest = INFINITY;
    for (int i = 0; i < count; i++) {
        const qd_moments *moments = neighbourhood[i]->moments;
        double cost = NAN;
        if (sound[i] && !sound[leader])
            leader = i;
        if (!scored || !sound[i] || !moments ||
            !(qd_moments_variance(moments) >= LEAST_VARIANCE * region->total_variance))
            continue;
        if (!qd_cost_of(region, QD_BY_FID, moments, &cost, err))
            return false;
        cost *= i == own ? 1 : LEAD;
        if (cost < lowest) {
            lowest = cost;
            leader = i;
        }
    }
    *parentage = (qd_parentage){leader};
    parentage->shares[leader] = 1;
    return true;
}
