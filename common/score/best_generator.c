#include "common/score/best_generator.h"

#include "common/base/json.h"

#include <math.h>
#include <stdlib.h>

#define ABOUT "best"
#define MOMENTS "best.moments"
#define NETWORK "best.generator"

qd_best_generator *qd_best_generator_new(int iteration, double fid, const qd_moments *moments,
                                         qd_error *err)
{
    qd_best_generator *best = qd_alloc(1, sizeof *best, err);
    if (!best)
        return NULL;
    atomic_init(&best->references, 1);
    best->iteration = iteration;
    best->fid = fid;
    best->moments = qd_moments_copy(moments, err);
    if (best->moments)
        return best;
    free(best);
    return NULL;
}

qd_best_generator *qd_best_generator_hold(qd_best_generator *best)
{
    if (best)
        atomic_fetch_add(&best->references, 1);
    return best;
}

void qd_best_generator_drop(qd_best_generator *best)
{
    if (!best || atomic_fetch_sub(&best->references, 1) > 1)
        return;
    qd_bytes_release(&best->file);
    free(best->moments);
    free(best);
}

void qd_best_generator_write(const qd_best_generator *best, qd_tensor_writer *writer)
{
    cJSON *about = cJSON_CreateObject();
    cJSON_AddNumberToObject(about, "iteration", best->iteration);
    qd_json_add_exact(about, "fid", best->fid);
    qd_writer_json(writer, ABOUT, about);
    qd_moments_write(best->moments, MOMENTS, writer);
    qd_writer_host(writer, &(qd_tensor){NETWORK, QD_U8, 1, {(int64_t)best->file.size}},
                   best->file.data);
}

bool qd_best_generator_read(qd_best_generator **best, const qd_tensors *state, int features,
                            int classes, qd_error *err)
{
    *best = NULL;
    if (!qd_tensors_text(state, ABOUT))
        return true;
    qd_tensor found;
    int iteration = 0;
    cJSON *about = qd_tensors_json(state, ABOUT, err);
    double fid = qd_json_number(about, "fid");
    const void *file = about &&
                               qd_json_integer(about, "iteration", 0, INT32_MAX, &iteration, err) &&
                               (isfinite(fid) || qd_reject(err, "its best generator has no score"))
                           ? qd_tensors_find(state, NETWORK, &found, err)
                           : NULL;
    qd_moments *moments = file ? qd_moments_read(state, MOMENTS, features, classes, err) : NULL;
    *best = moments ? qd_best_generator_new(iteration, fid, moments, err) : NULL;
    if (*best)
        qd_bytes_append(&(*best)->file, file, qd_tensor_bytes(&found));
    free(moments);
    cJSON_Delete(about);
    return *best && qd_bytes_check(&(*best)->file, err);
}
