#include "master/results/export.h"

#include "master/results/picture.h"
#include "master/results/sheets.h"

const char *const qd_export_names[] = {"png", "jpg", "npy", "csv", NULL};

typedef struct {
    qd_export_format format;
    const char *folder;
    int total;
    qd_path *first_file;
    qd_draft draft; /* of an array or table */
} exporter;

static void write_npy_header(FILE *out, int total, qd_shape shape)
{
    enum { PREFIX = 10, LENGTH = 128 - PREFIX };
    char dims[64], header[LENGTH];
    if (shape.height * shape.width == 1)
        snprintf(dims, sizeof dims, "%d", shape.channels);
    else
        snprintf(dims, sizeof dims, "%d, %d, %d", shape.channels, shape.height, shape.width);
    snprintf(header, sizeof header, "{'descr': '|u1', 'fortran_order': False, 'shape': (%d, %s), }",
             total, dims);
    fprintf(out, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, LENGTH, 0, LENGTH - 1, header);
}

static bool is_picture(qd_export_format format)
{
    return format == QD_AS_PNG || format == QD_AS_JPG;
}

static bool picture_path(const exporter *e, int index, qd_path *path, qd_error *err)
{
    int digits = snprintf(NULL, 0, "%d", e->total);
    return qd_path_format(path, err, "%s/sample-%0*d.%s", e->folder, digits, index + 1,
                          qd_export_names[e->format]);
}

static bool begin(exporter *e, qd_shape shape, qd_error *err)
{
    if (e->format == QD_AS_FITS)
        e->format = qd_shape_is_image(shape) ? QD_AS_PNG : QD_AS_CSV;
    if (is_picture(e->format) && !qd_shape_is_image(shape))
        return qd_reject(err, "these samples are no images; use --format npy or csv");
    if (!qd_folder_make(e->folder, err))
        return false;
    if (is_picture(e->format))
        return picture_path(e, 0, e->first_file, err);
    if (!qd_path_format(e->first_file, err, "%s/samples.%s", e->folder,
                        qd_export_names[e->format]) ||
        !qd_draft_open(&e->draft, e->first_file->text, err))
        return false;
    if (e->format == QD_AS_NPY)
        write_npy_header(e->draft.stream, e->total, shape);
    return true;
}

static bool take_samples(void *context, const float *samples, int first, int count, qd_shape shape,
                         qd_error *err)
{
    exporter *e = context;
    int size = qd_shape_size(shape);
    if (first == 0 && !begin(e, shape, err))
        return false;
    for (int i = 0; i < count; i++, samples += size) {
        qd_path path;
        if (is_picture(e->format) &&
            !(picture_path(e, first + i, &path, err) &&
              qd_picture_write(path.text, e->format == QD_AS_PNG ? QD_IMAGE_PNG : QD_IMAGE_JPG,
                               samples, 1, shape, err)))
            return false;
        for (int at = 0; e->draft.stream && at < size; at++) {
            if (e->format == QD_AS_NPY)
                fputc(qd_picture_byte(samples[at]), e->draft.stream);
            else
                fprintf(e->draft.stream, "%d%c", qd_picture_byte(samples[at]),
                        at + 1 < size ? ',' : '\n');
        }
    }
    return true;
}

bool qd_export_samples(const qd_blend *blend, qd_backend *backend, qd_sample_plan plan,
                       qd_export_format format, const char *folder, qd_path *written, qd_error *err)
{
    exporter e = {.format = format, .folder = folder, .total = plan.total, .first_file = written};
    bool ok = qd_blend_sample(blend, backend, plan, take_samples, &e, err) &&
              (!e.draft.stream || qd_draft_commit(&e.draft, err));
    qd_draft_discard(&e.draft);
    return ok;
}
