/* Batch normalisation. A tile is a few channels of every batch. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"

#include <math.h>

typedef struct {
    const qd_elementwise *elementwise;
    qd_norm norm;
    float *out; /* y, or dx */
    const float *x, *dy, *scale, *shift;
    float *running_mean, *running_variance, *statistics, *dscale, *dshift;
} norm_job;

/* Few enough that a tile is still in cache for its second pass. */
static int tile_channels(qd_norm norm)
{
    return QD_MIN(QD_BLOCK_CHANNELS, qd_tile_count(1024, norm.area));
}

static qd_channel_block block_from(qd_norm norm, int first)
{
    return (qd_channel_block){norm.rows, QD_MIN(tile_channels(norm), norm.channels - first),
                              norm.area, (size_t)norm.channels * norm.area};
}

static size_t start_of(qd_norm norm, int batch, int channel)
{
    return ((size_t)batch * norm.rows * norm.channels + channel) * norm.area;
}

static float *statistics_of(const norm_job *j, int batch, int channel)
{
    return j->statistics + 2 * ((size_t)batch * j->norm.channels + channel);
}

/* Sums in double, about one of the channel's own values, so that the variance does not cancel. */
static void measure(const norm_job *j, const float *x, int first, double *means, double *variances)
{
    qd_channel_block block = block_from(j->norm, first);
    double count = (double)block.rows * block.area, momentum = j->norm.momentum;
    qd_channel_moments moments = {0};
    for (int c = 0; c < block.channels; c++)
        moments.a_origin[c] = moments.b_origin[c] = x[(size_t)c * block.area];
    j->elementwise->channel_moments(&moments, x, x, block);
    for (int c = 0; c < block.channels; c++) {
        double offset = moments.sum[c] / count;
        double variance = moments.product[c] / count - offset * offset;
        means[c] = moments.a_origin[c] + offset;
        variances[c] = variance < 0 ? 0 : variance;
        if (momentum != 0) {
            double unbiased = count > 1 ? variances[c] * count / (count - 1) : variances[c];
            float *mean = &j->running_mean[first + c], *spread = &j->running_variance[first + c];
            *mean = (float)(*mean + momentum * (means[c] - *mean));
            *spread = (float)(*spread + momentum * (unbiased - *spread));
        }
    }
}

static void forward_tile(const void *job, int tile)
{
    const norm_job *j = job;
    int first = tile * tile_channels(j->norm);
    qd_channel_block block = block_from(j->norm, first);
    for (int batch = 0; batch < j->norm.batches; batch++) {
        size_t at = start_of(j->norm, batch, first);
        double means[QD_BLOCK_CHANNELS] = {0}, variances[QD_BLOCK_CHANNELS] = {0};
        if (!j->norm.use_running)
            measure(j, j->x + at, first, means, variances);
        qd_channel_map map = {0};
        for (int c = 0; c < block.channels; c++) {
            double mean = j->norm.use_running ? j->running_mean[first + c] : means[c];
            double variance = j->norm.use_running ? j->running_variance[first + c] : variances[c];
            double inverse = 1 / sqrt(variance + j->norm.epsilon);
            float *used = statistics_of(j, batch, first + c);
            used[0] = map.origin[c] = (float)mean;
            used[1] = (float)inverse;
            map.gain[c] = (float)(inverse * j->scale[first + c]);
            /* The shift takes up what rounding the mean has lost. */
            map.shift[c] = (float)(j->shift[first + c] + (map.origin[c] - mean) * map.gain[c]);
        }
        j->elementwise->channel_map(j->out + at, j->x + at, NULL, &map, block);
    }
}

/* With n the normalised x: dx = (dy - mean(dy) - n mean(dy n)) scale / deviation. */
static void backward_tile(const void *job, int tile)
{
    const norm_job *j = job;
    int first = tile * tile_channels(j->norm);
    qd_channel_block block = block_from(j->norm, first);
    double count = (double)block.rows * block.area;
    double dscale[QD_BLOCK_CHANNELS] = {0}, dshift[QD_BLOCK_CHANNELS] = {0};
    for (int batch = 0; batch < j->norm.batches; batch++) {
        size_t at = start_of(j->norm, batch, first);
        qd_channel_moments moments = {0};
        qd_channel_map map = {0};
        for (int c = 0; c < block.channels; c++)
            moments.b_origin[c] = map.origin[c] = statistics_of(j, batch, first + c)[0];
        j->elementwise->channel_moments(&moments, j->dy + at, j->x + at, block);
        for (int c = 0; c < block.channels; c++) {
            double inverse = statistics_of(j, batch, first + c)[1];
            double gain = inverse * j->scale[first + c], along = moments.product[c] * inverse;
            map.extra_gain[c] = (float)gain;
            map.gain[c] = (float)(-gain * inverse * along / count);
            map.shift[c] = (float)(-gain * moments.sum[c] / count);
            dscale[c] += along;
            dshift[c] += moments.sum[c];
        }
        j->elementwise->channel_map(j->out + at, j->x + at, j->dy + at, &map, block);
    }
    for (int c = 0; j->dscale && c < block.channels; c++) {
        j->dscale[first + c] = (float)dscale[c];
        j->dshift[first + c] = (float)dshift[c];
    }
}

static norm_job job_for(const qd_cpu *cpu, int member, qd_span out, qd_span x, qd_norm_state state,
                        qd_norm norm)
{
    size_t count = start_of(norm, norm.batches, 0);
    return (norm_job){
        .elementwise = cpu->elementwise,
        .norm = norm,
        .out = required(out, member, count),
        .x = required(x, member, count),
        .scale = required(state.scale, member, norm.channels),
        .statistics = required(state.statistics, member, 2 * (size_t)norm.batches * norm.channels),
    };
}

void qd_cpu_batch_norm(qd_backend *backend, int members, qd_span y, qd_span x, qd_norm_state state,
                       qd_norm norm)
{
    qd_cpu *cpu = cpu_of(backend);
    for (int i = 0; i < members; i++) {
        norm_job job = job_for(cpu, i, y, x, state, norm);
        job.shift = required(state.shift, i, norm.channels);
        job.running_mean = optional(state.running_mean, i, norm.channels);
        job.running_variance = optional(state.running_variance, i, norm.channels);
        qd_thread_pool_run(cpu->pool, qd_tile_count(norm.channels, tile_channels(norm)),
                           forward_tile, &job);
    }
}

void qd_cpu_batch_norm_backward(qd_backend *backend, int members, qd_span dx, qd_span dscale,
                                qd_span dshift, qd_span dy, qd_span x, qd_norm_state state,
                                qd_norm norm)
{
    qd_cpu *cpu = cpu_of(backend);
    for (int i = 0; i < members; i++) {
        norm_job job = job_for(cpu, i, dx, x, state, norm);
        job.dy = required(dy, i, start_of(norm, norm.batches, 0));
        job.dscale = optional(dscale, i, norm.channels);
        job.dshift = optional(dshift, i, norm.channels);
        qd_thread_pool_run(cpu->pool, qd_tile_count(norm.channels, tile_channels(norm)),
                           backward_tile, &job);
    }
}
