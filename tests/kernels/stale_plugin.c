/* A plug-in that matches this build in everything but STALE_FIELD. */
#include "kernels/cuda/plugin.h"

qd_cuda_plugin qd_cuda_plugin_entry = {.version = QD_CUDA_PLUGIN_VERSION,
                                       .ops_size = sizeof(qd_backend_ops),
                                       .backend_size = sizeof(qd_backend)};

__attribute__((constructor)) static void go_stale(void)
{
    qd_cuda_plugin_entry.STALE_FIELD--;
}
