/* What the data tests share: one data set, loaded as a config names it, and what was logged. */
#pragma once

#include "tests/support/programs.h"

#include "common/base/log.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/data/load.h"

#include <unistd.h>

static qd_backend *backend;
static qd_dataset data;
static qd_scaling scaling;
static qd_digest digest;

static inline int set_up_loading(void **state)
{
    qd_log_set_level(QD_LOG_ERROR);
    backend = qd_cpu_open(&err);
    return !backend || isolate(state);
}

static inline int end_loading(void **state)
{
    qd_scaling_release(&scaling);
    qd_dataset_release(&data);
    qd_device_close(backend);
    return 0;
}

/* What the latest load logged. */
static inline const char *logged(void)
{
    return file_text(scratch("log"));
}

/* `settings` is what goes between the braces of the dataloader section. The output folder is
 * scratch("output"). */
static inline bool load_with(const char *path, const char *settings)
{
    qd_bytes text = {0};
    qd_bytes_printf(&text, "general: {output_dir: '%s'}\ndataloader: {%s%s%s %s}\n",
                    scratch("output"), path ? "path: '" : "", path ? path : "", path ? "'," : "",
                    settings);
    qd_scaling_release(&scaling);
    qd_dataset_release(&data);
    qd_config config;
    assert_ok(qd_log_open_file(scratch_file("log", ""), &err));
    bool ok = qd_config_load(&config, scratch_file("config.yml", text.data), NULL, 0, &err) &&
              qd_data_open(&data, backend, &config, &digest, &err) &&
              qd_scaling_parse(&scaling, data.scaling, data.shape, &err);
    qd_config_release(&config);
    qd_bytes_release(&text);
    return ok;
}

static inline bool load(const char *path)
{
    return load_with(path, "");
}

/* Replaces the data by what the latest config holds out, or with a path, by the pictures there. */
static inline bool load_to_compare(const char *path)
{
    qd_config config;
    bool ok = qd_config_load(&config, scratch("config.yml"), NULL, 0, &err) &&
              (path ? qd_data_load_images(&config, path, &data, &digest, &err)
                    : qd_data_load_test(&config, &data, &digest, &err));
    qd_config_release(&config);
    if (!ok || !*digest.text)
        return ok;
    qd_dataset_release(&data);
    return qd_dataset_open(&data, backend, &digest, &err);
}

static inline const char *scratch_bytes(const char *name, const void *bytes, size_t size)
{
    const char *path = scratch_file(name, "");
    assert_ok(qd_file_write(path, bytes, size, &err));
    return path;
}

static inline uint8_t byte_at(size_t index)
{
    return (uint8_t)data.values[index];
}

/* Value `at` of a sample of rows or sequences, in the data's units. */
static inline double decoded(size_t sample, int at)
{
    if (data.rows)
        return data.rows[sample * scaling.column_count + at];
    return qd_column_decode(&scaling.columns[at % scaling.column_count],
                            ((const float *)data.values)[sample * data.samples.size + at]);
}

#define assert_shape(...)                                                                          \
    check(qd_shape_equal(data.shape, (qd_shape){__VA_ARGS__}), "the shape is %d x %d x %d",        \
          data.shape.channels, data.shape.height, data.shape.width)

#define assert_rejected(call, part) assert_fails(call, QD_BAD_INPUT, part)
