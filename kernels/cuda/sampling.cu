/* The operations that draw from a key. */
#include "kernels/cuda/launch.h"

void qd_gpu_normal(qd_backend *backend, int members, qd_span y, qd_span keys, size_t count)
{
    qd_group<float> noise(y, members, count);
    qd_group<const qd_key> key(keys, members, 1);
    auto draw_four = [=] __device__(int member, size_t b) {
        qd_block block = qd_philox(*key[member], (uint32_t)b, 0, 0, 0);
        for (size_t pair = 0; pair < 4; pair += 2) {
            float radius = sqrtf(-2 * logf(qd_unit(block.word[pair]))), sine, cosine;
            sincospif(2 * qd_unit(block.word[pair + 1]), &sine, &cosine);
            size_t i = 4 * b + pair;
            if (i < count)
                noise[member][i] = radius * cosine;
            if (i + 1 < count)
                noise[member][i + 1] = radius * sine;
        }
    };
    qd_launch_each(backend, "draw noise", members, qd_parts(count, 4), draw_four);
}

void qd_gpu_dropout(qd_backend *backend, int members, qd_span y, qd_span x, qd_span keys,
                    size_t count, uint32_t stream, float rate)
{
    qd_group<float> output(y, members, count);
    qd_group<const float> input(x, members, count);
    qd_group<const qd_key> key(keys, members, 1);
    auto drop_four = [=] __device__(int member, size_t b) {
        qd_block block = qd_philox(*key[member], (uint32_t)b, stream, 0, 0);
        for (size_t word = 0; word < 4; word++) {
            size_t i = 4 * b + word;
            if (i < count)
                output[member][i] =
                    qd_unit(block.word[word]) < rate ? 0 : input[member][i] / (1 - rate);
        }
    };
    qd_launch_each(backend, "drop out", members, qd_parts(count, 4), drop_four);
}

static __device__ uint32_t sample_in_row(qd_batch_pick pick, uint32_t row, uint32_t count)
{
    count = pick.length ? pick.length : count;
    uint32_t places = pick.share ? pick.share : count;
    uint32_t place = (pick.first + (uint64_t)row) % places;
    if (pick.shuffle)
        place = qd_shuffled(pick.key, place, places);
    return pick.start + (pick.share ? qd_shuffled(pick.share_key, place, count) : place);
}

/* Finding a row's sample costs more than moving a value, so a thread takes several of them. */
void qd_gpu_load_batch(qd_backend *backend, int members, qd_span y, qd_samples samples,
                       qd_span picks, int rows)
{
    constexpr unsigned values_per_thread = 8;
    unsigned size = samples.size, width = samples.width;
    size_t threads_per_row = QD_MIN(qd_parts(size, values_per_thread * QD_WARP) * QD_WARP, size);
    uint32_t count = samples.count;
    bool bytes = samples.type == QD_SAMPLE_BYTES;
    const void *data =
        qd_gpu_address({samples.mem, 0, 0}, 1, qd_parts((size_t)count * size, bytes ? 4 : 1));
    qd_group<const uint32_t> list({samples.list, 0, 0}, 1, samples.listed);
    uint32_t choices = samples.list ? samples.listed : count;
    qd_group<float> batch(y, members, (size_t)rows * size);
    qd_group<const qd_batch_pick> pick_of(picks, members, 1);
    auto gather = [=] __device__(int member, size_t thread) {
        qd_batch_pick pick = *pick_of[member];
        uint32_t row = thread / threads_per_row;
        uint32_t chosen = sample_in_row(pick, row, choices);
        size_t start = (size_t)(list.present() ? list[0][chosen] : chosen) * size;
        bool mirrored = pick.mirror && qd_philox(pick.key, pick.first + row, 1, 0, 0).word[0] % 2;
        for (unsigned i = thread % threads_per_row; i < size; i += threads_per_row) {
            size_t at = start + (mirrored ? i + width - 1 - 2 * (i % width) : i);
            batch[member][(size_t)row * size + i] =
                bytes ? ((float)static_cast<const uint8_t *>(data)[at] - 127.5F) * (1.0F / 127.5F)
                      : static_cast<const float *>(data)[at];
        }
    };
    qd_launch_each(backend, "gather a batch", members, rows * threads_per_row, gather);
}
