#include "master/launchers/job_array.h"

#include "common/base/clock.h"
#include "common/base/crypto.h"
#include "common/base/interrupt.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "master/launchers/shell.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SHORTEST_PAUSE_MS = 250, LONGEST_PAUSE_MS = 4000 };
/* A queue serves a whole site, which does not like it to be asked often. */
enum { SHORTEST_QUEUE_PAUSE_MS = 1000, LONGEST_QUEUE_PAUSE_MS = 30000 };
/* How long the master waits for its jobs to end, and how long the guardian goes on trying. */
enum { CANCEL_WAIT_MS = 40000, CANCEL_LIMIT_SECONDS = 3600 };

bool qd_job_array_init(qd_job_array *batch, const qd_job_spec *spec, qd_error *err)
{
    qd_id id;
    *batch = (qd_job_array){.scheduler = qd_scheduler_for(spec->settings->type),
                            .spec = *spec,
                            .jobs = qd_alloc(spec->count, sizeof(qd_job), err)};
    if (!batch->jobs || !qd_id_make(&id, err))
        return false;
    snprintf(batch->name, sizeof batch->name, "quadrille-%.10s", id.text);
    for (int i = 0; i < spec->count; i++)
        snprintf(batch->jobs[i].state, sizeof batch->jobs[i].state, "not yet started");
    qd_path above = spec->logs;
    return qd_path_format(&batch->folder, err, "%s/.%s", dirname(dirname(above.text)),
                          batch->name) &&
           qd_path_format(&batch->log, err, "%s/launcher.log", spec->logs.text);
}

static void write_variables(const qd_job_array *batch, qd_bytes *out)
{
    qd_shell_assign("name", batch->name, out);
    qd_shell_assign("noun", batch->spec.noun, out);
    qd_shell_assign("logs", batch->spec.logs.text, out);
    qd_shell_assign("folder", batch->folder.text, out);
}

static void write_prelude(const qd_job_array *batch, qd_bytes *out)
{
    write_variables(batch, out);
    qd_bytes_printf(out, "%s", batch->scheduler->functions ? batch->scheduler->functions : "");
}

/* The marks that a job leaves in the folder tell the master when to ask the scheduler. */
static bool write_script(const qd_job_array *batch, qd_bytes *out, qd_error *err)
{
    const qd_scheduler *scheduler = batch->scheduler;
    qd_script_write_interpreter(batch->spec.settings, out);
    if (scheduler->write_head)
        scheduler->write_head(&batch->spec, out);
    write_variables(batch, out);
    qd_bytes_printf(
        out,
        "index=%s\n"
        "exec %s 2>&1\n"
        "rm -f \"$folder/$index\".*\n"
        "echo $$ >\"$folder/$index.running\" || exit\n"
        "trap 'echo $? >\"$folder/$index.status\"; rm \"$folder/$index.running\"' EXIT\n",
        scheduler->index,
        scheduler->shows_output ? "> >(trap '' HUP INT; exec tee -a \"$logs/$noun-$index.log\")"
                                : ">>\"$logs/$noun-$index.log\"");
    if (!qd_script_write_surroundings(batch->spec.settings, out, err))
        return false;
    qd_script_write_setup(batch->spec.settings, out);
    /* No sooner, since Bash puts a trap off until its command ends, and a set-up line may hang. */
    qd_bytes_printf(out, "trap 'exit 143' TERM HUP\n%s", batch->spec.body);
    return qd_bytes_check(out, err);
}

static void write_start(const qd_job_array *batch, int count, qd_bytes *out)
{
    if (batch->scheduler->write_before_start)
        batch->scheduler->write_before_start(&batch->spec, out);
    qd_bytes_printf(out, "first=%d last=%d\n%s", batch->started, batch->started + count - 1,
                    batch->scheduler->start);
}

static int startable(const qd_job_array *batch)
{
    int left = batch->spec.count - batch->started, room = batch->spec.at_once;
    if (!room || batch->scheduler->limits_itself)
        return left;
    for (int i = 0; i < batch->started; i++)
        room -= batch->jobs[i].phase != QD_JOB_ENDED;
    return QD_MAX(0, QD_MIN(left, room));
}

bool qd_job_array_describe(const qd_job_array *batch, qd_bytes *out, qd_error *err)
{
    const qd_scheduler *scheduler = batch->scheduler;
    if (scheduler->index) {
        qd_bytes_printf(out, "### job.sh\n");
        if (!write_script(batch, out, err))
            return false;
    }
    if (scheduler->file) {
        qd_bytes_printf(out, "### %s\n", scheduler->file);
        scheduler->write_file(&batch->spec, out);
    }
    qd_bytes_printf(out, "### to start\n");
    write_prelude(batch, out);
    write_start(batch, startable(batch), out);
    qd_bytes_printf(out, "### to stop\n%s", scheduler->cancel);
    return qd_bytes_check(out, err);
}

/* It outlives a master that is killed, and takes the end of its input as the sign to clean up. The
 * jobs are known by name, so it is there before they are. A line of input says that the scheduler
 * took none, and so need not be waited for if it does not answer. */
static bool start_guardian(qd_job_array *batch, qd_error *err)
{
    const qd_scheduler *scheduler = batch->scheduler;
    qd_bytes script = {0};
    write_prelude(batch, &script);
    /* The pause is in tenths of a second. */
    qd_bytes_printf(&script,
                    "cancel() {\n%s}\n"
                    "left() {\n%s}\n"
                    "is_over() {\n"
                    "    if jobs=$(left); then [ -z \"$jobs\" ]; else [ -n \"$refused\" ]; fi\n"
                    "}\n"
                    "trap '' HUP INT TERM\n"
                    "exec >&2\n"
                    "read -r refused\n"
                    "rm -f \"$folder/lifeline\" \"$folder/token\"\n"
                    "%s"
                    "limit=$(($(date +%%s) + %d)) pause=1\n"
                    "until cancel; is_over || [ \"$(date +%%s)\" -gt $limit ]; do\n"
                    "    sleep $((pause / 10)).$((pause %% 10))\n"
                    "    pause=$((pause < 600 ? pause + pause / 4 + 1 : pause))\n"
                    "done\n"
                    "rm -rf \"$folder\"\n",
                    scheduler->cancel, scheduler->left,
                    scheduler->farewell ? scheduler->farewell : "", CANCEL_LIMIT_SECONDS);
    const char *const arguments[] = {"/bin/sh", "-c", qd_bytes_text(&script), NULL};
    bool ok = qd_bytes_check(&script, err) &&
              qd_subprocess_start_tethered(&batch->guardian, arguments, batch->log.text, err);
    qd_bytes_release(&script);
    return ok;
}

/* Releases the text. */
static bool save(const qd_job_array *batch, const char *name, qd_bytes *text, qd_error *err)
{
    qd_path path;
    bool ok = qd_bytes_check(text, err) &&
              qd_path_format(&path, err, "%s/%s", batch->folder.text, name) &&
              qd_file_write(path.text, text->data, text->size, err) &&
              (chmod(path.text, 0700) == 0 ||
               qd_fail(err, "cannot make %s a program: %s", path.text, strerror(errno)));
    qd_bytes_release(text);
    return ok;
}

static qd_path log_of(const qd_job_array *batch, int job)
{
    qd_path log;
    snprintf(log.text, sizeof log.text, "%s/%s-%d.log", batch->spec.logs.text, batch->spec.noun,
             job);
    return log;
}

bool qd_job_array_prepare(qd_job_array *batch, qd_error *err)
{
    const qd_scheduler *scheduler = batch->scheduler;
    if (scheduler == &qd_condor)
        qd_condor_advise(batch->spec.settings, batch->spec.demand,
                         (const char *[]){batch->spec.logs.text, NULL});
    if (!qd_folder_make(batch->spec.logs.text, err) || !start_guardian(batch, err))
        return false;
    if (mkdir(batch->folder.text, 0700) != 0)
        return qd_fail(err, "cannot make the folder %s: %s", batch->folder.text, strerror(errno));
    for (int i = 0; i < batch->spec.count; i++) {
        struct stat log;
        batch->jobs[i].log_start = stat(log_of(batch, i).text, &log) == 0 ? log.st_size : 0;
    }
    qd_bytes text = {0};
    bool ok =
        !scheduler->index || (write_script(batch, &text, err) && save(batch, "job.sh", &text, err));
    if (ok && scheduler->file) {
        scheduler->write_file(&batch->spec, &text);
        ok = save(batch, scheduler->file, &text, err);
    }
    qd_bytes_release(&text);
    return ok;
}

static void query_soon(qd_job_array *batch)
{
    batch->query_pause_ms = batch->scheduler->queues ? SHORTEST_QUEUE_PAUSE_MS : SHORTEST_PAUSE_MS;
    batch->next_query_ms = QD_MIN(batch->next_query_ms, qd_now_ms() + batch->query_pause_ms);
}

static bool start_more(qd_job_array *batch, qd_error *err)
{
    int count = startable(batch);
    if (!count)
        return true;
    qd_bytes script = {0}, printed = {0};
    write_prelude(batch, &script);
    write_start(batch, count, &script);
    bool ok = qd_shell_run(&script, batch->log.text, &printed, err);
    qd_debug("%s: %s", batch->scheduler->title, qd_bytes_text(&printed));
    batch->started += ok ? count : 0;
    query_soon(batch);
    qd_bytes_release(&script);
    qd_bytes_release(&printed);
    return ok || (err->code != QD_INTERRUPTED &&
                  qd_wrap(err, "%s did not take the jobs", batch->scheduler->title));
}

static void read_line(const qd_job_array *batch, char *line, bool *listed)
{
    char *rest = NULL;
    int64_t index = 0;
    if (!qd_parse_integer(strtok_r(line, " ", &rest), 0, batch->started - 1, &index))
        return;
    char *state = strtok_r(NULL, " ", &rest);
    if (!state)
        return;
    for (char *letter = state; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    qd_job *job = &batch->jobs[index];
    job->phase = qd_name_index(batch->scheduler->running, state) >= 0 ? QD_JOB_RUNNING
                 : qd_name_index(batch->scheduler->ended, state) >= 0 ? QD_JOB_ENDED
                                                                      : QD_JOB_WAITING;
    bool has_reason = *rest && strcmp(rest, "None") != 0;
    snprintf(job->state, sizeof job->state, has_reason ? "%.32s (%.360s)" : "%.32s", state, rest);
    listed[index] = true;
}

static bool query(qd_job_array *batch, qd_error *err)
{
    qd_bytes script = {0}, printed = {0};
    bool *listed = qd_alloc(batch->started, sizeof *listed, err);
    write_prelude(batch, &script);
    qd_bytes_printf(&script, "%s", batch->scheduler->query);
    bool ok = listed && qd_shell_run(&script, batch->log.text, &printed, err);
    for (char *next = printed.data, *line; ok && (line = strsep(&next, "\n"));)
        read_line(batch, line, listed);
    /* Swarm makes its tasks a moment after it takes the stack. The others forget ended jobs. */
    for (int i = 0; ok && batch->scheduler->index && i < batch->started; i++) {
        qd_job *job = &batch->jobs[i];
        if (!listed[i] && job->phase != QD_JOB_ENDED)
            *job = (qd_job){QD_JOB_ENDED, "ended", job->log_start};
    }
    free(listed);
    qd_bytes_release(&script);
    qd_bytes_release(&printed);
    return ok;
}

/* Listing the folder also makes an NFS client forget that a file in it was absent. */
static void look_for_marks(qd_job_array *batch)
{
    qd_error ignored;
    qd_listing listing;
    if (!qd_listing_init(&listing, batch->folder.text, &ignored))
        return;
    int marks = listing.count;
    for (int i = 0; i < listing.count; i++)
        marks += strstr(listing.entries[i]->d_name, ".status") != NULL;
    qd_listing_release(&listing);
    if (marks != batch->marks)
        query_soon(batch);
    batch->marks = marks;
}

bool qd_job_array_advance(qd_job_array *batch, qd_error *err)
{
    look_for_marks(batch);
    if (batch->started && qd_now_ms() >= batch->next_query_ms) {
        bool failed = !query(batch, err);
        if (failed && err->code == QD_INTERRUPTED)
            return false;
        if (failed && !batch->query_failed)
            qd_warn("%s does not say how the jobs are; asking again later: %s",
                    batch->scheduler->title, err->message);
        batch->query_failed = failed;
        batch->next_query_ms = qd_now_ms() + batch->query_pause_ms;
        batch->query_pause_ms =
            QD_MIN(batch->query_pause_ms * 3 / 2,
                   batch->scheduler->queues ? LONGEST_QUEUE_PAUSE_MS : LONGEST_PAUSE_MS);
    }
    return start_more(batch, err);
}

int qd_job_array_status(const qd_job_array *batch, int job)
{
    qd_error absent;
    qd_path path;
    qd_mapping file = {0};
    char text[8] = "";
    int64_t status = -1;
    if (qd_path_format(&path, &absent, "%s/%d.status", batch->folder.text, job) &&
        qd_file_map(&file, path.text, &absent) && file.size)
        snprintf(text, sizeof text, "%.*s", (int)file.size - 1, file.data);
    qd_mapping_release(&file);
    return qd_parse_integer(text, 0, 255, &status) ? (int)status : -1;
}

void qd_job_array_explain(const qd_job_array *batch, int job, char *how, size_t how_size)
{
    int status = qd_job_array_status(batch, job);
    qd_path log = log_of(batch, job);
    snprintf(how, how_size, status < 0 ? "%s" : "%s, status %d", batch->jobs[job].state, status);
    size_t used = strlen(how);
    if (qd_is_file(log.text))
        qd_quote_log(log.text, batch->jobs[job].log_start, how, how_size);
    else if (batch->scheduler->queues)
        snprintf(how + used, how_size - used, ". It left no log; can the nodes write to %s?",
                 batch->spec.logs.text);
}

void qd_job_array_release(qd_job_array *batch)
{
    qd_subprocess *guardian = &batch->guardian;
    if (!batch->started)
        qd_subprocess_tell(guardian, "refused\n");
    qd_subprocess_cut_tether(guardian);
    int64_t deadline_ms = qd_now_ms() + CANCEL_WAIT_MS;
    while (qd_subprocess_status(guardian) < 0 && qd_now_ms() < deadline_ms &&
           !qd_interrupted_again())
        qd_sleep_ms(10);
    if (qd_subprocess_status(guardian) >= 0) {
        qd_subprocess_release(guardian);
    } else {
        qd_warn("%s has not yet ended the jobs named %s. Process %d goes on trying for an hour, "
                "and logs to %s",
                batch->scheduler->title, batch->name, (int)guardian->pid, batch->log.text);
        close(guardian->output);
        guardian->pid = 0;
    }
    free(batch->jobs);
    batch->jobs = NULL;
}
