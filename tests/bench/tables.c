#include "tests/bench/tables.h"

#include "common/base/clock.h"
#include "common/base/json.h"
#include "master/data/source/stream.h"
#include "master/data/table/csv.h"
#include "tests/bench/process.h"
#include "tests/bench/study.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ADULT QD_SOURCE_DIR "/../shared/data/adult"

enum { QUICK_ITERATIONS = 6 };
enum {
    UTILITY,
    DETECTOR,
    SHAPES,
    PAIRS,
    BROKEN_TIES,
    SECONDS,
    EXACT_MATCHES,
    CLOSEST_ROW,
    FIGURES
};

/* The goals are Adult's. */
static const struct {
    const char *title, *key; /* in scores.json, if it is there */
    double goal;
    enum { NO_GOAL, AT_LEAST, AT_MOST } bound;
    int decimals;
} figures[FIGURES] = {
    [UTILITY] = {"AUC of a model trained on our rows", "utility", 0.912, AT_LEAST, 4},
    [DETECTOR] = {"detector's AUC", "detector", 0.55, AT_MOST, 4},
    [SHAPES] = {"column shapes", "shapes", 0.99, AT_LEAST, 4},
    [PAIRS] = {"column pairs", "pairs", 0.975, AT_LEAST, 4},
    [BROKEN_TIES] = {"share of rows that break the tie", NULL, 0, AT_MOST, 5},
    [SECONDS] = {"seconds, all in", NULL, 60, AT_MOST, 1},
    [EXACT_MATCHES] = {"share of exact matches", "exact_matches", 0, NO_GOAL, 5},
    [CLOSEST_ROW] = {"distance to the closest row", "closest_row", 0, NO_GOAL, 4},
};

/* Two columns, and the values that they have together in the training rows. */
typedef struct {
    const char *names; /* "FIRST,SECOND" */
    void *pairs;       /* a tsearch tree */
    bool learning;
    int places[2];
    size_t records, broken;
} tie;

typedef struct {
    const qd_bench *bench;
    qd_bench_table table;
    bool has_goals;
    qd_path folder;
    qd_bytes text; /* of the training file, ending with a newline */
    size_t header_size, rows;
    tie tie;
    double generated[FIGURES][QD_MOST_SEEDS], real[FIGURES][QD_MOST_SEEDS];
} experiment;

static int by_text(const void *left, const void *right)
{
    return strcmp(left, right);
}

static bool find_tied_columns(tie *t, const qd_csv_record *header, qd_error *err)
{
    const char *name = t->names;
    for (int side = 0; side < 2; side++) {
        size_t length = side ? strlen(name) : strcspn(name, ",");
        int place = 0;
        while (place < header->count && (strlen(header->cells[place]) != length ||
                                         strncmp(header->cells[place], name, length) != 0))
            place++;
        if (place == header->count)
            return qd_reject(err, "--tie: there is no column \"%.*s\"", (int)length, name);
        t->places[side] = place;
        name += length + (name[length] == ',');
    }
    return true;
}

static bool take_record(void *context, const qd_csv_record *record, qd_error *err)
{
    tie *t = context;
    if (!t->records++)
        return find_tied_columns(t, record, err);
    char *pair = NULL;
    if (asprintf(&pair, "%s\n%s", qd_csv_field(record, t->places[0]),
                 qd_csv_field(record, t->places[1])) < 0)
        return qd_fail(err, "out of memory");
    bool known = tfind(pair, &t->pairs, by_text);
    t->broken += !known;
    if (!known && t->learning && tsearch(pair, &t->pairs, by_text))
        return true;
    free(pair);
    return known || !t->learning || qd_fail(err, "out of memory");
}

/* The share of the file's rows whose two values no training row has together; NaN without a tie.
 * It reads the text, so that it does not rest on the trainer's idea of the table. */
static bool count_broken(tie *t, const char *path, double *share, qd_error *err)
{
    *share = NAN;
    if (!t->names || !path)
        return true;
    t->records = t->broken = 0;
    if (!qd_csv_read((qd_csv_file){path, "UTF-8", ',', true}, take_record, t, err))
        return qd_wrap(err, "%s", path);
    *share = (double)t->broken / ((double)t->records - 1);
    return true;
}

static bool read_training_file(experiment *e, qd_error *err)
{
    gzFile file = qd_stream_open(e->table.train, err);
    if (!file)
        return qd_wrap(err, "%s", e->table.train);
    char block[1 << 16];
    bool ok = true;
    for (size_t got = sizeof block; ok && got == sizeof block;)
        if ((ok = qd_stream_read(file, block, sizeof block, &got, err)))
            qd_bytes_append(&e->text, block, got);
    gzclose(file);
    if (!e->text.size || e->text.data[e->text.size - 1] != '\n')
        qd_bytes_append(&e->text, "\n", 1);
    if (!ok || !qd_bytes_check(&e->text, err))
        return false;
    e->header_size = strcspn(e->text.data, "\n") + 1;
    bool quoted = false;
    for (size_t at = e->header_size; at < e->text.size; at++) {
        quoted ^= e->text.data[at] == '"';
        e->rows += !quoted && e->text.data[at] == '\n';
    }
    return e->rows || qd_reject(err, "%s has no rows", e->table.train);
}

static bool run_master(const experiment *e, const char **arguments, const char *run, qd_error *err)
{
    qd_path program, log;
    qd_subprocess master = {0};
    qd_bytes output = {0};
    arguments[0] = program.text;
    bool ok =
        qd_path_format(&program, err, "%s/master", e->bench->programs.text) &&
        qd_path_format(&log, err, "%s.log", run) &&
        qd_subprocess_start(&master, arguments, (const char *const *)environ, log.text, err) &&
        qd_process_await(&master, "the master", &output, NULL, NULL, err);
    arguments[0] = NULL;
    qd_subprocess_release(&master);
    qd_bytes_release(&output);
    return ok;
}

static int iterations_of(const qd_bench *bench)
{
    return bench->iterations ? bench->iterations : bench->quick ? QUICK_ITERATIONS : 0;
}

/* As JSON, which is YAML too. */
static bool write_config(const experiment *e, const char *data, int seed, const char *path,
                         qd_error *err)
{
    qd_path train, test;
    if (!qd_path_absolute(&train, data, err) ||
        (e->table.test && !qd_path_absolute(&test, e->table.test, err)))
        return false;
    cJSON *config = cJSON_CreateObject();
    cJSON_AddNumberToObject(config, "general.seed", seed);
    cJSON_AddStringToObject(config, "dataloader.path", train.text);
    if (e->table.test)
        cJSON_AddStringToObject(config, "dataloader.test_path", test.text);
    if (e->table.target)
        cJSON_AddStringToObject(config, "dataloader.target", e->table.target);
    if (iterations_of(e->bench))
        cJSON_AddNumberToObject(config, "trainer.n_iterations", iterations_of(e->bench));
    if (e->bench->batches)
        cJSON_AddNumberToObject(config, "dataloader.n_batches", e->bench->batches);
    return qd_json_write_file(path, config, err);
}

/* The cache is emptied first, so that every run pays for reading its table. */
static bool train(const experiment *e, const char *data, int seed, const char *run, double *seconds,
                  qd_error *err)
{
    qd_path config, cache;
    const char *arguments[] = {NULL,       "--config",       config.text, "--out",       run,
                               "--device", e->bench->device, "--local",   "--overwrite", NULL};
    if (!qd_path_format(&config, err, "%s.yml", run) ||
        !write_config(e, data, seed, config.text, err) ||
        !qd_path_format(&cache, err, "%s/cache", e->bench->work.text) ||
        !qd_path_remove(cache.text, err))
        return false;
    int64_t start_ms = qd_now_ms();
    bool ok = run_master(e, arguments, run, err);
    *seconds = 1e-3 * (double)(qd_now_ms() - start_ms);
    return ok;
}

static bool generate(const experiment *e, const char *run, const char *csv, qd_error *err)
{
    char rows[32];
    snprintf(rows, sizeof rows, "%zu", e->rows);
    const char *arguments[] = {
        NULL, "generate",     "--mixture-source", run, "-o", csv, "--sample-size",
        rows, "--exact-text", "--overwrite",      NULL};
    return run_master(e, arguments, run, err);
}

static bool try_seed(experiment *e, int index, qd_error *err)
{
    qd_path run, csv, path;
    if (!qd_path_format(&run, err, "%s/seed-%d", e->folder.text, index + 1) ||
        !qd_path_format(&csv, err, "%s.csv", run.text) ||
        !qd_path_format(&path, err, "%s/scores.json", run.text) ||
        !train(e, e->table.train, index + 1, run.text, &e->generated[SECONDS][index], err) ||
        !generate(e, run.text, csv.text, err) ||
        !count_broken(&e->tie, csv.text, &e->generated[BROKEN_TIES][index], err) ||
        !count_broken(&e->tie, e->table.test, &e->real[BROKEN_TIES][index], err))
        return false;
    cJSON *scores = qd_json_read_file(path.text, err);
    if (!scores)
        return false;
    e->real[SECONDS][index] = NAN;
    for (int i = 0; i < FIGURES; i++) {
        if (!figures[i].key)
            continue;
        e->generated[i][index] = qd_json_number(qd_json_item(scores, "result"), figures[i].key);
        e->real[i][index] = qd_json_number(qd_json_item(scores, "floor"), figures[i].key);
    }
    cJSON_Delete(scores);
    return true;
}

static void print_value(double value, int decimals)
{
    if (isnan(value))
        printf(" %9s", "-");
    else
        printf(" %9.*f", decimals, value);
}

static void print_figure(const experiment *e, int i)
{
    int seeds = e->bench->seeds;
    double median = qd_median(e->generated[i], seeds), goal = figures[i].goal;
    char target[32] = "-";
    const char *verdict = "";
    if (e->has_goals && figures[i].bound != NO_GOAL) {
        bool least = figures[i].bound == AT_LEAST;
        snprintf(target, sizeof target, "%s %g", least ? ">=" : "<=", goal);
        verdict = (least ? median >= goal : median <= goal) ? "met" : "MISSED";
    }
    printf("  %-36s", i == UTILITY && !e->has_goals ? "utility: AUC, or R2" : figures[i].title);
    print_value(median, figures[i].decimals);
    printf(" %9s", target);
    print_value(qd_median(e->real[i], seeds), figures[i].decimals);
    printf("  %-6s", verdict);
    for (int seed = 0; seed < seeds; seed++)
        print_value(e->generated[i][seed], figures[i].decimals);
    putchar('\n');
}

static bool write_repeated(const experiment *e, int times, const char *path, qd_error *err)
{
    qd_atomic_file draft;
    if (!qd_atomic_file_open(&draft, path, err))
        return false;
    fwrite(e->text.data, 1, e->header_size, draft.stream);
    for (int i = 0; i < times; i++)
        fwrite(e->text.data + e->header_size, 1, e->text.size - e->header_size, draft.stream);
    return qd_atomic_file_commit(&draft, err);
}

static bool time_growth(const experiment *e, qd_error *err)
{
    static const int repeats[] = {1, 3, 10};
    double seconds[QD_COUNT(repeats)];
    printf("  %-36s %9s %9s %9s\n", "the same rows repeated, seed 1", "rows", "seconds", "ratio");
    for (size_t i = 0; i < QD_COUNT(repeats); i++) {
        qd_path run, data;
        if (!qd_path_format(&run, err, "%s/repeated-%d", e->folder.text, repeats[i]) ||
            !qd_path_format(&data, err, "%s/repeated.csv", e->bench->work.text) ||
            !write_repeated(e, repeats[i], data.text, err) ||
            !train(e, data.text, 1, run.text, &seconds[i], err))
            return false;
        double ratio = seconds[i] / seconds[0];
        printf("  x%-35d %9zu %9.1f %9.2f", repeats[i], repeats[i] * e->rows, seconds[i], ratio);
        if (i)
            printf("  at most %d: %s", repeats[i], ratio <= repeats[i] ? "met" : "MISSED");
        putchar('\n');
    }
    return true;
}

static void describe(const experiment *e)
{
    const qd_bench_table *t = &e->table;
    printf("  train: %s, %zu rows\n  test: %s\n  target: %s\n  tie: %s\n", t->train, e->rows,
           t->test ? t->test : "none, so half of the training rows stand in",
           t->target ? t->target : "none", t->tie ? t->tie : "none");
    if (iterations_of(e->bench) || e->bench->batches)
        puts("  NOT THE DEFAULTS: the flags set the length of the runs");
}

static bool measure(experiment *e, qd_error *err)
{
    const qd_bench *bench = e->bench;
    double unused = 0;
    e->tie = (tie){e->table.tie, .learning = true};
    if (!read_training_file(e, err) || !count_broken(&e->tie, e->table.train, &unused, err) ||
        !qd_path_format(&e->folder, err, "%s/tables", bench->out.text) ||
        !qd_folder_make(e->folder.text, err))
        return false;
    e->tie.learning = false;
    describe(e);
    for (int seed = 0; seed < bench->seeds; seed++)
        if (!try_seed(e, seed, err))
            return false;
    printf("  %-36s %9s %9s %9s  %-6s    seeds 1 to %d\n", "", "median", "target", "real rows", "",
           bench->seeds);
    for (int i = 0; i < FIGURES; i++)
        print_figure(e, i);
    if (strcmp(bench->out.text, bench->work.text) != 0)
        printf("  the generated rows are in %s/seed-N.csv\n", e->folder.text);
    return !e->table.growth || time_growth(e, err);
}

bool qd_quality_on_tables(const qd_bench *bench, qd_error *err)
{
    experiment e = {bench, bench->table};
    qd_bench_table *t = &e.table;
    if (!t->train) {
        e.has_goals = !t->test && !t->target && !t->tie;
        t->train = ADULT "/train.csv.gz";
        t->test = t->test ? t->test : ADULT "/test.csv.gz";
        t->target = t->target ? t->target : "income";
        t->tie = t->tie ? t->tie : "education,education-num";
        if (!qd_is_file(t->train) || (!bench->table.test && !qd_is_file(t->test))) {
            puts("  SKIPPED: it needs UCI Adult as train.csv.gz and test.csv.gz in "
                 "../shared/data/adult; see --train");
            return true;
        }
    }
    bool ok = measure(&e, err);
    tdestroy(e.tie.pairs, free);
    qd_bytes_release(&e.text);
    return ok;
}
