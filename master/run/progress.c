#include "master/run/progress.h"

#include "common/base/log.h"

#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 20, LINE_PERIOD_MS = 2000, OVERDUE_PACES = 5, OVERDUE_MS = 10000 };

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

void qd_progress_restart(qd_progress *progress, int done, int64_t now_ms)
{
    progress->done = progress->first = done;
    progress->start_ms = now_ms;
}

void qd_progress_note_score(qd_progress *progress, qd_score score)
{
    if (qd_score_beats(score, progress->best, progress->criterion))
        progress->best = score;
}

static double pace_ms(const qd_progress *progress)
{
    return (double)(progress->done_ms - progress->start_ms) / (progress->done - progress->first);
}

double qd_progress_left_ms(const qd_progress *progress, int64_t now_ms)
{
    if (progress->done <= progress->first)
        return NAN;
    double left = progress->iterations - progress->done, pace = pace_ms(progress);
    if (progress->done <= progress->slower_after)
        left += (progress->slowdown - 1) * QD_MAX(progress->iterations - progress->slower_after, 0);
    return fmax(pace * left - fmin((double)(now_ms - progress->done_ms), pace), 0);
}

/* An iteration that is long overdue says nothing about the rest. */
static void describe_time(const qd_progress *progress, int64_t now_ms, char *text, size_t size)
{
    int64_t under_way_ms = now_ms - progress->done_ms;
    double expected_ms = pace_ms(progress);
    if (progress->done == progress->slower_after)
        expected_ms *= progress->slowdown;
    if ((double)under_way_ms > OVERDUE_PACES * expected_ms + OVERDUE_MS)
        snprintf(text, size, ", nothing new for %s", qd_duration_of(under_way_ms).text);
    else
        snprintf(text, size, ", %s left",
                 qd_duration_of((int64_t)qd_progress_left_ms(progress, now_ms)).text);
}

void qd_progress_describe(const qd_progress *progress, int64_t now_ms, char *text, size_t size)
{
    char score[48] = "", left[64] = "";
    bool by_inception = progress->criterion == QD_BY_INCEPTION_SCORE;
    double best = by_inception ? progress->best.inception_score : progress->best.fid;
    if (!isnan(best))
        snprintf(score, sizeof score, ", best %s %.4g", by_inception ? "IS" : "FID", best);
    if (progress->done > progress->first && progress->done < progress->iterations)
        describe_time(progress, now_ms, left, sizeof left);
    snprintf(text, size, "iteration %d/%d%s%s", progress->done, progress->iterations, score, left);
}

void qd_progress_advance(qd_progress *progress, int64_t now_ms)
{
    if (progress->slower_after && progress->done == progress->slower_after &&
        progress->done > progress->first)
        qd_progress_restart(progress, progress->done, progress->done_ms);
    progress->done++;
    progress->done_ms = now_ms;
    if (progress->done == progress->first + 1)
        progress->first_done_ms = now_ms;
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
