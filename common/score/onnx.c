#include "common/score/onnx.h"

#include "common/base/interrupt.h"
#include "common/score/onnx_messages.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool find_plugin(qd_path *path, qd_error *err)
{
    const char *named = getenv("QUADRILLE_ONNX_PLUGIN");
    if (named && *named)
        return qd_path_format(path, err, "%s", named);
    qd_path folder;
    return qd_path_of_program(&folder, err) &&
           qd_path_format(path, err, "%s/../lib/quadrille/quadrille-onnx", folder.text) &&
           (qd_is_file(path->text) ||
            qd_reject(err, "this build has no ONNX Runtime plug-in; see docs/scores.md"));
}

/* Our end as a stream, and the plug-in's as a descriptor, which stays -1 on failure. */
static FILE *open_pipe(bool writing, int *other_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    *other_end = ends[!writing];
    FILE *stream = fdopen(ends[writing], writing ? "w" : "r");
    if (!stream)
        close(ends[writing]);
    return stream;
}

static bool start_plugin(qd_onnx *onnx, qd_path *path, qd_error *err)
{
    int input = -1, output = -1;
    onnx->to = open_pipe(true, &input);
    onnx->from = open_pipe(false, &output);
    int problem = onnx->to && onnx->from ? 0 : errno;
    if (onnx->to && onnx->from) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        problem = posix_spawn(&onnx->process, path->text, &actions, NULL,
                              (char *[]){path->text, NULL}, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    if (input >= 0)
        close(input);
    if (output >= 0)
        close(output);
    return (onnx->process > 0 && !problem) ||
           qd_reject(err, "cannot start the ONNX Runtime plug-in %s: %s", path->text,
                     strerror(problem));
}

static bool receive(const qd_onnx *onnx, void *data, size_t size, qd_error *err)
{
    return fread(data, 1, size, onnx->from) == size ||
           (qd_interrupt_check(err) && qd_fail(err, "the ONNX Runtime plug-in ended early"));
}

/* A failed write needs no check of its own: the answer explains it, or is missing. */
static bool ask(const qd_onnx *onnx, const void *head, size_t head_size, const void *body,
                size_t body_size, qd_onnx_answer *answer, qd_error *err)
{
    fwrite(head, head_size, 1, onnx->to);
    fwrite(body, 1, body_size, onnx->to);
    fflush(onnx->to);
    if (!qd_interrupt_check(err) || !receive(onnx, answer, sizeof *answer, err))
        return false;
    if (answer->error.code)
        *err = answer->error;
    return !answer->error.code;
}

bool qd_onnx_open(qd_onnx *onnx, qd_mapping model, qd_shape sample, int threads, qd_error *err)
{
    *onnx = (qd_onnx){.sample_size = qd_shape_size(sample)};
    qd_onnx_greeting greeting = {
        QD_ONNX_VERSION, threads, {sample.channels, sample.height, sample.width}, model.size};
    qd_onnx_answer answer;
    qd_path path;
    if (!find_plugin(&path, err) || !start_plugin(onnx, &path, err) ||
        !ask(onnx, &greeting, sizeof greeting, model.data, model.size, &answer, err))
        return false;
    onnx->features = answer.features;
    onnx->classes = answer.classes;
    onnx->batch = answer.batch;
    return true;
}

void qd_onnx_release(qd_onnx *onnx)
{
    if (onnx->from)
        fclose(onnx->from);
    if (onnx->to)
        fclose(onnx->to);
    if (onnx->process > 0)
        waitpid(onnx->process, NULL, 0);
    *onnx = (qd_onnx){0};
}

bool qd_onnx_run(const qd_onnx *onnx, const float *samples, int rows, float *features,
                 float *logits, qd_error *err)
{
    qd_onnx_answer answer;
    for (size_t done = 0; done < (size_t)rows; done += onnx->batch) {
        int count = QD_MIN(onnx->batch, rows - (int)done);
        size_t bytes = count * sizeof(float); /* for each value of a row */
        if (!ask(onnx, &count, sizeof count, samples + done * onnx->sample_size,
                 bytes * onnx->sample_size, &answer, err) ||
            !receive(onnx, features + done * onnx->features, bytes * onnx->features, err) ||
            !receive(onnx, logits + done * onnx->classes, bytes * onnx->classes, err))
            return false;
    }
    return true;
}
