/* Differentiable augmentation. A tile is one image. */
#include "kernels/augmentation.h"
#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"

#include <string.h>

typedef struct {
    qd_cpu *cpu;
    qd_augmentation a;
    qd_key key;
    float *y;
    const float *x;
} augment_job;

/* Four sums, so that the additions need not wait for each other. */
static float mean_of(const float *values, size_t count)
{
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += values[i + lane];
    for (; i < count; i++)
        sums[0] += values[i];
    return (float)((sums[0] + sums[1] + sums[2] + sums[3]) / (double)count);
}

/* In place. */
static void change_colour(float *image, float *pixel_sums, qd_augmentation a, qd_image_change c)
{
    size_t area = (size_t)a.height * a.width, size = area * a.channels;
    float offset = c.of_image * mean_of(image, size) + c.brightness;
    float of_sum = c.of_pixel / (float)a.channels;
    memset(pixel_sums, 0, area * sizeof *pixel_sums);
    for (const float *plane = image; plane < image + size; plane += area)
        for (size_t i = 0; i < area; i++)
            pixel_sums[i] += plane[i];
    for (float *plane = image; plane < image + size; plane += area)
        for (size_t i = 0; i < area; i++)
            plane[i] = c.own * plane[i] + of_sum * pixel_sums[i] + offset;
}

static void move_pixels(float *to, const float *from, qd_augmentation a, qd_image_change c)
{
    size_t area = (size_t)a.height * a.width, size = area * a.channels;
    for (int y = 0; y < a.height; y++) {
        for (int x = 0; x < a.width; x++, to++) {
            int source = qd_source_pixel(a, c, y, x);
            for (size_t plane = 0; plane < size; plane += area)
                to[plane] = source < 0 ? 0 : from[plane + source];
        }
    }
}

static void augment_tile(const void *job, int row)
{
    const augment_job *j = job;
    size_t area = (size_t)j->a.height * j->a.width, size = area * j->a.channels;
    qd_image_change change = qd_image_change_of(j->a, j->key, row);
    float *y = j->y + row * size, *coloured = take_scratch(j->cpu, size + area, sizeof *coloured);
    if (!coloured)
        return;
    if (j->a.adjoint) {
        move_pixels(y, j->x + row * size, j->a, change);
        change_colour(y, coloured + size, j->a, change);
    } else {
        memcpy(coloured, j->x + row * size, size * sizeof *coloured);
        change_colour(coloured, coloured + size, j->a, change);
        move_pixels(y, coloured, j->a, change);
    }
    free(coloured);
}

void qd_cpu_augment(qd_backend *backend, int members, qd_span y, qd_span x, qd_span keys,
                    qd_span scratch, qd_augmentation a)
{
    (void)scratch;
    size_t count = (size_t)a.rows * a.channels * a.height * a.width;
    for (int i = 0; i < members; i++) {
        augment_job job = {cpu_of(backend), a, .y = required(y, i, count), required(x, i, count)};
        memcpy(&job.key, required(keys, i, QD_WORDS(qd_key)), sizeof job.key);
        qd_thread_pool_run(job.cpu->pool, a.rows, augment_tile, &job);
    }
}
