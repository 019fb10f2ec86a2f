/* ./run bench: see docs/performance.md and docs/quality.md. */
#include "common/base/flags.h"
#include "common/base/interrupt.h"
#include "common/base/parallel.h"
#include "common/gpu/first_use.h"
#include "kernels/device/device.h"
#include "tests/bench/study.h"
#include "tests/bench/trial.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define SHARED_MNIST QD_SOURCE_DIR "/../shared/data/mnist"
#define DEBIAN_FASHION_MNIST "/usr/share/datasets/fashion-mnist"

enum {
    DEVICE,
    DATA,
    QUICK,
    ITERATIONS,
    BATCHES,
    SEEDS,
    OUT,
    TRAIN,
    TEST,
    TARGET,
    TIE,
    GROWTH,
    ONLY,
    HELP
};

static const qd_flag flags[] = {
    [DEVICE] = {"device", "D", "cpu (default), cuda or cuda:N", 0},
    [DATA] = {"data", "DIR", "28x28 IDX images; default: ../shared/data/mnist, or Fashion-MNIST",
              0},
    [QUICK] = {"quick", NULL, "short runs on the CPU, in which fixed costs weigh more", 0},
    [ITERATIONS] = {"iterations", "N", "in each run, whatever the case asks for", 0},
    [BATCHES] = {"batches", "N", "in each iteration, likewise", 0},
    [SEEDS] = {"seeds", "N", "for each method of a quality case, tables and pictures; default 3",
               0},
    [OUT] = {"out", "DIR", "keep runs there, and tables' CSVs; quality cases go on from them", 0},
    [TRAIN] = {"train", "FILE", "tables: a CSV file with a header, in place of Adult", 0},
    [TEST] = {"test", "FILE", "tables: its held-out rows", 0},
    [TARGET] = {"target", "COLUMN", "tables: the column to predict", 0},
    [TIE] = {"tie", "A,B", "tables: count rows whose A and B no training row has together", 0},
    [GROWTH] = {"growth", NULL, "tables: also time the rows repeated 1, 3 and 10 times", 0},
    [ONLY] = {"only", "SET",
              "pictures: hands, lesions or cifar; time-to-score: mnist, hands or adult", 0},
    [HELP] = {"help", NULL, "print this", 'h'},
    {.value = "CASE"},
};

typedef struct {
    qd_bench bench;
    unsigned named; /* a bit for each case */
    bool help;
} request;

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    request *r = context;
    switch (flag) {
    case QD_OPERAND:
        for (int i = 0; qd_bench_cases[i].name; i++) {
            if (strcmp(value, qd_bench_cases[i].name) == 0) {
                r->named |= 1U << i;
                return true;
            }
        }
        return qd_reject(err, "'%s' is no case; --help lists them", value);
    case DEVICE:
        r->bench.device = value;
        return qd_device_check_name(value, err);
    case DATA:
        return qd_path_format(&r->bench.data, err, "%s", value);
    case ITERATIONS:
        return qd_flag_integer(value, 1, 10000, &r->bench.iterations, err);
    case BATCHES:
        return qd_flag_integer(value, 2, 600, &r->bench.batches, err);
    case SEEDS:
        return qd_flag_integer(value, 1, QD_MOST_SEEDS, &r->bench.seeds, err);
    case OUT:
        return qd_path_format(&r->bench.out, err, "%s", value);
    case TRAIN:
        r->bench.table.train = value;
        return qd_is_file(value) || qd_reject(err, "%s is no file", value);
    case TEST:
        r->bench.table.test = value;
        return qd_is_file(value) || qd_reject(err, "%s is no file", value);
    case ONLY:
        r->bench.only = value;
        return true;
    case TARGET:
        r->bench.table.target = value;
        return true;
    case TIE:
        r->bench.table.tie = value;
        return strchr(value, ',') || qd_reject(err, "give two columns, with a comma between");
    default:
        r->bench.table.growth |= flag == GROWTH;
        r->bench.quick |= flag == QUICK;
        r->help |= flag == HELP;
        return true;
    }
}

static void print_help(void)
{
    puts("usage: bench [FLAGS] [CASE]...\n\n"
         "Runs the real master and clients, and compares them with the hardware and with PyTorch.\n"
         "QUADRILLE_PYTHON names a Python that has PyTorch; the default is python3.\n");
    qd_flags_print(flags, stdout);
    puts("\nWithout cases, it runs those that are marked with its device:");
    for (const qd_bench_case *c = qd_bench_cases; c->name; c++)
        printf("  %-16s %s%s%s\n", c->name, c->help, c->devices & QD_ON_CPU ? " (CPU)" : "",
               c->devices & QD_ON_GPU ? " (GPU)" : "");
}

/* The count of FLOP holds for this shape alone. */
static bool size_up_data(qd_bench *bench, qd_error *err)
{
    qd_path images;
    if (!qd_path_format(&images, err, "%s/train-images-idx3-ubyte.gz", bench->data.text))
        return false;
    if (!qd_is_file(images.text))
        *strrchr(images.text, '.') = '\0';
    uint32_t header[4] = {0};
    gzFile file = gzopen(images.text, "rb");
    if (!file)
        return qd_reject(err, "cannot read %s or its .gz; see --data", images.text);
    bool whole = gzread(file, header, sizeof header) == sizeof header;
    gzclose(file);
    bench->data_batches = (int)(ntohl(header[1]) / QD_TRIAL_BATCH);
    return (whole && ntohl(header[2]) == 28 && ntohl(header[3]) == 28 &&
            bench->data_batches >= 2) ||
           qd_reject(err, "%s must hold at least %d images of 28x28", images.text,
                     2 * QD_TRIAL_BATCH);
}

static bool needs_images(const request *r)
{
    bool needed = !r->named;
    for (int i = 0; qd_bench_cases[i].name; i++)
        needed |= (r->named >> i & 1) && !(qd_bench_cases[i].devices & QD_WITHOUT_IMAGES);
    return needed;
}

static bool find_inputs(qd_bench *bench, qd_error *err)
{
    if (!*bench->data.text)
        qd_path_format(&bench->data, err,
                       qd_is_folder(SHARED_MNIST) ? SHARED_MNIST : DEBIAN_FASHION_MNIST);
    return size_up_data(bench, err) &&
           qd_path_format(&bench->features, err, "%s/../mnist_cnn.safetensors", bench->data.text) &&
           (qd_is_file(bench->features.text) || qd_path_format(&bench->features, err, "random"));
}

/* Also gets a GPU's first-use check out of the way of the timed runs. */
static bool announce_device(qd_bench *bench, qd_error *err)
{
    char why[512];
    qd_path client;
    if (!qd_path_format(&client, err, "%s/client", bench->programs.text))
        return false;
    qd_backend *backend = qd_device_open_checked(bench->device, client.text, why, sizeof why, err);
    if (!backend)
        return false;
    bench->on_gpu = strncmp(backend->name, "cpu", 3) != 0;
    if (strcmp(bench->device, "auto") == 0)
        bench->device = bench->on_gpu ? "cuda" : "cpu";
    printf("device: %s, with %d cores\n", backend->name, qd_core_count());
    if (*bench->features.text)
        printf("data: %s\nfeatures: %s\n", bench->data.text, bench->features.text);
    qd_device_close(backend);
    return true;
}

/* The programs get a cache of their own, and nothing that would make the master seek clients. */
static bool make_work_folder(qd_bench *bench, qd_error *err)
{
    const char *parent = getenv("TMPDIR");
    qd_path cache;
    if (!qd_path_format(&bench->work, err, "%s/quadrille-bench-XXXXXX", parent ? parent : "/tmp"))
        return false;
    if (!mkdtemp(bench->work.text))
        return qd_fail(err, "cannot make %s: %s", bench->work.text, strerror(errno));
    if (!*bench->out.text)
        bench->out = bench->work;
    unsetenv("DOCKER");
    unsetenv("SWARM");
    return qd_path_format(&cache, err, "%s/cache", bench->work.text) &&
           (setenv("QUADRILLE_CACHE", cache.text, 1) == 0 || qd_fail(err, "out of memory"));
}

static bool run(int argc, char **argv, qd_error *err)
{
    request r = {.bench = {.device = "cpu", .seeds = 3}};
    qd_bench *bench = &r.bench;
    if (!qd_flags_parse(flags, argc, argv, take_flag, &r, err))
        return false;
    if (r.help) {
        print_help();
        return true;
    }
    const char *python = getenv("QUADRILLE_PYTHON");
    bench->python = python && *python ? python : "python3";
    qd_interrupt_catch();
    if (!qd_path_of_program(&bench->programs, err) ||
        (needs_images(&r) && !find_inputs(bench, err)) || !make_work_folder(bench, err))
        return false;
    bool opened = announce_device(bench, err), ok = opened;
    for (int i = 0; ok && qd_bench_cases[i].name; i++) {
        const qd_bench_case *c = &qd_bench_cases[i];
        if (r.named ? r.named >> i & 1 : c->devices & (bench->on_gpu ? QD_ON_GPU : QD_ON_CPU)) {
            printf("\n%s: %s\n", c->name, c->help);
            ok = c->run(bench, err);
        }
    }
    /* A failure's message names a log in there. */
    if (ok || !opened || err->code == QD_INTERRUPTED)
        qd_path_remove(bench->work.text, &(qd_error){0});
    return ok;
}

int main(int argc, char **argv)
{
    qd_error err = {0};
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (run(argc, argv, &err))
        return 0;
    fprintf(stderr, "bench: %s\n", err.message);
    return (int)err.code;
}
