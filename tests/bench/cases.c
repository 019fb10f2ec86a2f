/* The comparisons, and the targets that they are held to. */
#include "common/base/bytes.h"
#include "common/base/parallel.h"
#include "kernels/random.h"
#include "tests/bench/pictures.h"
#include "tests/bench/pytorch.h"
#include "tests/bench/quality.h"
#include "tests/bench/tables.h"
#include "tests/bench/trial.h"

#include <math.h>
#include <stdlib.h>

/* A generator's step and half of a discriminator's: 253 GFLOP in a pass of 600 batches. */
#define FLOP_A_BATCH (253e9 / 600)
#define UNSCORED "master.calculate_score=false "

enum { DEFAULT_FITNESS_SAMPLES = 200 };

typedef enum { AT_LEAST, AT_MOST } bound;

static void figure(const char *name, double value, const char *unit)
{
    printf("  %-50s %9.4g %s\n", name, value, unit);
}

static void evaluator(const char *name, double value, const char *unit, bound kind, double target)
{
    bool met = kind == AT_LEAST ? value >= target : value <= target;
    if (!isnan(value))
        printf("  %-50s %9.3g %-4s at %s %g: %s\n", name, value, unit,
               kind == AT_LEAST ? "least" : "most", target, met ? "met" : "MISSED");
}

/* The flags win; otherwise the case runs whole passes, or with --quick a part of each. */
static qd_eval_batch trial_of(const qd_bench *bench, int side, int iterations, int batches)
{
    batches = bench->batches ? bench->batches : batches;
    return (qd_eval_batch){side, bench->iterations ? bench->iterations : iterations,
                           batches ? QD_MIN(batches, bench->data_batches) : bench->data_batches};
}

static double cell_batches(qd_eval_batch t)
{
    return (double)t.side * t.side * t.iterations * t.batches;
}

static void describe(qd_eval_batch t)
{
    printf("  %dx%d, %d iteration%s of %d batches\n", t.side, t.side, t.iterations,
           t.iterations == 1 ? "" : "s", t.batches);
}

static bool perceptron(const qd_bench *bench, qd_error *err)
{
    qd_eval_batch t = trial_of(bench, 2, bench->quick ? 2 : 20, 0);
    qd_cost cost;
    qd_pytorch_times torch;
    t.sample_peak = true;
    describe(t);
    if (!qd_eval_batch_run(bench, t, &cost, err))
        return false;
    double batch_seconds = cost.core_seconds / cell_batches(t);
    figure("the whole run", cost.seconds, "s");
    figure("the ensemble's FID", cost.fid, "");
    figure("all CPU time of the master and the client", 1e3 * batch_seconds, "ms a batch");
    printf("  %-50s %9.4g GFLOP/s (%.0f to %.0f in %d samples)\n", "a core's FMA peak",
           cost.mean_peak / 1e9, cost.least_peak / 1e9, cost.most_peak / 1e9, cost.peak_samples);
    evaluator("share of the peak", 100 * FLOP_A_BATCH / batch_seconds / cost.mean_peak, "%",
              AT_LEAST, 70);
    evaluator("the client's memory", cost.client_bytes / 1e6, "MB", AT_MOST, 150 + 3 * 50);
    if (!qd_pytorch_time(bench, "perceptron", 1, bench->quick ? t.batches / 3 : t.batches, &torch,
                         err))
        return false;
    evaluator("speed, against PyTorch with autograd", torch.ordinary / batch_seconds, "x", AT_LEAST,
              2);
    evaluator("speed, against the fastest PyTorch", torch.fastest / batch_seconds, "x", AT_LEAST,
              2);
    return true;
}

static bool perceptron_grid(const qd_bench *bench, qd_error *err)
{
    qd_eval_batch t = trial_of(bench, 5, 200, 0);
    qd_cost cost;
    qd_pytorch_times torch;
    describe(t);
    if (!qd_eval_batch_run(bench, t, &cost, err))
        return false;
    double batch_seconds = cost.seconds / cell_batches(t);
    evaluator("the whole run", cost.seconds, "s", AT_MOST, 60);
    figure("the ensemble's FID", cost.fid, "");
    figure("for each cell", 1e3 * batch_seconds, "ms a batch");
    if (!qd_pytorch_time(bench, "perceptron", 25, QD_MIN(t.batches, 200), &torch, err))
        return false;
    evaluator("speed, against PyTorch cell by cell", torch.ordinary / batch_seconds, "x", AT_LEAST,
              10);
    evaluator("speed, against the fastest PyTorch", torch.fastest / batch_seconds, "x", AT_LEAST,
              1.5);
    return true;
}

/* As NPY. The speed does not depend on what the images show. */
static bool write_noise_images(const char *path, int count, qd_error *err)
{
    enum { SIZE = 64 * 64 * 3, HEADER = 118 };
    char shape[HEADER];
    qd_bytes file = {0};
    snprintf(shape, sizeof shape,
             "{'descr': '|u1', 'fortran_order': False, 'shape': (%d, 64, 64, 3)}", count);
    qd_bytes_printf(&file, "\x93NUMPY\1%c%c%c%-*s\n", 0, HEADER, 0, HEADER - 1, shape);
    for (uint32_t i = 0; i < count * (SIZE / sizeof(qd_block)); i++)
        qd_bytes_append(&file, qd_philox((qd_key){0}, i, 0, 0, 0).word, sizeof(qd_block));
    bool ok = qd_bytes_check(&file, err) && qd_file_write(path, file.data, file.size, err);
    qd_bytes_release(&file);
    return ok;
}

/* Steps alone, as the difference between a long iteration and one of two batches. */
static bool dcgan(const qd_bench *bench, qd_error *err)
{
    int batches = bench->batches ? bench->batches : bench->on_gpu ? 200 : bench->quick ? 2 : 10;
    batches += batches % 2;
    qd_path images;
    qd_eval_batch brief = {bench->on_gpu ? 3 : 1,
                           1,
                           2,
                           .threads = !bench->on_gpu,
                           .data = images.text,
                           .settings = UNSCORED
                           "network.name=convolutional trainer.params.score.enabled=false "
                           "trainer.params.fitness.fitness_sample_size=10"};
    qd_eval_batch longer = brief, timed = brief;
    timed.batches = batches;
    longer.batches += batches;
    qd_cost first, second;
    qd_pytorch_times torch;
    describe(timed);
    /* The longer run comes first, so that it is the one to pay for any cold cache. */
    if (!qd_path_format(&images, err, "%s/noise.npy", bench->work.text) ||
        !write_noise_images(images.text, longer.batches * QD_TRIAL_BATCH, err) ||
        !qd_eval_batch_run(bench, longer, &first, err) ||
        !qd_eval_batch_run(bench, brief, &second, err))
        return false;
    double seconds =
        bench->on_gpu ? first.seconds - second.seconds : first.core_seconds - second.core_seconds;
    double batch_seconds = seconds / cell_batches(timed);
    figure("for each cell", 1e3 * batch_seconds, "ms a batch");
    if (!qd_pytorch_time(bench, "dcgan", brief.side * brief.side,
                         bench->on_gpu ? QD_MIN(batches, 20) : batches, &torch, err))
        return false;
    evaluator("speed, against the fastest PyTorch", torch.fastest / batch_seconds, "x", AT_LEAST,
              bench->on_gpu ? 1.3 : 1);
    return true;
}

/* What the iterations cost: a run less one of no iterations, which starts and ends alike. */
static bool measure_training(const qd_bench *bench, qd_eval_batch t, qd_cost *cost, qd_error *err)
{
    char settings[128];
    /* A shortened iteration keeps the proportion between steps and fitness. */
    snprintf(settings, sizeof settings, UNSCORED "trainer.params.fitness.fitness_sample_size=%d",
             QD_MAX(DEFAULT_FITNESS_SAMPLES * t.batches / bench->data_batches, 1));
    t.settings = settings;
    qd_eval_batch empty = t;
    empty.iterations = 0;
    qd_eval_batch warm_up = empty; /* so that both find the cache filled */
    warm_up.side = warm_up.clients = 1;
    qd_cost overhead;
    if (!qd_eval_batch_run(bench, warm_up, &overhead, err) ||
        !qd_eval_batch_run(bench, t, cost, err) || !qd_eval_batch_run(bench, empty, &overhead, err))
        return false;
    cost->seconds -= overhead.seconds;
    cost->core_seconds -= overhead.core_seconds;
    return true;
}

static bool threads(const qd_bench *bench, qd_error *err)
{
    qd_eval_batch t = trial_of(bench, 1, bench->quick ? 1 : 4, 0);
    qd_cost costs[2];
    describe(t);
    for (t.threads = 1; t.threads <= 2; t.threads++)
        if (!measure_training(bench, t, &costs[t.threads - 1], err))
            return false;
    figure("one thread", 1e3 * costs[0].seconds / cell_batches(t), "ms a batch");
    figure("two threads", 1e3 * costs[1].seconds / cell_batches(t), "ms a batch");
    evaluator("speed on two threads", costs[0].seconds / costs[1].seconds, "x", AT_LEAST, 1.5);
    evaluator("the memory of a client with one cell", costs[1].client_bytes / 1e6, "MB", AT_MOST,
              150);
    return true;
}

/* Two threads on any machine, so that every grid here keeps them all busy. */
static bool grids(const qd_bench *bench, qd_error *err)
{
    const int sides[] = {2, 6, 12};
    double seconds[QD_COUNT(sides)], bytes[QD_COUNT(sides)], growth[QD_COUNT(sides)];
    for (size_t i = 0; i < QD_COUNT(sides); i++) {
        qd_eval_batch t = trial_of(bench, sides[i], i ? 2 : 8, bench->quick ? 20 : 0);
        qd_cost cost;
        t.threads = 2;
        describe(t);
        if (!measure_training(bench, t, &cost, err))
            return false;
        seconds[i] = cost.seconds / cell_batches(t);
        bytes[i] = cost.client_bytes;
        figure("  for each cell", 1e3 * seconds[i], "ms a batch");
        figure("  the client's memory", bytes[i] / 1e6, "MB");
        if (i) {
            growth[i] =
                (bytes[i] - bytes[i - 1]) / (sides[i] * sides[i] - sides[i - 1] * sides[i - 1]);
            evaluator("  for each further cell", growth[i] / 1e6, "MB", AT_MOST, 50);
        }
    }
    evaluator("time for each cell, 12x12 against 2x2", seconds[2] / seconds[0], "x", AT_MOST, 1.25);
    evaluator("memory for a further cell, 12x12 against 6x6", growth[2] / growth[1], "x", AT_MOST,
              1.1);
    return true;
}

static bool clients(const qd_bench *bench, qd_error *err)
{
    qd_eval_batch together = trial_of(bench, 3, bench->quick ? 2 : 3, bench->quick ? 60 : 0),
                  apart = together;
    qd_cost one, nine;
    together.threads = QD_MIN(qd_core_count(), 9);
    apart.clients = 9;
    apart.threads = 1;
    describe(together);
    if (!measure_training(bench, together, &one, err) ||
        !measure_training(bench, apart, &nine, err))
        return false;
    figure("one client", 1e3 * one.seconds / cell_batches(together), "ms a batch");
    figure("nine clients", 1e3 * nine.seconds / cell_batches(apart), "ms a batch");
    evaluator("time, nine clients against one", nine.seconds / one.seconds, "x", AT_MOST, 1.15);
    figure("CPU time, nine clients against one", nine.core_seconds / one.core_seconds, "x");
    evaluator("a client with one cell and four remote neighbours", nine.client_bytes / 1e6, "MB",
              AT_MOST, 150);
    return true;
}

const qd_bench_case qd_bench_cases[] = {
    {"perceptron", "a whole 2x2 run, against the FMA peak and PyTorch", QD_ON_CPU, perceptron},
    {"5x5", "a whole 5x5 run of 200 iterations, against PyTorch", QD_ON_GPU, perceptron_grid},
    {"dcgan", "steps of the 64x64 DCGAN, against PyTorch", QD_ON_CPU | QD_ON_GPU, dcgan},
    {"threads", "one cell on two threads, against one thread", QD_ON_CPU, threads},
    {"grids", "time and memory for each cell, from 2x2 to 12x12", QD_ON_CPU, grids},
    {"clients", "3x3 as nine clients, against one client", QD_ON_CPU, clients},
    {"quality", "the next four, which take hours on a CPU", 0, qd_quality},
    {"quality-mnist", "the grid against other uses of its compute, on MNIST", 0,
     qd_quality_on_mnist},
    {"quality-fashion", "the same on Fashion-MNIST", 0, qd_quality_on_fashion},
    {"quality-points", "the same on 36 points in the plane", 0, qd_quality_on_points},
    {"quality-rates", "3x3 and one GAN on MNIST, from wrong learning rates", 0,
     qd_quality_at_wrong_rates},
    {"tables", "the defaults on UCI Adult or another table, against real rows", QD_WITHOUT_IMAGES,
     qd_quality_on_tables},
    {"pictures", "the defaults on hand X-rays, made-up lesions and a sample of CIFAR-10",
     QD_WITHOUT_IMAGES, qd_quality_on_pictures},
    {0},
};
