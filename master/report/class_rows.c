#include "master/report/class_rows.h"

#include "common/base/rng_keys.h"

#include <stdlib.h>

/* These keep the rows under 3 MB of the page. */
enum { MOST_ROWS = 20, LONGEST_ROW = 8, ALL_VALUES = 2000000 };

typedef struct {
    int count, length;
    int labels[MOST_ROWS];
    cJSON *entries[MOST_ROWS];
} class_rows;

static int row_of(const class_rows *rows, int count, int label)
{
    for (int row = 0; row < count; row++)
        if (rows->labels[row] == label)
            return row;
    return -1;
}

static int ascending(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

/* Of too many classes, the rarest and the commonest in turn. Without shares, the first. */
static void choose_classes(class_rows *rows, int classes, const double *shares)
{
    for (int row = 0; row < rows->count; row++) {
        int chosen = -1, sign = row % 2 ? -1 : 1;
        for (int label = 0; label < classes; label++)
            if (row_of(rows, row, label) < 0 &&
                (chosen < 0 || (shares && sign * shares[label] < sign * shares[chosen])))
                chosen = label;
        rows->labels[row] = chosen;
    }
    qsort(rows->labels, rows->count, sizeof *rows->labels, ascending);
}

static bool add_picture(cJSON *list, const qd_sample_format *view, const float *sample,
                        qd_error *err)
{
    return cJSON_AddItemToArray(list, qd_samples_json(view, sample, 1, NULL, err));
}

/* A column has the same noise in every row. */
static bool add_generated(const class_rows *rows, const qd_fixed_noise *source, qd_error *err)
{
    qd_sample_place places[MOST_ROWS * LONGEST_ROW];
    int count = rows->count * rows->length;
    size_t size = qd_shape_size(source->view.shape);
    for (int i = 0; i < count; i++)
        places[i] = (qd_sample_place){i % rows->length, rows->labels[i / rows->length]};
    float *samples = qd_fixed_noise_draw(source, places, count, err);
    bool ok = samples;
    for (int i = 0; ok && i < count; i++)
        ok = add_picture(cJSON_GetObjectItem(rows->entries[i / rows->length], "generated"),
                         &source->view, samples + i * size, err);
    free(samples);
    return ok;
}

static bool add_real(const class_rows *rows, const qd_sample_format *view, const qd_dataset *data,
                     qd_error *err)
{
    float *sample = qd_alloc(qd_shape_size(view->shape), sizeof *sample, err);
    qd_key key = qd_key_for(0, 0, 0, QD_FOR_PICTURES);
    int found[MOST_ROWS] = {0}, missing = rows->count * rows->length;
    bool ok = sample;
    for (uint32_t i = 0; ok && missing && i < data->samples.count; i++) {
        uint32_t index = qd_shuffled(key, i, data->samples.count);
        int row = row_of(rows, rows->count, qd_dataset_label(data, index));
        if (row < 0 || found[row] == rows->length)
            continue;
        found[row]++;
        missing--;
        qd_dataset_sample(data, index, sample);
        ok = add_picture(cJSON_GetObjectItem(rows->entries[row], "real"), view, sample, err);
    }
    free(sample);
    return ok;
}

bool qd_class_rows_add(cJSON *json, const qd_fixed_noise *source, const qd_dataset *data,
                       bool named, qd_error *err)
{
    qd_classes classes = source->description.net.classes;
    int pairs = ALL_VALUES / 2 / qd_shape_size(source->view.shape);
    class_rows rows = {.count = QD_MIN(QD_MIN(classes.count, MOST_ROWS), pairs)};
    if (!rows.count)
        return true;
    rows.length = QD_MIN(pairs / rows.count, LONGEST_ROW);
    choose_classes(&rows, classes.count, named ? classes.shares : NULL);
    cJSON *display = cJSON_AddObjectToObject(json, "classes"),
          *list = cJSON_AddArrayToObject(display, "rows");
    cJSON_AddNumberToObject(display, "count", classes.count);
    for (int row = 0; row < rows.count; row++) {
        int label = rows.labels[row];
        cJSON *entry = rows.entries[row] = cJSON_CreateObject();
        cJSON_AddNumberToObject(entry, "label", label);
        if (named) {
            cJSON_AddItemToObject(entry, "name",
                                  cJSON_Duplicate(cJSON_GetArrayItem(classes.names, label), false));
            cJSON_AddItemToObject(entry, "share", qd_short_number(classes.shares[label], 4));
        }
        cJSON_AddArrayToObject(entry, "generated");
        cJSON_AddArrayToObject(entry, "real");
        cJSON_AddItemToArray(list, entry);
    }
    bool fits =
        data && data->classes == classes.count && qd_shape_equal(data->shape, source->view.shape);
    return add_generated(&rows, source, err) &&
           (!fits || add_real(&rows, &source->view, data, err));
}
