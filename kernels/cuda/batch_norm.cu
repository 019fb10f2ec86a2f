/* Batch normalisation. cuDNN's would take a launch for each member and batch. */
#include "kernels/cuda/sums.h"

namespace
{

/* The layout of qd_norm_state's statistics. */
struct spread {
    float mean, inverse_deviation;
};

/* The sums of dy, and of dy times the standardised x. */
struct gradient_sums {
    float plain, weighted;
};

} // namespace

template <int N> static qd_channels layout_of(qd_norm n)
{
    return {(size_t)n.rows, (size_t)n.channels, (size_t)n.area / N};
}

template <int N> static size_t packs_of(qd_norm n)
{
    return (size_t)n.batches * n.rows * n.channels * n.area / N;
}

/* One pass over x. Distances from the first value do not cancel as the values' own squares would.
 */
template <int N>
static void measure(qd_backend *backend, int members, qd_span x, qd_norm_state state, qd_norm n)
{
    qd_channels layout = layout_of<N>(n);
    unsigned sums = n.batches * n.channels;
    double count = (double)n.rows * n.area;
    qd_group<const qd_pack<N>> input(x, members, packs_of<N>(n));
    qd_group<spread> statistics(state.statistics, members, sums);
    auto term = [=] __device__(int member, unsigned sum, size_t place) -> qd_pair {
        float origin = input[member][layout.index(sum, 0)].lanes[0], distances = 0, squares = 0;
        qd_pack<N> value = input[member][layout.index(sum, place)];
        for (int lane = 0; lane < N; lane++) {
            distances += value[lane] - origin;
            squares += (value[lane] - origin) * (value[lane] - origin);
        }
        return {distances, squares};
    };
    auto store = [=] __device__(int member, unsigned sum, qd_pair total) {
        double offset = total.first / count, variance = total.second / count - offset * offset;
        statistics[member][sum] = {(float)(input[member][layout.index(sum, 0)].lanes[0] + offset),
                                   (float)(1 / sqrt((variance < 0 ? 0 : variance) + n.epsilon))};
    };
    qd_launch_sums<qd_pair>(backend, "measure a batch", members, sums, layout.terms(),
                            layout.adjacent(), term, store);
}

static void recall_running(qd_backend *backend, int members, qd_norm_state state, qd_norm n)
{
    size_t sums = (size_t)n.batches * n.channels;
    qd_group<const float> mean(state.running_mean, members, n.channels);
    qd_group<const float> variance(state.running_variance, members, n.channels);
    qd_group<spread> statistics(state.statistics, members, sums);
    auto recall = [=] __device__(int member, size_t sum) {
        size_t channel = sum % n.channels;
        statistics[member][sum] = {mean[member][channel],
                                   1 / sqrtf(variance[member][channel] + n.epsilon)};
    };
    qd_launch_each(backend, "read running statistics", members, sums, recall);
}

static void update_running(qd_backend *backend, int members, qd_norm_state state, qd_norm n)
{
    double count = (double)n.rows * n.area, unbias = count > 1 ? count / (count - 1) : 1;
    qd_group<float> mean(state.running_mean, members, n.channels);
    qd_group<float> variance(state.running_variance, members, n.channels);
    qd_group<const spread> statistics(state.statistics, members, (size_t)n.batches * n.channels);
    auto update = [=] __device__(int member, size_t channel) {
        for (size_t batch = 0; batch < (size_t)n.batches; batch++) {
            spread s = statistics[member][batch * n.channels + channel];
            double biased = 1 / ((double)s.inverse_deviation * s.inverse_deviation) - n.epsilon;
            float unbiased = (float)(biased < 0 ? 0 : biased * unbias);
            mean[member][channel] += n.momentum * (s.mean - mean[member][channel]);
            variance[member][channel] += n.momentum * (unbiased - variance[member][channel]);
        }
    };
    qd_launch_each(backend, "update running statistics", members, n.channels, update);
}

template <int N>
static void batch_norm(qd_backend *backend, int members, qd_span y, qd_span x, qd_norm_state state,
                       qd_norm n)
{
    if (n.use_running)
        recall_running(backend, members, state, n);
    else
        measure<N>(backend, members, x, state, n);
    if (!n.use_running && n.momentum != 0)
        update_running(backend, members, state, n);

    qd_channels layout = layout_of<N>(n);
    size_t count = packs_of<N>(n);
    qd_group<qd_pack<N>> output(y, members, count);
    qd_group<const qd_pack<N>> input(x, members, count);
    qd_group<const float> scales(state.scale, members, n.channels);
    qd_group<const float> shifts(state.shift, members, n.channels);
    qd_group<const spread> statistics(state.statistics, members, (size_t)n.batches * n.channels);
    auto normalise = [=] __device__(int member, size_t i) {
        qd_pack<N> value = input[member][i];
        spread s = statistics[member][layout.sum_at(i)];
        float scale = scales[member][layout.channel_at(i)];
        float shift = shifts[member][layout.channel_at(i)];
        for (int lane = 0; lane < N; lane++)
            value[lane] = (value[lane] - s.mean) * s.inverse_deviation * scale + shift;
        output[member][i] = value;
    };
    qd_launch_each(backend, "normalise a batch", members, count, normalise);
}

void qd_gpu_batch_norm(qd_backend *backend, int members, qd_span y, qd_span x, qd_norm_state state,
                       qd_norm n)
{
    QD_PACKED(batch_norm, n.area, y, x)(backend, members, y, x, state, n);
}

/* Fills totals[members, batches, channels], and dx. */
template <int N>
static void batch_norm_backward(qd_backend *backend, int members, qd_span dx, gradient_sums *totals,
                                qd_span dy, qd_span x, qd_norm_state state, qd_norm n)
{
    qd_channels layout = layout_of<N>(n);
    size_t count = packs_of<N>(n), sums = (size_t)n.batches * n.channels;
    qd_group<qd_pack<N>> input_gradient(dx, members, count);
    qd_group<const qd_pack<N>> gradients(dy, members, count), input(x, members, count);
    qd_group<const float> scales(state.scale, members, n.channels);
    qd_group<const spread> statistics(state.statistics, members, sums);
    const char *action = "differentiate batch normalisation";

    auto term = [=] __device__(int member, unsigned sum, size_t place) -> qd_pair {
        size_t i = layout.index(sum, place);
        qd_pack<N> gradient = gradients[member][i], value = input[member][i];
        spread s = statistics[member][sum];
        float plain = 0, weighted = 0;
        for (int lane = 0; lane < N; lane++) {
            plain += gradient[lane];
            weighted += gradient[lane] * (value[lane] - s.mean) * s.inverse_deviation;
        }
        return {plain, weighted};
    };
    auto store = [=] __device__(int member, unsigned sum, qd_pair total) {
        totals[member * sums + sum] = {(float)total.first, (float)total.second};
    };
    qd_launch_sums<qd_pair>(backend, action, members, sums, layout.terms(), layout.adjacent(), term,
                            store);

    float share = 1 / ((float)n.rows * (float)n.area);
    qd_launch_each(backend, action, members, count, [=] __device__(int member, size_t i) {
        qd_pack<N> gradient = gradients[member][i], value = input[member][i];
        spread s = statistics[member][layout.sum_at(i)];
        gradient_sums total = totals[member * sums + layout.sum_at(i)];
        float factor = scales[member][layout.channel_at(i)] * s.inverse_deviation;
        for (int lane = 0; lane < N; lane++) {
            float standardised = (value[lane] - s.mean) * s.inverse_deviation;
            gradient[lane] =
                factor * (gradient[lane] - (total.plain + standardised * total.weighted) * share);
        }
        input_gradient[member][i] = gradient;
    });
}

void qd_gpu_batch_norm_backward(qd_backend *backend, int members, qd_span dx, qd_span dscale,
                                qd_span dshift, qd_span dy, qd_span x, qd_norm_state state,
                                qd_norm n)
{
    size_t batches = n.batches, channels = n.channels;
    auto *totals = static_cast<gradient_sums *>(
        qd_gpu_scratch(backend, members * batches * channels * sizeof(gradient_sums)));
    auto *differentiate = QD_PACKED(batch_norm_backward, n.area, dx, dy, x);
    differentiate(backend, members, dx, totals, dy, x, state, n);
    if (!dscale.mem)
        return;
    qd_group<float> scale_gradient(dscale, members, channels);
    qd_group<float> shift_gradient(dshift, members, channels);
    auto add_batches = [=] __device__(int member, size_t channel) {
        float plain = 0, weighted = 0;
        for (size_t batch = 0; batch < batches; batch++) {
            gradient_sums total = totals[(member * batches + batch) * channels + channel];
            plain += total.plain;
            weighted += total.weighted;
        }
        shift_gradient[member][channel] = plain;
        scale_gradient[member][channel] = weighted;
    };
    qd_launch_each(backend, "differentiate scales and shifts", members, channels, add_batches);
}
