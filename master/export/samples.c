#include "master/export/samples.h"

#include "common/formats/dataset.h"
#include "master/export/conditions.h"
#include "master/export/image.h"
#include "master/export/labels.h"
#include "master/export/sample_file.h"

#include <stdlib.h>

enum { MOST_AT_ONCE = 1000, MOST_VALUES_AT_ONCE = 1 << 25, MOST_VALUES_IN_SHEET = 1 << 26 };

typedef struct {
    qd_destination to;
    qd_sample_plan plan;
    qd_export_options options;
    qd_export_summary *summary;
    qd_shape shape;
    qd_scaling scaling;
    qd_conditions conditions;
    qd_class_choice classes;
    bool file_each, sheet;
    qd_batch batch;
    qd_sample_file file;
    qd_label_writer labels;
} exporter;

static qd_image_format image_format_of(qd_export_format format)
{
    return format == QD_AS_JPG ? QD_IMAGE_JPG : QD_IMAGE_PNG;
}

static bool holds(const exporter *e, qd_export_format format)
{
    return qd_picture_fits(image_format_of(format), e->shape, &e->scaling);
}

static qd_export_format own_format(const exporter *e)
{
    if (!e->to.images)
        return e->shape.sequence ? QD_AS_NPY : QD_AS_CSV;
    if (e->options.image_format == QD_IMAGE_JPG && holds(e, QD_AS_JPG))
        return QD_AS_JPG;
    return holds(e, QD_AS_PNG) ? QD_AS_PNG : QD_AS_NPY;
}

static bool check_pictures(const exporter *e, qd_error *err)
{
    int total = e->plan.total, channels = e->shape.channels;
    if (!e->to.images)
        return qd_reject(err, "these samples are no images; write them as npy or csv");
    if (e->sheet)
        return (int64_t)total * qd_shape_size(e->shape) <= MOST_VALUES_IN_SHEET ||
               qd_reject(err,
                         "a sheet holds %d of these pictures at most, not %d; give -o a folder",
                         MOST_VALUES_IN_SHEET / qd_shape_size(e->shape), total);
    if (!holds(e, e->to.format))
        return qd_reject(
            err, "%s cannot hold these pictures, which have %d channel%s of %s%s; write them as %s",
            qd_export_names[e->to.format], channels, channels == 1 ? "" : "s",
            qd_pixel_type_names[e->scaling.dtype], e->scaling.alpha ? " with alpha" : "",
            holds(e, QD_AS_PNG) ? "png or npy" : "npy");
    return e->file_each || total == 1 ||
           qd_reject(err, "%s can hold one picture, not %d; give -o a folder", e->to.path, total);
}

static bool choose_format(exporter *e, qd_error *err)
{
    qd_export_format named, *format = &e->to.format;
    if (!qd_destination_named_format(e->to.path, &named, err))
        return false;
    if (named != QD_AS_FITS && *format != QD_AS_FITS && named != *format)
        return qd_reject(
            err,
            "--format %s cannot be written to %s; give -o a folder, or a name that ends in .%s",
            qd_export_names[*format], e->to.path, qd_export_names[*format]);
    if (named == QD_AS_CSV && *format == QD_AS_FITS && e->to.images)
        return qd_reject(err,
                         "these samples are pictures, and %s is a table; give -o a folder, or add "
                         "--format csv for a row of values for each picture",
                         e->to.path);
    e->file_each = named == QD_AS_FITS && e->to.images &&
                   (*format == QD_AS_FITS || qd_export_is_picture(*format));
    e->sheet = e->plan.steps && qd_export_is_picture(named);
    if (*format == QD_AS_FITS)
        *format = named == QD_AS_FITS ? own_format(e) : named;
    return !qd_export_is_picture(*format) || check_pictures(e, err);
}

static bool arrange_files(exporter *e, qd_error *err)
{
    e->to.labelled = e->classes.count;
    e->file =
        (qd_sample_file){e->to.format, e->shape, &e->scaling, e->plan.key, e->options.exact_texts};
    e->labels = (qd_label_writer){&e->to, &e->classes, e->options.exact_texts};
    e->batch = (qd_batch){e->to.path, qd_export_names[e->to.format], e->plan.total,
                          qd_plan_steps(&e->plan)};
    e->to.batch = e->file_each ? &e->batch : NULL;
    return qd_sample_file_init(&e->file, err) &&
           (!e->file_each || qd_batch_arrange(&e->batch, &e->classes, err));
}

static bool complete_plan(exporter *e, qd_error *err)
{
    qd_sample_plan *plan = &e->plan;
    int most = QD_MIN(MOST_AT_ONCE, MOST_VALUES_AT_ONCE / qd_shape_size(e->shape));
    plan->block = e->sheet ? plan->total : QD_MIN(most, plan->total);
    plan->wanted = e->conditions.count ? qd_conditions_hold : NULL;
    plan->wanted_context = &e->conditions;
    plan->strict = true;
    plan->classes = e->classes.chosen;
    plan->class_count = e->classes.chosen_count;
    plan->labels = qd_alloc(plan->block, sizeof *plan->labels, err);
    return plan->labels;
}

static bool begin(exporter *e, qd_error *err)
{
    return qd_destination_prepare(&e->to, err) &&
           qd_label_writer_open(&e->labels, e->plan.total, err) &&
           (e->file_each || qd_export_is_picture(e->to.format) ||
            qd_sample_file_open(&e->file, e->summary->first.text, e->plan.total, err));
}

static bool write_sample(exporter *e, const float *sample, int index, const char *class_name,
                         qd_error *err)
{
    if (e->file.draft.stream) {
        qd_sample_file_add(&e->file, sample, index, class_name);
        return true;
    }
    qd_path path;
    if (!qd_destination_file(&e->to, index, &path, err))
        return false;
    if (qd_export_is_picture(e->to.format))
        return qd_picture_save(path.text, image_format_of(e->to.format), sample, e->shape,
                               &e->scaling, err);
    if (!qd_sample_file_open(&e->file, path.text, QD_ONE_IMAGE, err))
        return false;
    qd_sample_file_add(&e->file, sample, index, NULL);
    return qd_atomic_file_commit(&e->file.draft, err);
}

static bool take_samples(void *context, const float *samples, int first, int count, qd_shape shape,
                         qd_error *err)
{
    exporter *e = context;
    if (first == 0 && !begin(e, err))
        return false;
    bool one_picture = !e->file_each && qd_export_is_picture(e->to.format);
    for (int i = 0; i < count; i++) {
        int label = e->plan.labels[i];
        const char *name = e->to.labelled ? e->classes.names[label] : NULL;
        if (name && one_picture && i % qd_plan_steps(&e->plan) == 0)
            qd_bytes_printf(&e->summary->classes, "%s\n", name);
        qd_label_writer_add(&e->labels, first + i, label);
        if (!e->sheet &&
            !write_sample(e, samples + (size_t)i * qd_shape_size(shape), first + i, name, err))
            return false;
    }
    return !e->sheet || qd_picture_write_rows(e->to.path, image_format_of(e->to.format), samples,
                                              count, e->plan.steps, shape, e->scaling.alpha, err);
}

bool qd_export_samples(const qd_mixture *mixture, qd_backend *backend, qd_sample_plan plan,
                       qd_destination to, qd_export_options options, qd_export_summary *summary,
                       qd_error *err)
{
    exporter e = {to, plan, options, summary};
    bool ok = qd_mixture_check(mixture, backend, &e.shape, &e.scaling, err);
    e.to.images = qd_shape_is_image(e.shape) && qd_data_kind_has_pixels(e.scaling.kind);
    ok = ok &&
         (!plan.steps || e.to.images ||
          qd_reject(err, "--interpolate is for pictures, and these samples are none")) &&
         qd_conditions_read(&e.conditions, options.conditions, options.condition_count, &e.scaling,
                            err) &&
         qd_class_choice_init(&e.classes, mixture, &e.scaling, &options.classes,
                              plan.total / qd_plan_steps(&plan), err) &&
         choose_format(&e, err) && arrange_files(&e, err) && qd_destination_check(&e.to, err) &&
         qd_destination_file(&e.to, 0, &summary->first, err) && complete_plan(&e, err) &&
         qd_mixture_sample(mixture, backend, e.plan, take_samples, &e, err) &&
         (!e.file.draft.stream || qd_atomic_file_commit(&e.file.draft, err)) &&
         qd_label_writer_commit(&e.labels, err) && qd_bytes_check(&summary->classes, err);
    free(e.plan.labels);
    qd_label_writer_discard(&e.labels);
    qd_sample_file_release(&e.file);
    qd_batch_release(&e.batch);
    qd_class_choice_release(&e.classes);
    qd_scaling_release(&e.scaling);
    return ok;
}
