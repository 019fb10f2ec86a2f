#include "master/eval/table_scores.h"

#include "common/base/json.h"
#include "common/base/parallel.h"
#include "common/base/rng_keys.h"
#include "master/eval/table_metrics.h"

#include <stdlib.h>
#include <string.h>

enum { FEWEST_ROWS = 4, MOST_ROWS = 50000, MOST_CELLS = 1 << 23, WORST_PAIRS = 10 };
enum { MOST_LISTED_COLUMNS = 200, FEWEST_GENERATED = 1000 };
enum { PAIR_FIGURES = QD_MOST_PAIRED_COLUMNS * QD_MOST_PAIRED_COLUMNS };

bool qd_table_scores_target(const qd_config *config, const qd_dataset *data, int *target,
                            qd_error *err)
{
    *target = -1;
    if (!*config->dataloader.target)
        return true;
    qd_scaling scaling = {0};
    if (!data->rows)
        qd_error_set(err, QD_BAD_INPUT, "it is for tables with one_hot scaling");
    else if (qd_scaling_parse(&scaling, data->scaling, data->shape, err))
        *target = qd_scaling_find_column(&scaling, config->dataloader.target, err);
    qd_scaling_release(&scaling);
    return *target >= 0 || qd_wrap(err, "dataloader.target");
}

/* Up to `most` rows, from place `first` of a shuffle that is the same for every seed. */
static bool pick(qd_table_part *part, const qd_dataset *data, int columns, size_t first,
                 size_t most, qd_error *err)
{
    uint32_t all = data->samples.count;
    size_t count =
        QD_MIN(QD_MIN(most, all - first), QD_MIN(MOST_ROWS, (size_t)MOST_CELLS / columns));
    double *values = qd_alloc(count, columns * sizeof *values, err);
    qd_key key = qd_key_for(0, 0, 0, QD_FOR_TABLE_SCORES);
    for (size_t row = 0; values && row < count; row++)
        memcpy(values + row * columns,
               data->rows + (size_t)qd_shuffled(key, (uint32_t)(first + row), all) * columns,
               columns * sizeof *values);
    *part = (qd_table_part){values, count, columns};
    return values;
}

bool qd_table_scorer_init(qd_table_scorer *s, const qd_config *config, const qd_inputs *inputs,
                          int threads, qd_error *err)
{
    const qd_dataset *data = &inputs->data, *test = &inputs->test;
    *s = (qd_table_scorer){.threads = threads,
                           .key = qd_key_for(config->general.seed, 0, 1, QD_FOR_TABLE_SCORES)};
    if (!data->rows || data->samples.count < FEWEST_ROWS)
        return true;
    s->inputs = inputs;
    if (!qd_scaling_parse(&s->scaling, data->scaling, data->shape, err) ||
        !qd_table_scores_target(config, data, &s->target, err))
        return false;
    int columns = s->scaling.column_count;
    size_t half = test->rows ? 0 : data->samples.count / 2;
    return pick(&s->held_out, test->rows ? test : data, columns, 0, half ? half : SIZE_MAX, err) &&
           pick(&s->other, data, columns, half, SIZE_MAX, err);
}

void qd_table_scorer_release(qd_table_scorer *s)
{
    qd_scaling_release(&s->scaling);
    free((double *)s->held_out.values);
    free((double *)s->other.values);
    free(s->pairs);
    *s = (qd_table_scorer){0};
}

typedef struct {
    const qd_table_scorer *scorer;
    qd_table_part rows;
    qd_row_search search;
    double *details, *generated, *shapes, *pairs;
} rating_job;

static bool keep_rows(void *context, const float *samples, int first, int count, qd_shape shape,
                      qd_error *err)
{
    (void)err;
    const rating_job *j = context;
    for (size_t row = 0; row < (size_t)count; row++)
        qd_scaling_decode(&j->scorer->scaling, shape, samples + row * qd_shape_size(shape),
                          j->generated + (first + row) * j->rows.columns);
    return true;
}

/* There are as many as the floor has, so that both have the same noise. The search for close rows
 * gets more if those are few. */
static bool generate(rating_job *j, const qd_mixture *mixture, qd_error *err)
{
    const qd_table_scorer *s = j->scorer;
    int count = QD_MAX((int)s->other.count, QD_MIN(FEWEST_GENERATED, MOST_CELLS / j->rows.columns));
    j->rows.values = j->generated = qd_alloc(count, j->rows.columns * sizeof(double), err);
    j->search.rows = (qd_table_part){j->generated, count, j->rows.columns};
    qd_sample_plan plan = {count, QD_MIN(count, 250), .key = s->key, s->threads};
    return j->generated && qd_mixture_sample(mixture, s->inputs->backend, plan, keep_rows, j, err);
}

static bool measure(void *context, int metric, int worker, qd_error *err)
{
    (void)worker;
    rating_job *j = context;
    const qd_table_scorer *s = j->scorer;
    double *result = &j->details[QD_SHAPES + metric];
    switch (QD_SHAPES + metric) {
    case QD_SHAPES:
        return qd_column_shapes(&s->scaling, j->rows, s->held_out, j->shapes, err);
    case QD_PAIRS:
        return qd_column_pairs_overlap(&s->scaling, j->rows, s->held_out, j->pairs, err);
    case QD_DETECTOR:
        return qd_detector_auc(&s->scaling, j->rows, s->held_out, result, err);
    case QD_UTILITY:
        return s->target < 0 ||
               qd_utility(&s->scaling, s->target, j->rows, s->held_out, result, err);
    case QD_EXACT_MATCHES:
        return qd_exact_matches(j->search, result, err);
    default:
        return qd_closest_row_distance(&s->scaling, j->search, result, err);
    }
}

static cJSON *describe(const qd_scaling *scaling, int first, int second, double score, double floor)
{
    const char *names[] = {scaling->columns[first].name, scaling->columns[second].name};
    cJSON *json = cJSON_CreateObject();
    cJSON_AddItemToObject(json, "columns", cJSON_CreateStringArray(names, first == second ? 1 : 2));
    qd_json_add_exact(json, "score", score);
    qd_json_add_exact(json, "floor", floor);
    return json;
}

static void take_means(const rating_job *j)
{
    int columns = j->rows.columns, paired = QD_MIN(columns, QD_MOST_PAIRED_COLUMNS);
    double shapes = 0, pairs = 0;
    for (int i = 0; i < columns; i++) {
        shapes += j->shapes[i];
        for (int other = 0; i < paired && other < i; other++)
            pairs += j->pairs[i * QD_MOST_PAIRED_COLUMNS + other];
    }
    j->details[QD_SHAPES] = shapes / columns;
    j->details[QD_PAIRS] = paired > 1 ? 2 * pairs / paired / (paired - 1) : NAN;
}

/* The worst pairs are those that fall furthest short of their floors. */
static cJSON *list_columns_and_pairs(const rating_job *j)
{
    const qd_table_scorer *s = j->scorer;
    int paired = QD_MIN(j->rows.columns, QD_MOST_PAIRED_COLUMNS);
    cJSON *json = cJSON_CreateObject(), *shapes = cJSON_AddArrayToObject(json, "shapes");
    cJSON *pairs = cJSON_AddArrayToObject(json, "worst_pairs");
    for (int i = 0; i < QD_MIN(j->rows.columns, MOST_LISTED_COLUMNS); i++)
        cJSON_AddItemToArray(shapes, describe(&s->scaling, i, i, j->shapes[i], s->shapes[i]));
    for (int listed = 0; listed < QD_MIN(paired * (paired - 1) / 2, WORST_PAIRS); listed++) {
        int worst = QD_MOST_PAIRED_COLUMNS;
        for (int i = 1; i < paired; i++)
            for (int at = i * QD_MOST_PAIRED_COLUMNS, end = at + i; at < end; at++)
                worst =
                    j->pairs[at] - s->pairs[at] < j->pairs[worst] - s->pairs[worst] ? at : worst;
        cJSON_AddItemToArray(pairs, describe(&s->scaling, worst % QD_MOST_PAIRED_COLUMNS,
                                             worst / QD_MOST_PAIRED_COLUMNS, j->pairs[worst],
                                             s->pairs[worst]));
        j->pairs[worst] = INFINITY;
    }
    return json;
}

static double *new_figures(const qd_table_scorer *s, qd_error *err)
{
    return qd_alloc(s->scaling.column_count + PAIR_FIGURES, sizeof(double), err);
}

static bool measure_all(rating_job *j, double *figures, qd_error *err)
{
    const qd_dataset *data = &j->scorer->inputs->data;
    j->search.training = (qd_table_part){data->rows, data->samples.count, j->rows.columns};
    j->pairs = figures;
    j->shapes = figures + PAIR_FIGURES;
    if (!qd_parallel(QD_METRIC_COUNT - QD_SHAPES, j->scorer->threads, measure, j, err))
        return false;
    take_means(j);
    return true;
}

/* Without a test table, each training row stands for a held-out one to all the others. */
bool qd_table_scorer_rate_floor(qd_table_scorer *s, qd_score_set *floor, qd_error *err)
{
    if (!s->inputs)
        return true;
    bool tested = s->inputs->test.rows;
    rating_job j = {s, s->other, {s->held_out, .among = !tested}, floor->details};
    s->pairs = new_figures(s, err);
    s->shapes = s->pairs ? s->pairs + PAIR_FIGURES : NULL;
    return s->pairs && measure_all(&j, s->pairs, err);
}

bool qd_table_scorer_rate(const qd_table_scorer *s, const qd_mixture *mixture, qd_score_set *rating,
                          qd_error *err)
{
    if (!s->inputs)
        return true;
    rating_job j = {s, s->other, .details = rating->details};
    double *figures = new_figures(s, err);
    bool ok = figures && generate(&j, mixture, err) && measure_all(&j, figures, err);
    if (ok)
        rating->table = list_columns_and_pairs(&j);
    free(j.generated);
    free(figures);
    return ok;
}
