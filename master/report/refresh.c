#include "master/report/refresh.h"

#include "common/base/clock.h"
#include "common/base/json.h"
#include "master/report/index.h"
#include "master/report/population_csv.h"
#include "master/report/report.h"
#include "master/report/scrub.h"
#include "master/rundir/metrics.h"
#include "master/rundir/result.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

/* After an update the thread rests for this many times its processor time, so it takes 2% of a
 * core at most. */
enum { REST_FACTOR = 49, SHORTEST_REST_MS = 2000 };
enum { READING, DRAWING, PAGE, EVENTS, TABLES, INDEXING, JOB_COUNT };

struct qd_refresher {
    qd_path folder, output_dir;
    qd_report_settings settings;
    qd_report_samples report_samples;
    bool warned[JOB_COUNT];

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool threaded, ending;
};

static void warn_once(qd_refresher *t, int job, const qd_error *err)
{
    if (!t->warned[job] && err->code != QD_INTERRUPTED)
        qd_warn("%s is not current, which does the run no harm: %s",
                job == INDEXING ? "the run index" : "the report", err->message);
    t->warned[job] = true;
}

static double seconds_left(const qd_refresher *t)
{
    cJSON *status = qd_status_read(t->folder.text);
    double seconds = qd_json_number(status, "seconds_left");
    cJSON_Delete(status);
    return seconds;
}

static void update_folder(qd_refresher *t, const qd_run_summary *run, bool last)
{
    qd_error err;
    qd_path page;
    qd_report_options options = {t->settings.real_samples, seconds_left(t), NULL};
    /* While the run goes on, a mixture may be replaced as it is read. */
    if (!qd_report_samples_update(&t->report_samples, run, options.real_samples, &err) && last)
        warn_once(t, DRAWING, &err);
    if (!qd_path_format(&page, &err, "%s/report.html", t->folder.text) ||
        !qd_report_check(page.text, &err) ||
        !qd_report_write(run, &t->report_samples, options, page.text, &err))
        warn_once(t, PAGE, &err);
    if (!qd_tensorboard_update(run, &t->report_samples.pictures, &err))
        warn_once(t, EVENTS, &err);
    if (!qd_population_csv_check(run, &err) || !qd_population_csv_write(run, &err))
        warn_once(t, TABLES, &err);
}

static void update(qd_refresher *t, bool last)
{
    qd_run_summary run;
    qd_error err;
    bool ok = qd_run_summary_read(&run, t->folder.text, &err);
    if (ok && !t->settings.real_samples && !qd_scrub_real_samples(&run, &err) && last)
        qd_warn("the run folder still shows real samples: %s", err.message);
    if (ok && qd_run_summary_read_history(&run, &err)) {
        if (t->settings.enabled)
            update_folder(t, &run, last);
        qd_index *index = qd_index_open(t->output_dir.text, &err);
        if (!index || !qd_index_record(index, &run, &err))
            warn_once(t, INDEXING, &err);
        qd_index_close(index);
    } else if (last) {
        warn_once(t, READING, &err);
    }
    qd_run_summary_release(&run);
}

/* Changes whenever one of the files does. */
static uint64_t folder_stamp(const char *folder)
{
    static const char *const names[] = {"metrics.csv", "scores.json", "best/mixture.yml"};
    uint64_t stamp = 1;
    for (size_t i = 0; i < QD_COUNT(names); i++) {
        qd_path path;
        qd_error unused;
        struct stat info;
        if (qd_path_format(&path, &unused, "%s/%s", folder, names[i]) &&
            stat(path.text, &info) == 0)
            stamp = stamp * 31 + (uint64_t)info.st_mtim.tv_sec * 1000000000 + info.st_mtim.tv_nsec +
                    info.st_size;
    }
    return stamp;
}

static int64_t thread_time_ms(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

/* False once the refresher is to end. */
static bool rest(qd_refresher *t, int64_t duration_ms)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (duration_ms + 999) / 1000;
    pthread_mutex_lock(&t->lock);
    while (!t->ending && pthread_cond_timedwait(&t->wake, &t->lock, &until) == 0) {
    }
    bool ending = t->ending;
    pthread_mutex_unlock(&t->lock);
    return !ending;
}

static void *watch(void *context)
{
    qd_refresher *t = context;
    uint64_t seen = 0;
    int64_t before_ms = 0;
    do {
        uint64_t stamp = folder_stamp(t->folder.text);
        before_ms = thread_time_ms();
        if (stamp != seen)
            update(t, false);
        seen = stamp;
    } while (rest(t, REST_FACTOR * (thread_time_ms() - before_ms) + SHORTEST_REST_MS));
    return NULL;
}

/* Signals stay with the run's own threads, whose waits they should end. */
static bool start_thread(qd_refresher *t)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool ok = pthread_create(&t->thread, NULL, watch, t) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

qd_refresher *qd_refresher_start(const char *folder, const qd_config *config)
{
    qd_error err;
    qd_refresher *t = qd_alloc(1, sizeof *t, &err);
    if (!t || !qd_path_format(&t->folder, &err, "%s", folder)) {
        qd_warn("there will be no report: %s", err.message);
        free(t);
        return NULL;
    }
    t->output_dir = config->general.output_dir;
    t->settings = config->report;
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&t->wake, &steady);
    pthread_condattr_destroy(&steady);
    pthread_mutex_init(&t->lock, NULL);
    t->threaded = start_thread(t);
    if (!t->threaded)
        qd_warn("the report will be written when the run ends: no thread could be started");
    return t;
}

void qd_refresher_finish(qd_refresher *refresher)
{
    if (!refresher)
        return;
    pthread_mutex_lock(&refresher->lock);
    refresher->ending = true;
    pthread_cond_signal(&refresher->wake);
    pthread_mutex_unlock(&refresher->lock);
    if (refresher->threaded)
        pthread_join(refresher->thread, NULL);
    qd_error err;
    if (!qd_metrics_restore(refresher->folder.text, &err))
        qd_warn("%s", err.message);
    update(refresher, true);
    pthread_cond_destroy(&refresher->wake);
    pthread_mutex_destroy(&refresher->lock);
    qd_report_samples_release(&refresher->report_samples);
    free(refresher);
}
