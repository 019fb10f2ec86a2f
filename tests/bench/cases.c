/* The comparisons, and the targets that they are held to. */
#include "common/base/parallel.h"
#include "tests/bench/figures.h"
#include "tests/bench/python_cases.h"
#include "tests/bench/pytorch.h"
#include "tests/bench/quality.h"
#include "tests/bench/steps.h"
#include "tests/bench/tables.h"
#include "tests/bench/trial.h"

#include <math.h>
#include <stdlib.h>

/* A generator's step and half of a discriminator's: 253 GFLOP in a pass of 600 batches. */
#define FLOP_A_BATCH (253e9 / 600)
#define TINY_NETWORKS "network.width=8 network.latent_size=4"
#define UNSCORED "master.calculate_score=false "

enum { DEFAULT_FITNESS_SAMPLES = 200 };

/* The flags win; otherwise the case runs whole passes, or with --quick a part of each. */
static qd_trial trial_of(const qd_bench *bench, int side, int iterations, int batches)
{
    batches = bench->batches ? bench->batches : batches;
    return (qd_trial){side, bench->iterations ? bench->iterations : iterations,
                      batches ? QD_MIN(batches, bench->data_batches) : bench->data_batches};
}

static double cell_batches(qd_trial t)
{
    return (double)t.side * t.side * t.iterations * t.batches;
}

static void describe(qd_trial t)
{
    printf("  %dx%d, %d iteration%s of %d batches\n", t.side, t.side, t.iterations,
           t.iterations == 1 ? "" : "s", t.batches);
}

static bool perceptron(const qd_bench *bench, qd_error *err)
{
    qd_trial t = trial_of(bench, 2, bench->quick ? 2 : 20, 0);
    qd_cost cost;
    qd_pytorch_times torch;
    t.sample_peak = true;
    describe(t);
    if (!qd_trial_run(bench, t, &cost, err))
        return false;
    double batch_seconds = cost.core_seconds / cell_batches(t);
    qd_print_figure("the whole run", cost.seconds, "s");
    qd_print_figure("the ensemble's FID", cost.fid, "");
    qd_print_figure("all CPU time of the master and the client", 1e3 * batch_seconds, "ms a batch");
    printf("  %-50s %9.4g GFLOP/s (%.0f to %.0f in %d samples)\n", "a core's FMA peak",
           cost.mean_peak / 1e9, cost.least_peak / 1e9, cost.most_peak / 1e9, cost.peak_samples);
    qd_print_target("share of the peak", 100 * FLOP_A_BATCH / batch_seconds / cost.mean_peak, "%",
                    QD_AT_LEAST, 70);
    qd_print_target("the client's memory", cost.client_bytes / 1e6, "MB", QD_AT_MOST, 150 + 3 * 50);
    if (!qd_pytorch_time(bench, "perceptron", 1, bench->quick ? t.batches / 3 : t.batches, &torch,
                         err))
        return false;
    qd_print_figure("speed, against PyTorch with autograd", torch.ordinary / batch_seconds, "x");
    qd_print_figure("speed, against the fastest PyTorch", torch.fastest / batch_seconds, "x");
    return true;
}

static bool perceptron_grid(const qd_bench *bench, qd_error *err)
{
    qd_trial t = trial_of(bench, 5, 200, 0);
    qd_cost cost;
    qd_pytorch_times torch;
    describe(t);
    if (!qd_trial_run(bench, t, &cost, err))
        return false;
    double batch_seconds = cost.seconds / cell_batches(t);
    qd_print_target("the whole run", cost.seconds, "s", QD_AT_MOST, 30);
    qd_print_figure("the ensemble's FID", cost.fid, "");
    qd_print_figure("for each cell", 1e3 * batch_seconds, "ms a batch");
    if (!qd_pytorch_time(bench, "perceptron", 25, QD_MIN(t.batches, 200), &torch, err))
        return false;
    qd_print_target("speed, against PyTorch cell by cell", torch.ordinary / batch_seconds, "x",
                    QD_AT_LEAST, 10);
    qd_print_target("speed, against the fastest PyTorch", torch.fastest / batch_seconds, "x",
                    QD_AT_LEAST, 2);
    return true;
}

/* What the iterations cost: a run less one of no iterations, which starts and ends alike. */
static bool measure_training(const qd_bench *bench, qd_trial t, qd_cost *cost, qd_error *err)
{
    char settings[128];
    /* A shortened iteration keeps the proportion between steps and fitness. */
    snprintf(settings, sizeof settings, UNSCORED "trainer.params.fitness.fitness_sample_size=%d",
             QD_MAX(DEFAULT_FITNESS_SAMPLES * t.batches / bench->data_batches, 1));
    t.settings = settings;
    qd_trial empty = t;
    empty.iterations = 0;
    qd_trial warm_up = empty; /* so that both find the cache filled */
    warm_up.side = warm_up.clients = 1;
    qd_cost overhead;
    if (!qd_trial_run(bench, warm_up, &overhead, err) || !qd_trial_run(bench, t, cost, err) ||
        !qd_trial_run(bench, empty, &overhead, err))
        return false;
    cost->seconds -= overhead.seconds;
    cost->core_seconds -= overhead.core_seconds;
    return true;
}

static bool threads(const qd_bench *bench, qd_error *err)
{
    qd_trial t = trial_of(bench, 1, bench->quick ? 1 : 4, 0);
    qd_cost costs[2];
    describe(t);
    for (t.threads = 1; t.threads <= 2; t.threads++)
        if (!measure_training(bench, t, &costs[t.threads - 1], err))
            return false;
    qd_print_figure("one thread", 1e3 * costs[0].seconds / cell_batches(t), "ms a batch");
    qd_print_figure("two threads", 1e3 * costs[1].seconds / cell_batches(t), "ms a batch");
    qd_print_target("speed on two threads", costs[0].seconds / costs[1].seconds, "x", QD_AT_LEAST,
                    1.5);
    qd_print_target("the memory of a client with one cell", costs[1].client_bytes / 1e6, "MB",
                    QD_AT_MOST, 150);
    return true;
}

/* Two threads on any machine, so that every grid here keeps them all busy. */
static bool grids(const qd_bench *bench, qd_error *err)
{
    const int sides[] = {2, 6, 12};
    double seconds[QD_COUNT(sides)], bytes[QD_COUNT(sides)], growth[QD_COUNT(sides)];
    for (size_t i = 0; i < QD_COUNT(sides); i++) {
        qd_trial t = trial_of(bench, sides[i], i ? 2 : 8, bench->quick ? 20 : 0);
        qd_cost cost;
        t.threads = 2;
        describe(t);
        if (!measure_training(bench, t, &cost, err))
            return false;
        seconds[i] = cost.seconds / cell_batches(t);
        bytes[i] = cost.client_bytes;
        qd_print_figure("  for each cell", 1e3 * seconds[i], "ms a batch");
        qd_print_figure("  the client's memory", bytes[i] / 1e6, "MB");
        if (i) {
            growth[i] =
                (bytes[i] - bytes[i - 1]) / (sides[i] * sides[i] - sides[i - 1] * sides[i - 1]);
            qd_print_target("  for each further cell", growth[i] / 1e6, "MB", QD_AT_MOST, 50);
        }
    }
    qd_print_target("time for each cell, 12x12 against 2x2", seconds[2] / seconds[0], "x",
                    QD_AT_MOST, 1.25);
    qd_print_target("memory for a further cell, 12x12 against 6x6", growth[2] / growth[1], "x",
                    QD_AT_MOST, 1.1);
    return true;
}

static bool clients(const qd_bench *bench, qd_error *err)
{
    qd_trial together = trial_of(bench, 3, bench->quick ? 2 : 3, bench->quick ? 60 : 0),
             apart = together;
    qd_cost one, nine;
    together.threads = QD_MIN(qd_core_count(), 9);
    apart.clients = 9;
    apart.threads = 1;
    describe(together);
    if (!measure_training(bench, together, &one, err) ||
        !measure_training(bench, apart, &nine, err))
        return false;
    qd_print_figure("one client", 1e3 * one.seconds / cell_batches(together), "ms a batch");
    qd_print_figure("nine clients", 1e3 * nine.seconds / cell_batches(apart), "ms a batch");
    qd_print_target("time, nine clients against one", nine.seconds / one.seconds, "x", QD_AT_MOST,
                    1.15);
    qd_print_figure("CPU time, nine clients against one", nine.core_seconds / one.core_seconds,
                    "x");
    qd_print_target("a client with one cell and four remote neighbours", nine.client_bytes / 1e6,
                    "MB", QD_AT_MOST, 150);
    return true;
}

static bool final_work(const qd_bench *bench, qd_error *err)
{
    qd_trial images = {bench->quick ? 8 : 32, 1, 2, .settings = TINY_NETWORKS}, points = images;
    points.settings = TINY_NETWORKS " dataloader.path= dataloader.dataset_name=circular "
                                    "network.name=auto trainer.params.score.features=auto";
    qd_cost of_points, of_images;
    describe(images);
    if (!qd_trial_run(bench, points, &of_points, err) ||
        !qd_trial_run(bench, images, &of_images, err))
        return false;
    qd_print_target("after the last iteration, on points", of_points.final_seconds, "s", QD_AT_MOST,
                    4.2);
    qd_print_figure("and on images, with their classifier", of_images.final_seconds, "s");
    return true;
}

const qd_bench_case qd_bench_cases[] = {
    {"perceptron", "a whole 2x2 run, against the FMA peak and PyTorch", QD_ON_CPU, perceptron},
    {"5x5", "a whole 5x5 run of 200 iterations, against PyTorch", QD_ON_GPU, perceptron_grid},
    {"dcgan", "steps of the 64x64 DCGAN, against PyTorch",
     QD_ON_CPU | QD_ON_GPU | QD_WITHOUT_IMAGES, qd_time_dcgan},
    {"picture-steps", "steps of the defaults for pictures, against the peak and PyTorch",
     QD_ON_CPU | QD_WITHOUT_IMAGES, qd_time_picture_recipe},
    {"table-steps", "steps of the defaults for tables, against PyTorch",
     QD_ON_CPU | QD_WITHOUT_IMAGES, qd_time_table_recipe},
    {"final-work", "the master's work after training a 32x32 grid of tiny networks", QD_ON_CPU,
     final_work},
    {"threads", "one cell on two threads, against one thread", QD_ON_CPU, threads},
    {"grids", "time and memory for each cell, from 2x2 to 12x12", QD_ON_CPU, grids},
    {"clients", "3x3 as nine clients, against one client", QD_ON_CPU, clients},
    {"time-to-score", "seconds to a stated score, against PyTorch and CTGAN", QD_WITHOUT_IMAGES,
     qd_time_to_score},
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
