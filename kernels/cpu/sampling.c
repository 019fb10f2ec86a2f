/* The operations that draw from a key. */
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"

#include <string.h>

enum { NOISE_TILE = 4096 };

typedef struct {
    const qd_elementwise *elementwise;
    float *y;
    size_t count;
    qd_key key;
} normal_job;

static void normal_tile(const void *job, int tile)
{
    const normal_job *j = job;
    size_t first = (size_t)tile * NOISE_TILE;
    j->elementwise->normal(j->y + first, QD_MIN(j->count - first, NOISE_TILE), j->key,
                           (uint32_t)(first / 4));
}

void qd_cpu_normal(qd_backend *backend, int members, qd_span y, qd_span keys, size_t count)
{
    qd_cpu *cpu = cpu_of(backend);
    for (int i = 0; i < members; i++) {
        normal_job job = {cpu->elementwise, required(y, i, count), count};
        memcpy(&job.key, required(keys, i, QD_WORDS(qd_key)), sizeof job.key);
        qd_thread_pool_run(cpu->pool, qd_tile_count(count, NOISE_TILE), normal_tile, &job);
    }
}

static uint32_t sample_of(qd_batch_pick pick, int row, uint32_t count)
{
    count = pick.length ? pick.length : count;
    uint32_t places = pick.share ? pick.share : count;
    uint32_t place = (uint32_t)(((uint64_t)pick.first + row) % places);
    if (pick.shuffle)
        place = qd_shuffled(pick.key, place, places);
    return pick.start + (pick.share ? qd_shuffled(pick.share_key, place, count) : place);
}

static void mirror(float *values, size_t size, int width)
{
    for (float *line = values; line < values + size; line += width) {
        for (float *left = line, *right = line + width - 1; left < right; left++, right--) {
            float kept = *left;
            *left = *right;
            *right = kept;
        }
    }
}

void qd_cpu_load_batch(qd_backend *backend, int members, qd_span y, qd_samples samples,
                       qd_span picks, int rows)
{
    size_t size = (size_t)samples.size;
    const uint8_t *bytes = (const uint8_t *)samples.mem->words;
    for (int i = 0; i < members; i++) {
        qd_batch_pick pick;
        memcpy(&pick, required(picks, i, QD_WORDS(pick)), sizeof pick);
        float *out = required(y, i, rows * size);
        for (int row = 0; row < rows; row++, out += size) {
            uint32_t at = sample_of(pick, row, samples.list ? samples.listed : samples.count);
            if (samples.list)
                memcpy(&at, samples.list->words + at, sizeof at);
            if (samples.type == QD_SAMPLE_BYTES)
                cpu_of(backend)->elementwise->scale_bytes(out, bytes + at * size, size);
            else
                memcpy(out, bytes + 4 * size * at, 4 * size);
            if (pick.mirror && qd_philox(pick.key, pick.first + row, 1, 0, 0).word[0] & 1)
                mirror(out, size, samples.width);
        }
    }
}

typedef struct {
    const qd_elementwise *elementwise;
    float *y;
    const float *x;
    size_t count;
    qd_key key;
    uint32_t stream;
    float rate;
} dropout_job;

static void dropout_tile(const void *job, int tile)
{
    const dropout_job *j = job;
    size_t first = (size_t)tile * QD_TILE_VALUES;
    j->elementwise->dropout(j->y + first, j->x + first, QD_MIN(j->count - first, QD_TILE_VALUES),
                            j->key, (uint32_t)(first / 4), j->stream, j->rate);
}

void qd_cpu_dropout(qd_backend *backend, int members, qd_span y, qd_span x, qd_span keys,
                    size_t count, uint32_t stream, float rate)
{
    qd_cpu *cpu = cpu_of(backend);
    for (int i = 0; i < members; i++) {
        dropout_job job = {cpu->elementwise, required(y, i, count), required(x, i, count), count,
                           .stream = stream, .rate = rate};
        memcpy(&job.key, required(keys, i, QD_WORDS(qd_key)), sizeof job.key);
        qd_thread_pool_run(cpu->pool, qd_tile_count(count, QD_TILE_VALUES), dropout_tile, &job);
    }
}
