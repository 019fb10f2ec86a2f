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

/* y may be x. `shift` has room for two channels. */
static void change_colour(const augment_job *j, float *y, const float *x, float *shift,
                          qd_image_change c)
{
    const qd_elementwise *loops = j->cpu->elementwise;
    size_t area = (size_t)j->a.height * j->a.width, size = area * j->a.channels;
    float *ones = shift + area;
    loops->arithmetic(ones, NULL, NULL, area, (qd_arithmetic){QD_FILLED, 1});
    memcpy(shift, x, area * sizeof *shift);
    for (size_t plane = area; plane < size; plane += area)
        loops->add_scaled(shift, x + plane, 1, area);
    float mean = (float)(loops->dot(shift, ones, area) / (double)size);
    loops->scale(shift, shift, c.of_pixel / (float)j->a.channels, area);
    loops->add_scaled(shift, ones, c.of_image * mean + c.brightness, area);
    loops->scale(y, x, c.own, size);
    for (size_t plane = 0; plane < size; plane += area)
        loops->add_scaled(y + plane, shift, 1, area);
}

/* As qd_source_pixel says, but by rectangles. */
static void move_pixels(const augment_job *j, float *to, const float *from, qd_image_change c)
{
    qd_augmentation a = j->a;
    int down = a.adjoint ? -c.down : c.down, right = a.adjoint ? -c.right : c.right;
    int top = c.cut_top + (a.adjoint ? down : 0), left = c.cut_left + (a.adjoint ? right : 0);
    int bottom = QD_MIN(top + c.cut_height, a.height), end = QD_MIN(left + c.cut_width, a.width);
    size_t width = a.width, area = a.height * width;
    left = QD_MAX(left, 0);
    memset(to, 0, area * a.channels * sizeof *to);
    for (int channel = 0; channel < a.channels; channel++, to += area, from += area) {
        j->cpu->matrices->copy(to + QD_MAX(down, 0) * width + QD_MAX(right, 0), width,
                               from + QD_MAX(-down, 0) * width + QD_MAX(-right, 0), width,
                               a.height - abs(down), a.width - abs(right));
        for (int y = QD_MAX(top, 0); y < bottom && left < end; y++)
            memset(to + y * width + left, 0, (end - left) * sizeof *to);
    }
}

static void augment_tile(const void *job, int row)
{
    const augment_job *j = job;
    size_t area = (size_t)j->a.height * j->a.width, size = area * j->a.channels;
    qd_image_change change = qd_image_change_of(j->a, j->key, row);
    float *y = j->y + row * size,
          *coloured = take_scratch(j->cpu, size + 2 * area, sizeof *coloured);
    if (!coloured)
        return;
    if (j->a.adjoint) {
        move_pixels(j, y, j->x + row * size, change);
        change_colour(j, y, y, coloured + size, change);
    } else {
        change_colour(j, coloured, j->x + row * size, coloured + size, change);
        move_pixels(j, y, coloured, change);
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
