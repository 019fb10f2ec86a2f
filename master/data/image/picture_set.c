#include "master/data/image/picture_set.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/base/parallel.h"
#include "master/data/image/auto_size.h"
#include "master/data/image/image_array.h"
#include "master/data/image/picture_notes.h"

#include <stdlib.h>
#include <string.h>

enum { GLANCED_AT = 16 };

static qd_image_options options_of(const qd_picture_set *set, int side)
{
    const qd_dataloader_settings *settings = &set->reader->settings;
    return (qd_image_options){.side = side,
                              .basic = settings->formats == QD_FORMATS_BASIC && !set->arrays,
                              .bytes = settings->precision == QD_PRECISION_BYTES &&
                                       settings->range[0] == QD_RANGE_AUTO,
                              .white = settings->alpha == QD_ALPHA_WHITE,
                              .array_alpha = settings->alpha != QD_ALPHA_AUTO ||
                                             qd_json_flag(set->reader->trained, "alpha"),
                              .batch = set->arrays};
}

bool qd_picture_set_add(qd_picture_set *set, int file, int label, qd_error *err)
{
    const qd_data_files *source = &set->reader->source;
    qd_mapping contents = {0};
    qd_bytes pages = {0};
    qd_data_files_map(source, file, &contents, err); /* decoding names any fault */
    qd_image_list_pages(contents, options_of(set, 0), &pages);
    qd_data_files_unmap(source, &contents);
    size_t count = pages.size / sizeof(uint64_t);
    bool ok = qd_bytes_check(&pages, err) &&
              (count <= (size_t)(QD_MAX_SAMPLES - set->count) ||
               qd_reject(err, "there are more than %d samples", QD_MAX_SAMPLES));
    qd_picture *added = ok ? qd_bytes_extend(&set->pictures, count * sizeof *added) : NULL;
    for (size_t i = 0; added && i < count; i++, set->count++)
        added[i] = (qd_picture){file, label, ((const uint64_t *)pages.data)[i]};
    qd_bytes_release(&pages);
    return ok && qd_bytes_check(&set->pictures, err) && qd_interrupt_check(err);
}

void qd_picture_set_release(qd_picture_set *set)
{
    for (int i = 0; i < set->count; i++) {
        free(qd_picture_at(set, i)->problem);
        free(qd_picture_at(set, i)->survey.ends);
    }
    qd_bytes_release(&set->pictures);
    set->count = 0;
}

typedef struct {
    qd_picture_set *set;
    qd_conversion conversion;
    int first, stride; /* task i is the picture first + i * stride */
    uint8_t *samples;  /* of the tasks; NULL if only the surveys are wanted */
    size_t sample_bytes;
} pass;

static bool decode_picture(void *context, int task, int worker, qd_error *err)
{
    (void)worker;
    const pass *p = context;
    const qd_data_files *source = &p->set->reader->source;
    qd_picture *picture = qd_picture_at(p->set, p->first + task * p->stride);
    if (picture->problem)
        return true;
    qd_shape shape = p->conversion.shape;
    qd_image_options options =
        options_of(p->set, p->samples ? QD_MAX(shape.height, shape.width) : QD_LARGEST_AUTO_SIDE);
    qd_mapping contents = {0};
    qd_image image = {0};
    bool ok = qd_data_files_map(source, picture->file, &contents, err) &&
              qd_image_decode(&image, contents, picture->page, options, err) &&
              qd_survey_image(&picture->survey, &image, err);
    if (ok && p->samples && qd_conversion_takes(&p->conversion, &picture->survey)) {
        ok = qd_conversion_apply(&p->conversion, image.raster, p->samples + task * p->sample_bytes,
                                 err);
    } else if (!ok && err->code == QD_BAD_INPUT) {
        picture->problem = strdup(err->message);
        ok = picture->problem || qd_fail(err, "out of memory");
    }
    free(image.pixels);
    qd_data_files_unmap(source, &contents);
    return ok && qd_interrupt_check(err);
}

static bool add_sample(const pass *p, int task, qd_error *err)
{
    qd_reader *reader = p->set->reader;
    const qd_picture *picture = qd_picture_at(p->set, p->first + task);
    return picture->problem || !qd_conversion_takes(&p->conversion, &picture->survey) ||
           qd_dataset_add(&reader->writer, p->samples + task * p->sample_bytes,
                          reader->settings.labels == QD_LABELS_NONE ? QD_NO_LABEL : picture->label,
                          err);
}

static bool decode_all(pass *p, qd_error *err)
{
    const qd_conversion *c = &p->conversion;
    qd_dataset_writer *writer = &p->set->reader->writer;
    int most = qd_images_at_once(c->shape), total = p->set->count, threads = qd_core_count();
    p->sample_bytes = qd_shape_size(c->shape) * (c->stored == QD_SAMPLE_BYTES ? 1 : sizeof(float));
    qd_dataset_writer_release(writer);
    p->samples = qd_alloc(most, p->sample_bytes, err);
    p->stride = 1;
    bool ok = p->samples && qd_dataset_begin_as(writer, c->shape, c->stored, c->text.data, err);
    int count = 0;
    for (p->first = 0; ok && p->first < total; p->first += count) {
        count = QD_MIN(most, total - p->first);
        qd_show_progress("decoding", p->first, total);
        ok = qd_parallel(count, threads, decode_picture, p, err);
        for (int i = 0; ok && i < count; i++)
            ok = add_sample(p, i, err);
    }
    free(p->samples);
    p->samples = NULL;
    return ok;
}

/* From the pictures decoded so far. Without any, its shape stays zero. */
static bool choose(const qd_picture_set *set, qd_conversion *conversion, qd_error *err)
{
    const qd_survey **surveys = qd_alloc(set->count, sizeof *surveys, err);
    int count = 0;
    bool ok = surveys;
    for (int i = 0; ok && i < set->count; i++) {
        const qd_picture *picture = qd_picture_at(set, i);
        if (picture->problem && set->arrays)
            ok = qd_reject(err, "image %llu%s%s", (unsigned long long)picture->page + 1,
                           strncmp(picture->problem, "it ", 3) ? ": " : "",
                           picture->problem + (strncmp(picture->problem, "it ", 3) ? 0 : 2));
        else if (!picture->problem && picture->survey.traits.width)
            surveys[count++] = &picture->survey;
    }
    ok = ok && (!count ||
                qd_conversion_choose(conversion, set->reader, surveys, count, set->arrays, err));
    free(surveys);
    return ok;
}

static bool survey_some(pass *p, int count, qd_error *err)
{
    p->stride = p->set->count / count;
    return qd_parallel(count, qd_core_count(), decode_picture, p, err) &&
           choose(p->set, &p->conversion, err);
}

/* For bytes, a glance at a few pictures nearly always gives the conversion. Where it does not, or
 * the range of all values is needed, a second pass does. */
static bool convert(pass *p, qd_error *err)
{
    int total = p->set->count;
    if (!survey_some(p, QD_MIN(total, GLANCED_AT), err) ||
        (!p->conversion.shape.channels && !survey_some(p, total, err)))
        return false;
    if (!p->conversion.shape.channels)
        return true;
    qd_conversion of_all = {0};
    bool ok = decode_all(p, err) && choose(p->set, &of_all, err);
    bool again = ok && of_all.shape.channels && !qd_conversion_equal(&p->conversion, &of_all);
    qd_conversion_release(&p->conversion);
    p->conversion = of_all;
    return ok && (!again || decode_all(p, err));
}

static bool blame_channels(const pass *p, qd_error *err)
{
    for (int i = 0; i < p->set->count; i++) {
        qd_picture *picture = qd_picture_at(p->set, i);
        int channels = picture->survey.colours + picture->survey.alpha;
        if (picture->problem || qd_conversion_takes(&p->conversion, &picture->survey))
            continue;
        if (asprintf(&picture->problem, "it has %d channel%s, and the data has %d", channels,
                     qd_plural(channels), p->conversion.shape.channels) < 0) {
            picture->problem = NULL;
            return qd_fail(err, "out of memory");
        }
    }
    return true;
}

bool qd_picture_set_write(qd_picture_set *set, qd_error *err)
{
    pass p = {set};
    bool ok = convert(&p, err) && blame_channels(&p, err);
    if (ok)
        qd_note_skipped_pictures(set);
    ok = ok &&
         (set->reader->writer.count ||
          qd_reject(err, "there are no usable images: none of the %d can be read", set->count));
    if (ok)
        qd_note_conversion(set, &p.conversion);
    qd_conversion_release(&p.conversion);
    return ok;
}
