/* A note, named for what was measured, holds the digest of the blob with the result. */
#include "master/eval/feature_cache.h"

#include "common/base/blob.h"

#include <stdlib.h>
#include <string.h>

#define KIND "features"

static qd_moments *recall(const char *note_path, const qd_extractor *extractor,
                          const qd_tensor *tensor, float *features)
{
    qd_mapping note = {0}, blob = {0};
    qd_tensors file = {0};
    qd_digest digest;
    qd_error absent;
    qd_moments *moments = NULL;
    if (qd_file_map(&note, note_path, &absent) && note.size == sizeof digest.text &&
        !note.data[note.size - 1] && qd_digest_parse(&digest, note.data) &&
        qd_blob_present(&digest) && qd_blob_map(&blob, &digest, &absent) &&
        qd_tensors_parse(&file, blob.data, blob.size, &absent) &&
        qd_tensors_check_kind(&file, KIND, &absent)) {
        const void *values = features ? qd_tensors_need(&file, tensor, &absent) : NULL;
        if (values)
            memcpy(features, values, qd_tensor_bytes(tensor));
        if (values || !features)
            moments = qd_moments_read(&file, QD_MOMENTS, extractor->features, extractor->classes,
                                      &absent);
    }
    qd_tensors_release(&file);
    qd_mapping_release(&blob);
    qd_mapping_release(&note);
    return moments;
}

static bool remember(const char *note_path, const qd_moments *moments, const qd_tensor *tensor,
                     const float *features, qd_error *err)
{
    qd_tensor_writer writer;
    qd_bytes file = {0};
    qd_digest digest;
    qd_writer_init(&writer, KIND);
    qd_moments_write(moments, QD_MOMENTS, &writer);
    if (features)
        qd_writer_host(&writer, tensor, features);
    bool ok = qd_writer_finish(&writer, &file, err) &&
              qd_blob_store(file.data, file.size, &digest, err) &&
              qd_file_write(note_path, digest.text, sizeof digest.text, err);
    qd_bytes_release(&file);
    return ok;
}

qd_moments *qd_feature_cache_measure(const qd_digest *subject, const qd_extractor *extractor,
                                     qd_sample_source source, float *features, int kept,
                                     int threads, qd_error *err)
{
    char name[128];
    qd_path note;
    qd_tensor tensor = {KIND, QD_F32, 2, {kept, extractor->features}};
    snprintf(name, sizeof name, "%s-%u-%d-%d", subject->text, source.first, source.count, kept);
    if (!source.count)
        return qd_moments_new(extractor->features, extractor->classes, err);
    if (!qd_cache_path(&note, KIND, name, err))
        return NULL;
    qd_moments *moments = recall(note.text, extractor, &tensor, features);
    if (moments)
        return moments;
    qd_info("measuring %d real samples; the result is kept for later runs", source.count);
    moments = qd_measure(extractor, source, features, kept, threads, err);
    qd_error unsaved;
    if (moments && !remember(note.text, moments, &tensor, features, &unsaved))
        qd_warn("%s", unsaved.message);
    return moments;
}
