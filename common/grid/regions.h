/* The data divided among the cells. Regions differ in size by one sample at most, so the grid's
 * mixture gives each cell the same weight. */
#pragma once

#include "common/formats/dataset.h"
#include "common/grid/grid.h"

static inline bool qd_has_regions(const qd_config *config)
{
    return config->grid.regions == QD_REGIONS_CLUSTERS || config->grid.regions == QD_REGIONS_LABELS;
}

static inline bool qd_trains_on_region(const qd_config *config, int iteration)
{
    return qd_has_regions(config) && iteration > config->grid.shared_iterations;
}

static inline bool qd_starts_as_one_gan(const qd_config *config)
{
    return qd_has_regions(config) && config->grid.shared_start == QD_START_WITH_ONE_GAN;
}

/* Whether all cells take the same steps in this iteration, which a client then computes once. */
static inline bool qd_trains_as_one_gan(const qd_config *config, int iteration)
{
    return qd_starts_as_one_gan(config) && !qd_trains_on_region(config, iteration);
}

/* The cell whose random numbers this one uses. */
static inline int qd_seeding_cell(const qd_config *config, int cell, int iteration)
{
    return qd_trains_as_one_gan(config, iteration) ? 0 : cell;
}

/* The first iteration on a region still starts from the cells' last common choice. */
static inline bool qd_starts_from_region(const qd_config *config, int iteration)
{
    return qd_trains_on_region(config, iteration - 1);
}

/* If the networks take a class, a class that is not divided goes whole to every cell, since smaller
 * parts of it would be learnt by heart. */
static inline bool qd_class_is_divided(const qd_dataset *data, int label, int cells)
{
    return data->class_shares[label] * data->samples.count >= 100.0 * cells;
}

/* Starts zeroed, and needs releasing whether or not these succeed. */
typedef struct {
    uint32_t *members; /* every sample's index, region after region */
    uint32_t *starts;  /* [cells + 1], in members */
} qd_regions;

/* From the cell of each sample. A cell out of range, or one without samples, is bad input. */
bool qd_regions_init(qd_regions *regions, const int32_t *cell_of, uint32_t samples, int cells,
                     qd_error *err);
bool qd_regions_encode(const int32_t *cell_of, uint32_t samples, qd_bytes *out, qd_error *err);
bool qd_regions_decode(qd_regions *regions, const void *bytes, size_t size, uint32_t samples,
                       int cells, qd_error *err);
void qd_regions_release(qd_regions *regions);

typedef struct {
    const uint32_t *members;
    uint32_t count;
} qd_region;

static inline qd_region qd_region_of(const qd_regions *regions, int cell)
{
    return (qd_region){regions->members + regions->starts[cell],
                       regions->starts[cell + 1] - regions->starts[cell]};
}
