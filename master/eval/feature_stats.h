/* The features of a set of samples, measured on the master's threads. No result depends on their
 * number. */
#pragma once

#include "common/formats/dataset.h"
#include "common/grid/regions.h"
#include "common/score/extractor.h"
#include "common/score/frechet.h"
#include "master/mixture/mixture.h"

/* `count` samples of a mixture, or without one of a data set. */
typedef struct {
    int count;
    const qd_mixture *mixture;
    qd_sampling_mode mode;
    qd_key key; /* of the noise, or of the data's shuffle */
    const qd_dataset *data;
    uint32_t first;    /* in the shuffle, which starts over at its end */
    bool rescaled;     /* a mixture may come from another table with the same columns */
    bool balanced;     /* only for drawing: a mixture's classes take turns */
    bool uncalibrated; /* a table's generators as they are, for weighing them */
    qd_region region;  /* optional: the only samples of the data that count */
    int threads;       /* optional, and only for drawing */
} qd_sample_source;

/* The same samples for every seed, so that runs compare. */
qd_sample_source qd_sample_source_of_data(const qd_dataset *data, int first, int count);
/* With noise that no weights were fitted to. The mixture must make samples like the data's. */
qd_sample_source qd_sample_source_of_mixture(const qd_mixture *mixture, const qd_dataset *data,
                                             const qd_config *config);

/* The moments, for free(). features[kept, features] gets a fair selection of at most all the
 * samples, in a random order. A generator that was made for other data is bad input. */
qd_moments *qd_measure(const qd_extractor *extractor, qd_sample_source source, float *features,
                       int kept, int threads, qd_error *err);

bool qd_measure_score(const qd_extractor *extractor, const qd_reference *reference,
                      qd_sample_source source, int threads, qd_score *score, qd_error *err);

/* `count` of the samples themselves, for free(). */
float *qd_sample_source_draw(qd_sample_source source, int count, qd_error *err);
/* The index in the data set of the source's sample with this number. */
uint32_t qd_sample_source_index(qd_sample_source source, int number);
