/* A training context on data in memory, without a client around it. */
#pragma once

#include "client/train/context.h"
#include "kernels/device/device.h"
#include "tests/support/check.h"

typedef struct {
    qd_config config;
    atomic_bool stop;
    qd_context context;
    int32_t *labels;
} rig;

/* Scores are off. Borrows the values. With classes, sample i has the class i mod classes. */
static inline rig *rig_with_classes(const char *device, const char *yaml, qd_shape shape,
                                    const float *values, uint32_t count, int classes)
{
    char why[256];
    rig *r = calloc(1, sizeof *r);
    check(r, "out of memory");
    const char *const overrides[] = {"trainer.params.score.enabled=false",
                                     "trainer.strict_fp32=true",
                                     "trainer.params.selection_period=1"};
    assert_ok(qd_config_load(&r->config, scratch_file("rig.yml", yaml), overrides,
                             QD_COUNT(overrides), &err));
    qd_backend *backend = qd_device_open(device, why, sizeof why, &err);
    assert_ok(backend && backend->ops->configure(backend, (qd_backend_settings){1, 1, true}, &err));
    qd_dataset data = {
        .backend = backend,
        .shape = shape,
        .samples = {NULL, QD_SAMPLE_FLOATS, count, qd_shape_size(shape), shape.width}};
    if (classes) {
        r->labels = calloc(count, sizeof *r->labels);
        data.class_shares = calloc(classes, sizeof *data.class_shares);
        check(r->labels && data.class_shares, "out of memory");
        for (uint32_t i = 0; i < count; i++) {
            r->labels[i] = (int32_t)(i % classes);
            data.class_shares[i % classes] += 1.0 / count;
        }
        data.labels = (const char *)r->labels;
        data.classes = classes;
    }
    data.samples.mem =
        backend->ops->share(backend, values, sizeof *values * count * data.samples.size, &err);
    assert_ok(data.samples.mem &&
              qd_context_init_with(&r->context, &r->config, data, (qd_regions){0}, &r->stop, &err));
    return r;
}

static inline rig *rig_new(const char *device, const char *yaml, qd_shape shape,
                           const float *values, uint32_t count)
{
    return rig_with_classes(device, yaml, shape, values, count, 0);
}

static inline void rig_free(rig *r)
{
    qd_backend *backend = r->context.backend;
    qd_context_release(&r->context);
    qd_device_close(backend);
    qd_config_release(&r->config);
    free(r->labels);
    free(r);
}

/* The caller frees them. */
static inline float *rig_download(const rig *r, qd_span span, size_t count)
{
    float *values = calloc(count, sizeof *values);
    assert_ok(values &&
              r->context.backend->ops->download(r->context.backend, values, span, count, &err));
    return values;
}
