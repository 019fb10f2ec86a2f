#include "common/score/onnx_messages.h"

/* Linters read this file also where ONNX Runtime is not installed. */
#if __has_include(<onnxruntime_c_api.h>)

#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The oldest interface that has all that is used here, so that any later library will do. */
enum { API_VERSION = 16, BATCH = 16, MOST_AXES = 4, LONGEST_OUTPUT = 1 << 24 };
enum { FEATURES, LOGITS };

typedef struct {
    const OrtApi *api;
    OrtEnv *environment;
    OrtSession *runner;
    OrtAllocator *allocator;
    char *input, *outputs[2];
    size_t rank, sample_size;
    int64_t dims[MOST_AXES]; /* the first is positive only where the model fixes its batch */
} session;

static bool check(const session *s, OrtStatus *status, qd_error *err)
{
    if (!status)
        return true;
    qd_error_set(err, QD_BAD_INPUT, "ONNX Runtime: %s", s->api->GetErrorMessage(status));
    s->api->ReleaseStatus(status);
    return false;
}

static void drop_name(const session *s, char *name)
{
    if (name)
        s->allocator->Free(s->allocator, name);
}

static bool start(session *s, const void *bytes, size_t size, int threads, qd_error *err)
{
    const OrtApi *api = s->api;
    OrtSessionOptions *options = NULL;
    bool ok =
        check(s, api->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "quadrille", &s->environment), err) &&
        check(s, api->DisableTelemetryEvents(s->environment), err) &&
        check(s, api->GetAllocatorWithDefaultOptions(&s->allocator), err) &&
        check(s, api->CreateSessionOptions(&options), err) &&
        check(s, api->SetIntraOpNumThreads(options, threads), err) &&
        check(s, api->AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"),
              err) &&
        check(s, api->CreateSessionFromArray(s->environment, bytes, size, options, &s->runner),
              err);
    api->ReleaseSessionOptions(options);
    return ok;
}

static bool read_input(session *s, qd_error *err)
{
    const OrtApi *api = s->api;
    OrtTypeInfo *type = NULL;
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    size_t count = 0;
    bool ok =
        check(s, api->SessionGetInputCount(s->runner, &count), err) &&
        (count == 1 || qd_reject(err, "the model has %zu inputs, and must have one", count)) &&
        check(s, api->SessionGetInputName(s->runner, 0, s->allocator, &s->input), err) &&
        check(s, api->SessionGetInputTypeInfo(s->runner, 0, &type), err) &&
        check(s, api->CastTypeInfoToTensorInfo(type, &tensor), err) &&
        (!tensor || check(s, api->GetDimensionsCount(tensor, &s->rank), err)) &&
        ((s->rank >= 2 && s->rank <= MOST_AXES) ||
         qd_reject(err, "the model's input must be an array of 2 to 4 axes")) &&
        check(s, api->GetDimensions(tensor, s->dims, s->rank), err);
    api->ReleaseTypeInfo(type);
    return ok;
}

/* With fewer than four axes, the sample's leading ones are merged. */
static bool fit_input(session *s, const int shape[3], qd_error *err)
{
    int64_t wanted[MOST_AXES] = {0, 1, 1, 1};
    for (int axis = 0; axis < 3; axis++)
        wanted[QD_MAX(axis + (int)s->rank - 3, 1)] *= shape[axis];
    char taken[96] = "";
    bool fits = s->dims[0] <= 1024;
    for (size_t axis = 1; axis < MOST_AXES && axis < s->rank; axis++) {
        size_t length = strlen(taken);
        snprintf(taken + length, sizeof taken - length, s->dims[axis] > 0 ? "x%lld" : "xN",
                 (long long)s->dims[axis]);
        fits = fits && (s->dims[axis] <= 0 || s->dims[axis] == wanted[axis]);
        s->dims[axis] = wanted[axis];
    }
    s->sample_size = (size_t)shape[0] * shape[1] * shape[2];
    return fits || qd_reject(err,
                             "the model takes samples of %s, but the data's are %dx%dx%d; "
                             "export-extractor.py --shape %dx%dx%d builds the resizing in",
                             taken + 1, shape[0], shape[1], shape[2], shape[0], shape[1], shape[2]);
}

/* The features are the output of that name, or else the first. */
static bool find_outputs(session *s, qd_error *err)
{
    const OrtApi *api = s->api;
    size_t count = 0, chosen[2] = {0, SIZE_MAX};
    bool ok = check(s, api->SessionGetOutputCount(s->runner, &count), err);
    for (size_t i = 0; ok && i < count; i++) {
        char *name = NULL;
        ok = check(s, api->SessionGetOutputName(s->runner, i, s->allocator, &name), err);
        if (ok && strcmp(name, "logits") == 0) {
            chosen[LOGITS] = i;
            chosen[FEATURES] += i == 0 && count > 1;
        } else if (ok && strcmp(name, "features") == 0) {
            chosen[FEATURES] = i;
        }
        drop_name(s, name);
    }
    for (int i = 0; ok && i < 2 && chosen[i] != SIZE_MAX; i++)
        ok = check(s, api->SessionGetOutputName(s->runner, chosen[i], s->allocator, &s->outputs[i]),
                   err);
    return ok;
}

/* Copies `rows` of its `batch` rows, each of `*size` values. With no `out` it finds that size. */
static bool take_output(const session *s, OrtValue *value, int64_t batch, int rows, int *size,
                        float *out, qd_error *err)
{
    const OrtApi *api = s->api;
    OrtTensorTypeAndShapeInfo *tensor = NULL;
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    size_t count = 0;
    int64_t first = 0;
    void *data = NULL;
    bool ok = check(s, api->GetTensorTypeAndShape(value, &tensor), err) &&
              check(s, api->GetTensorElementType(tensor, &type), err) &&
              check(s, api->GetTensorShapeElementCount(tensor, &count), err) &&
              check(s, api->GetDimensions(tensor, &first, 1), err) &&
              check(s, api->GetTensorMutableData(value, &data), err);
    api->ReleaseTensorTypeAndShapeInfo(tensor);
    if (!ok)
        return false;
    if (!out)
        *size = (int)QD_MIN(count / batch, (size_t)LONGEST_OUTPUT);
    if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || first != batch || !count ||
        (out && count != (size_t)batch * *size))
        return qd_reject(err, "the model's outputs must be float32, with a row for each sample");
    if (out)
        memcpy(out, data, (size_t)rows * *size * sizeof *out);
    return true;
}

/* Without samples, runs on zeros to find the sizes[2] of the outputs. */
static bool infer(const session *s, const float *samples, int rows, int *sizes, float *const *outs,
                  qd_error *err)
{
    const OrtApi *api = s->api;
    int64_t dims[MOST_AXES];
    memcpy(dims, s->dims, sizeof dims);
    dims[0] = dims[0] > 0 ? dims[0] : rows;
    OrtValue *input = NULL, *outputs[2] = {0};
    void *data = NULL;
    size_t count = s->outputs[LOGITS] ? 2 : 1;
    bool ok = check(s,
                    api->CreateTensorAsOrtValue(s->allocator, dims, s->rank,
                                                ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input),
                    err) &&
              check(s, api->GetTensorMutableData(input, &data), err);
    if (ok)
        memset(data, 0, dims[0] * s->sample_size * sizeof(float));
    if (ok && samples)
        memcpy(data, samples, rows * s->sample_size * sizeof(float));
    ok = ok && check(s,
                     api->Run(s->runner, NULL, (const char *const *)&s->input,
                              (const OrtValue *const *)&input, 1, (const char *const *)s->outputs,
                              count, outputs),
                     err);
    for (size_t i = 0; i < count; i++) {
        ok = ok && take_output(s, outputs[i], dims[0], rows, &sizes[i], outs[i], err);
        api->ReleaseValue(outputs[i]);
    }
    api->ReleaseValue(input);
    return ok;
}

static bool open_model(session *s, qd_onnx_answer *answer)
{
    qd_error *err = &answer->error;
    qd_onnx_greeting greeting;
    if (fread(&greeting, sizeof greeting, 1, stdin) != 1 || greeting.version != QD_ONNX_VERSION)
        return qd_reject(err, "the ONNX Runtime plug-in is of another version; rebuild it");
    void *bytes = qd_alloc(greeting.model_size, 1, err);
    int sizes[2] = {0};
    s->api = OrtGetApiBase()->GetApi(API_VERSION);
    bool ok = bytes &&
              (fread(bytes, 1, greeting.model_size, stdin) == greeting.model_size ||
               qd_fail(err, "the model was cut short")) &&
              (s->api || qd_reject(err, "ONNX Runtime is older than 1.%d", API_VERSION)) &&
              start(s, bytes, greeting.model_size, greeting.threads, err) && read_input(s, err) &&
              fit_input(s, greeting.shape, err) && find_outputs(s, err) &&
              infer(s, NULL, 2, sizes, (float *[2]){0}, err);
    free(bytes);
    answer->features = sizes[FEATURES];
    answer->classes = sizes[LOGITS];
    answer->batch = s->dims[0] > 0 ? (int)s->dims[0] : BATCH;
    return ok;
}

static bool serve_batch(const session *s, qd_onnx_answer *answer, FILE *out)
{
    int rows = 0;
    if (fread(&rows, sizeof rows, 1, stdin) != 1)
        return false;
    size_t given = rows * s->sample_size, features = (size_t)rows * answer->features;
    size_t found = features + (size_t)rows * answer->classes;
    float *values = qd_alloc(given + found, sizeof *values, &answer->error);
    bool ok = values && fread(values, sizeof *values, given, stdin) == given &&
              infer(s, values, rows, (int[]){answer->features, answer->classes},
                    (float *[]){values + given, values + given + features}, &answer->error);
    fwrite(answer, sizeof *answer, 1, out);
    if (ok)
        fwrite(values + given, sizeof *values, found, out);
    free(values);
    return fflush(out) == 0 && ok;
}

static void close_model(session *s)
{
    drop_name(s, s->input);
    drop_name(s, s->outputs[FEATURES]);
    drop_name(s, s->outputs[LOGITS]);
    if (s->api) {
        s->api->ReleaseSession(s->runner);
        s->api->ReleaseEnv(s->environment);
    }
}

int main(void)
{
    /* Whatever the library prints must stay out of the answers. */
    FILE *out = fdopen(dup(STDOUT_FILENO), "w");
    if (!out || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return QD_FAILED;
    session s = {0};
    qd_onnx_answer answer = {0};
    bool ok = open_model(&s, &answer);
    fwrite(&answer, sizeof answer, 1, out);
    fflush(out);
    while (ok)
        ok = serve_batch(&s, &answer, out);
    close_model(&s);
    fclose(out);
    return (int)answer.error.code;
}

#endif
