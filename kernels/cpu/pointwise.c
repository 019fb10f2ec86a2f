#include "kernels/cpu/pointwise.h"

#include "kernels/cpu/instance.h"

typedef struct {
    const qd_matrices *matrices;
    qd_multiplication first; /* of the first sample */
} job;

static void convolve_sample(const void *context, int sample)
{
    const job *j = context;
    qd_multiplication m = j->first;
    m.c += sample * m.b.pitch * m.rows;
    m.b.values += sample * m.b.pitch * m.b.depth;
    j->matrices->multiply(&m);
}

void qd_pointwise_convolve(qd_backend *backend, int members, bool adjoint, qd_span x, qd_span y,
                           qd_span filters, qd_conv_shape w)
{
    qd_cpu *cpu = cpu_of(backend);
    int area = w.height * w.width, inputs = adjoint ? w.out_channels : w.channels;
    int outputs = adjoint ? w.channels : w.out_channels;
    size_t *tables = take_scratch(cpu, 2 * (size_t)outputs + inputs, sizeof *tables);
    if (!tables)
        return;
    job j = {cpu->matrices,
             {.c_rows = fill_steps(tables, outputs, area),
              .a_rows = fill_steps(tables + outputs, outputs, adjoint ? 1 : w.channels),
              .a_depths = fill_steps(tables + 2 * outputs, inputs, adjoint ? w.channels : 1),
              .rows = outputs}};
    for (int i = 0; i < members; i++) {
        float *large = window_input(x, i, w), *small = window_output(y, i, w);
        j.first.a = required(filters, i, (size_t)inputs * outputs);
        j.first.b = (qd_panels){adjoint ? small : large, inputs, area, area};
        j.first.c = adjoint ? large : small;
        qd_thread_pool_run(cpu->pool, w.rows, convolve_sample, &j);
    }
    free(tables);
}
