/* Max-pooling and upsampling. cuDNN's backward pooling is not deterministic, so these are ours. */
#include "kernels/cuda/launch.h"

/* The index in `plane` of the maximum under output (row, column). */
static __device__ int winner(const float *plane, qd_conv_shape w, int row, int column)
{
    int corner = row * w.stride * w.width + column * w.stride, best = corner;
    for (int tap = 0; tap < w.kernel * w.kernel; tap++) {
        int at = corner + tap / w.kernel * w.width + tap % w.kernel;
        if (isnan(plane[at]))
            return at;
        if (plane[at] > plane[best])
            best = at;
    }
    return best;
}

void qd_gpu_max_pool(qd_backend *backend, int members, qd_span y, qd_span x, qd_conv_shape w)
{
    size_t planes = (size_t)w.rows * w.channels, area = (size_t)w.height * w.width;
    size_t out_area = (size_t)w.out_height * w.out_width;
    qd_group<float> output(y, members, planes * out_area);
    qd_group<const float> input(x, members, planes * area);
    auto pool = [=] __device__(int member, size_t i) {
        const float *plane = input[member] + i / out_area * area;
        int place = (int)(i % out_area);
        output[member][i] = plane[winner(plane, w, place / w.out_width, place % w.out_width)];
    };
    qd_launch_each(backend, "pool", members, planes * out_area, pool);
}

/* The first output along an axis whose window reaches `position`. */
static __device__ int first_window(int position, qd_conv_shape w)
{
    return position < w.kernel ? 0 : (position - w.kernel) / w.stride + 1;
}

/* Each input collects from the windows that it won, so overlapping ones need no atomics. */
void qd_gpu_max_pool_backward(qd_backend *backend, int members, qd_span dx, qd_span dy, qd_span x,
                              qd_conv_shape w)
{
    size_t planes = (size_t)w.rows * w.channels, area = (size_t)w.height * w.width;
    size_t out_area = (size_t)w.out_height * w.out_width;
    qd_group<float> input_gradient(dx, members, planes * area);
    qd_group<const float> gradient(dy, members, planes * out_area);
    qd_group<const float> input(x, members, planes * area);
    auto collect = [=] __device__(int member, size_t i) {
        const float *plane = input[member] + i / area * area;
        const float *from = gradient[member] + i / area * out_area;
        int place = (int)(i % area), down = place / w.width, across = place % w.width;
        int last_row = QD_MIN(down / w.stride, w.out_height - 1);
        int last_column = QD_MIN(across / w.stride, w.out_width - 1);
        float sum = 0;
        for (int row = first_window(down, w); row <= last_row; row++)
            for (int column = first_window(across, w); column <= last_column; column++)
                if (winner(plane, w, row, column) == place)
                    sum += from[row * w.out_width + column];
        input_gradient[member][i] = sum;
    };
    qd_launch_each(backend, "differentiate pooling", members, planes * area, collect);
}

/* Both directions see the planes as one tall image. */
void qd_gpu_upsample(qd_backend *backend, int members, qd_span y, qd_span x, qd_upsample_shape z)
{
    size_t inputs = (size_t)z.planes * z.height * z.width, out_width = (size_t)z.width * z.scale_x;
    size_t outputs = inputs * z.scale_y * z.scale_x;
    qd_group<float> output(y, members, outputs);
    qd_group<const float> input(x, members, inputs);
    qd_launch_each(backend, "upsample", members, outputs, [=] __device__(int member, size_t i) {
        output[member][i] =
            input[member][i / out_width / z.scale_y * z.width + i % out_width / z.scale_x];
    });
}

void qd_gpu_upsample_backward(qd_backend *backend, int members, qd_span dx, qd_span dy,
                              qd_upsample_shape z)
{
    size_t inputs = (size_t)z.planes * z.height * z.width, out_width = (size_t)z.width * z.scale_x;
    qd_group<float> input_gradient(dx, members, inputs);
    qd_group<const float> gradient(dy, members, inputs * z.scale_y * z.scale_x);
    auto collect = [=] __device__(int member, size_t i) {
        const float *corner =
            gradient[member] + i / z.width * z.scale_y * out_width + i % z.width * z.scale_x;
        float sum = 0;
        for (int down = 0; down < z.scale_y; down++)
            for (int across = 0; across < z.scale_x; across++)
                sum += corner[down * out_width + across];
        input_gradient[member][i] = sum;
    };
    qd_launch_each(backend, "differentiate upsampling", members, inputs, collect);
}
