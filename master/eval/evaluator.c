#include "master/eval/evaluator.h"

#include "common/base/log.h"
#include "master/eval/feature_cache.h"
#include "master/eval/table_metrics.h"

#include <stdlib.h>

enum { FEWEST_TRUSTED = 100 };
/* A one-hot table has better scores of its own. */
enum { MOST_DETAIL_ROWS = 2000 };

static float *new_features(const qd_evaluator *evaluator, qd_error *err)
{
    return qd_alloc(evaluator->detail_samples, evaluator->extractor->features * sizeof(float), err);
}

static qd_points as_points(const qd_evaluator *evaluator, const float *features)
{
    return (qd_points){features, evaluator->detail_samples, evaluator->extractor->features};
}

static bool all_alike(qd_points points)
{
    for (size_t i = points.size; i < (size_t)points.count * points.size; i++)
        if (fabsf(points.values[i] - points.values[i % points.size]) >
            1e-4F * (1 + fabsf(points.values[i])))
            return false;
    return true;
}

static cJSON *class_frequencies_of(const qd_moments *moments)
{
    cJSON *list = moments->classes ? cJSON_CreateArray() : NULL;
    for (int c = 0; c < moments->classes; c++)
        cJSON_AddItemToArray(list, cJSON_CreateNumber(moments->class_counts[c] / *moments->count));
    return list;
}

/* Samples that are not finite get no details. */
static bool rate(const qd_evaluator *evaluator, const qd_reference *reference,
                 qd_sample_source source, const qd_moments *moments, const float *features,
                 const char *nearest_path, qd_score_set *rating, qd_error *err)
{
    qd_backend *backend = evaluator->inputs->backend;
    qd_points points = as_points(evaluator, features);
    qd_kid kid;
    qd_prdc overlap;
    if (!qd_score_of(reference, moments, &rating->score, err))
        return false;
    if (isnan(rating->score.fid))
        return true;
    if (!qd_kid_of(backend, as_points(evaluator, evaluator->real), points, &kid, err) ||
        !qd_prdc_of(backend, &evaluator->manifold, points, evaluator->threads, &overlap, err))
        return false;
    *rating = (qd_score_set){
        rating->score,
        true,
        {kid.mean, kid.error, overlap.precision, overlap.recall, overlap.density, overlap.coverage},
        class_frequencies_of(moments)};
    for (int i = QD_COPIES; i < QD_METRIC_COUNT; i++)
        rating->details[i] = NAN;
    return qd_sample_metrics_measure(&evaluator->sample_metrics, source, nearest_path,
                                     rating->details, err);
}

static qd_moments *measure_real(const qd_evaluator *evaluator, const qd_config *config,
                                qd_sample_source source, float *features, qd_error *err)
{
    int kept = features ? source.count : 0;
    if (evaluator->extractor != &evaluator->onnx)
        return qd_measure(evaluator->extractor, source, features, kept, evaluator->threads, err);
    qd_digest subject =
        qd_digest_keyed(config->score.sha256.text, evaluator->inputs->blobs[QD_BLOB_DATA].text);
    return qd_feature_cache_measure(&subject, evaluator->extractor, source, features, kept, err);
}

/* Both sets of real samples count towards it, as they have been paid for. */
static bool complete_onnx_reference(qd_evaluator *evaluator, const qd_config *config,
                                    qd_moments *const sets[2], qd_error *err)
{
    const qd_dataset *data = &evaluator->inputs->data;
    int count = QD_MIN((int)data->samples.count,
                       QD_MAX(2 * QD_MOST_DETAIL_SAMPLES, config->master.score_sample_size));
    int done = 2 * evaluator->detail_samples;
    qd_moments *all =
        measure_real(evaluator, config,
                     qd_sample_source_of_data(data, done, QD_MAX(count - done, 0)), NULL, err);
    for (int i = 0; all && i < 2; i++)
        qd_moments_merge(all, sets[i], *sets[i]->count);
    return all && qd_reference_init(&evaluator->onnx_reference, all, err);
}

/* Everything is compared with the first set of real samples, and the floor is the second's rating.
 */
static bool measure_floor(qd_evaluator *evaluator, const qd_config *config, qd_error *err)
{
    int count = evaluator->detail_samples;
    qd_sample_source first = qd_sample_source_of_data(&evaluator->inputs->data, 0, count);
    qd_sample_source second = qd_sample_source_of_data(&evaluator->inputs->data, count, count);
    qd_moments *sets[2] = {0};
    qd_reference half = {0};
    float *features = new_features(evaluator, err);
    evaluator->real = new_features(evaluator, err);
    if (features && evaluator->real)
        sets[0] = measure_real(evaluator, config, first, evaluator->real, err);
    if (sets[0])
        sets[1] = measure_real(evaluator, config, second, features, err);
    bool ok = sets[1] && (evaluator->extractor != &evaluator->onnx ||
                          complete_onnx_reference(evaluator, config, sets, err));
    if (!ok)
        free(sets[0]);
    ok = ok && qd_reference_init(&half, sets[0], err) &&
         qd_manifold_init(&evaluator->manifold, evaluator->inputs->backend,
                          as_points(evaluator, evaluator->real), NULL, evaluator->threads, err) &&
         qd_sample_metrics_init(&evaluator->sample_metrics, first, evaluator->threads, err) &&
         rate(evaluator, &half, second, sets[1], features, NULL, &evaluator->floor, err);
    if (ok) {
        cJSON_Delete(evaluator->floor.class_frequencies);
        evaluator->floor.class_frequencies = class_frequencies_of(evaluator->reference->moments);
    }
    qd_reference_release(&half);
    free(sets[1]);
    free(features);
    return ok;
}

bool qd_evaluator_open(qd_evaluator *evaluator, const qd_config *config, const qd_inputs *inputs,
                       int samples, int threads, qd_error *err)
{
    int real = (int)inputs->data.samples.count, fewest = QD_MIN(samples, real);
    int most = inputs->data.rows ? MOST_DETAIL_ROWS : QD_MOST_DETAIL_SAMPLES;
    *evaluator = (qd_evaluator){inputs,
                                threads,
                                samples,
                                QD_MAX(QD_MIN(QD_MIN(samples, real / 2), most), 2),
                                qd_scoring_name(config),
                                &inputs->extractor,
                                &inputs->reference};
    if (qd_scoring_uses_onnx(config)) {
        evaluator->extractor = &evaluator->onnx;
        evaluator->reference = &evaluator->onnx_reference;
        if (!qd_extractor_open_onnx(&evaluator->onnx, inputs->backend, &config->score.sha256,
                                    inputs->data.shape, threads, err))
            return false;
    }
    if (!measure_floor(evaluator, config, err) ||
        !qd_table_scorer_init(&evaluator->table, config, inputs, threads, err) ||
        !qd_table_scorer_rate_floor(&evaluator->table, &evaluator->floor, err))
        return false;
    int features = evaluator->extractor->features;
    if (fewest < QD_MAX(features + 1, FEWEST_TRUSTED))
        qd_warn("%d %s samples are too few for %d features, so the scores are biased and noisy",
                fewest, fewest == real ? "real" : "scored", features);
    if (all_alike(as_points(evaluator, evaluator->real)))
        qd_warn("the real samples all have the same features, so the scores say little");
    return true;
}

void qd_evaluator_release(qd_evaluator *evaluator)
{
    qd_extractor_release(&evaluator->onnx);
    qd_reference_release(&evaluator->onnx_reference);
    qd_manifold_release(&evaluator->manifold);
    qd_sample_metrics_release(&evaluator->sample_metrics);
    qd_table_scorer_release(&evaluator->table);
    qd_score_set_release(&evaluator->floor);
    free(evaluator->real);
    *evaluator = (qd_evaluator){0};
}

/* In few dimensions, and where the data has duplicates, many real samples look like copies too. So
 * the share must be four standard errors above theirs. */
static bool too_many_copies(const qd_evaluator *evaluator, double share)
{
    double floor = evaluator->floor.details[QD_COPIES], mean = (share + floor) / 2;
    return share - floor > 4 * sqrt(2 * mean * (1 - mean) / evaluator->sample_metrics.suspects);
}

bool qd_evaluator_rate(qd_evaluator *evaluator, const char *name, qd_sample_source source,
                       const char *nearest_path, qd_score_set *rating, qd_error *err)
{
    *rating = (qd_score_set){QD_NO_SCORE};
    source.count = QD_MAX(source.count, evaluator->detail_samples);
    float *features = new_features(evaluator, err);
    qd_moments *moments = features ? qd_measure(evaluator->extractor, source, features,
                                                evaluator->detail_samples, evaluator->threads, err)
                                   : NULL;
    bool ok = moments && rate(evaluator, evaluator->reference, source, moments, features,
                              nearest_path, rating, err);
    if (ok && !rating->detailed)
        qd_warn("%s has samples or features that are not finite, and so no scores", name);
    else if (ok && all_alike(as_points(evaluator, features)))
        qd_warn("the samples of %s are all the same", name);
    if (ok && rating->detailed && too_many_copies(evaluator, rating->details[QD_COPIES]))
        qd_warn("%.0f%% of the samples of %s are copies of training samples, against %.0f%% of "
                "real ones",
                100 * rating->details[QD_COPIES], name, 100 * evaluator->floor.details[QD_COPIES]);
    free(moments);
    free(features);
    return ok;
}

bool qd_evaluator_rate_table(const qd_evaluator *evaluator, const char *name,
                             const qd_mixture *mixture, qd_score_set *rating, qd_error *err)
{
    const double closer = 0.75; /* medians of a few dozen distances differ less than this */
    if (!rating->detailed)
        return true;
    if (!qd_table_scorer_rate(&evaluator->table, mixture, rating, err))
        return false;
    double own = rating->details[QD_CLOSEST_ROW], floor = evaluator->floor.details[QD_CLOSEST_ROW];
    if (own < closer * floor)
        qd_warn("the rows of %s are closer to training rows than held-out ones are (%.3g against "
                "%.3g), so it has memorised some; train for fewer iterations",
                name, own, floor);
    return true;
}

void qd_evaluator_add_to(cJSON *object, const qd_evaluator *evaluator)
{
    cJSON_AddNumberToObject(object, "samples", evaluator->samples);
    cJSON_AddNumberToObject(object, "detail_samples", evaluator->detail_samples);
    if (evaluator->table.inputs) {
        const qd_table_scorer *table = &evaluator->table;
        cJSON_AddStringToObject(object, "held_out", table->inputs->test.rows ? "test" : "half");
        const qd_column *target = table->target < 0 ? NULL : &table->scaling.columns[table->target];
        if (target) {
            cJSON_AddStringToObject(object, "target", target->name);
            cJSON_AddStringToObject(object, "utility_as", qd_utility_is_auc(target) ? "auc" : "r2");
        }
    }
    if (evaluator->sample_metrics.modes)
        cJSON_AddNumberToObject(object, "modes", evaluator->sample_metrics.modes->count);
    qd_score_set_add_to(cJSON_AddObjectToObject(object, "floor"), &evaluator->floor);
    cJSON_AddItemToObject(object, "warnings", qd_warnings_to_json());
}

void qd_evaluator_print(const qd_evaluator *evaluator, const char *const *names,
                        const qd_score_set *const *ratings, int count, FILE *out)
{
    const char *headings[] = {names[0], names[count - 1], NULL};
    const qd_score_set *columns[] = {ratings[0], ratings[count - 1], NULL};
    headings[count] = "real data";
    columns[count] = &evaluator->floor;
    qd_score_sets_print(headings, columns, count + 1, out);
    fprintf(out, "(features: %s; %d samples", evaluator->features.text, evaluator->samples);
    if (evaluator->detail_samples != evaluator->samples)
        fprintf(out, ", and %d from KID on and for the real data", evaluator->detail_samples);
    fputs(")\n", out);
    if (evaluator->table.inputs)
        fprintf(out, "(columns are compared with %s; no score is a guarantee of privacy)\n",
                evaluator->inputs->test.rows ? "the test table" : "half of the data's rows");
}
