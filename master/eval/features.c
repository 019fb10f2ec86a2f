#include "master/eval/features.h"

#include "common/base/blob.h"
#include "common/base/rng_keys.h"
#include "common/graph/arena.h"
#include "common/model/presets.h"
#include "common/score/extractor.h"
#include "common/score/moments.h"
#include "master/eval/classifier.h"

#include <stdlib.h>
#include <string.h>

static bool encode_values(qd_bytes *out, const qd_dataset *data, qd_error *err)
{
    int size = data->samples.size;
    uint32_t count = data->samples.count;
    if (size > QD_MAX_FEATURES)
        return qd_reject(err, "a sample has %d values, and the limit is %d; use random", size,
                         QD_MAX_FEATURES);
    double sums[QD_MAX_FEATURES] = {0}, squares[QD_MAX_FEATURES] = {0};
    float values[QD_MAX_FEATURES], means[QD_MAX_FEATURES], scales[QD_MAX_FEATURES];
    for (uint32_t sample = 0; sample < count; sample++) {
        qd_dataset_sample(data, sample, values);
        for (int i = 0; i < size; i++) {
            sums[i] += values[i];
            squares[i] += (double)values[i] * values[i];
        }
    }
    for (int i = 0; i < size; i++) {
        double mean = sums[i] / count, variance = squares[i] / count - mean * mean;
        means[i] = (float)mean;
        /* A value that hardly varies would drown the others, so a byte's step is the least spread.
         */
        scales[i] = (float)fmin(1 / sqrt(fmax(variance, 0)), 127.5);
        /* A one-hot table's values are on one scale, where a rare level has little weight. */
        scales[i] = data->rows ? 1 : scales[i];
    }
    return qd_extractor_encode_values(out, data->shape, means, scales, err);
}

static bool encode_random(qd_bytes *out, const qd_dataset *data, qd_error *err)
{
    qd_net net;
    if (!qd_preset_extractor(&net, data->shape, 0, err))
        return false;
    qd_backend *backend = data->backend;
    qd_arena arena = {.backend = backend};
    qd_span parameters = qd_arena_take(&arena, 1, net.words);
    float *values = qd_alloc(net.words, sizeof *values, err);
    bool ok =
        values && qd_arena_check(&arena, err) &&
        qd_net_initialise(&net, backend, parameters, qd_key_for(0, 0, 0, QD_FOR_EXTRACTOR), err) &&
        backend->ops->download(backend, values, parameters, net.words, err);
    if (ok) {
        /* He's scale. At PyTorch's, the signal would fade with each layer, and FIDs be tiny. */
        for (size_t i = 0; i < net.words; i++)
            values[i] *= sqrtf(6);
        backend->ops->upload(backend, parameters, values, net.words);
        ok = qd_extractor_encode_network(out, QD_FEATURES_OUTPUT, &net, backend, parameters, err);
    }
    free(values);
    qd_arena_release(&arena);
    return ok;
}

static bool can_classify(const qd_dataset *data)
{
    return data->classes >= 2 && data->classes <= QD_MAX_CLASSES;
}

/* The cache holds a note, named for the labelled data and the recipe, with the blob's digest. */
static bool store_classifier(const qd_dataset *data, const qd_digest *data_digest,
                             qd_digest *digest, qd_error *err)
{
    if (!can_classify(data))
        return qd_reject(err, "it needs labels of 2 to %d classes, and the data has %d; use random",
                         QD_MAX_CLASSES, data->classes);
    char name[96];
    snprintf(name, sizeof name, "%d-%s", QD_CLASSIFIER_RECIPE, data_digest->text);
    qd_path path;
    if (!qd_cache_path(&path, "classifiers", name, err))
        return false;
    qd_mapping note = {0};
    qd_error absent;
    bool cached = qd_file_map(&note, path.text, &absent) && note.size == sizeof digest->text &&
                  !note.data[note.size - 1] && qd_digest_parse(digest, note.data) &&
                  qd_blob_present(digest);
    qd_mapping_release(&note);
    if (cached)
        return true;
    qd_info("training a classifier to score with; it is kept for later runs on this data");
    qd_bytes file = {0};
    double accuracy = 0;
    bool ok = qd_classifier_train(data, &file, &accuracy, err) &&
              qd_blob_store(file.data, file.size, digest, err) &&
              qd_file_write(path.text, digest->text, sizeof digest->text, err);
    qd_bytes_release(&file);
    if (ok)
        qd_info("it got %.1f%% of its last batches right", 100 * accuracy);
    return ok;
}

void qd_features_resolve(qd_path *choice, const qd_dataset *data)
{
    bool raw = !qd_shape_is_image(data->shape) && data->samples.size <= QD_MAX_FEATURES;
    if (strcmp(choice->text, "auto") == 0)
        snprintf(choice->text, sizeof choice->text, "%s",
                 raw                  ? "raw"
                 : can_classify(data) ? "classifier"
                                      : "random");
}

bool qd_features_store(qd_path *choice, const qd_dataset *data, const qd_digest *data_digest,
                       qd_digest *digest, qd_error *err)
{
    qd_features_resolve(choice, data);
    if (strcmp(choice->text, "classifier") == 0)
        return store_classifier(data, data_digest, digest, err);
    qd_bytes made = {0};
    qd_mapping file = {0};
    bool ok = strcmp(choice->text, "raw") == 0      ? encode_values(&made, data, err)
              : strcmp(choice->text, "random") == 0 ? encode_random(&made, data, err)
                                                    : qd_file_map(&file, choice->text, err);
    ok = ok && (made.data ? qd_blob_store(made.data, made.size, digest, err)
                          : qd_blob_store(file.data, file.size, digest, err));
    qd_bytes_release(&made);
    qd_mapping_release(&file);
    return ok;
}
