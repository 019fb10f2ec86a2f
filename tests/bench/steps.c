#include "tests/bench/steps.h"

#include "common/base/bytes.h"
#include "kernels/random.h"
#include "tests/bench/figures.h"
#include "tests/bench/pytorch.h"
#include "tests/bench/trial.h"

#include <math.h>

#define STEPS_ALONE                                                                                \
    "master.calculate_score=false trainer.params.score.enabled=false "                             \
    "trainer.params.fitness.fitness_sample_size=10 "
#define RECIPE                                                                                     \
    STEPS_ALONE "network.name=auto trainer.params.discriminator_skip_each_nth_step=0 "             \
                "trainer.passes_per_iteration=100 "
/* Noise would get less augmentation than photographs do. */
#define PICTURE_RECIPE                                                                             \
    RECIPE "dataloader.batch_size=32 trainer.params.augment.brightness=true "                      \
           "trainer.params.augment.contrast=true"

/* Many short repeats, of which some find a shared machine quiet. pytorch_steps.py has as many
 * as all the rounds together. */
enum { PICTURE_BATCH = 32, ROUNDS = 3, RECIPE_REPEATS = 5 };
enum { PERIOD = 4 }; /* a multiple of the penalty's, and of the discriminator's */

/* As NPY. The speed does not depend on what the images show. */
static bool write_noise_images(const char *path, int count, int side, qd_error *err)
{
    enum { HEADER = 118 };
    char shape[HEADER];
    qd_bytes file = {0};
    snprintf(shape, sizeof shape,
             "{'descr': '|u1', 'fortran_order': False, 'shape': (%d, %d, %d, 3)}", count, side,
             side);
    qd_bytes_printf(&file, "\x93NUMPY\1%c%c%c%-*s\n", 0, HEADER, 0, HEADER - 1, shape);
    for (uint32_t i = 0; i < (size_t)count * side * side * 3 / sizeof(qd_block); i++)
        qd_bytes_append(&file, qd_philox((qd_key){0}, i, 0, 0, 0).word, sizeof(qd_block));
    bool ok = qd_bytes_check(&file, err) && qd_file_write(path, file.data, file.size, err);
    qd_bytes_release(&file);
    return ok;
}

/* Its encoded rows are about as wide as those of UCI Adult. */
static bool write_random_table(const char *path, qd_error *err)
{
    enum { ROWS = 5000, COLUMNS = 14, LEVELS = 11 };
    qd_bytes file = {0};
    for (uint32_t i = 0; i < (1 + ROWS) * COLUMNS; i++)
        qd_bytes_printf(&file, i < COLUMNS ? "column_%c%c" : "level_%c%c",
                        'a' +
                            (i < COLUMNS ? i : qd_philox((qd_key){0}, i, 0, 0, 0).word[0] % LEVELS),
                        (i + 1) % COLUMNS ? ',' : '\n');
    bool ok = qd_bytes_check(&file, err) && qd_file_write(path, file.data, file.size, err);
    qd_bytes_release(&file);
    return ok;
}

static int batches_for(const qd_bench *bench, int usual)
{
    int batches = bench->batches ? bench->batches : bench->quick ? usual / 5 : usual;
    return QD_MAX((batches + PERIOD - 1) / PERIOD, 1) * PERIOD;
}

/* The difference between a long iteration and one of two batches. */
static bool time_on_gpu(const qd_bench *bench, qd_trial t, double *seconds, qd_error *err)
{
    qd_trial longer = t, brief = t;
    qd_cost first, second;
    longer.batches += brief.batches = 2;
    /* The longer run comes first, so that it is the one to pay for any cold cache. */
    if (!qd_trial_run(bench, longer, &first, err) || !qd_trial_run(bench, brief, &second, err))
        return false;
    *seconds = (first.seconds - second.seconds) / (t.side * t.side * t.batches);
    return true;
}

/* The same, of the fastest of each, for 1 to `threads` threads. An iteration's other work, such as
 * the generator's batch norm statistics, would outweigh so few steps, and is next to nothing beside
 * the usual hundreds. The runs take turns, so that each meets the machine's quiet spells. */
static bool time_on_cpu(const qd_bench *bench, qd_trial t, int threads, double *seconds,
                        double *peak, qd_error *err)
{
    double fastest[2][2] = {{INFINITY, INFINITY}, {INFINITY, INFINITY}};
    *peak = 0;
    for (int turn = 0; turn < ROUNDS * threads * 2; turn++) {
        qd_trial run = t;
        qd_cost cost;
        bool longer = turn % 2;
        run.threads = 1 + turn / 2 % threads;
        run.batches = PERIOD + longer * t.batches;
        run.iterations *= longer ? 1 : 2; /* a slow brief run would flatter the steps */
        run.sample_peak &= run.threads == 1;
        if (!qd_trial_run(bench, run, &cost, err))
            return false;
        double *least = fastest[run.threads - 1];
        least[longer] = fmin(least[longer], cost.fastest_iteration);
        seconds[run.threads - 1] = (least[1] - least[0]) / t.batches;
        *peak = fmax(*peak, cost.most_peak);
    }
    return (seconds[0] > 0 && seconds[threads - 1] > 0) ||
           qd_fail(err, "the steps are too few to time; give more --batches");
}

bool qd_time_dcgan(const qd_bench *bench, qd_error *err)
{
    qd_path images;
    qd_trial t = {bench->on_gpu ? 3 : 1, 1, batches_for(bench, bench->on_gpu ? 200 : 4),
                  .data = images.text, .settings = STEPS_ALONE "network.name=convolutional"};
    qd_pytorch_times torch;
    double seconds, peak;
    if (!qd_path_format(&images, err, "%s/noise.npy", bench->work.text) ||
        !write_noise_images(images.text, (t.batches + PERIOD) * QD_TRIAL_BATCH, 64, err) ||
        !(bench->on_gpu ? time_on_gpu(bench, t, &seconds, err)
                        : time_on_cpu(bench, t, 1, &seconds, &peak, err)))
        return false;
    qd_print_figure("for each cell", 1e3 * seconds, "ms a batch");
    if (!qd_pytorch_time(bench, "dcgan", t.side * t.side, QD_MIN(t.batches, 20), &torch, err))
        return false;
    qd_print_target("speed, against the fastest PyTorch", torch.fastest / seconds, "x", QD_AT_LEAST,
                    bench->on_gpu ? 1.5 : 1.4);
    return true;
}

/* Of one step of `residual` on RGB, with direct convolutions and no gradient that is not used. */
static double picture_flop(int side)
{
    double generator = 9.0 * 8 * 3 * side * side, discriminator = 0, first_layer = 0;
    int channels = 8, read = 3;
    for (int at = side; at > 4; at /= 2, read = 2 * channels) {
        generator += (4 * 2 + 9 + 2 / 4.0) * channels * channels * at * at;
        channels *= 2;
        discriminator += 4.0 * read * 2 * channels * at * at;
        first_layer = at == side ? discriminator : first_layer;
    }
    double linear = 64.0 * 16 * channels;
    double of_generator = 3 * generator + 2 * linear + 3 * discriminator;
    double of_discriminator = generator + linear + 2 * (3 * discriminator - first_layer);
    double of_penalties = 2 * 3 * discriminator / 4;
    return 2 * PICTURE_BATCH * (of_generator + of_discriminator + of_penalties);
}

/* Without a count of FLOP, the share of the peak is left out. */
static bool compare_recipe(const qd_bench *bench, qd_trial t, const char *network, double flop,
                           double target, qd_error *err)
{
    double seconds[2], peak;
    qd_pytorch_times torch;
    t.side = 1, t.iterations = RECIPE_REPEATS, t.sample_peak = flop > 0;
    if (!time_on_cpu(bench, t, 2, seconds, &peak, err))
        return false;
    double one = seconds[0], two = seconds[1];
    qd_print_figure("one thread", 1e3 * one, "ms a batch");
    qd_print_target("speed on two threads", one / two, "x", QD_AT_LEAST, 1.7);
    if (flop > 0) {
        qd_print_figure("a core's FMA peak", peak / 1e9, "GFLOP/s");
        qd_print_target("share of the peak", 100 * flop / one / peak, "%", QD_AT_LEAST, 60);
    }
    if (!qd_pytorch_time(bench, network, 1, QD_MAX(t.batches / 3, PERIOD), &torch, err))
        return false;
    qd_print_figure("speed, against PyTorch with autograd", torch.ordinary / one, "x");
    qd_print_target("speed, against the fastest PyTorch", torch.fastest / one, "x", QD_AT_LEAST,
                    target);
    return true;
}

bool qd_time_picture_recipe(const qd_bench *bench, qd_error *err)
{
    qd_path images;
    bool ok = qd_path_format(&images, err, "%s/noise.npy", bench->work.text);
    for (int side = 32; ok && side <= 64; side *= 2) {
        qd_trial t = {.batches = batches_for(bench, side == 32 ? 24 : 12),
                      .data = images.text,
                      .settings = PICTURE_RECIPE};
        printf("  RGB of %dx%d\n", side, side);
        ok = write_noise_images(images.text, 10 * PICTURE_BATCH, side, err) &&
             compare_recipe(bench, t, side == 32 ? "residual32" : "residual64", picture_flop(side),
                            2, err);
    }
    return ok;
}

bool qd_time_table_recipe(const qd_bench *bench, qd_error *err)
{
    qd_path table;
    qd_trial t = {.batches = batches_for(bench, 200),
                  .data = table.text,
                  .settings = RECIPE "trainer.params.score.features=auto"};
    return qd_path_format(&table, err, "%s/levels.csv", bench->work.text) &&
           write_random_table(table.text, err) && compare_recipe(bench, t, "table", 0, 2.5, err);
}
