#include "master/results/progress.h"

#include "common/base/log.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 20, LINE_PERIOD_MS = 2000 };

qd_duration qd_duration_of(int64_t duration_ms)
{
    long long seconds = (QD_MAX(duration_ms, 0) + 500) / 1000;
    qd_duration duration;
    if (seconds < 3600)
        snprintf(duration.text, sizeof duration.text, "%lld:%02lld", seconds / 60, seconds % 60);
    else
        snprintf(duration.text, sizeof duration.text, "%lld:%02lld:%02lld", seconds / 3600,
                 seconds / 60 % 60, seconds % 60);
    return duration;
}

void qd_progress_init(qd_progress *progress, int done, int iterations, int64_t now_ms)
{
    *progress = (qd_progress){
        .iterations = iterations, .done = done, .first = done, .best_fid = NAN, .start_ms = now_ms};
}

void qd_progress_describe(const qd_progress *progress, int64_t now_ms, char *text, size_t size)
{
    char score[48] = "", left[48] = "";
    if (!isnan(progress->best_fid))
        snprintf(score, sizeof score, ", best FID %.4g", progress->best_fid);
    if (progress->done > progress->first && progress->done < progress->iterations) {
        double pace_ms =
            (double)(progress->done_ms - progress->start_ms) / (progress->done - progress->first);
        double under_way_ms = fmin((double)(now_ms - progress->done_ms), pace_ms);
        double left_ms = pace_ms * (progress->iterations - progress->done) - under_way_ms;
        snprintf(left, sizeof left, ", %s left", qd_duration_of((int64_t)left_ms).text);
    }
    snprintf(text, size, "iteration %d/%d%s%s", progress->done, progress->iterations, score, left);
}

void qd_progress_advance(qd_progress *progress, double best_fid, int64_t now_ms)
{
    progress->done++;
    progress->done_ms = now_ms;
    if (!isnan(best_fid))
        progress->best_fid = best_fid;
    if (progress->done > progress->first + 1 && progress->done < progress->iterations &&
        now_ms - progress->logged_ms < LINE_PERIOD_MS)
        return;
    char text[160];
    progress->logged_ms = now_ms;
    qd_progress_describe(progress, now_ms, text, sizeof text);
    qd_log(qd_log_shows_status() ? QD_LOG_DEBUG : QD_LOG_INFO, "%s", text);
}

void qd_progress_show(const qd_progress *progress, int64_t now_ms)
{
    char bar[BAR_WIDTH + 1] = "", text[160], line[200];
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = (int64_t)(i + 1) * progress->iterations <= (int64_t)progress->done * BAR_WIDTH
                     ? '#'
                     : '-';
    qd_progress_describe(progress, now_ms, text, sizeof text);
    /* A line that wrapped could not be erased. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    snprintf(line, window.ws_col ? QD_MIN(window.ws_col, sizeof line) : sizeof line, "[%s] %s", bar,
             text);
    qd_log_status(line);
}
