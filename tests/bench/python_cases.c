#include "tests/bench/python_cases.h"

#include "tests/bench/process.h"

#include <unistd.h>

#define SHARED QD_SOURCE_DIR "/../shared"

typedef struct {
    qd_bytes output;
    size_t shown;
} relay;

static void show_news(void *context)
{
    relay *r = context;
    fputs(qd_bytes_text(&r->output) + r->shown, stdout);
    r->shown = r->output.size;
}

static bool run_script(const qd_bench *bench, const char *name, qd_error *err)
{
    if (!qd_is_file(SHARED "/recipes/image_score.py")) {
        puts("  SKIPPED: it needs the data and the scorers in ../shared");
        return true;
    }
    qd_path script, master, out, log;
    char seeds[16], iterations[16];
    snprintf(seeds, sizeof seeds, "%d", bench->seeds);
    snprintf(iterations, sizeof iterations, "%d",
             bench->iterations ? bench->iterations : bench->quick);
    const char *shared = SHARED;
    const char *arguments[] = {"/usr/bin/env",
                               bench->python,
                               "-B",
                               script.text,
                               "--master",
                               master.text,
                               "--shared",
                               shared,
                               "--out",
                               out.text,
                               "--device",
                               bench->device,
                               "--seeds",
                               seeds,
                               "--iterations",
                               iterations,
                               bench->only ? "--only" : NULL,
                               bench->only,
                               NULL};
    qd_subprocess python = {0};
    relay r = {0};
    bool ok =
        qd_path_format(&script, err, "%s/tests/bench/%s.py", QD_SOURCE_DIR, name) &&
        qd_path_format(&master, err, "%s/master", bench->programs.text) &&
        qd_path_format(&out, err, "%s/%s", bench->out.text, name) &&
        qd_path_format(&log, err, "%s/%s.log", bench->work.text, name) &&
        qd_subprocess_start(&python, arguments, (const char *const *)environ, log.text, err) &&
        qd_process_await(&python, "Python", &r.output, show_news, &r, err);
    show_news(&r);
    qd_subprocess_release(&python);
    qd_bytes_release(&r.output);
    return ok;
}

bool qd_quality_on_pictures(const qd_bench *bench, qd_error *err)
{
    return run_script(bench, "pictures", err);
}

bool qd_time_to_score(const qd_bench *bench, qd_error *err)
{
    return run_script(bench, "time_to_score", err);
}
