#include "master/eval/clusters.h"

#include "common/base/interrupt.h"
#include "common/base/rng_keys.h"
#include "common/score/frechet.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_FEATURES = 256, PASSES = 8, MOST_STEPS = 200000, STEPS_BETWEEN_CHECKS = 4096 };
enum { FOR_CENTROIDS, FOR_STEPS, FOR_ASSIGNING, FOR_FOLDING };

/* Beside its class's mean, a sample's own values count this much under QD_CLUSTER_BY_CLASS. */
static const double OWN_PART = 0.05;

typedef struct {
    const qd_dataset *data;
    qd_grid grid;
    qd_key key;
    int size;            /* of the features */
    int *feature_of;     /* for each value of a sample */
    float *factors;      /* likewise */
    float *values;       /* of the sample at hand */
    double *class_means; /* [classes, size]; only for QD_CLUSTER_BY_CLASS */
    double *centroids;   /* [cells, size] */
    /* Added to the squared distances, so that the clusters attract equally many samples. */
    double prices[QD_MAX_CELLS];
    int next_spare; /* the cell that gets the next sample that is left over */
} clusterer;

/* A picture is pooled to a smaller one. Whatever is still too long is folded with random signs,
 * which roughly keeps distances. */
static void choose_features(clusterer *c)
{
    qd_shape shape = c->data->shape;
    int pool = 1, rows = shape.height, columns = shape.width;
    while (qd_shape_is_image(shape) && rows * columns > 16 &&
           shape.channels * rows * columns > MOST_FEATURES) {
        pool++;
        rows = (shape.height + pool - 1) / pool;
        columns = (shape.width + pool - 1) / pool;
    }
    c->size = QD_MIN(shape.channels * rows * columns, MOST_FEATURES);
    for (int i = 0; i < c->data->samples.size; i++) {
        int channel = i / (shape.height * shape.width), row = i / shape.width % shape.height;
        int pooled = (channel * rows + row / pool) * columns + i % shape.width / pool;
        bool negated = qd_draw_below(qd_key_derive(c->key, FOR_FOLDING, 0, 0), pooled, 2);
        c->feature_of[i] = pooled % MOST_FEATURES;
        c->factors[i] = (negated ? -1.0F : 1.0F) / (float)pool;
    }
}

static void pool_sample(const clusterer *c, uint32_t sample, double *features)
{
    qd_dataset_sample(c->data, sample, c->values);
    memset(features, 0, c->size * sizeof *features);
    for (int i = 0; i < c->data->samples.size; i++)
        features[c->feature_of[i]] += c->factors[i] * c->values[i];
}

static void features_of(const clusterer *c, uint32_t sample, double *features)
{
    pool_sample(c, sample, features);
    if (!c->class_means)
        return;
    const double *mean = c->class_means + (size_t)qd_dataset_label(c->data, sample) * c->size;
    for (int i = 0; i < c->size; i++)
        features[i] = mean[i] + OWN_PART * (features[i] - mean[i]);
}

static bool average_classes(clusterer *c, qd_error *err)
{
    const qd_dataset *data = c->data;
    c->class_means = qd_alloc(data->classes, c->size * sizeof(double), err);
    for (uint32_t sample = 0; c->class_means && sample < data->samples.count; sample++) {
        double features[MOST_FEATURES];
        size_t label = qd_dataset_label(data, sample);
        pool_sample(c, sample, features);
        for (int i = 0; i < c->size; i++)
            c->class_means[label * c->size + i] +=
                features[i] / (data->class_shares[label] * data->samples.count);
    }
    return c->class_means;
}

static double *centroid(const clusterer *c, int cluster)
{
    return c->centroids + (size_t)cluster * c->size;
}

static double squared_distance(const clusterer *c, const double *a, const double *b)
{
    double difference[MOST_FEATURES];
    for (int i = 0; i < c->size; i++)
        difference[i] = a[i] - b[i];
    return qd_dot(difference, difference, c->size);
}

/* By distance and price, among the clusters that have `room`, or without that among all. */
static int nearest(const clusterer *c, const double *features, const uint32_t *room)
{
    int found = -1;
    double lowest = 0;
    for (int cluster = 0; cluster < c->grid.cells; cluster++) {
        if (room && !room[cluster])
            continue;
        double cost = squared_distance(c, features, centroid(c, cluster)) + c->prices[cluster];
        if (found < 0 || cost < lowest) {
            lowest = cost;
            found = cluster;
        }
    }
    return found;
}

static uint32_t draw(const clusterer *c, const uint32_t *samples, uint32_t count, int purpose,
                     uint32_t number)
{
    return samples[qd_shuffled(qd_key_derive(c->key, purpose, number / count, 0), number % count,
                               count)];
}

/* Online k-means, in which a cluster's price rises with each sample that it wins (DeSieno's
 * conscience). Both kinds of step shrink to nothing. */
static bool fit(clusterer *c, const uint32_t *samples, uint32_t count, qd_error *err)
{
    const double centroid_rate = 0.02, price_rate = 0.01;
    int cells = c->grid.cells;
    uint32_t steps = (uint32_t)QD_MIN((uint64_t)PASSES * count, MOST_STEPS);
    double features[MOST_FEATURES], spread = 0;
    for (int cluster = 0; cluster < cells; cluster++) {
        features_of(c, draw(c, samples, count, FOR_CENTROIDS, cluster), centroid(c, cluster));
        c->prices[cluster] = 0;
    }
    for (uint32_t step = 0; step < steps; step++) {
        if (step % STEPS_BETWEEN_CHECKS == 0 && !qd_interrupt_check(err))
            return false;
        features_of(c, draw(c, samples, count, FOR_STEPS, step), features);
        int winner = nearest(c, features, NULL);
        double *moved = centroid(c, winner), left = 1 - (double)step / steps;
        spread +=
            (squared_distance(c, features, centroid(c, (int)(step % cells))) - spread) / (step + 1);
        c->prices[winner] += price_rate * left * left * spread;
        for (int i = 0; i < c->size; i++)
            moved[i] += centroid_rate * left * (features[i] - moved[i]);
    }
    return true;
}

/* The distances from the cluster at that cell to those around it. */
static double tension(const clusterer *c, const double *distances, const int *cluster_at, int cell)
{
    qd_grid adjacent = {c->grid.rows, c->grid.columns, c->grid.cells, 1};
    qd_neighbourhood near = qd_grid_neighbourhood(adjacent, cell);
    double sum = 0;
    for (int i = 0; i < near.count; i++)
        sum += distances[cluster_at[cell] * c->grid.cells + cluster_at[near.cells[i]]];
    return sum;
}

static void swap(int *a, int *b)
{
    int kept = *a;
    *a = *b;
    *b = kept;
}

/* Swaps pairs of clusters while that brings neighbours closer. */
static bool lay_out(const clusterer *c, int *cluster_at, qd_error *err)
{
    enum { MOST_SWEEPS = 8 };
    int cells = c->grid.cells;
    double *distances = qd_alloc(cells, cells * sizeof *distances, err);
    if (!distances)
        return false;
    for (int a = 0; a < cells; a++) {
        cluster_at[a] = a;
        for (int b = 0; b < cells; b++)
            distances[a * cells + b] = squared_distance(c, centroid(c, a), centroid(c, b));
    }
    for (int sweep = 0, swaps = 1; sweep < MOST_SWEEPS && swaps; sweep++) {
        swaps = 0;
        for (int pair = 0; pair < cells * cells; pair++) {
            int a = pair / cells, b = pair % cells;
            if (a >= b)
                continue;
            double before =
                tension(c, distances, cluster_at, a) + tension(c, distances, cluster_at, b);
            swap(&cluster_at[a], &cluster_at[b]);
            if (tension(c, distances, cluster_at, a) + tension(c, distances, cluster_at, b) <
                before)
                swaps++;
            else
                swap(&cluster_at[a], &cluster_at[b]);
        }
    }
    free(distances);
    return true;
}

/* In a random order, so that the few which find their own cluster full are a fair selection. */
static bool divide(clusterer *c, const uint32_t *samples, uint32_t count, int32_t *cell_of,
                   qd_error *err)
{
    int cells = c->grid.cells, cluster_at[QD_MAX_CELLS] = {0}, cell_at[QD_MAX_CELLS] = {0};
    uint32_t room[QD_MAX_CELLS] = {0};
    if (!fit(c, samples, count, err) || !lay_out(c, cluster_at, err))
        return false;
    for (int cell = 0; cell < cells; cell++) {
        cell_at[cluster_at[cell]] = cell;
        room[cluster_at[cell]] = count / cells;
    }
    for (uint32_t spare = count % cells; spare;
         spare--, c->next_spare = (c->next_spare + 1) % cells)
        room[cluster_at[c->next_spare]]++;
    for (uint32_t i = 0; i < count; i++) {
        double features[MOST_FEATURES];
        uint32_t sample = draw(c, samples, count, FOR_ASSIGNING, i);
        if (i % STEPS_BETWEEN_CHECKS == 0 && !qd_interrupt_check(err))
            return false;
        features_of(c, sample, features);
        int cluster = nearest(c, features, room);
        room[cluster]--;
        cell_of[sample] = cell_at[cluster];
    }
    return true;
}

bool qd_cluster(const qd_dataset *data, qd_grid grid, qd_clustering clustering, qd_key key,
                int32_t *cell_of, qd_error *err)
{
    uint32_t count = data->samples.count, *samples = qd_alloc(count, sizeof *samples, err);
    clusterer c = {data,
                   grid,
                   key,
                   .feature_of = qd_alloc(data->samples.size, sizeof(int), err),
                   qd_alloc(data->samples.size, sizeof(float), err),
                   qd_alloc(data->samples.size, sizeof(float), err),
                   .centroids = qd_alloc(grid.cells, MOST_FEATURES * sizeof(double), err)};
    bool ok = samples && c.feature_of && c.factors && c.values && c.centroids;
    if (ok)
        choose_features(&c);
    ok = ok && (clustering != QD_CLUSTER_BY_CLASS || average_classes(&c, err));
    bool apart = clustering == QD_CLUSTER_EACH_CLASS;
    for (int label = 0; ok && label < (apart ? data->classes : 1); label++) {
        uint32_t taken = 0;
        for (uint32_t i = 0; i < count; i++)
            if (!apart || qd_dataset_label(data, i) == label)
                samples[taken++] = i;
        ok = !taken || divide(&c, samples, taken, cell_of, err);
    }
    free(samples);
    free(c.feature_of);
    free(c.factors);
    free(c.values);
    free(c.class_means);
    free(c.centroids);
    return ok;
}
