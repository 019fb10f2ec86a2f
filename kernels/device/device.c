#include "kernels/device/device.h"

#include "kernels/cpu/cpu.h"
#include "kernels/cuda/plugin.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DRIVER_LIBRARY "libcuda.so.1"

int qd_device_gpu_index(const char *device)
{
    if (strcmp(device, "auto") == 0 || strcmp(device, "cuda") == 0)
        return 0;
    if (strncmp(device, "cuda:", 5) != 0)
        return -1;
    size_t digits = strspn(device + 5, "0123456789");
    return digits >= 1 && digits <= 4 && !device[5 + digits] ? (int)strtol(device + 5, NULL, 10)
                                                             : -1;
}

bool qd_device_check_name(const char *device, qd_error *err)
{
    return strcmp(device, "cpu") == 0 || qd_device_gpu_index(device) >= 0 ||
           qd_reject(err, "unknown device '%s'; expected auto, cpu, cuda or cuda:N", device);
}

static bool find_plugin(char *path, size_t size, qd_error *err)
{
    const char *named = getenv("QUADRILLE_CUDA_PLUGIN");
    if (named && *named) {
        snprintf(path, size, "%s", named);
        return true;
    }
    char folder[PATH_MAX] = "";
    char *slash =
        readlink("/proc/self/exe", folder, sizeof folder - 1) > 0 ? strrchr(folder, '/') : NULL;
    if (!slash)
        return qd_fail(err, "cannot tell where this program is; set QUADRILLE_CUDA_PLUGIN");
    *slash = '\0';
    snprintf(path, size, "%s/../lib/quadrille/libquadrille-cuda.so", folder);
    if (access(path, F_OK) != 0)
        return qd_fail(err, "this build has no CUDA plug-in; see docs/gpu.md");
    /* Loading cuBLAS costs time and memory, which a machine without the driver is spared. */
    return dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_LOCAL) ||
           qd_fail(err, "no NVIDIA driver is installed (" DRIVER_LIBRARY ")");
}

/* The library stays loaded: the CUDA runtime has threads and exit handlers of its own. */
static const qd_cuda_plugin *load_plugin(qd_error *err)
{
    char path[PATH_MAX];
    if (!find_plugin(path, sizeof path, err))
        return NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *entry = library ? dlsym(library, QD_CUDA_PLUGIN_SYMBOL) : NULL;
    if (!entry) {
        qd_error_set(err, QD_FAILED, "cannot load the CUDA plug-in: %s", dlerror());
        return NULL;
    }
    const qd_cuda_plugin *plugin = ((const qd_cuda_plugin *(*)(void))entry)();
    if (plugin->version != QD_CUDA_PLUGIN_VERSION || plugin->ops_size != sizeof(qd_backend_ops) ||
        plugin->backend_size != sizeof(qd_backend)) {
        qd_error_set(err, QD_FAILED, "%s is from another version of Quadrille; rebuild it", path);
        return NULL;
    }
    return plugin;
}

static const qd_cuda_plugin *plugin_for(int index, qd_error *err)
{
    const qd_cuda_plugin *plugin = load_plugin(err);
    int count = plugin ? plugin->count_gpus(err) : 0;
    if (count > 0 && index >= count)
        qd_error_set(err, QD_FAILED, "the last GPU here is cuda:%d", count - 1);
    return index < count ? plugin : NULL;
}

/* CUDA tells only the version of the driver's API. The release is in the name of its file. */
static void name_driver(char *text, size_t size)
{
    void *driver = dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *library = NULL;
    char file[PATH_MAX];
    bool found = driver && dlinfo(driver, RTLD_DI_LINKMAP, (void *)&library) == 0 &&
                 realpath(library->l_name, file);
    snprintf(text, size, "driver: %s\n", found ? basename(file) : "none");
}

bool qd_device_identify(int index, qd_gpu_identity *identity, qd_error *err)
{
    const qd_cuda_plugin *plugin = plugin_for(index, err);
    if (!plugin)
        return false;
    Dl_info library;
    if (!dladdr(plugin, &library))
        return qd_fail(err, "cannot tell where the CUDA plug-in is");
    snprintf(identity->plugin, sizeof identity->plugin, "%s", library.dli_fname);
    name_driver(identity->text, sizeof identity->text);
    size_t used = strlen(identity->text);
    return plugin->identify(index, identity->text + used, sizeof identity->text - used, err);
}

qd_backend *qd_device_open(const char *device, char *why, size_t why_size, qd_error *err)
{
    return qd_device_open_if(device, NULL, NULL, why, why_size, err);
}

qd_backend *qd_device_open_if(const char *device, qd_gpu_test *accept, void *context, char *why,
                              size_t why_size, qd_error *err)
{
    if (!qd_device_check_name(device, err))
        return NULL;
    snprintf(why, why_size, "as requested");
    int index = qd_device_gpu_index(device);
    if (index < 0)
        return qd_cpu_open(err);

    bool automatic = strcmp(device, "auto") == 0;
    const qd_cuda_plugin *plugin = plugin_for(index, err);
    qd_backend *gpu =
        plugin && (!accept || accept(index, context, err)) ? plugin->open(index, err) : NULL;
    if (gpu && automatic)
        snprintf(why, why_size, "the first CUDA device");
    if (gpu)
        return gpu;
    if (automatic) {
        snprintf(why, why_size, "%s", err->message);
        return qd_cpu_open(err);
    }
    qd_error_prefix(err, "cannot use device %s", device);
    return NULL;
}

void qd_device_close(qd_backend *backend)
{
    if (backend)
        backend->ops->close(backend);
}

int qd_device_count_gpus(void)
{
    qd_error ignored;
    const qd_cuda_plugin *plugin = load_plugin(&ignored);
    return plugin ? plugin->count_gpus(&ignored) : 0;
}

bool qd_device_is_gpu(const qd_backend *backend)
{
    return strncmp(backend->name, "cuda:", 5) == 0;
}
