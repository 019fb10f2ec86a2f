#include "tests/bench/pytorch.h"

#include "tests/bench/process.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool run(const qd_bench *bench, const char *const *arguments, qd_bytes *output,
                qd_error *err)
{
    qd_path log;
    qd_subprocess child = {0};
    bool ok = qd_path_format(&log, err, "%s/pytorch.log", bench->work.text) &&
              qd_subprocess_start(&child, arguments, (const char *const *)environ, log.text, err) &&
              qd_process_await(&child, "Python", output, NULL, NULL, err);
    qd_subprocess_release(&child);
    return ok;
}

/* Beside the programs, as in the GPU bundle, or else in the source. */
static bool find_script(const qd_bench *bench, qd_path *script, qd_error *err)
{
    return qd_path_format(script, err, "%s/../share/quadrille/bench/pytorch_steps.py",
                          bench->programs.text) &&
           (qd_is_file(script->text) ||
            qd_path_format(script, err, "%s/tests/bench/pytorch_steps.py", QD_SOURCE_DIR));
}

/* Each line is "SECONDS DESCRIPTION". */
static void read_times(char *lines, qd_pytorch_times *times)
{
    for (char *rest, *line = strtok_r(lines, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        char *name;
        double seconds = strtod(line, &name);
        if (name == line)
            continue;
        printf("  PyTorch,%-42s %9.4g ms a batch\n", name, 1e3 * seconds);
        times->fastest = fmin(times->fastest, seconds);
        if (strncmp(name, " autograd", 9) == 0 && !strstr(name, "graph"))
            times->ordinary = fmin(times->ordinary, seconds);
    }
}

bool qd_pytorch_time(const qd_bench *bench, const char *network, int cells, int batches,
                     qd_pytorch_times *times, qd_error *err)
{
    *times = (qd_pytorch_times){NAN, NAN};
    qd_path script;
    qd_bytes output = {0};
    char cells_text[16], batches_text[16];
    snprintf(cells_text, sizeof cells_text, "%d", cells);
    snprintf(batches_text, sizeof batches_text, "%d", batches);
    const char *probe[] = {"/usr/bin/env", bench->python, "-c",
                           "import importlib.util as u; exit(not u.find_spec('torch'))", NULL};
    const char *timing[] = {"/usr/bin/env", bench->python, "-B",          script.text,
                            network,        "--device",    bench->device, "--cells",
                            cells_text,     "--batches",   batches_text,  NULL};
    if (!run(bench, probe, &output, err)) {
        qd_bytes_release(&output);
        if (err->code == QD_INTERRUPTED)
            return false;
        printf("  SKIPPED PyTorch: %s lacks it; set QUADRILLE_PYTHON=$(scripts/python-env.sh)\n",
               bench->python);
        return true;
    }
    bool ok = find_script(bench, &script, err) && run(bench, timing, &output, err);
    if (ok && output.data)
        read_times(output.data, times);
    qd_bytes_release(&output);
    return ok && (isfinite(times->fastest) || qd_fail(err, "%s printed no time", script.text));
}
