#include "master/report/samples.h"

#include "common/base/json.h"
#include "common/base/rng_keys.h"
#include "common/formats/dataset.h"
#include "common/model/serialize.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/mixture/mixture.h"
#include "master/report/class_rows.h"
#include "master/report/headline.h"
#include "master/report/region_samples.h"
#include "master/report/samples_json.h"
#include "master/report/timeline.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_PAIRS = 24, HISTOGRAM_SAMPLES = 5000, HISTOGRAM_VALUES = 1000000 };

typedef struct {
    const qd_run_summary *run;
    qd_report_samples made;
    qd_backend *backend;
    qd_dataset data;
    bool real_samples, has_data;
    qd_sample_format view;
    float *samples; /* with room for `capacity` */
    int capacity;
} sampling;

static bool keep_samples(void *context, const float *samples, int first, int count, qd_shape shape,
                         qd_error *err)
{
    sampling *s = context;
    if (!qd_shape_equal(shape, s->view.shape))
        return qd_reject(err, "its samples have another shape than the run's");
    size_t size = qd_shape_size(shape);
    memcpy(s->samples + first * size, samples, count * size * sizeof *samples);
    return true;
}

static bool load_mixture(const qd_run_summary *run, const char *name, qd_mixture *mixture,
                         qd_error *err)
{
    qd_path folder;
    return qd_path_format(&folder, err, "%s/%s", run->folder.text, name) &&
           qd_mixture_load(mixture, folder.text, err);
}

static bool draw(sampling *s, const char *name, int count, qd_error *err)
{
    qd_mixture mixture = {0};
    qd_sample_plan plan = {count, count, QD_EXACT_PROPORTION, qd_key_for(0, 0, 3, QD_FOR_PICTURES)};
    bool ok = load_mixture(s->run, name, &mixture, err) &&
              qd_mixture_sample(&mixture, s->backend, plan, keep_samples, s, err);
    qd_mixture_release(&mixture);
    return ok;
}

static bool view_from_mixture(sampling *s, const char *name, qd_error *err)
{
    qd_mixture mixture = {0};
    qd_model model = {0};
    qd_path path;
    bool ok = load_mixture(s->run, name, &mixture, err) &&
              qd_path_format(&path, err, "%s/%s", mixture.folder.text, mixture.files[0]) &&
              qd_model_load_generator(&model, s->backend, path.text, err) &&
              qd_scaling_read(&s->view.scaling, model.scaling, model.sample, err);
    s->view.shape = model.sample;
    qd_model_release(&model);
    qd_mixture_release(&mixture);
    return ok;
}

static void open_data(sampling *s)
{
    qd_digest digest;
    qd_error unused;
    s->has_data = qd_digest_parse(&digest, qd_run_summary_setting(s->run, "dataloader.sha256")) &&
                  qd_dataset_open(&s->data, s->backend, &digest, &unused);
    if (!s->has_data)
        cJSON_AddStringToObject(s->made.json, "note",
                                "The run's training data is not in this machine's cache, so it is "
                                "not shown.");
}

static bool find_view(sampling *s, const char *mixture, qd_error *err)
{
    s->view.shape = s->data.shape;
    if (!(s->has_data ? qd_scaling_parse(&s->view.scaling, s->data.scaling, s->data.shape, err)
                      : view_from_mixture(s, mixture, err)))
        return false;
    qd_sample_format_settle(&s->view);
    return true;
}

static bool prepare(sampling *s, qd_error *err)
{
    int size = qd_shape_size(s->view.shape);
    s->capacity = qd_sample_format_count(&s->view, true);
    if (s->view.scaling.columns)
        s->capacity = QD_MAX(s->capacity, QD_MIN(HISTOGRAM_SAMPLES, HISTOGRAM_VALUES / size));
    s->samples = qd_alloc(s->capacity, size * sizeof *s->samples, err);
    cJSON_AddItemToObject(s->made.json, "view", qd_sample_format_describe(&s->view));
    return s->samples;
}

static bool add_display(sampling *s, const char *key, int count, qd_bytes *png, qd_error *err)
{
    cJSON *display = cJSON_AddObjectToObject(s->made.json, key);
    cJSON *encoded = qd_samples_json(
        &s->view, s->samples, QD_MIN(count, qd_sample_format_count(&s->view, true)), png, err);
    cJSON_AddItemToObject(display, "samples", encoded);
    cJSON_AddItemToObject(display, "histograms", qd_histograms(&s->view, s->samples, count));
    cJSON_AddNumberToObject(display, "count", count);
    return encoded;
}

static const double *true_row(const sampling *s, uint32_t index)
{
    return s->data.rows + (size_t)index * s->view.scaling.column_count;
}

/* Decoding a one-hot table's sample would give a row that the file lacks. */
static bool add_true_rows(sampling *s, qd_key key, int count, qd_error *err)
{
    size_t columns = s->view.scaling.column_count;
    double *rows = qd_alloc(count, columns * sizeof *rows, err);
    if (!rows)
        return false;
    for (int i = 0; i < count; i++)
        memcpy(rows + i * columns, true_row(s, qd_shuffled(key, i, s->data.samples.count)),
               columns * sizeof *rows);
    cJSON *display = cJSON_AddObjectToObject(s->made.json, "real");
    cJSON_AddItemToObject(
        display, "samples",
        qd_rows_json(&s->view, rows, QD_MIN(count, qd_sample_format_count(&s->view, true))));
    cJSON_AddItemToObject(display, "histograms", qd_row_histograms(&s->view, rows, count));
    cJSON_AddNumberToObject(display, "count", count);
    free(rows);
    return true;
}

static cJSON *real_sample(sampling *s, uint32_t index, qd_error *err)
{
    if (s->data.rows)
        return qd_rows_json(&s->view, true_row(s, index), 1);
    qd_dataset_sample(&s->data, index, s->samples);
    return qd_samples_json(&s->view, s->samples, 1, NULL, err);
}

static bool add_real(sampling *s, qd_error *err)
{
    uint32_t total = s->data.samples.count, count = QD_MIN(total, (uint32_t)s->capacity);
    qd_key key = qd_key_for(0, 0, 0, QD_FOR_PICTURES);
    if (s->data.rows)
        return add_true_rows(s, key, (int)count, err);
    for (uint32_t i = 0; i < count; i++)
        qd_dataset_sample(&s->data, qd_shuffled(key, i, total),
                          s->samples + (size_t)i * s->data.samples.size);
    return add_display(s, "real", (int)count, &s->made.pictures.real, err);
}

static bool add_pairs(sampling *s, const qd_tensors *file, qd_error *err)
{
    qd_tensor found;
    const char *distances = qd_tensors_find(file, "distance", &found, err);
    if (!distances)
        return false;
    int64_t count = found.dims[0], size = s->data.samples.size;
    const char *indices = qd_tensors_need(file, &(qd_tensor){"index", QD_I32, 1, {count}}, err),
               *generated =
                   qd_tensors_need(file, &(qd_tensor){"generated", QD_F32, 2, {count, size}}, err);
    bool ok = indices && generated &&
              qd_tensors_need(file, &(qd_tensor){"distance", QD_F32, 1, {count}}, err);
    cJSON *list = cJSON_AddArrayToObject(s->made.json, "nearest");
    for (int i = 0; ok && i < QD_MIN(count, MOST_PAIRS); i++) {
        uint32_t index = 0;
        float distance = 0;
        memcpy(&index, indices + i * sizeof index, sizeof index);
        memcpy(&distance, distances + i * sizeof distance, sizeof distance);
        if (index >= s->data.samples.count)
            return qd_reject(err, "it names a sample that the data lacks");
        cJSON *pair = cJSON_CreateObject();
        cJSON_AddItemToArray(list, pair);
        cJSON_AddItemToObject(pair, "distance", qd_short_number(distance, 4));
        memcpy(s->samples, generated + i * size * sizeof(float), size * sizeof(float));
        ok = cJSON_AddItemToObject(pair, "generated",
                                   qd_samples_json(&s->view, s->samples, 1, NULL, err));
        ok = ok && cJSON_AddItemToObject(pair, "real", real_sample(s, index, err));
    }
    return ok;
}

/* The final scoring has found them, if there was one. */
static bool add_nearest(sampling *s, qd_error *err)
{
    qd_path path;
    qd_mapping contents = {0};
    qd_tensors file = {0};
    if (!qd_path_format(&path, err, "%s/nearest.safetensors", s->run->folder.text))
        return false;
    if (!qd_run_summary_best(s->run) || !qd_is_file(path.text))
        return true;
    bool ok = qd_file_map(&contents, path.text, err) &&
              qd_tensors_parse(&file, contents.data, contents.size, err) &&
              qd_tensors_check_kind(&file, "nearest", err) && add_pairs(s, &file, err);
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    return ok || qd_wrap(err, "%s", path.text);
}

/* Most cells have no final score where those are separate from the training's. */
static double rank_of(const cJSON *cell)
{
    return fmin(qd_json_number(cell, qd_json_item(cell, "training_fid") ? "training_fid" : "fid"),
                INFINITY);
}

/* Whether the cell is among those with the lowest FIDs, or without scores the first. */
static bool is_shown(const cJSON *cells, const cJSON *cell)
{
    double own = rank_of(cell);
    int ahead = 0;
    bool earlier = true;
    for (const cJSON *other = cells->child; other && ahead < QD_MAX_EXHIBITED_CELLS;
         other = other->next) {
        double fid = rank_of(other);
        earlier &= other != cell;
        ahead += fid < own || (fid == own && earlier);
    }
    return ahead < QD_MAX_EXHIBITED_CELLS;
}

static bool add_cells(sampling *s, qd_error *err)
{
    const cJSON *cells = qd_json_item(s->run->scores, "cells");
    cJSON *displays = cJSON_AddObjectToObject(s->made.json, "cells");
    int count = qd_sample_format_count(&s->view, false), number = 0;
    for (const cJSON *cell = cells ? cells->child : NULL; cell; cell = cell->next) {
        const char *name = qd_json_text(cell, "name");
        qd_path folder;
        if (!qd_cell_number(s->run->grid, name, &number) || !qd_json_item(cell, "weights") ||
            !qd_path_format(&folder, err, "%s/%s", s->run->folder.text, name) ||
            !qd_is_folder(folder.text) || !is_shown(cells, cell))
            continue;
        if (!draw(s, name, count, err) ||
            !cJSON_AddItemToObject(displays, name,
                                   qd_samples_json(&s->view, s->samples, count, NULL, err)))
            return false;
    }
    return true;
}

static bool add_classes(sampling *s, const char *mixture, qd_error *err)
{
    qd_fixed_noise source;
    bool ok = qd_fixed_noise_open(&source, s->backend, s->run->folder.text, mixture, err) &&
              qd_class_rows_add(s->made.json, &source, s->has_data ? &s->data : NULL,
                                s->real_samples, err);
    qd_fixed_noise_release(&source);
    return ok;
}

static bool add_generated(sampling *s, const char *mixture, qd_error *err)
{
    /* The run may have a newer result by the time that these are shown. */
    cJSON_AddItemToObject(s->made.json, "source", qd_headline_describe(s->run));
    return draw(s, mixture, s->capacity, err) &&
           add_display(s, "generated", s->capacity, &s->made.pictures.generated, err) &&
           (!s->has_data || s->view.showing == QD_SHOW_POINTS || add_nearest(s, err)) &&
           (s->view.showing != QD_SHOW_PICTURES || add_classes(s, mixture, err)) &&
           add_cells(s, err) &&
           (!s->has_data || s->view.showing == QD_SHOW_ROWS ||
            s->view.showing == QD_SHOW_SEQUENCES ||
            qd_region_samples_add(s->made.json, s->run, &s->data, &s->view, err));
}

/* Generated rows would give the data away: they are made of its categories, and decoded through its
 * ranges and quantiles. */
static void add_column_names(sampling *s)
{
    cJSON *names = cJSON_AddArrayToObject(s->made.json, "column_names");
    const qd_scaling *scaling = &s->view.scaling;
    for (int i = 0; scaling->header && i < qd_scaling_line_width(scaling); i++) {
        const qd_column *column = &scaling->columns[i + (scaling->steps > 0)];
        qd_bytes name = {0};
        qd_bytes_append(&name, column->name, qd_column_name_length(scaling, column));
        cJSON_AddItemToArray(names, cJSON_CreateString(qd_bytes_text(&name)));
        qd_bytes_release(&name);
    }
}

static bool fill(sampling *s, const char *mixture, qd_error *err)
{
    if (s->real_samples)
        open_data(s);
    if (!s->has_data && !mixture)
        return true;
    if (!find_view(s, mixture, err))
        return false;
    if (s->view.scaling.steps)
        cJSON_AddTrueToObject(s->made.json, "long");
    if (!s->real_samples && s->view.showing != QD_SHOW_PICTURES) {
        add_column_names(s);
        return true;
    }
    return prepare(s, err) && (!s->has_data || add_real(s, err)) &&
           (!mixture || add_generated(s, mixture, err));
}

static void sampling_release(sampling *s)
{
    qd_report_samples_release(&s->made);
    free(s->samples);
    qd_scaling_release(&s->view.scaling);
    qd_dataset_release(&s->data);
    qd_device_close(s->backend);
}

/* `mixture` may be NULL. */
static bool make(qd_report_samples *made, const qd_run_summary *run, const char *mixture,
                 bool real_samples, qd_error *err)
{
    sampling s = {.run = run,
                  .made.json = cJSON_CreateObject(),
                  .backend = qd_cpu_open(err),
                  .real_samples = real_samples};
    bool ok = s.backend && fill(&s, mixture, err);
    if (ok) {
        qd_report_samples earlier = *made;
        *made = s.made;
        made->timeline = earlier.timeline;
        earlier.timeline = NULL;
        s.made = earlier;
    }
    sampling_release(&s);
    return ok;
}

bool qd_report_samples_data_kind(const qd_run_summary *run, const char *mixture, qd_data_kind *kind,
                                 qd_error *err)
{
    sampling s = {.run = run, .backend = qd_cpu_open(err)};
    bool ok = s.backend && view_from_mixture(&s, mixture, err);
    *kind = s.view.scaling.kind;
    sampling_release(&s);
    return ok;
}

static bool update_result(qd_report_samples *report_samples, const qd_run_summary *run,
                          bool real_samples, qd_error *err)
{
    const char *mixture = run->best;
    char stamp[sizeof report_samples->made_from] = "no mixture";
    struct stat info;
    qd_path path;
    qd_error unused;
    if (*mixture &&
        qd_path_format(&path, &unused, "%s/%s/mixture.yml", run->folder.text, mixture) &&
        stat(path.text, &info) == 0)
        snprintf(stamp, sizeof stamp, "%s %.20s %lld.%ld", mixture, run->state,
                 (long long)info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
    else
        mixture = NULL;
    if (report_samples->json && (!mixture || strcmp(stamp, report_samples->made_from) == 0))
        return true;
    if (!make(report_samples, run, mixture, real_samples, err)) {
        if (!report_samples->json)
            make(report_samples, run, NULL, real_samples, &unused);
        return qd_wrap(err, "drawing samples");
    }
    memcpy(report_samples->made_from, stamp, sizeof stamp);
    return true;
}

bool qd_report_samples_update(qd_report_samples *report_samples, const qd_run_summary *run,
                              bool real_samples, qd_error *err)
{
    qd_error later;
    bool ok = update_result(report_samples, run, real_samples, err);
    return qd_timeline_update(&report_samples->timeline, run, ok ? err : &later) && ok;
}

void qd_report_samples_release(qd_report_samples *report_samples)
{
    cJSON_Delete(report_samples->timeline);
    cJSON_Delete(report_samples->json);
    qd_bytes_release(&report_samples->pictures.generated);
    qd_bytes_release(&report_samples->pictures.real);
    *report_samples = (qd_report_samples){0};
}
