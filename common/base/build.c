#include "common/base/build.h"

#include "common/base/file.h"

#include <stdlib.h>

static bool has_plugin(const char *name, const char *variable)
{
    const char *named = getenv(variable);
    if (named && *named)
        return qd_is_file(named);
    qd_path folder, path;
    qd_error ignored;
    return qd_path_of_program(&folder, &ignored) &&
           qd_path_format(&path, &ignored, "%s/../lib/quadrille/%s", folder.text, name) &&
           qd_is_file(path.text);
}

void qd_build_print(const char *program, FILE *out)
{
    fprintf(out, "%s " QD_VERSION "\ncommit: %s\nbackends: cpu%s\nONNX features: %s\n", program,
            qd_build_commit,
            has_plugin("libquadrille-cuda.so", "QUADRILLE_CUDA_PLUGIN") ? ", cuda" : "",
            has_plugin("quadrille-onnx", "QUADRILLE_ONNX_PLUGIN") ? "yes" : "no");
}
