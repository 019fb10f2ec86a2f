/* What every case of the benchmark is given. */
#pragma once

#include "common/base/file.h"

/* For the case `tables`. A text that no flag gave is NULL. */
typedef struct {
    const char *train, *test, *target;
    const char *tie; /* "FIRST,SECOND" */
    bool growth;
} qd_bench_table;

typedef struct {
    const char *device;
    bool on_gpu, quick;
    int batches, iterations; /* 0 leaves them to each case */
    int seeds;               /* of each method, in the quality cases */
    qd_path programs, work;  /* folders */
    qd_path out;             /* for the quality cases; the work folder unless it is given */
    qd_path data, features;  /* features is a file, or a kind such as "random" */
    int data_batches;        /* in one pass over the data */
    const char *python;
    const char *only; /* one set of `pictures` or `time-to-score`, or NULL */
    qd_bench_table table;
} qd_bench;

enum { QD_ON_CPU = 1, QD_ON_GPU = 2, QD_WITHOUT_IMAGES = 4 };

typedef struct {
    const char *name, *help;
    unsigned devices; /* where it runs unless cases are named; may add QD_WITHOUT_IMAGES */
    bool (*run)(const qd_bench *, qd_error *);
} qd_bench_case;

/* Ends with a NULL name. */
extern const qd_bench_case qd_bench_cases[];
