#include "common/score/onnx.h"

#include "common/base/interrupt.h"

#include <dlfcn.h>
#include <stdlib.h>

static bool find_plugin(qd_path *path, qd_error *err)
{
    const char *named = getenv("QUADRILLE_ONNX_PLUGIN");
    if (named && *named)
        return qd_path_format(path, err, "%s", named);
    qd_path folder;
    return qd_path_of_program(&folder, err) &&
           qd_path_format(path, err, "%s/../lib/quadrille/libquadrille-onnx.so", folder.text) &&
           (qd_is_file(path->text) ||
            qd_reject(err, "this build has no ONNX Runtime plug-in; see docs/scores.md"));
}

/* The library stays loaded, since ONNX Runtime has exit handlers of its own. */
bool qd_onnx_open(qd_onnx *onnx, qd_mapping file, qd_shape sample, int threads, qd_error *err)
{
    *onnx = (qd_onnx){.sample_size = qd_shape_size(sample)};
    qd_path path;
    if (!find_plugin(&path, err))
        return false;
    void *library = dlopen(path.text, RTLD_NOW | RTLD_LOCAL);
    void *entry = library ? dlsym(library, QD_ONNX_PLUGIN_SYMBOL) : NULL;
    if (!entry)
        return qd_reject(err, "cannot load the ONNX Runtime plug-in: %s", dlerror());
    const qd_onnx_plugin *plugin = ((const qd_onnx_plugin *(*)(void))entry)();
    if (plugin->version != QD_ONNX_PLUGIN_VERSION)
        return qd_reject(err, "%s is from another version of Quadrille; rebuild it", path.text);
    onnx->plugin = plugin;
    const int shape[] = {sample.channels, sample.height, sample.width};
    return plugin->open(&onnx->model, file.data, file.size, shape, threads, err);
}

void qd_onnx_release(qd_onnx *onnx)
{
    if (onnx->plugin)
        onnx->plugin->close(&onnx->model);
    *onnx = (qd_onnx){0};
}

bool qd_onnx_run(const qd_onnx *onnx, const float *samples, int rows, float *features,
                 float *logits, qd_error *err)
{
    const qd_onnx_model *model = &onnx->model;
    for (size_t done = 0; done < (size_t)rows; done += model->batch)
        if (!qd_interrupt_check(err) ||
            !onnx->plugin->run(
                model, samples + done * onnx->sample_size, QD_MIN(model->batch, rows - (int)done),
                features + done * model->features, logits + done * model->classes, err))
            return false;
    return true;
}
