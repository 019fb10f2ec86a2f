/* Activations, and the LSTM's gates. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"
#include "kernels/cpu/subnormals.h"

#include <string.h>

/* A tile is some channels of every row, so that a bias's gradient has one writer. */
typedef struct {
    const qd_elementwise *elementwise;
    qd_bias_act units;
    int tile_channels;
    float *values, *bias;
    const float *outputs; /* NULL going forward; otherwise the two above are gradients */
} activation_job;

static size_t units_count(qd_bias_act units)
{
    return (size_t)units.rows * units.channels * units.area;
}

static void activation_tile(const void *job, int tile)
{
    const activation_job *j = job;
    qd_bias_act part = j->units;
    int first = tile * j->tile_channels;
    size_t pitch = (size_t)part.channels * part.area, at = (size_t)first * part.area;
    float *bias = j->bias ? j->bias + first : NULL;
    part.channels = QD_MIN(j->tile_channels, part.channels - first);
    if (j->outputs)
        j->elementwise->activate_backward(j->values + at, bias, j->outputs + at, part, pitch);
    else
        j->elementwise->activate(j->values + at, bias, part, pitch);
}

static void run_activation(qd_cpu *cpu, qd_bias_act units, float *values, float *bias,
                           const float *outputs)
{
    /* Runs of whole cache lines, long enough to prefetch. */
    int run = units.area == 1 ? 128 : 2048;
    int channels =
        units_count(units) <= QD_TILE_VALUES ? units.channels : qd_tile_count(run, units.area);
    activation_job job = {cpu->elementwise, units, channels, values, bias, outputs};
    qd_thread_pool_run(cpu->pool, qd_tile_count(units.channels, channels), activation_tile, &job);
}

void qd_cpu_activate(qd_backend *backend, int members, qd_span y, qd_span bias, qd_bias_act units)
{
    for (int i = 0; i < members; i++)
        run_activation(cpu_of(backend), units, required(y, i, units_count(units)),
                       optional(bias, i, units.channels), NULL);
}

void qd_cpu_activate_backward(qd_backend *backend, int members, qd_span dy, qd_span dbias,
                              qd_span y, qd_bias_act units)
{
    for (int i = 0; i < members; i++)
        run_activation(cpu_of(backend), units, required(dy, i, units_count(units)),
                       optional(dbias, i, units.channels), required(y, i, units_count(units)));
}

void qd_cpu_activation_curvature(qd_backend *backend, int members, qd_span y, qd_span at,
                                 size_t count, qd_activation activation)
{
    WITHOUT_SUBNORMALS;
    for (int i = 0; i < members; i++)
        cpu_of(backend)->elementwise->curvature(required(y, i, count), required(at, i, count),
                                                count, activation);
}

static float *row_of(qd_span span, int member, int row, size_t width)
{
    return required(qd_span_at(span, row * width), member, width);
}

void qd_cpu_lstm_cell(qd_backend *backend, int members, qd_span h, qd_lstm_step step,
                      qd_span recurrent, qd_span bias, int rows, int hidden)
{
    WITHOUT_SUBNORMALS;
    size_t wide = 4 * (size_t)hidden;
    for (int i = 0; i < members; i++)
        for (int row = 0; row < rows; row++)
            cpu_of(backend)->elementwise->lstm_cell(
                row_of(h, i, row, hidden), row_of(step.cell, i, row, hidden),
                row_of(step.gates, i, row, wide), row_of(step.previous_cell, i, row, hidden),
                row_of(recurrent, i, row, wide), required(bias, i, wide), hidden);
}

static void load_row(float *to, qd_span optional_span, int member, int row, size_t width)
{
    if (optional_span.mem)
        memcpy(to, row_of(optional_span, member, row, width), width * sizeof *to);
    else
        memset(to, 0, width * sizeof *to);
}

void qd_cpu_lstm_cell_backward(qd_backend *backend, int members, qd_span dgates,
                               qd_span dprevious_cell, qd_span dh, qd_span later_dh,
                               qd_span later_dcell, qd_lstm_step step, int rows, int hidden)
{
    WITHOUT_SUBNORMALS;
    const qd_elementwise *elementwise = cpu_of(backend)->elementwise;
    size_t wide = 4 * (size_t)hidden;
    for (int i = 0; i < members; i++) {
        for (int row = 0; row < rows; row++) {
            float *dgate = row_of(dgates, i, row, wide);
            float *dcell = row_of(dprevious_cell, i, row, hidden);
            load_row(dgate, dh, i, row, hidden);
            load_row(dcell, later_dcell, i, row, hidden);
            if (later_dh.mem)
                elementwise->add_scaled(dgate, row_of(later_dh, i, row, hidden), 1, hidden);
            elementwise->lstm_cell_backward(dgate, dcell, row_of(step.gates, i, row, wide),
                                            row_of(step.previous_cell, i, row, hidden),
                                            row_of(step.cell, i, row, hidden), hidden);
        }
    }
}
