/* Differentiable augmentation: each image's mean, and then a thread for each pixel. */
#include "kernels/augmentation.h"
#include "kernels/cuda/sums.h"

void qd_gpu_augment(qd_backend *backend, int members, qd_span y, qd_span x, qd_span keys,
                    qd_span scratch, qd_augmentation a)
{
    size_t area = (size_t)a.height * a.width, size = area * a.channels;
    qd_group<float> output(y, members, a.rows * size), means(scratch, members, a.rows);
    qd_group<const float> input(x, members, a.rows * size);
    qd_group<const qd_key> key(keys, members, 1);

    /* The adjoint moves the pixels before it takes their mean. */
    auto pixel_sum = [=] __device__(int member, unsigned row, size_t pixel) -> double {
        int source = (int)pixel;
        if (a.adjoint)
            source = qd_source_pixel(a, qd_image_change_of(a, *key[member], row), source / a.width,
                                     source % a.width);
        double sum = 0;
        for (size_t plane = 0; source >= 0 && plane < size; plane += area)
            sum += input[member][row * size + plane + source];
        return sum;
    };
    auto keep_mean = [=] __device__(int member, unsigned row, double sum) {
        means[member][row] = (float)(sum / (double)size);
    };
    qd_launch_sums<double>(backend, "average images", members, a.rows, area, qd_adjacent::terms,
                           pixel_sum, keep_mean);

    auto change_pixel = [=] __device__(int member, size_t i) {
        size_t row = i / area;
        int pixel = (int)(i % area);
        qd_image_change c = qd_image_change_of(a, *key[member], (uint32_t)row);
        int source = qd_source_pixel(a, c, pixel / a.width, pixel % a.width);
        const float *from = input[member] + row * size;
        float *to = output[member] + row * size + pixel, sum = 0;
        for (size_t plane = 0; source >= 0 && plane < size; plane += area)
            sum += from[plane + source];
        float offset = c.of_pixel / (float)a.channels * sum + c.of_image * means[member][row];
        for (size_t plane = 0; plane < size; plane += area)
            to[plane] = source >= 0 ? c.own * from[plane + source] + offset + c.brightness
                        : a.adjoint ? offset
                                    : 0;
    };
    qd_launch_each(backend, "augment images", members, a.rows * area, change_pixel);
}
