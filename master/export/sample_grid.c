#include "master/export/sample_grid.h"

#include "common/base/rng_keys.h"
#include "master/export/heatmap.h"

#include <stdlib.h>

enum {
    SHEETS = 10,
    SHEET_SAMPLES = 100,
    FEWEST_SAMPLES = 25,
    PLOT_SAMPLES = 2000,
    FEWEST_PLOT_SAMPLES = 400,
    PLOT_VALUES = 1 << 20
};
static const double SMALL_PLOT_SHARE = 0.25;

typedef struct {
    const qd_dataset *data;
    const char *folder;
    qd_image_format format;
    qd_scaling scaling;
    int count; /* of samples in a picture */
    qd_plot plot;
    float *real;
} drawer;

static bool has_sheets(const drawer *a)
{
    return qd_data_kind_has_pixels(a->scaling.kind);
}

/* Release it whether or not this succeeds. */
static bool drawer_init(drawer *a, const qd_dataset *data, qd_error *err)
{
    a->data = data;
    if (!qd_scaling_parse(&a->scaling, data->scaling, data->shape, err))
        return false;
    int size = data->samples.size;
    a->count = has_sheets(a) ? SHEET_SAMPLES : QD_MIN(PLOT_SAMPLES, PLOT_VALUES / size + 1);
    a->plot = (qd_plot){&a->scaling, data->shape};
    return true;
}

static void drawer_release(drawer *a)
{
    qd_scaling_release(&a->scaling);
    free(a->real);
}

static bool pick_real(drawer *a, qd_error *err)
{
    const qd_samples *samples = &a->data->samples;
    qd_key key = qd_key_for(0, 0, 0, QD_FOR_PICTURES);
    a->plot.real_count = (int)QD_MIN(samples->count, (uint32_t)a->count);
    a->plot.real = a->real = qd_alloc(a->plot.real_count, samples->size * sizeof(float), err);
    for (int i = 0; a->real && i < a->plot.real_count; i++)
        qd_dataset_sample(a->data, qd_shuffled(key, i, samples->count),
                          a->real + (size_t)i * samples->size);
    return a->real != NULL;
}

static bool has_pictures(const drawer *a)
{
    return !has_sheets(a) || qd_shape_is_image(a->data->shape);
}

bool qd_sample_grid_of_real(const qd_dataset *data, const char *folder, qd_error *err)
{
    drawer a = {0};
    qd_path path;
    bool ok = drawer_init(&a, data, err) && qd_path_format(&path, err, "%s/real.png", folder);
    if (ok && has_pictures(&a))
        ok = pick_real(&a, err) &&
             (has_sheets(&a) ? qd_picture_write(path.text, QD_IMAGE_PNG, a.real, a.plot.real_count,
                                                data->shape, a.scaling.alpha, err)
                             : qd_plot_write(&a.plot, path.text, QD_IMAGE_PNG, err));
    drawer_release(&a);
    return ok;
}

static bool write_picture(void *context, const float *samples, int first, int count, qd_shape shape,
                          qd_error *err)
{
    const drawer *a = context;
    qd_plot plot = a->plot;
    plot.generated = samples;
    plot.generated_count = count;
    qd_path path;
    if (!qd_path_format(&path, err, "%s/mixture-%d.%s", a->folder, first / a->count + 1,
                        qd_picture_extension(a->format)))
        return false;
    if (!qd_shape_equal(shape, plot.shape))
        return qd_reject(err, "the generators' samples do not have the data's shape");
    return has_sheets(a) ? qd_picture_write(path.text, a->format, samples, count, shape,
                                            a->scaling.alpha, err)
                         : qd_plot_write(&plot, path.text, a->format, err);
}

static bool fill_drawer(drawer *a, const qd_mixture *mixture, const qd_config *config, double share,
                        qd_error *err)
{
    bool sheets = has_sheets(a);
    if (!sheets)
        a->count = QD_MAX((int)(share * a->count), QD_MIN(a->count, FEWEST_PLOT_SAMPLES));
    a->plot.small = share < SMALL_PLOT_SHARE;
    int count = sheets ? QD_MAX((int)(share * SHEETS) * a->count, FEWEST_SAMPLES) : a->count;
    qd_sample_plan plan = {count, a->count, config->trainer.mixture_generator_samples_mode,
                           qd_key_for(config->general.seed, 0, 1, QD_FOR_PICTURES)};
    float shades[QD_SHADE_SIDE * QD_SHADE_SIDE];
    bool shaded = config->general.print_discriminator && qd_plot_is_scatter(&a->scaling);
    a->plot.shades = shaded ? shades : NULL;
    bool ok =
        (sheets || pick_real(a, err)) &&
        (!shaded || qd_heatmap_of_mixture(mixture, a->data->backend, &a->scaling, shades, err)) &&
        qd_mixture_sample(mixture, a->data->backend, plan, write_picture, a, err);
    a->plot.shades = NULL;
    return ok;
}

bool qd_sample_grids_of_mixture(const qd_mixture *mixture, const qd_config *config,
                                const qd_dataset *data, double share, qd_error *err)
{
    drawer a = {.folder = mixture->folder.text, .format = config->general.image_format};
    bool ok = drawer_init(&a, data, err);
    /* A plot shows real samples too. */
    if (ok && has_pictures(&a) && (config->report.real_samples || has_sheets(&a)))
        ok = fill_drawer(&a, mixture, config, share, err);
    drawer_release(&a);
    return ok;
}
