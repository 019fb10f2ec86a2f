/* Spectral normalisation. Row m of the matrix lies in `outer` runs of `inner` weights. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"
#include "kernels/cpu/subnormals.h"

#include <math.h>
#include <string.h>

static size_t run_at(qd_axes axes, int outer, int middle)
{
    return ((size_t)outer * axes.middle + middle) * axes.inner;
}

static void make_unit(const qd_elementwise *elementwise, float *unit, const float *x, size_t count)
{
    double length = sqrt(elementwise->dot(x, x, count));
    elementwise->scale(unit, x, (float)(1 / (length < 1e-12 ? 1e-12 : length)), count);
}

void qd_cpu_spectral_norm(qd_backend *backend, int members, qd_spectral_state state,
                          qd_span weights, qd_axes axes, bool iterate)
{
    WITHOUT_SUBNORMALS;
    const qd_elementwise *elementwise = cpu_of(backend)->elementwise;
    size_t inner = axes.inner, columns = inner * axes.outer, count = columns * axes.middle;
    for (int i = 0; i < members; i++) {
        const float *w = required(weights, i, count);
        float *u = required(state.u, i, axes.middle), *v = required(state.v, i, columns);
        float *wv = required(state.scratch, i, axes.middle);
        if (iterate) {
            memset(v, 0, columns * sizeof *v);
            for (int o = 0; o < axes.outer; o++)
                for (int m = 0; m < axes.middle; m++)
                    elementwise->add_scaled(v + o * inner, w + run_at(axes, o, m), u[m], inner);
            make_unit(elementwise, v, v, columns);
        }
        memset(wv, 0, axes.middle * sizeof *wv);
        for (int o = 0; o < axes.outer; o++)
            for (int m = 0; m < axes.middle; m++)
                wv[m] += (float)elementwise->dot(w + run_at(axes, o, m), v + o * inner, inner);
        if (iterate)
            make_unit(elementwise, u, wv, axes.middle);
        double sigma = elementwise->dot(u, wv, axes.middle);
        *(float *)required(state.sigma, i, 1) = (float)sigma;
        elementwise->scale(required(state.normalised, i, count), w, (float)(1 / sigma), count);
    }
}

void qd_cpu_spectral_norm_backward(qd_backend *backend, int members, qd_span dweights,
                                   qd_spectral_state state, qd_axes axes)
{
    WITHOUT_SUBNORMALS;
    const qd_elementwise *elementwise = cpu_of(backend)->elementwise;
    size_t inner = axes.inner, columns = inner * axes.outer, count = columns * axes.middle;
    for (int i = 0; i < members; i++) {
        float *g = required(dweights, i, count);
        const float *u = required(state.u, i, axes.middle), *v = required(state.v, i, columns);
        double along = elementwise->dot(g, required(state.normalised, i, count), count);
        for (int o = 0; o < axes.outer; o++)
            for (int m = 0; m < axes.middle; m++)
                elementwise->add_scaled(g + run_at(axes, o, m), v + o * inner,
                                        (float)(-along * u[m]), inner);
        elementwise->scale(g, g, 1 / *(float *)required(state.sigma, i, 1), count);
    }
}
