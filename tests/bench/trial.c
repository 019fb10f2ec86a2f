#include "tests/bench/trial.h"

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/parallel.h"
#include "tests/bench/peak.h"
#include "tests/bench/process.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PEAK_PERIOD_MS = 500, MAX_ARGUMENTS = 64 };

typedef struct {
    qd_trial trial;
    qd_cost *cost;
    qd_subprocess clients[QD_TRIAL_MAX_CLIENTS];
    double program_bytes[QD_TRIAL_MAX_CLIENTS]; /* the files that each had mapped while idle */
    qd_bytes nodes;
    int64_t next_peak_ms;
} session;

static double mapped_bytes(const qd_subprocess *client)
{
    return qd_process_bytes(client, "RssFile") + qd_process_bytes(client, "RssShmem");
}

static bool start_client(session *s, const qd_bench *bench, int index, qd_error *err)
{
    qd_subprocess *client = &s->clients[index];
    qd_path program, log;
    char threads[16], line[128] = "";
    snprintf(threads, sizeof threads, "%d", s->trial.threads ? s->trial.threads : qd_core_count());
    const char *arguments[] = {program.text, "--listen", "127.0.0.1:0", "--threads",
                               threads,      "--device", bench->device, NULL};
    if (!qd_path_format(&program, err, "%s/client", bench->programs.text) ||
        !qd_path_format(&log, err, "%s/client-%d.log", bench->work.text, index) ||
        !qd_subprocess_start(client, arguments, (const char *const *)environ, log.text, err))
        return false;
    const char *port = read(client->output, line, sizeof line - 1) > 0 ? strrchr(line, ':') : NULL;
    if (!port) {
        qd_error_set(err, QD_FAILED, "a client did not start");
        qd_subprocess_quote_log(client, err->message, sizeof err->message);
        return false;
    }
    qd_bytes_printf(&s->nodes, "%s{port: %ld}", index ? "," : "", strtol(port + 1, NULL, 10));
    s->program_bytes[index] = mapped_bytes(client);
    return true;
}

static void watch(void *context)
{
    session *s = context;
    qd_cost *cost = s->cost;
    for (int i = 0; i < s->trial.clients; i++) {
        double own = qd_process_bytes(&s->clients[i], "RssAnon") + s->program_bytes[i];
        cost->client_bytes = fmax(cost->client_bytes, own);
    }
    if (s->trial.sample_peak && qd_now_ms() >= s->next_peak_ms) {
        double peak = qd_peak_sample();
        cost->mean_peak += (peak - cost->mean_peak) / ++cost->peak_samples;
        cost->least_peak = fmin(cost->least_peak, peak);
        cost->most_peak = fmax(cost->most_peak, peak);
        s->next_peak_ms = qd_now_ms() + PEAK_PERIOD_MS;
    }
}

static void add_path(qd_bytes *settings, const char *key, const char *path)
{
    qd_bytes_printf(settings, "%s='", key);
    for (; *path; path++)
        qd_bytes_printf(settings, *path == '\'' ? "''" : "%c", *path);
    qd_bytes_printf(settings, "'%c", 0);
}

/* Each ends with a NUL. The trial's own come last, and so win. */
static void list_settings(qd_bytes *list, const qd_bench *bench, const session *s)
{
    qd_trial t = s->trial;
    add_path(list, "dataloader.path", t.data ? t.data : bench->data.text);
    add_path(list, "trainer.params.score.features", t.data ? "random" : bench->features.text);
    qd_bytes_printf(list, "general.distribution.client_nodes=[%s]%c", qd_bytes_text(&s->nodes), 0);
    size_t spaced = list->size;
    qd_bytes_printf(list,
                    "grid.size=%d trainer.n_iterations=%d dataloader.n_batches=%d "
                    "dataloader.batch_size=%d network.name=four_layer_perceptron "
                    "trainer.params.discriminator_skip_each_nth_step=1 %s",
                    t.side, t.iterations, t.batches, QD_TRIAL_BATCH, t.settings ? t.settings : "");
    for (; spaced < list->size; spaced++)
        if (list->data[spaced] == ' ')
            list->data[spaced] = '\0';
}

static double read_fid(const char *out)
{
    qd_path path;
    qd_mapping file = {0};
    qd_error ignored;
    if (!qd_path_format(&path, &ignored, "%s/scores.json", out) ||
        !qd_file_map(&file, path.text, &ignored))
        return NAN;
    cJSON *scores = cJSON_ParseWithLength(file.data, file.size);
    double fid =
        cJSON_GetNumberValue(cJSON_GetObjectItem(cJSON_GetObjectItem(scores, "ensemble"), "fid"));
    cJSON_Delete(scores);
    qd_mapping_release(&file);
    return fid;
}

/* Call it as the master ends. A row of metrics.csv ends with its seconds and the format. */
static void read_times(const char *out, qd_cost *cost)
{
    qd_path path;
    struct stat metrics;
    struct timespec now;
    char line[1024];
    cost->fastest_iteration = cost->final_seconds = NAN;
    FILE *file =
        qd_path_format(&path, &(qd_error){0}, "%s/metrics.csv", out) ? fopen(path.text, "r") : NULL;
    if (!file)
        return;
    if (fstat(fileno(file), &metrics) == 0 && timespec_get(&now, TIME_UTC))
        cost->final_seconds = (double)(now.tv_sec - metrics.st_mtim.tv_sec) +
                              1e-9 * (double)(now.tv_nsec - metrics.st_mtim.tv_nsec);
    for (int row = 0; fgets(line, sizeof line, file); row++) {
        const char *format = strrchr(line, ',');
        const char *seconds = row && format ? memrchr(line, ',', format - line) : NULL;
        if (seconds)
            cost->fastest_iteration = fmin(cost->fastest_iteration, strtod(seconds + 1, NULL));
    }
    fclose(file);
}

static bool run_master(session *s, const qd_bench *bench, qd_error *err)
{
    qd_path program, out, log;
    if (!qd_path_format(&program, err, "%s/master", bench->programs.text) ||
        !qd_path_format(&out, err, "%s/run", bench->work.text) ||
        !qd_path_format(&log, err, "%s/master.log", bench->work.text))
        return false;
    qd_bytes settings = {0}, output = {0};
    list_settings(&settings, bench, s);
    const char *arguments[MAX_ARGUMENTS] = {program.text, "--out", out.text, "--device",
                                            bench->device};
    int count = 5;
    for (size_t at = 0; at < settings.size; at += strlen(settings.data + at) + 1) {
        arguments[count++] = "--set";
        arguments[count++] = settings.data + at;
    }
    qd_subprocess master = {0};
    int64_t start_ms = qd_now_ms();
    bool ok =
        qd_bytes_check(&settings, err) &&
        qd_subprocess_start(&master, arguments, (const char *const *)environ, log.text, err) &&
        qd_process_await(&master, "the master", &output, watch, s, err);
    s->cost->seconds = 1e-3 * (double)(qd_now_ms() - start_ms);
    read_times(out.text, s->cost);
    s->cost->fid = read_fid(out.text);
    qd_subprocess_release(&master);
    qd_bytes_release(&output);
    qd_bytes_release(&settings);
    return ok && qd_path_remove(out.text, err);
}

bool qd_trial_run(const qd_bench *bench, qd_trial trial, qd_cost *cost, qd_error *err)
{
    trial.clients = QD_MAX(trial.clients, 1);
    *cost = (qd_cost){.least_peak = INFINITY};
    session s = {trial, cost};
    double before = qd_released_core_seconds();
    bool ok = true;
    for (int i = 0; ok && i < trial.clients; i++)
        ok = start_client(&s, bench, i, err);
    ok = ok && qd_bytes_check(&s.nodes, err) && run_master(&s, bench, err);
    for (int i = 0; i < trial.clients; i++)
        qd_subprocess_release(&s.clients[i]);
    cost->core_seconds = qd_released_core_seconds() - before;
    qd_bytes_release(&s.nodes);
    return ok;
}
