#include "master/results/metrics.h"

#include "common/base/log.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FORMAT = 1 };

/* One write, so that a reader seldom sees part of an iteration. Releases the text. */
static bool append(qd_metrics *metrics, qd_bytes *text, qd_error *err)
{
    bool ok = qd_bytes_check(text, err) &&
              (fwrite(text->data, 1, text->size, metrics->file) == text->size ||
               qd_fail(err, "cannot write %s: %s", metrics->path.text, strerror(errno)));
    qd_bytes_release(text);
    return ok;
}

bool qd_metrics_init(qd_metrics *metrics, const char *folder, qd_grid grid, qd_error *err)
{
    *metrics = (qd_metrics){.grid = grid};
    if (!qd_path_format(&metrics->path, err, "%s/metrics.csv", folder))
        return false;
    metrics->file = fopen(metrics->path.text, "ae");
    if (!metrics->file)
        return qd_fail(err, "cannot write %s: %s", metrics->path.text, strerror(errno));
    setvbuf(metrics->file, NULL, _IONBF, 0);
    return true;
}

/* The length of the header and of the whole iterations up to `last`, and the last of those. */
static size_t sound_length(const qd_mapping *text, const qd_bytes *header, int cells, int *last)
{
    int limit = *last;
    *last = 0;
    if (text->size < header->size || memcmp(text->data, header->data, header->size) != 0)
        return 0;
    size_t length = header->size;
    const char *line = text->data + length, *stop = text->data + text->size, *end;
    for (int rows = 1; (end = memchr(line, '\n', stop - line)); line = end + 1, rows++) {
        long iteration = *line > '0' && *line <= '9' ? strtol(line, NULL, 10) : 0;
        if (iteration <= *last || iteration > limit)
            break;
        if (rows % cells == 0) {
            *last = (int)iteration;
            length = end + 1 - text->data;
        }
    }
    return length;
}

/* Rows that the checkpoint has no use for go. If any others would, the file is copied first. */
static bool cut_back(qd_metrics *metrics, qd_bytes *header, int iteration, qd_error *err)
{
    qd_mapping text;
    qd_path copy;
    int last = iteration;
    if (!qd_bytes_check(header, err) || !qd_file_map(&text, metrics->path.text, err))
        return false;
    size_t length = sound_length(&text, header, metrics->grid.cells, &last);
    bool loses_rows = last < iteration && length < text.size;
    qd_mapping_release(&text);
    if (loses_rows && !(qd_path_format(&copy, err, "%s.old", metrics->path.text) &&
                        qd_file_copy(metrics->path.text, copy.text, err)))
        return false;
    if (last < iteration)
        qd_warn("%s has been altered, and will lack iterations %d to %d%s", metrics->path.text,
                last + 1, iteration, loses_rows ? "; metrics.csv.old is the file as it was" : "");
    if (ftruncate(fileno(metrics->file), (off_t)length) != 0)
        return qd_fail(err, "cannot write %s: %s", metrics->path.text, strerror(errno));
    return length || append(metrics, header, err);
}

bool qd_metrics_rewind(qd_metrics *metrics, int iteration, qd_error *err)
{
    qd_bytes header = {0};
    qd_bytes_printf(&header, "iteration,cell");
    for (int i = 0; i < QD_FIGURE_COUNT; i++)
        qd_bytes_printf(&header, ",%s", qd_figure_names[i]);
    qd_bytes_printf(&header, ",format\n");
    metrics->written = iteration;
    qd_bytes_release(&metrics->waiting);
    bool ok = cut_back(metrics, &header, iteration, err);
    qd_bytes_release(&header);
    return ok;
}

void qd_metrics_release(qd_metrics *metrics)
{
    if (metrics->file)
        fclose(metrics->file);
    metrics->file = NULL;
    qd_bytes_release(&metrics->waiting);
}

static size_t iteration_bytes(const qd_metrics *metrics)
{
    return metrics->grid.cells * sizeof(qd_record);
}

bool qd_metrics_add(qd_metrics *metrics, const qd_record *record, qd_error *err)
{
    if (record->iteration <= metrics->written)
        return qd_reject(err, "a record came twice");
    size_t ahead = record->iteration - metrics->written - 1;
    while (metrics->waiting.size <= ahead * iteration_bytes(metrics)) {
        void *added = qd_bytes_extend(&metrics->waiting, iteration_bytes(metrics));
        if (!added)
            return qd_bytes_check(&metrics->waiting, err);
        memset(added, 0, iteration_bytes(metrics));
    }
    qd_record *place =
        (qd_record *)metrics->waiting.data + ahead * metrics->grid.cells + record->cell;
    if (place->iteration)
        return qd_reject(err, "a record came twice");
    *place = *record;
    return true;
}

const qd_record *qd_metrics_complete(const qd_metrics *metrics)
{
    const qd_record *records = (const qd_record *)metrics->waiting.data;
    if (!metrics->waiting.size)
        return NULL;
    for (int cell = metrics->grid.cells - 1; cell >= 0; cell--)
        if (!records[cell].iteration)
            return NULL;
    return records;
}

static void write_row(qd_bytes *text, qd_grid grid, const qd_record *record)
{
    qd_bytes_printf(text, "%d,%s", record->iteration,
                    qd_grid_label(grid, "cell", record->cell).text);
    for (int i = 0; i < QD_FIGURE_COUNT; i++) {
        double value = record->figures[i];
        if (isnan(value))
            qd_bytes_printf(text, ",");
        else if (i == QD_PARENT || i == QD_PARENT + 1)
            qd_bytes_printf(text, ",%s", qd_grid_label(grid, "cell", (int)value).text);
        else
            qd_bytes_printf(text, ",%.7g", value);
    }
    qd_bytes_printf(text, ",%d\n", FORMAT);
}

bool qd_metrics_flush(qd_metrics *metrics, qd_error *err)
{
    qd_bytes text = {0}, *waiting = &metrics->waiting;
    for (int cell = 0; cell < metrics->grid.cells; cell++)
        write_row(&text, metrics->grid, (const qd_record *)waiting->data + cell);
    waiting->size -= iteration_bytes(metrics);
    memmove(waiting->data, waiting->data + iteration_bytes(metrics), waiting->size);
    metrics->written++;
    return append(metrics, &text, err);
}
