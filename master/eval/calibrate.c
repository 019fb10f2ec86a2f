#include "master/eval/calibrate.h"

#include "common/base/rng_keys.h"
#include "common/formats/one_hot.h"
#include "master/eval/boosting.h"
#include "master/mixture/proposals.h"

#include <stdlib.h>
#include <string.h>

enum { FOR_SHIFT, FOR_RANKS, FOR_CLASSIFIER, FOR_RAKING, FOR_REAL };
enum { SHIFT_ROUNDS = 10, RAKING_ROUNDS = 12, ROWS_A_BIN = 20, MOST_TREES = 300, RARE_TREES = 100 };
/* Generated rows for the classifier and for raking; a wide table gets fewer. */
enum { MOST_REAL = 100000, CLASSIFIER_POOL = 130000, RAKING_POOL = 200000, POOL_CELLS = 1 << 22 };
/* The share of the rows that rejection keeps: the smaller, the more it can mend. */
static const double KEPT[] = {[QD_CALIBRATE_SHARES] = 0.6, [QD_CALIBRATE_FULLY] = 0.125};
static const float LEARNING_RATE = 0.1F, MOST_WEIGHT = 3;

typedef struct {
    const qd_dataset *data;
    qd_scaling scaling;
    qd_calibration calibration;
    qd_proposals proposals;
    qd_key key;
    size_t columns, real_count;
    uint32_t *real; /* a random choice of the data's rows */
} fitting;

static const float *real_sample(const fitting *f, size_t number)
{
    return (const float *)f->data->values + (size_t)f->real[number] * f->data->samples.size;
}

static bool draw(fitting *f, int purpose, int round, qd_error *err)
{
    return qd_proposals_draw(&f->proposals, qd_key_derive(f->key, purpose, round, 0), err);
}

/* Each round moves a level's logit by the log of the share that it lacks. The later ones take
 * smaller steps, which averages out their noise. */
static bool fit_shift(fitting *f, qd_error *err)
{
    const qd_proposals *p = &f->proposals;
    size_t width = f->calibration.width;
    float *wanted = qd_alloc(width, 2 * sizeof *wanted, err), *found = wanted + width;
    for (size_t row = 0; wanted && row < f->real_count; row++)
        for (size_t i = 0; i < width; i++)
            wanted[i] += real_sample(f, row)[i];
    bool ok = wanted;
    for (int round = 0; ok && round < SHIFT_ROUNDS; round++) {
        ok = draw(f, FOR_SHIFT, round, err);
        memset(found, 0, width * sizeof *found);
        for (const float *row = p->samples; row < p->samples + p->size * width; row += width)
            for (size_t i = 0; i < width; i++)
                found[i] += row[i];
        float step = 0.8F / (float)QD_MAX(1, round - SHIFT_ROUNDS / 2 + 1);
        for (size_t i = 0; i < width; i++) {
            float due = wanted[i] * (float)p->size / (float)f->real_count;
            if (f->data->layout[i] <= QD_NEXT_LEVEL && isfinite(found[i]))
                f->calibration.shift[i] += step * logf((due + 1) / (found[i] + 1));
        }
    }
    free(wanted);
    return ok;
}

static int ascending(const void *left, const void *right)
{
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* The ranks that the generated ones become stay evenly spaced. */
static bool fit_ranks(fitting *f, qd_error *err)
{
    const qd_proposals *p = &f->proposals;
    size_t width = f->calibration.width;
    float *values = qd_alloc(p->size, sizeof *values, err);
    bool ok = values && draw(f, FOR_RANKS, 0, err);
    for (size_t i = 0; ok && i < f->columns; i++) {
        const qd_column *column = &f->scaling.columns[i];
        size_t count = 0;
        for (const float *row = p->samples; row < p->samples + p->size * width; row += width)
            if (qd_column_has_rank(column, row))
                count += isfinite(values[count] = row[qd_column_rank_place(column)]) != 0;
        qsort(values, count, sizeof *values, ascending);
        for (int knot = 0; count > 1 && knot < QD_RANK_KNOTS; knot++) {
            double share = qd_share_of_rank((double)knot / (QD_RANK_KNOTS - 1));
            f->calibration.ranks[2 * i * QD_RANK_KNOTS + knot] =
                values[lround(share * (double)(count - 1))];
        }
    }
    free(values);
    return ok;
}

/* Fills bins with up to `*count` rows that keep the rules, and sets that to their number. */
static bool draw_pool(fitting *f, int purpose, uint8_t *bins, size_t *count, qd_error *err)
{
    qd_proposals *p = &f->proposals;
    size_t filled = 0;
    for (int round = 0; filled < *count && (size_t)round * p->size < 4 * *count; round++) {
        if (!draw(f, purpose, round, err))
            return false;
        qd_proposals_decode(p, true, NULL);
        qd_table_part rows = {p->values, QD_MIN((size_t)p->count, *count - filled),
                              (int)f->columns};
        qd_bin_rows(f->calibration.edges, rows, bins + filled * f->columns);
        filled += rows.count;
    }
    *count = filled;
    return true;
}

/* They come from generated rows, so that no real value is stored. */
static bool fit_edges(fitting *f, qd_error *err)
{
    qd_proposals *p = &f->proposals;
    qd_proposals_decode(p, false, NULL);
    return qd_find_edges(f->calibration.edges, &f->scaling,
                         (qd_table_part){p->values, p->count, (int)f->columns},
                         (int)QD_MAX(2, f->real_count / ROWS_A_BIN), err);
}

/* As samples decode, since values that no generator can give would only tell rows apart. */
static uint8_t *bin_real_rows(const fitting *f, qd_error *err)
{
    uint8_t *bins = qd_alloc(f->real_count, f->columns, err);
    for (size_t row = 0; bins && row < f->real_count; row++) {
        qd_one_hot_decode(&f->scaling, real_sample(f, row), f->proposals.values);
        qd_bin_row(f->calibration.edges, (int)f->columns, f->proposals.values,
                   bins + row * f->columns);
    }
    return bins;
}

/* It stops by rows that it does not learn from, so it cannot pull samples towards single rows. */
static bool fit_classifier(fitting *f, const uint8_t *real, qd_error *err)
{
    size_t columns = f->columns, real_count = QD_MIN(f->real_count, POOL_CELLS / columns);
    size_t pool = QD_MIN(QD_MIN(8 * real_count, CLASSIFIER_POOL), POOL_CELLS / columns);
    uint8_t *drawn = qd_alloc(pool, columns, err),
            *bins = qd_alloc(real_count + pool, columns, err);
    float *targets = qd_alloc(real_count + pool, sizeof *targets, err);
    bool ok = drawn && bins && targets && draw_pool(f, FOR_CLASSIFIER, drawn, &pool, err);
    size_t rows = real_count + pool;
    for (size_t row = 0; ok && row < rows; row++) {
        size_t source = qd_shuffled(f->key, (uint32_t)row, (uint32_t)rows);
        targets[row] = source < real_count;
        memcpy(bins + row * columns,
               source < real_count ? real + source * columns
                                   : drawn + (source - real_count) * columns,
               columns);
    }
    qd_boosting task = {&f->scaling, bins,       targets,       rows,      rows / 6 + 1,
                        false,       MOST_TREES, LEARNING_RATE, RARE_TREES};
    ok = ok && qd_boost(&f->calibration.trees, &task, err);
    free(drawn);
    free(bins);
    free(targets);
    return ok;
}

typedef struct {
    const uint8_t *bins;
    size_t count;
    float *chances;
} pool;

/* Scales the chances in each of a column's bins, so that the bin keeps its due number of rows. The
 * step is damped where there are few, whose counts are mostly noise. */
static void rake_column(const fitting *f, const pool *p, size_t column, const double *shares,
                        double kept)
{
    double found[QD_BINS] = {0}, all = 0;
    float factors[QD_BINS], *weights = f->calibration.weights + column * QD_BINS;
    for (size_t row = 0; row < p->count; row++)
        found[p->bins[row * f->columns + column]] += QD_MIN(p->chances[row], 1);
    for (int bin = 0; bin < QD_BINS; bin++)
        all += found[bin];
    float common = (float)log((kept * (double)p->count + 1) / (all + 1)), mean = 0;
    for (int bin = 0; bin < QD_BINS; bin++)
        mean += (float)shares[bin] * weights[bin];
    for (int bin = 0; bin < QD_BINS; bin++) {
        float own = weights[bin] - mean + (float)log((shares[bin] * all + 3) / (found[bin] + 3));
        float weight = mean + common + fminf(fmaxf(own, -MOST_WEIGHT), MOST_WEIGHT);
        factors[bin] = expf(weight - weights[bin]);
        weights[bin] = weight;
    }
    for (size_t row = 0; row < p->count; row++)
        p->chances[row] *= factors[p->bins[row * f->columns + column]];
}

/* Rejection, by the rules too, upsets the columns' shares. Raking restores them. */
static bool rake(fitting *f, const uint8_t *real, size_t wanted, double kept, qd_error *err)
{
    size_t columns = f->columns, count = QD_MIN(wanted, POOL_CELLS / columns);
    uint8_t *bins = qd_alloc(count, columns, err);
    float *chances = qd_alloc(count, sizeof *chances, err);
    double *shares = qd_alloc(columns, QD_BINS * sizeof *shares, err);
    bool ok = bins && chances && shares && draw_pool(f, FOR_RAKING, bins, &count, err);
    for (size_t at = 0; ok && at < f->real_count * columns; at++)
        shares[at % columns * QD_BINS + real[at]] += 1 / (double)f->real_count;
    if (ok)
        qd_calibration_score(&f->calibration, bins, count, f->proposals.generators.threads,
                             chances);
    for (size_t row = 0; ok && row < count; row++)
        chances[row] = expf(chances[row]);
    for (size_t i = 0; ok && i < RAKING_ROUNDS * columns; i++)
        rake_column(f, &(pool){bins, count, chances}, i % columns, shares + i % columns * QD_BINS,
                    kept);
    free(bins);
    free(chances);
    free(shares);
    return ok;
}

static bool fit(fitting *f, qd_generators generators, qd_calibration_depth depth, qd_error *err)
{
    bool fully = depth == QD_CALIBRATE_FULLY;
    uint32_t rows = f->data->samples.count;
    int64_t effort = QD_MAX(1000, (int64_t)rows * (fully ? 20 : 5));
    f->columns = f->scaling.column_count;
    f->real_count = QD_MIN(rows, MOST_REAL);
    f->real = qd_alloc(f->real_count, sizeof *f->real, err);
    for (uint32_t i = 0; f->real && i < f->real_count; i++)
        f->real[i] = qd_shuffled(qd_key_derive(f->key, FOR_REAL, 0, 0), i, rows);
    qd_calibration_release(&f->calibration);
    bool ok = f->real && qd_calibration_init(&f->calibration, &f->scaling, err) &&
              qd_proposals_init(&f->proposals, generators, &f->scaling, &f->calibration,
                                fully ? effort : QD_MIN(effort, 5000), err) &&
              fit_shift(f, err) && fit_ranks(f, err) && fit_edges(f, err);
    uint8_t *real = ok ? bin_real_rows(f, err) : NULL;
    ok = real && (!fully || fit_classifier(f, real, err)) &&
         rake(f, real, QD_MIN(10 * effort, RAKING_POOL / (fully ? 1 : 5)), KEPT[depth], err);
    free(real);
    return ok;
}

bool qd_calibrate(const qd_mixture *mixture, const qd_dataset *data, int64_t seed,
                  qd_calibration_depth depth, int threads, qd_error *err)
{
    if (!data->rows)
        return true;
    fitting f = {data, .key = qd_key_for(seed, 0, 0, QD_FOR_CALIBRATION)};
    qd_generators generators = {mixture, data->backend, .threads = threads};
    qd_error damaged;
    bool ok = qd_mixture_check(mixture, data->backend, &generators.shape, &f.scaling, err) &&
              ((f.scaling.one_hot && qd_shape_equal(generators.shape, data->shape)) ||
               qd_reject(err, "%s was trained on another table", mixture->folder.text));
    bool done = ok && qd_calibration_load(&f.calibration, mixture, &f.scaling, &damaged) &&
                (depth == QD_CALIBRATE_FULLY ? f.calibration.trees.count : f.calibration.width);
    ok = ok && (done || (fit(&f, generators, depth, err) &&
                         qd_calibration_save(&f.calibration, mixture, err)));
    free(f.real);
    qd_proposals_release(&f.proposals);
    qd_calibration_release(&f.calibration);
    qd_scaling_release(&f.scaling);
    return ok;
}
