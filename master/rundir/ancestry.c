#include "master/rundir/ancestry.h"

#include "common/base/file.h"
#include "common/base/json.h"
#include "master/rundir/result.h"
#include "master/rundir/run_id.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* The last iteration that no resume would do again. */
static long reached_in(const char *folder)
{
    qd_error ignored;
    qd_path path;
    qd_listing names = {0};
    cJSON *scores = qd_scores_read(folder, &ignored);
    /* A running master's count goes beyond its checkpoint. */
    const cJSON *count = qd_json_item(scores, "iterations");
    bool ended = !qd_scores_say(scores, "running");
    long reached = ended && qd_json_is_integer(count, 0, INT32_MAX) ? count->valueint : 0;
    cJSON_Delete(scores);
    if (qd_path_format(&path, &ignored, "%s/checkpoint", folder))
        qd_listing_init(&names, path.text, &ignored);
    for (int i = 0; i < names.count; i++) {
        const char *name = names.entries[i]->d_name;
        if (fnmatch("iteration-+([0-9])", name, FNM_EXTMATCH) == 0)
            reached = QD_MAX(reached, strtol(strchr(name, '-') + 1, NULL, 10));
    }
    qd_listing_release(&names);
    return reached;
}

typedef struct {
    FILE *file;
    char *line;
    size_t capacity;
    long iteration; /* of the line; LONG_MAX at the end */
} rows;

/* Passes over the header, and a last row that is half written. */
static void next_row(rows *r)
{
    for (r->iteration = 0; r->iteration <= 0;)
        r->iteration =
            r->file && getline(&r->line, &r->capacity, r->file) > 0 && strchr(r->line, '\n')
                ? strtol(r->line, NULL, 10)
                : LONG_MAX;
}

static rows open_rows(const char *folder)
{
    static const char *const names[] = {"logs/metrics.journal", "metrics.csv"};
    qd_error ignored;
    qd_path path;
    rows r = {0};
    for (size_t i = 0; !r.file && i < QD_COUNT(names); i++)
        if (qd_path_format(&path, &ignored, "%s/%s", folder, names[i]))
            r.file = fopen(path.text, "re");
    next_row(&r);
    return r;
}

static void close_rows(rows *r)
{
    if (r->file)
        fclose(r->file);
    free(r->line);
}

/* As numbers, so that an editor's way of saving them makes no difference. */
static bool have_same_figures(const char *a, const char *b)
{
    for (; (a = strchr(a, ',')) && (b = strchr(b, ','));)
        if (strtod(++a, NULL) != strtod(++b, NULL))
            return false;
    return true;
}

static bool agree_up_to(long last, const char *folder, const char *other)
{
    rows a = open_rows(folder), b = open_rows(other);
    bool agree = true;
    while (agree && QD_MAX(a.iteration, b.iteration) <= QD_MIN(last, INT32_MAX)) {
        long earlier = QD_MIN(a.iteration, b.iteration);
        agree = a.iteration != b.iteration || have_same_figures(a.line, b.line);
        if (a.iteration == earlier)
            next_row(&a);
        if (b.iteration == earlier)
            next_row(&b);
    }
    close_rows(&a);
    close_rows(&b);
    return agree;
}

qd_ancestry qd_ancestry_of(const char *folder, const char *other)
{
    qd_run_id own, others;
    bool known = qd_run_id_read(&own, folder) && qd_run_id_read(&others, other);
    if (known && strcmp(own.lineage.text, others.lineage.text) != 0)
        return QD_UNRELATED;
    long reached = reached_in(folder), other_reached = reached_in(other);
    /* Without checkpoint/, the first iteration stands in for the lineage. */
    if (!known && !agree_up_to(1, folder, other))
        return QD_UNRELATED;
    if (!agree_up_to(QD_MIN(reached, other_reached), folder, other))
        return QD_DIVERGED;
    return reached > other_reached ? QD_AHEAD : reached < other_reached ? QD_BEHIND : QD_SAME_POINT;
}
