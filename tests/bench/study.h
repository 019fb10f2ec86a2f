/* Ways of training, compared on one set of data over several seeds, through `master sweep`. */
#pragma once

#include "tests/bench/bench.h"

#include <cjson/cJSON.h>

enum { QD_MOST_METHODS = 6, QD_MOST_SEEDS = 20 };

typedef struct {
    const char *name; /* also that of its config file */
    int side, iterations;
    const char *yaml; /* further keys */
} qd_method;

typedef struct {
    const char *name;
    const char *yaml; /* keys of every method; NULL takes the benchmark's data and features */
    qd_method methods[QD_MOST_METHODS + 1]; /* ends with a NULL name */
} qd_study;

/* Each trial's scores.json. */
typedef struct {
    int seeds;
    cJSON *scores[QD_MOST_METHODS][QD_MOST_SEEDS];
} qd_findings;

/* Trials that an earlier call finished in the same folder are not run again. Release the findings
 * whether or not this succeeds. */
bool qd_study_run(const qd_bench *, const qd_study *, qd_findings *, qd_error *);
void qd_findings_release(qd_findings *);

/* Of up to 4 * QD_MOST_SEEDS values. NaN counts as the highest. */
double qd_median(const double *values, int count);
