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

/* ResNet-18 knows none of the data's classes, so the run's own classifier tells them. */
static bool rate_classes(const qd_evaluator *evaluator, qd_sample_source source,
                         qd_score_set *rating, qd_error *err)
{
    const qd_inputs *inputs = evaluator->inputs;
    if (!inputs->pretrained || !inputs->extractor.classes)
        return true;
    qd_score score;
    qd_moments *moments = qd_measure(&inputs->extractor, source, NULL, 0, evaluator->threads, err);
    bool ok = moments && qd_score_of(&inputs->reference, moments, &score, err);
    if (ok) {
        score.fid = rating->score.fid;
        rating->score = score;
        rating->class_frequencies = class_frequencies_of(moments);
    }
    free(moments);
    return ok;
}

/* Samples that are not finite get no details. */
static bool rate(const qd_evaluator *evaluator, const qd_reference *reference,
                 qd_sample_source source, const qd_moments *moments, const float *features,
                 const char *nearest_path, qd_score_set *rating, qd_error *err)
{
    qd_backend *backend = evaluator->inputs->backend;
    qd_points points = qd_points_part(as_points(evaluator, features), 0, source.count);
    qd_points real = qd_points_part(as_points(evaluator, evaluator->real), 0, points.count);
    qd_kid kid;
    qd_prdc overlap;
    if (!qd_score_of(reference, moments, &rating->score, err))
        return false;
    if (isnan(rating->score.fid))
        return true;
    if (!qd_kid_of(backend, real, points, &kid, err) ||
        !qd_prdc_of(backend, &evaluator->manifold, points, evaluator->threads, &overlap, err))
        return false;
    *rating = (qd_score_set){
        rating->score,
        true,
        {kid.mean, kid.error, overlap.precision, overlap.recall, overlap.density, overlap.coverage},
        class_frequencies_of(moments)};
    for (int i = QD_COPIES; i < QD_METRIC_COUNT; i++)
        rating->details[i] = NAN;
    return rate_classes(evaluator, source, rating, err) &&
           qd_sample_metrics_measure(&evaluator->sample_metrics, source, nearest_path,
                                     rating->details, err);
}

static qd_moments *measure_real(const qd_evaluator *evaluator, const qd_config *config,
                                qd_sample_source source, float *features, qd_error *err)
{
    const qd_inputs *inputs = evaluator->inputs;
    int kept = features ? source.count : 0;
    if (evaluator->extractor == &inputs->extractor)
        return qd_measure(evaluator->extractor, source, features, kept, evaluator->threads, err);
    const qd_digest *blob =
        source.data == &inputs->test ? &inputs->test_blob : &inputs->blobs[QD_BLOB_DATA];
    qd_digest subject = qd_digest_keyed(config->score.sha256.text, blob->text);
    return qd_feature_cache_measure(&subject, evaluator->extractor, source, features, kept,
                                    evaluator->threads, err);
}

/* Held-out pictures are the reference by themselves. Otherwise both sets of training samples count
 * towards it, as they have been paid for. */
static bool complete_own_reference(qd_evaluator *evaluator, const qd_config *config,
                                   qd_sample_source first, qd_moments *const sets[2], qd_error *err)
{
    int used = first.data == &evaluator->inputs->test ? 1 : 2, done = used * first.count;
    int least = qd_scoring_uses_onnx(config) ? 2 * QD_MOST_DETAIL_SAMPLES : 0;
    int count =
        QD_MIN((int)first.data->samples.count, QD_MAX(least, config->master.score_sample_size));
    qd_moments *all = measure_real(
        evaluator, config, qd_sample_source_of_data(first.data, done, QD_MAX(count - done, 0)),
        NULL, err);
    for (int i = 0; all && i < used; i++)
        qd_moments_merge(all, sets[i], *sets[i]->count);
    evaluator->reference = &evaluator->own_reference;
    return all && qd_reference_init(&evaluator->own_reference, all, err);
}

/* Everything is compared with the first set of real samples, and the floor is the second's rating.
 * With held-out pictures, those are the first, and the training pictures the second. */
static bool measure_floor(qd_evaluator *evaluator, const qd_config *config, qd_error *err)
{
    const qd_inputs *inputs = evaluator->inputs;
    const qd_dataset *data = &inputs->data;
    int count = evaluator->detail_samples, training = QD_MAX((int)data->samples.count, 2);
    bool held_out = qd_inputs_hold_out_pictures(inputs);
    qd_sample_source first = qd_sample_source_of_data(held_out ? &inputs->test : data, 0, count);
    qd_sample_source second = held_out ? qd_sample_source_of_data(data, 0, QD_MIN(count, training))
                                       : qd_sample_source_of_data(data, count, count);
    qd_sample_source suspects = qd_sample_source_of_data(
        data, 0, qd_shape_is_image(data->shape) ? evaluator->samples : count);
    qd_moments *sets[2] = {0};
    qd_reference half = {0};
    float *features = new_features(evaluator, err);
    evaluator->real = new_features(evaluator, err);
    if (features && evaluator->real)
        sets[0] = measure_real(evaluator, config, first, evaluator->real, err);
    if (sets[0])
        sets[1] = measure_real(evaluator, config, second, features, err);
    bool ok = sets[1] &&
              (!evaluator->separate || complete_own_reference(evaluator, config, first, sets, err));
    if (!ok)
        free(sets[0]);
    ok = ok && qd_reference_init(&half, sets[0], err) &&
         qd_manifold_init(&evaluator->manifold, inputs->backend,
                          as_points(evaluator, evaluator->real), NULL, evaluator->threads, err) &&
         qd_sample_metrics_init(&evaluator->sample_metrics, suspects, evaluator->threads, err) &&
         rate(evaluator, &half, second, sets[1], features, NULL, &evaluator->floor, err);
    if (ok) {
        const qd_reference *all = inputs->pretrained ? &inputs->reference : evaluator->reference;
        cJSON_Delete(evaluator->floor.class_frequencies);
        evaluator->floor.class_frequencies = class_frequencies_of(all->moments);
    }
    qd_reference_release(&half);
    free(sets[1]);
    free(features);
    return ok;
}

static bool open_own_extractor(qd_evaluator *evaluator, const qd_config *config, qd_error *err)
{
    const qd_inputs *inputs = evaluator->inputs;
    qd_extractor *own = &evaluator->own_extractor;
    evaluator->extractor = own;
    return inputs->pretrained
               ? qd_extractor_open_resnet(own, inputs->backend, &config->score.sha256,
                                          inputs->data.shape, err)
               : qd_extractor_open_onnx(own, inputs->backend, &config->score.sha256,
                                        inputs->data.shape, evaluator->threads, err);
}

bool qd_evaluator_open(qd_evaluator *evaluator, const qd_config *config, const qd_inputs *inputs,
                       int samples, int threads, qd_error *err)
{
    bool held_out = qd_inputs_hold_out_pictures(inputs);
    int real = (int)(held_out ? inputs->test : inputs->data).samples.count;
    int fewest = QD_MIN(samples, real);
    int most = inputs->data.rows ? MOST_DETAIL_ROWS : QD_MOST_DETAIL_SAMPLES;
    *evaluator =
        (qd_evaluator){inputs,
                       threads,
                       samples,
                       QD_MAX(QD_MIN(QD_MIN(samples, held_out ? real : real / 2), most), 2),
                       qd_scoring_name(inputs, config),
                       qd_scoring_is_separate(inputs, config),
                       &inputs->extractor,
                       &inputs->reference};
    if (((inputs->pretrained || qd_scoring_uses_onnx(config)) &&
         !open_own_extractor(evaluator, config, err)) ||
        !measure_floor(evaluator, config, err) ||
        !qd_table_scorer_init(&evaluator->table, config, inputs, threads, err) ||
        !qd_table_scorer_rate_floor(&evaluator->table, &evaluator->floor, err))
        return false;
    int features = evaluator->extractor->features;
    /* A few hundred pictures are what ResNet-18 is for, and the floor shows their bias. */
    if (fewest < QD_MAX(inputs->pretrained ? 0 : features + 1, FEWEST_TRUSTED))
        qd_warn("%d %s samples are too few for %d features, so the scores are biased and noisy",
                fewest, fewest == real ? "real" : "scored", features);
    if (all_alike(as_points(evaluator, evaluator->real)))
        qd_warn("the real samples all have the same features, so the scores say little");
    return true;
}

void qd_evaluator_release(qd_evaluator *evaluator)
{
    qd_extractor_release(&evaluator->own_extractor);
    qd_reference_release(&evaluator->own_reference);
    qd_manifold_release(&evaluator->manifold);
    qd_sample_metrics_release(&evaluator->sample_metrics);
    qd_table_scorer_release(&evaluator->table);
    qd_score_set_release(&evaluator->floor);
    free(evaluator->real);
    *evaluator = (qd_evaluator){0};
}

/* In few dimensions, and where the data has duplicates, many real samples look like copies too. So
 * the share must be four standard errors above theirs. */
bool qd_evaluator_finds_copying(const qd_evaluator *evaluator, double share)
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
    if (ok && rating->detailed && qd_evaluator_finds_copying(evaluator, rating->details[QD_COPIES]))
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
    if (qd_inputs_hold_out_pictures(evaluator->inputs))
        cJSON_AddStringToObject(object, "held_out", "test");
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
    if (qd_inputs_hold_out_pictures(evaluator->inputs))
        fputs("(compared with the held-out pictures; the real data are the training pictures)\n",
              out);
    if (qd_shape_is_image(evaluator->inputs->data.shape) &&
        evaluator->extractor->source != QD_FEATURES_ONNX)
        fprintf(out, "(this is not the Inception FID of papers%s)\n",
                evaluator->inputs->pretrained
                    ? ""
                    : ", and its features are weak: they can rate bad pictures well");
    if (evaluator->table.inputs)
        fprintf(out, "(columns are compared with %s; no score is a guarantee of privacy)\n",
                evaluator->inputs->test.rows ? "the test table" : "half of the data's rows");
}
