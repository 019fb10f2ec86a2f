/* Products and convolutions in seeded shapes that cross the CPU's tile, panel and vector edges.
 * The values are small integers, so every order of summing must give the exact result. Only
 * Winograd's transforms round. */
#include "tests/support/check.h"

#include "kernels/cpu/pointwise.h"
#include "kernels/cpu/stencil.h"
#include "kernels/cpu/winograd.h"
#include "kernels/device/device.h"

#include <math.h>

enum { GUARD = 32 };

typedef struct {
    float *values;
    size_t count;
    qd_span span;
    float tolerance;
} array;

static qd_backend *cpu;
static uint32_t draws;

static int draw(int low, int high)
{
    return low + (int)(qd_philox((qd_key){7}, draws++, 0, 0, 0).word[0] % (high - low + 1));
}

/* On the device it is followed by NaNs, which would spoil any sum that read them. */
static array array_of(size_t count)
{
    array a = {malloc((count + GUARD) * sizeof(float)), count};
    a.span.mem = cpu->ops->alloc(cpu, count + GUARD, &err);
    assert_true(a.values && a.span.mem);
    for (size_t i = 0; i < count + GUARD; i++)
        a.values[i] = i < count ? (float)draw(-3, 3) : NAN;
    cpu->ops->upload(cpu, a.span, a.values, count + GUARD);
    return a;
}

static array zeros_over_junk(size_t count)
{
    array a = array_of(count);
    memset(a.values, 0, count * sizeof(float));
    return a;
}

/* Checks that the device holds the host's values, and frees both. */
static void settle(array a)
{
    float *got = malloc((a.count + GUARD) * sizeof *got);
    assert_ok(cpu->ops->download(cpu, got, a.span, a.count + GUARD, &err));
    for (size_t i = 0; i < a.count + GUARD; i++)
        if (!(i < a.count ? fabsf(got[i] - a.values[i]) <= a.tolerance : isnan(got[i])))
            fail_msg("%s: value %zu of %zu is %g, not %g", cpu->name, i, a.count, got[i],
                     a.values[i]);
    free(got);
    free(a.values);
    cpu->ops->free(cpu, a.span.mem);
}

static void check_product(qd_matmul_shape s)
{
    array a = array_of((size_t)s.m * s.k), b = array_of((size_t)s.k * s.n);
    array c = zeros_over_junk((size_t)s.m * s.n);
    cpu->ops->matmul(cpu, 1, c.span, a.span, b.span, s);
    for (int i = 0; i < s.m; i++)
        for (int j = 0; j < s.n; j++)
            for (int p = 0; p < s.k; p++)
                c.values[i * s.n + j] += a.values[s.transpose_a ? p * s.m + i : i * s.k + p] *
                                         b.values[s.transpose_b ? j * s.k + p : p * s.n + j];
    settle(a), settle(b), settle(c);
}

/* For a sum of this many products. Here it is at most 0.01, and a wrong term would add 1. */
static float rounding_of(int terms)
{
    return 1e-4F * sqrtf((float)terms);
}

static void check_convolution(qd_conv_shape w)
{
    w.out_height = (w.height + 2 * w.padding - w.kernel) / w.stride + 1;
    w.out_width = (w.width + 2 * w.padding - w.kernel) / w.stride + 1;
    int area = w.out_height * w.out_width, taps = w.kernel * w.kernel, depth = w.channels * taps;
    array x = array_of((size_t)w.rows * w.channels * w.height * w.width);
    array dy = array_of((size_t)w.rows * w.out_channels * area);
    array f = array_of((size_t)w.out_channels * depth);
    array dx = zeros_over_junk(x.count), y = zeros_over_junk(dy.count),
          df = zeros_over_junk(f.count);
    cpu->ops->conv(cpu, 1, y.span, x.span, f.span, w);
    cpu->ops->conv_dx(cpu, 1, dx.span, dy.span, f.span, w);
    cpu->ops->conv_dw(cpu, 1, df.span, dy.span, x.span, w);
    for (int place = 0; place < w.rows * area; place++) {
        for (int p = 0; p < depth; p++) {
            int row = place / area, at = place % area;
            int down = at / w.out_width * w.stride + p % taps / w.kernel - w.padding;
            int across = at % w.out_width * w.stride + p % w.kernel - w.padding;
            if (down < 0 || down >= w.height || across < 0 || across >= w.width)
                continue;
            int in = ((row * w.channels + p / taps) * w.height + down) * w.width + across;
            for (int filter = 0; filter < w.out_channels; filter++) {
                int out = (row * w.out_channels + filter) * area + at, weight = filter * depth + p;
                y.values[out] += x.values[in] * f.values[weight];
                dx.values[in] += dy.values[out] * f.values[weight];
                df.values[weight] += dy.values[out] * x.values[in];
            }
        }
    }
    if (qd_winograd_suits(w) && !qd_stencil_suits(cpu, w)) {
        y.tolerance = rounding_of(depth);
        dx.tolerance = rounding_of(w.out_channels * taps);
        df.tolerance = rounding_of(w.rows * area);
    }
    settle(x), settle(dy), settle(f), settle(y), settle(dx), settle(df);
}

static void check_products(void)
{
    for (int i = 0; i < 4; i++) {
        check_product((qd_matmul_shape){251, 67, 75, i & 1, i & 2});
        check_product((qd_matmul_shape){530, 531, 5, i & 1, i & 2});
    }
    for (int i = 0; i < 8; i++)
        check_product((qd_matmul_shape){draw(1, 20), draw(1, 140), draw(1, 40), i & 1, i & 2});
}

static void check_convolutions(void)
{
    check_convolution((qd_conv_shape){14, 37, 8, 7, 5, .kernel = 4, .stride = 2, .padding = 1});
    check_convolution((qd_conv_shape){3, 35, 4, 5, 131, .kernel = 4, .stride = 2, .padding = 1});
    check_convolution((qd_conv_shape){19, 3, 25, 23, 4, .kernel = 3, .stride = 1, .padding = 1});
    check_convolution((qd_conv_shape){2, 2, 3, 3, 530, .kernel = 1, .stride = 1});
    for (int i = 0; i < 40; i++) {
        int kernel = draw(1, 5), padding = draw(0, 2), least = QD_MAX(1, kernel - 2 * padding);
        check_convolution((qd_conv_shape){draw(1, 5), draw(1, i % 2 ? 20 : 3), draw(least, 9),
                                          draw(least, 19), draw(1, 20), .kernel = kernel,
                                          .stride = draw(1, 3), .padding = padding});
    }
}

static void check_winograd(void)
{
    for (int stride = 1; stride <= 2; stride++) {
        static const qd_conv_shape shapes[] = {{70, 5, 4, 4, 3},    {2, 70, 4, 8, 131},
                                               {17, 2, 40, 35, 33}, {1, 19, 15, 70, 9},
                                               {9, 70, 60, 16, 3},  {9, 3, 60, 16, 70}};
        for (size_t i = 0; i < QD_COUNT(shapes) + 30; i++) {
            qd_conv_shape w = i < QD_COUNT(shapes)
                                  ? shapes[i]
                                  : (qd_conv_shape){draw(1, 20), draw(2, 20), draw(6, 21),
                                                    draw(6, 13), draw(4, 9)};
            w.height = w.height * stride + draw(0, stride - 1);
            w.width = w.width * stride + draw(0, stride - 1);
            w.kernel = stride + 2, w.stride = stride, w.padding = i < QD_COUNT(shapes) || i % 3;
            check_convolution(w);
        }
    }
}

static void check_stencils(void)
{
    static const qd_conv_shape shapes[] = {
        {3, 8, 32, 32, 8}, {1, 64, 3, 12, 1}, {1, 1, 1, 16, 64}, {2, 2, 9, 530, 3}};
    for (size_t i = 0; i < QD_COUNT(shapes) + 30; i++) {
        qd_conv_shape w =
            i < QD_COUNT(shapes)
                ? shapes[i]
                : (qd_conv_shape){draw(1, 11), draw(1, 8), draw(1, 45), draw(12, 50), draw(1, 8)};
        w.kernel = 3, w.stride = w.padding = 1;
        assert_true(qd_stencil_suits(cpu, w) || w.channels * w.out_channels > 16);
        check_convolution(w);
    }
}

static void check_pointwise(void)
{
    for (int i = 0; i < 12; i++) {
        qd_conv_shape w = {draw(1, 9),  draw(1, i ? 40 : 600), 4 * draw(1, 6), 4 * draw(1, 6),
                           draw(1, 20), .kernel = 1,           .stride = 1};
        assert_true(qd_pointwise_suits(w));
        check_convolution(w);
    }
}

static void exact_with(void **state)
{
    char why[200];
    setenv("QUADRILLE_CPU", *state, 1);
    cpu = qd_device_open("cpu", why, sizeof why, &err);
    if (!cpu && err.code == QD_BAD_INPUT && strcmp(*state, "portable") != 0)
        skip();
    assert_ok(cpu && cpu->ops->configure(cpu, (qd_backend_settings){3, 1}, &err));
    check_products();
    check_convolutions();
    check_winograd();
    check_stencils();
    check_pointwise();
    assert_ok(cpu->ops->configure(cpu, (qd_backend_settings){1, 1}, &err));
    check_winograd(); /* whose tasks are now longer */
    qd_device_close(cpu);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"portable", exact_with, .initial_state = "portable"},
        {"avx2", exact_with, .initial_state = "avx2"},
        {"avx512", exact_with, .initial_state = "avx512"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
