#include "tests/bench/study.h"

#include "common/base/json.h"
#include "common/base/parallel.h"
#include "tests/bench/process.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Long enough for two selections after the race. */
enum { QUICK_ITERATIONS = 6 };

/* As JSON, which is YAML too. */
static void add_text(qd_bytes *yaml, const char *key, const char *text)
{
    qd_bytes_printf(yaml, "%s: ", key);
    qd_json_emit(cJSON_CreateString(text), yaml);
    qd_bytes_printf(yaml, "\n");
}

/* Releases the text. */
static bool save(qd_bytes *yaml, const char *path, qd_error *err)
{
    bool ok = qd_bytes_check(yaml, err) && qd_file_write(path, yaml->data, yaml->size, err);
    qd_bytes_release(yaml);
    return ok;
}

static bool write_method(const qd_bench *bench, const qd_study *study, const qd_method *method,
                         const char *folder, qd_error *err)
{
    qd_path path;
    qd_bytes yaml = {0};
    if (!qd_path_format(&path, err, "%s/%s.yml", folder, method->name))
        return false;
    /* The flags shorten the first method, and the others in proportion. */
    int first = bench->iterations ? bench->iterations
                : bench->quick    ? QUICK_ITERATIONS
                                  : study->methods->iterations;
    int iterations = first * method->iterations / study->methods->iterations;
    qd_bytes_printf(&yaml,
                    "grid.size: %d\ntrainer.n_iterations: %d\ndataloader.n_batches: %d\n"
                    "master.score_sample_size: 10000\n%s\n%s\n",
                    method->side, iterations, bench->batches, method->yaml,
                    study->yaml ? study->yaml : "");
    if (!study->yaml) {
        qd_bytes_printf(&yaml, "network.name: four_layer_perceptron\n");
        add_text(&yaml, "dataloader.path", bench->data.text);
        add_text(&yaml, "trainer.params.score.features", bench->features.text);
    }
    return save(&yaml, path.text, err);
}

static bool write_sweep(const qd_bench *bench, const qd_study *study, const char *path,
                        qd_error *err)
{
    qd_path folder;
    bool ok = qd_path_format(&folder, err, "%s/%s-methods", bench->out.text, study->name) &&
              qd_folder_make(folder.text, err);
    for (const qd_method *method = study->methods; ok && method->name; method++)
        ok = write_method(bench, study, method, folder.text, err);
    if (!ok)
        return false;
    qd_bytes yaml = {0};
    qd_bytes_printf(&yaml, "general.seed: 1\nsweep.seeds: %d\nsweep.parallel: %d\n", bench->seeds,
                    bench->on_gpu ? 1 : qd_core_count());
    add_text(&yaml, "sweep.configs", folder.text);
    return save(&yaml, path, err);
}

static bool run_sweep(const qd_bench *bench, const char *config, const char *out, qd_error *err)
{
    qd_path program, log;
    qd_subprocess master = {0};
    qd_bytes ranking = {0};
    const char *arguments[] = {program.text, "sweep",    "--config",    config,    "--out",
                               out,          "--device", bench->device, "--local", NULL};
    bool ok =
        qd_path_format(&program, err, "%s/master", bench->programs.text) &&
        qd_path_format(&log, err, "%s.log", out) &&
        qd_subprocess_start(&master, arguments, (const char *const *)environ, log.text, err) &&
        qd_process_await(&master, "the sweep", &ranking, NULL, NULL, err);
    qd_subprocess_release(&master);
    qd_bytes_release(&ranking);
    return ok;
}

/* The folder may hold trials of other settings too; those of this sweep are in trials.csv, where
 * a row starts with the trial's name in quotes, and a method's seeds are in order. */
static bool read_method(const qd_method *method, const char *out, const qd_bytes *table, int seeds,
                        cJSON **scores, qd_error *err)
{
    char start[64];
    const char *row = qd_bytes_text(table);
    snprintf(start, sizeof start, "\n\"config-%s.yml_", method->name);
    for (int seed = 0; seed < seeds; seed++) {
        qd_path path;
        row = strstr(row, start);
        if (!row)
            return qd_fail(err, "%s/trials.csv lacks a trial of %s", out, method->name);
        row += strlen("\n\"");
        if (!qd_path_format(&path, err, "%s/%.*s/scores.json", out, (int)strcspn(row, "\""), row))
            return false;
        scores[seed] = qd_json_read_file(path.text, err);
        if (!scores[seed])
            return false;
    }
    return true;
}

bool qd_study_run(const qd_bench *bench, const qd_study *study, qd_findings *findings,
                  qd_error *err)
{
    qd_path config, out, trials;
    qd_mapping file = {0};
    qd_bytes table = {0};
    *findings = (qd_findings){bench->seeds};
    bool ok = qd_path_format(&out, err, "%s/%s", bench->out.text, study->name) &&
              qd_path_format(&config, err, "%s.yml", out.text) &&
              qd_path_format(&trials, err, "%s/trials.csv", out.text) &&
              write_sweep(bench, study, config.text, err) &&
              run_sweep(bench, config.text, out.text, err) && qd_file_map(&file, trials.text, err);
    if (ok)
        qd_bytes_append(&table, file.data, file.size);
    for (int i = 0; ok && study->methods[i].name; i++)
        ok = read_method(&study->methods[i], out.text, &table, bench->seeds, findings->scores[i],
                         err);
    qd_bytes_release(&table);
    qd_mapping_release(&file);
    return ok;
}

void qd_findings_release(qd_findings *findings)
{
    for (int method = 0; method < QD_MOST_METHODS; method++)
        for (int seed = 0; seed < findings->seeds; seed++)
            cJSON_Delete(findings->scores[method][seed]);
    *findings = (qd_findings){0};
}

/* A run without a score counts as the worst. */
static int by_size(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

double qd_median(const double *values, int count)
{
    double sorted[4 * QD_MOST_SEEDS];
    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, by_size);
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}
