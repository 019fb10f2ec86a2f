#include "client/train/sample_list.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    qd_sample_list *list;
    const qd_dataset *data;
    int cells;
    double *repeats; /* of each class's samples; NULL if no network takes a class */
} lister;

/* That takes at most four places for each sample, or as many as a small set needs. */
static void count_repeats(const qd_dataset *data, double power, double *repeats)
{
    uint32_t count = data->samples.count;
    double largest = 0, places = 0, most = fmin(fmax(4.0 * count, 1 << 20), QD_MAX_SAMPLES);
    for (int c = 0; c < data->classes; c++)
        largest = fmax(largest, data->class_shares[c]);
    for (int c = 0; c < data->classes; c++) {
        repeats[c] = pow(largest / data->class_shares[c], power);
        places += count * data->class_shares[c] * repeats[c];
    }
    /* Rounding adds at most half a place for each sample. */
    for (int c = 0; c < data->classes; c++)
        repeats[c] *= fmin(1, (most - count) / places);
}

static void add(const lister *l, uint32_t sample, double factor)
{
    double wanted = l->repeats ? factor * l->repeats[qd_dataset_label(l->data, sample)] : 1;
    for (long left = QD_MAX(1, lround(wanted)); left > 0; left--)
        qd_bytes_append(&l->list->indices, &sample, sizeof sample);
}

static bool goes_to_every_cell(const lister *l, uint32_t sample)
{
    return l->repeats && !qd_class_is_divided(l->data, qd_dataset_label(l->data, sample), l->cells);
}

static void add_region(const lister *l, qd_region region)
{
    for (uint32_t i = 0; i < region.count; i++)
        if (!goes_to_every_cell(l, region.members[i]))
            add(l, region.members[i], 1);
    for (uint32_t i = 0; l->repeats && i < l->data->samples.count; i++)
        if (goes_to_every_cell(l, i))
            add(l, i, 1.0 / l->cells);
}

static bool end_part(qd_sample_list *list, int part, qd_error *err)
{
    size_t listed = list->indices.size / sizeof(uint32_t);
    list->starts[part + 1] = (uint32_t)listed;
    return qd_bytes_check(&list->indices, err) &&
           (listed <= UINT32_MAX || qd_fail(err, "the data has too many samples for regions"));
}

bool qd_sample_list_init(qd_sample_list *list, const qd_config *config, const qd_dataset *data,
                         bool conditional, const qd_regions *regions, qd_error *err)
{
    lister l = {list, data, regions->starts ? qd_grid_of(config).cells : 0};
    if (!conditional && !l.cells)
        return true;
    list->starts = qd_alloc(l.cells + 2, sizeof *list->starts, err);
    if (!list->starts ||
        (conditional && !(l.repeats = qd_alloc(data->classes, sizeof *l.repeats, err))))
        return false;
    if (conditional)
        count_repeats(data, config->dataloader.shuffle ? config->trainer.oversampling : 0,
                      l.repeats);
    for (uint32_t i = 0; i < data->samples.count; i++)
        add(&l, i, 1);
    bool ok = end_part(list, 0, err);
    for (int cell = 0; ok && cell < l.cells; cell++) {
        add_region(&l, qd_region_of(regions, cell));
        ok = end_part(list, 1 + cell, err);
    }
    free(l.repeats);
    if (ok && !l.cells && list->starts[1] == data->samples.count)
        qd_sample_list_release(list);
    return ok;
}

void qd_sample_list_release(qd_sample_list *list)
{
    qd_bytes_release(&list->indices);
    free(list->starts);
    *list = (qd_sample_list){0};
}
