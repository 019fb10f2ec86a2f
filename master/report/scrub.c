#include "master/report/scrub.h"

#include "master/export/image.h"
#include "master/report/report.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool remove_file(const char *path, qd_error *err)
{
    return !qd_is_file(path) || unlink(path) == 0 || errno == ENOENT ||
           qd_fail(err, "cannot remove %s: %s", path, strerror(errno));
}

static bool holds(const char *path, const char *text)
{
    qd_mapping file = {0};
    qd_error absent;
    bool found =
        qd_file_map(&file, path, &absent) && memmem(file.data, file.size, text, strlen(text));
    qd_mapping_release(&file);
    return found;
}

/* Of images, the first picture is a sheet of generated samples alone, and stays. */
static bool remove_plot(const qd_run_summary *run, const char *mixture, int *is_plot, qd_error *err)
{
    for (int format = QD_IMAGE_PNG; format <= QD_IMAGE_JPG; format++) {
        qd_path path;
        if (!qd_path_format(&path, err, "%s/%s/mixture-1.%s", run->folder.text, mixture,
                            qd_picture_extension(format)))
            return false;
        qd_data_kind kind = QD_DATA_BYTES;
        if (*is_plot < 0 && qd_is_file(path.text)) {
            if (!qd_report_samples_data_kind(run, mixture, &kind, err))
                return false;
            *is_plot = !qd_data_kind_has_pixels(kind);
        }
        if (*is_plot > 0 && !remove_file(path.text, err))
            return false;
    }
    return true;
}

static bool remove_plots(const qd_run_summary *run, qd_error *err)
{
    static const char *const others[] = {"ensemble", "best", "before-regions", "previous"};
    int is_plot = -1; /* until a generator has told */
    bool ok = true;
    for (size_t i = 0; ok && i < QD_COUNT(others); i++)
        ok = remove_plot(run, others[i], &is_plot, err);
    for (int cell = 0; ok && cell < run->grid.cells; cell++)
        ok = remove_plot(run, qd_grid_label(run->grid, "cell", cell).text, &is_plot, err);
    return ok;
}

bool qd_scrub_real_samples(const qd_run_summary *run, qd_error *err)
{
    const char *folder = run->folder.text;
    qd_path sheet, nearest, page, events;
    qd_error foreign;
    return qd_path_format(&sheet, err, "%s/real.png", folder) &&
           qd_path_format(&nearest, err, "%s/nearest.safetensors", folder) &&
           qd_path_format(&page, err, "%s/report.html", folder) &&
           qd_path_format(&events, err, "%s/tensorboard/events.out.tfevents.0.quadrille", folder) &&
           remove_file(sheet.text, err) && remove_file(nearest.text, err) &&
           (!qd_report_check(page.text, &foreign) || holds(page.text, QD_SHARED_PAGE_MARK) ||
            remove_file(page.text, err)) &&
           (!holds(events.text, "samples/real") || remove_file(events.text, err)) &&
           remove_plots(run, err);
}
