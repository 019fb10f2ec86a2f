/* Straight-through Gumbel-softmax. The thread at a column's first place does all of that column. */
#include "kernels/cuda/launch.h"
#include "kernels/layout.h"

/* The first largest sum, or a NaN among them. */
static __device__ int winner_of(const float *x, const float *gumbel, int levels)
{
    int winner = 0;
    for (int i = 1; i < levels; i++) {
        float sum = x[i] + gumbel[i];
        if (sum > x[winner] + gumbel[winner] || isnan(sum))
            winner = i;
    }
    return winner;
}

static __device__ float hard(int level, int winner, float highest)
{
    return isnan(highest) ? highest : level == winner ? 1.0F : 0.0F;
}

static __device__ void choose(float *y, const float *x, const float *gumbel, qd_layout_column c)
{
    int winner = winner_of(x, gumbel, c.levels);
    for (int i = 0; i < c.levels; i++)
        y[i] = hard(i, winner, x[winner] + gumbel[winner]);
    if (c.size > c.levels)
        y[c.levels] = c.gated ? x[c.levels] * y[c.levels - 1] : x[0];
}

static __device__ void differentiate(float *dx, const float *dy, const float *x,
                                     const float *gumbel, qd_layout_column c, float temperature)
{
    if (!c.levels) {
        dx[0] = dy[0];
        return;
    }
    int winner = winner_of(x, gumbel, c.levels), last = c.levels - 1;
    float highest = x[winner] + gumbel[winner], dlast = dy[last];
    if (c.gated) {
        dlast += dy[c.levels] * x[c.levels];
        dx[c.levels] = dy[c.levels] * hard(last, winner, highest);
    }
    double total = 0, weighted = 0;
    for (int i = 0; i < c.levels; i++) {
        dx[i] = expf((x[i] + gumbel[i] - highest) / temperature);
        total += dx[i];
        weighted += dx[i] * (i == last ? dlast : dy[i]);
    }
    float mean = (float)(weighted / total), factor = 1 / (temperature * (float)total);
    for (int i = 0; i < c.levels; i++)
        dx[i] = dx[i] * factor * ((i == last ? dlast : dy[i]) - mean);
}

void qd_gpu_gumbel_softmax(qd_backend *backend, int members, qd_span y, qd_span x, qd_span gumbel,
                           qd_span layout, int rows, int width)
{
    size_t count = (size_t)rows * width;
    qd_group<float> results(y, members, count);
    qd_group<const float> logits(x, members, count), noise(gumbel, members, count);
    qd_group<const float> codes(layout, members, width);
    qd_launch_each(backend, "choose levels", members, count, [=] __device__(int member, size_t i) {
        int place = (int)(i % width);
        if (qd_layout_starts_column(codes[member], place))
            choose(results[member] + i, logits[member] + i, noise[member] + i,
                   qd_layout_column_at(codes[member], place, width));
    });
}

void qd_gpu_gumbel_softmax_backward(qd_backend *backend, int members, qd_span dx, qd_span dy,
                                    qd_span x, qd_span gumbel, qd_span layout, int rows, int width,
                                    float temperature)
{
    size_t count = (size_t)rows * width;
    qd_group<float> results(dx, members, count);
    qd_group<const float> slopes(dy, members, count), logits(x, members, count);
    qd_group<const float> noise(gumbel, members, count), codes(layout, members, width);
    auto work = [=] __device__(int member, size_t i) {
        int place = (int)(i % width);
        if (qd_layout_starts_column(codes[member], place))
            differentiate(results[member] + i, slopes[member] + i, logits[member] + i,
                          noise[member] + i, qd_layout_column_at(codes[member], place, width),
                          temperature);
    };
    qd_launch_each(backend, "differentiate the choice of levels", members, count, work);
}
