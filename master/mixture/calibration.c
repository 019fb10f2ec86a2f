#include "master/mixture/calibration.h"

#include "common/base/json.h"
#include "common/base/parallel.h"
#include "common/formats/one_hot.h"
#include "common/formats/safetensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PATH "%s/calibration.safetensors"
#define KIND "calibration"

enum { MOST_TREES = 10000, TENSORS = 7, SCORED_ROWS = 1024 };

bool qd_calibration_init(qd_calibration *c, const qd_scaling *scaling, qd_error *err)
{
    size_t columns = scaling->column_count;
    *c = (qd_calibration){qd_one_hot_width(scaling), scaling->column_count};
    c->shift = qd_alloc(c->width, sizeof *c->shift, err);
    c->ranks = qd_alloc(2 * columns, QD_RANK_KNOTS * sizeof *c->ranks, err);
    c->edges = qd_alloc(columns, QD_EDGES * sizeof *c->edges, err);
    c->weights = qd_alloc(columns, QD_BINS * sizeof *c->weights, err);
    for (size_t i = 0; c->ranks && i < 2 * columns * QD_RANK_KNOTS; i++)
        c->ranks[i] =
            (float)(((double)(i % QD_RANK_KNOTS) / (QD_RANK_KNOTS - 1) - 0.5) * QD_RANK_SCALE);
    return c->shift && c->ranks && c->edges && c->weights;
}

void qd_calibration_release(qd_calibration *c)
{
    free(c->shift);
    free(c->ranks);
    free(c->edges);
    free(c->weights);
    qd_trees_release(&c->trees);
    *c = (qd_calibration){0};
}

typedef struct {
    qd_tensor tensors[TENSORS];
    void *arrays[TENSORS];
} contents;

static contents contents_of(const qd_calibration *c)
{
    int trees = c->trees.count;
    return (contents){{{"shift", QD_F32, 1, {c->width}},
                       {"ranks", QD_F32, 3, {c->columns, 2, QD_RANK_KNOTS}},
                       {"edges", QD_F64, 2, {c->columns, QD_EDGES}},
                       {"weights", QD_F32, 2, {c->columns, QD_BINS}},
                       {"columns", QD_I32, 2, {trees, QD_FORKS}},
                       {"bits", QD_U8, 3, {trees, QD_FORKS, QD_BINS / 8}},
                       {"leaves", QD_F32, 2, {trees, QD_LEAVES}}},
                      {c->shift, c->ranks, c->edges, c->weights, c->trees.columns, c->trees.bits,
                       c->trees.leaves}};
}

/* [[sha256, weight], ...] of the members that have weight. */
static cJSON *describe_members(const qd_mixture *mixture, qd_error *err)
{
    cJSON *list = cJSON_CreateArray();
    for (int i = 0; i < mixture->count; i++) {
        qd_path path;
        qd_mapping file;
        if (!(mixture->weights[i] > 1e-9))
            continue;
        if (!qd_path_format(&path, err, "%s/%s", mixture->folder.text, mixture->files[i]) ||
            !qd_file_map(&file, path.text, err)) {
            cJSON_Delete(list);
            return NULL;
        }
        cJSON *member = cJSON_CreateArray();
        cJSON_AddItemToArray(member, cJSON_CreateString(qd_digest_of(file.data, file.size).text));
        cJSON_AddItemToArray(member, cJSON_CreateNumber(rint(1e6 * mixture->weights[i]) / 1e6));
        cJSON_AddItemToArray(list, member);
        qd_mapping_release(&file);
    }
    return list;
}

bool qd_calibration_save(const qd_calibration *c, const qd_mixture *mixture, qd_error *err)
{
    qd_path path;
    cJSON *members = qd_path_format(&path, err, PATH, mixture->folder.text)
                         ? describe_members(mixture, err)
                         : NULL;
    if (!members)
        return false;
    qd_tensor_writer writer;
    qd_bytes file = {0};
    contents all = contents_of(c);
    qd_writer_init(&writer, KIND);
    qd_writer_json(&writer, "members", members);
    for (int i = 0; i < TENSORS; i++)
        if (all.tensors[i].dims[0])
            qd_writer_host(&writer, &all.tensors[i], all.arrays[i]);
    bool ok = qd_writer_finish(&writer, &file, err) &&
              qd_file_write_synced(path.text, file.data, file.size, err);
    qd_bytes_release(&file);
    return ok;
}

static bool are_same_members(const cJSON *stored, const cJSON *own)
{
    const cJSON *a = stored->child, *b = own->child;
    for (; a && b; a = a->next, b = b->next)
        if (!cJSON_Compare(cJSON_GetArrayItem(a, 0), b->child, true) ||
            !(fabs(cJSON_GetNumberValue(cJSON_GetArrayItem(a, 1)) - b->child->next->valuedouble) <
              1e-5))
            return false;
    return !a && !b;
}

static bool read_tensors(qd_calibration *c, const qd_tensors *file, qd_error *err)
{
    qd_tensor leaves = {0};
    if (qd_tensors_has(file, "leaves") && !qd_tensors_find(file, "leaves", &leaves, err))
        return false;
    if (leaves.dims[0] > MOST_TREES)
        return qd_reject(err, "it has over %d trees", MOST_TREES);
    if (!qd_trees_init(&c->trees, (int)leaves.dims[0], err))
        return false;
    c->trees.count = (int)leaves.dims[0];
    contents all = contents_of(c);
    for (int i = 0; i < TENSORS && all.tensors[i].dims[0]; i++) {
        const void *stored = qd_tensors_need(file, &all.tensors[i], err);
        if (!stored)
            return false;
        memcpy(all.arrays[i], stored, qd_tensor_bytes(&all.tensors[i]));
    }
    for (int i = 0; i < c->trees.count * QD_FORKS; i++)
        if (c->trees.columns[i] < 0 || c->trees.columns[i] >= c->columns)
            return qd_reject(err, "a tree asks for a column that the table lacks");
    return true;
}

bool qd_calibration_load(qd_calibration *c, const qd_mixture *mixture, const qd_scaling *scaling,
                         qd_error *err)
{
    *c = (qd_calibration){0};
    qd_path path;
    if (!qd_path_format(&path, err, PATH, mixture->folder.text))
        return false;
    if (!qd_is_file(path.text))
        return true;
    qd_mapping bytes = {0};
    qd_tensors file = {0};
    cJSON *stored = NULL, *own = describe_members(mixture, err);
    bool ok = own && qd_file_map(&bytes, path.text, err) &&
              ((qd_tensors_parse(&file, bytes.data, bytes.size, err) &&
                qd_tensors_check_kind(&file, KIND, err) &&
                (stored = qd_tensors_json(&file, "members", err)) &&
                (!are_same_members(stored, own) ||
                 (qd_calibration_init(c, scaling, err) && read_tensors(c, &file, err)))) ||
               qd_wrap(err, "%s", path.text));
    cJSON_Delete(stored);
    cJSON_Delete(own);
    qd_tensors_release(&file);
    qd_mapping_release(&bytes);
    return ok;
}

void qd_calibration_map_ranks(const qd_calibration *c, const qd_scaling *scaling, float *sample)
{
    for (int i = 0; i < c->columns; i++) {
        if (!qd_column_has_rank(&scaling->columns[i], sample))
            continue;
        float *rank = sample + qd_column_rank_place(&scaling->columns[i]);
        const float *from = c->ranks + (size_t)i * 2 * QD_RANK_KNOTS;
        for (int half = QD_RANK_KNOTS / 2; half; half /= 2)
            from += from[half] <= *rank ? half : 0;
        const float *to = from + QD_RANK_KNOTS;
        float part = from[1] > from[0] ? (*rank - from[0]) / (from[1] - from[0]) : 0;
        *rank = isnan(*rank) ? NAN : to[0] + fminf(fmaxf(part, 0), 1) * (to[1] - to[0]);
    }
}

typedef struct {
    const qd_calibration *calibration;
    const uint8_t *bins;
    size_t rows;
    float *scores;
} scoring;

static bool score_part(void *context, int part, int worker, qd_error *err)
{
    (void)worker, (void)err;
    const scoring *s = context;
    const qd_calibration *c = s->calibration;
    size_t first = (size_t)part * SCORED_ROWS, rows = QD_MIN(s->rows - first, SCORED_ROWS);
    const uint8_t *bins = s->bins + first * c->columns;
    float *scores = s->scores + first;
    for (size_t row = 0; row < rows; row++) {
        scores[row] = 0;
        for (int i = 0; i < c->columns; i++)
            scores[row] += c->weights[(size_t)i * QD_BINS + bins[row * c->columns + i]];
    }
    qd_trees_add(&c->trees, 0, bins, rows, c->columns, scores);
    return true;
}

void qd_calibration_score(const qd_calibration *c, const uint8_t *bins, size_t rows, int threads,
                          float *scores)
{
    scoring s = {c, bins, rows};
    s.scores = scores;
    qd_parallel((int)((rows + SCORED_ROWS - 1) / SCORED_ROWS), threads, score_part, &s, NULL);
}
