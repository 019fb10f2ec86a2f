/* A plug-in that matches this build in everything but STALE_FIELD. */
#include "kernels/cuda/plugin.h"

const qd_cuda_plugin *qd_cuda_plugin_entry(void)
{
    static qd_cuda_plugin plugin;
    plugin = (qd_cuda_plugin){.version = QD_CUDA_PLUGIN_VERSION,
                              .ops_size = sizeof(qd_backend_ops),
                              .backend_size = sizeof(qd_backend)};
    plugin.STALE_FIELD--;
    return &plugin;
}
