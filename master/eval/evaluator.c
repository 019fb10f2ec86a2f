#include "master/eval/evaluator.h"

#include "common/base/log.h"
#include "master/eval/feature_cache.h"

#include <stdlib.h>

enum { FEWEST_TRUSTED = 100 };

static float *new_features(const qd_panel *panel, qd_error *err)
{
    return qd_alloc(panel->detail_samples, panel->extractor->features * sizeof(float), err);
}

static qd_points as_points(const qd_panel *panel, const float *features)
{
    return (qd_points){features, panel->detail_samples, panel->extractor->features};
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
static bool rate(const qd_panel *panel, const qd_reference *reference, qd_source source,
                 const qd_moments *moments, const float *features, const char *nearest_path,
                 qd_rating *rating, qd_error *err)
{
    qd_backend *backend = panel->inputs->backend;
    qd_points points = as_points(panel, features);
    qd_kid kid;
    qd_prdc overlap;
    if (!qd_score_of(reference, moments, &rating->score, err))
        return false;
    if (isnan(rating->score.fid))
        return true;
    if (!qd_kid_of(backend, as_points(panel, panel->real), points, &kid, err) ||
        !qd_prdc_of(backend, &panel->manifold, points, panel->threads, &overlap, err))
        return false;
    *rating = (qd_rating){rating->score,
                          true,
                          {kid.mean, kid.error, overlap.precision, overlap.recall, overlap.density,
                           overlap.coverage, NAN, NAN, NAN, NAN},
                          class_frequencies_of(moments)};
    return qd_inspect(&panel->inspection, source, nearest_path, rating->details, err);
}

static qd_moments *measure_real(const qd_panel *panel, const qd_config *config, qd_source source,
                                float *features, qd_error *err)
{
    int kept = features ? source.count : 0;
    if (panel->extractor != &panel->onnx)
        return qd_measure(panel->extractor, source, features, kept, panel->threads, err);
    qd_digest subject =
        qd_digest_keyed(config->score.sha256.text, panel->inputs->blobs[QD_BLOB_DATA].text);
    return qd_memo_measure(&subject, panel->extractor, source, features, kept, err);
}

/* Both sets of real samples count towards it, as they have been paid for. */
static bool complete_onnx_reference(qd_panel *panel, const qd_config *config,
                                    qd_moments *const sets[2], qd_error *err)
{
    const qd_dataset *data = &panel->inputs->data;
    int count = QD_MIN((int)data->samples.count,
                       QD_MAX(2 * QD_MOST_DETAIL_SAMPLES, config->master.score_sample_size));
    int done = 2 * panel->detail_samples;
    qd_moments *all = measure_real(
        panel, config, qd_source_of_data(data, done, QD_MAX(count - done, 0)), NULL, err);
    for (int i = 0; all && i < 2; i++)
        qd_moments_merge(all, sets[i], *sets[i]->count);
    return all && qd_reference_init(&panel->onnx_reference, all, err);
}

/* Everything is compared with the first set of real samples, and the floor is the second's rating.
 */
static bool measure_floor(qd_panel *panel, const qd_config *config, qd_error *err)
{
    int count = panel->detail_samples;
    qd_source first = qd_source_of_data(&panel->inputs->data, 0, count);
    qd_source second = qd_source_of_data(&panel->inputs->data, count, count);
    qd_moments *sets[2] = {0};
    qd_reference half = {0};
    float *features = new_features(panel, err);
    panel->real = new_features(panel, err);
    if (features && panel->real)
        sets[0] = measure_real(panel, config, first, panel->real, err);
    if (sets[0])
        sets[1] = measure_real(panel, config, second, features, err);
    bool ok = sets[1] && (panel->extractor != &panel->onnx ||
                          complete_onnx_reference(panel, config, sets, err));
    if (!ok)
        free(sets[0]);
    ok = ok && qd_reference_init(&half, sets[0], err) &&
         qd_manifold_init(&panel->manifold, panel->inputs->backend, as_points(panel, panel->real),
                          NULL, panel->threads, err) &&
         qd_inspection_init(&panel->inspection, first, panel->threads, err) &&
         rate(panel, &half, second, sets[1], features, NULL, &panel->floor, err);
    if (ok) {
        cJSON_Delete(panel->floor.class_frequencies);
        panel->floor.class_frequencies = class_frequencies_of(panel->reference->moments);
    }
    qd_reference_release(&half);
    free(sets[1]);
    free(features);
    return ok;
}

bool qd_panel_open(qd_panel *panel, const qd_config *config, const qd_inputs *inputs, int samples,
                   int threads, qd_error *err)
{
    int real = (int)inputs->data.samples.count, fewest = QD_MIN(samples, real);
    *panel = (qd_panel){inputs,
                        threads,
                        samples,
                        QD_MAX(QD_MIN(QD_MIN(samples, real / 2), QD_MOST_DETAIL_SAMPLES), 2),
                        qd_scoring_name(config),
                        &inputs->extractor,
                        &inputs->reference};
    if (qd_scoring_uses_onnx(config)) {
        panel->extractor = &panel->onnx;
        panel->reference = &panel->onnx_reference;
        if (!qd_extractor_open_onnx(&panel->onnx, inputs->backend, &config->score.sha256,
                                    inputs->data.shape, threads, err))
            return false;
    }
    if (!measure_floor(panel, config, err))
        return false;
    int features = panel->extractor->features;
    if (fewest < QD_MAX(features + 1, FEWEST_TRUSTED))
        qd_warn("%d %s samples are too few for %d features, so the scores are biased and noisy",
                fewest, fewest == real ? "real" : "scored", features);
    if (all_alike(as_points(panel, panel->real)))
        qd_warn("the real samples all have the same features, so the scores say little");
    return true;
}

void qd_panel_release(qd_panel *panel)
{
    qd_extractor_release(&panel->onnx);
    qd_reference_release(&panel->onnx_reference);
    qd_manifold_release(&panel->manifold);
    qd_inspection_release(&panel->inspection);
    qd_rating_release(&panel->floor);
    free(panel->real);
    *panel = (qd_panel){0};
}

/* In few dimensions, and where the data has duplicates, many real samples look like copies too. So
 * the share must be four standard errors above theirs. */
static bool too_many_copies(const qd_panel *panel, double share)
{
    double floor = panel->floor.details[QD_COPIES], mean = (share + floor) / 2;
    return share - floor > 4 * sqrt(2 * mean * (1 - mean) / panel->inspection.suspects);
}

bool qd_panel_rate(qd_panel *panel, const char *name, qd_source source, const char *nearest_path,
                   qd_rating *rating, qd_error *err)
{
    *rating = (qd_rating){QD_NO_SCORE};
    source.count = QD_MAX(source.count, panel->detail_samples);
    float *features = new_features(panel, err);
    qd_moments *moments = features ? qd_measure(panel->extractor, source, features,
                                                panel->detail_samples, panel->threads, err)
                                   : NULL;
    bool ok = moments &&
              rate(panel, panel->reference, source, moments, features, nearest_path, rating, err);
    if (ok && !rating->detailed)
        qd_warn("%s has samples or features that are not finite, and so no scores", name);
    else if (ok && all_alike(as_points(panel, features)))
        qd_warn("the samples of %s are all the same", name);
    if (ok && rating->detailed && too_many_copies(panel, rating->details[QD_COPIES]))
        qd_warn("%.0f%% of the samples of %s are copies of training samples, against %.0f%% of "
                "real ones",
                100 * rating->details[QD_COPIES], name, 100 * panel->floor.details[QD_COPIES]);
    free(moments);
    free(features);
    return ok;
}

void qd_panel_add_to(cJSON *object, const qd_panel *panel)
{
    cJSON_AddNumberToObject(object, "samples", panel->samples);
    cJSON_AddNumberToObject(object, "detail_samples", panel->detail_samples);
    if (panel->inspection.modes)
        cJSON_AddNumberToObject(object, "modes", panel->inspection.modes->count);
    qd_rating_add_to(cJSON_AddObjectToObject(object, "floor"), &panel->floor);
    cJSON_AddItemToObject(object, "warnings", qd_warnings_to_json());
}

void qd_panel_print(const qd_panel *panel, const char *const *names,
                    const qd_rating *const *ratings, int count, FILE *out)
{
    const char *headings[] = {names[0], names[count - 1], NULL};
    const qd_rating *columns[] = {ratings[0], ratings[count - 1], NULL};
    headings[count] = "real data";
    columns[count] = &panel->floor;
    qd_ratings_print(headings, columns, count + 1, out);
    fprintf(out, "(features: %s; %d samples", panel->features.text, panel->samples);
    if (panel->detail_samples != panel->samples)
        fprintf(out, ", and %d from KID on and for the real data", panel->detail_samples);
    fputs(")\n", out);
}
