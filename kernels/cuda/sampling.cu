/* A step's inputs: noise and batches of data. */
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

void qd_gpu_batch(qd_backend *backend, int members, qd_span y, qd_samples samples, qd_span picks,
                  int rows)
{
    size_t size = samples.size;
    uint32_t count = samples.count;
    bool bytes = samples.type == QD_SAMPLE_BYTES;
    const void *data =
        qd_gpu_address({samples.mem, 0, 0}, 1, qd_parts(count * size, bytes ? 4 : 1));
    qd_group<float> batch(y, members, rows * size);
    qd_group<const qd_batch_pick> pick_of(picks, members, 1);
    auto gather = [=] __device__(int member, size_t i) {
        qd_batch_pick pick = *pick_of[member];
        uint32_t sample = (pick.first + (uint64_t)(i / size)) % count;
        if (pick.shuffle)
            sample = qd_shuffled(pick.key, sample, count);
        size_t at = sample * size + i % size;
        batch[member][i] =
            bytes ? ((float)static_cast<const uint8_t *>(data)[at] - 127.5F) * (1.0F / 127.5F)
                  : static_cast<const float *>(data)[at];
    };
    qd_launch_each(backend, "gather a batch", members, rows * size, gather);
}
