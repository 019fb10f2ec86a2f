#include "master/results/sheets.h"

#include "common/base/keys.h"
#include "common/net/arena.h"
#include "master/results/picture.h"

#include <stdlib.h>

enum { SHEETS = 10, SHEET_SAMPLES = 100 };

bool qd_shape_is_image(qd_shape shape)
{
    return (shape.channels == 1 || shape.channels == 3) && shape.height * shape.width > 1;
}

bool qd_sheet_of_real(const qd_dataset *data, const char *folder, qd_error *err)
{
    if (!qd_shape_is_image(data->shape))
        return true;
    qd_backend *backend = data->backend;
    int count = (int)QD_MIN(data->samples.count, (uint32_t)SHEET_SAMPLES);
    size_t words = (size_t)count * data->samples.size;
    qd_batch_pick pick = {qd_key_for(0, 0, 0, QD_FOR_PICTURES), 0, true};
    qd_arena arena = {.backend = backend};
    qd_span picks = qd_arena_take(&arena, 1, QD_WORDS(pick)),
            batch = qd_arena_take(&arena, 1, words);
    float *samples = qd_alloc(words, sizeof *samples, err);
    qd_path path;
    bool ok = samples && qd_arena_check(&arena, err);
    if (ok) {
        backend->ops->upload(backend, picks, &pick, QD_WORDS(pick));
        backend->ops->batch(backend, 1, batch, data->samples, picks, count);
    }
    ok = ok && backend->ops->download(backend, samples, batch, words, err) &&
         qd_path_format(&path, err, "%s/real.png", folder) &&
         qd_picture_write(path.text, QD_IMAGE_PNG, samples, count, data->shape, err);
    free(samples);
    qd_arena_release(&arena);
    return ok;
}

typedef struct {
    const char *folder;
    qd_image_format format;
} album;

static bool write_sheet(void *context, const float *samples, int first, int count, qd_shape shape,
                        qd_error *err)
{
    const album *a = context;
    qd_path path;
    return qd_path_format(&path, err, "%s/mixture-%d.%s", a->folder, first / SHEET_SAMPLES + 1,
                          qd_picture_extension(a->format)) &&
           qd_picture_write(path.text, a->format, samples, count, shape, err);
}

bool qd_sheets_of_blend(const qd_blend *blend, const qd_config *config, const qd_dataset *data,
                        qd_error *err)
{
    album a = {blend->folder.text, config->general.image_format};
    qd_sample_plan plan = {SHEETS * SHEET_SAMPLES, SHEET_SAMPLES,
                           config->trainer.mixture_generator_samples_mode,
                           qd_key_for(config->general.seed, 0, 1, QD_FOR_PICTURES)};
    return !qd_shape_is_image(data->shape) ||
           qd_blend_sample(blend, data->backend, plan, write_sheet, &a, err);
}
