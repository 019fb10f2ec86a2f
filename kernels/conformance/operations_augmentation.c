/* Augmentation, one kind after another as backend.h states them. */
#include "kernels/conformance/describe.h"

static size_t image_size(qd_augmentation a)
{
    return (size_t)a.channels * a.height * a.width;
}

static qd_case_operands augment_plan(const qd_case *c)
{
    qd_augmentation a = c->augmentation;
    size_t count = a.rows * image_size(a);
    return described(OPERANDS({"y", QD_OUTPUT, .words = count}, {"x", QD_INPUT, .words = count},
                              {"keys", QD_INPUT, .words = QD_WORDS(qd_key), QD_BITS},
                              {"scratch", QD_OUTPUT, .words = a.rows, .scratch_words = a.rows}),
                     "%d images of %dx%dx%d, kinds %u at %g%s", a.rows, a.channels, a.height,
                     a.width, a.kinds, a.probability, a.adjoint ? ", adjoint" : "");
}

static void augment_queue(qd_backend *b, int members, const qd_span *s, const qd_case *c)
{
    b->ops->augment(b, members, s[0], s[1], s[2], s[3], c->augmentation);
}

/* Around the mean of `count` values that lie a step apart. */
static void stretch(double *values, size_t count, size_t step, double factor)
{
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i * step] / (double)count;
    for (size_t i = 0; i < count; i++)
        values[i * step] = mean + factor * (values[i * step] - mean);
}

static void change_colour(double *image, qd_augmentation a, const uint32_t words[4])
{
    size_t size = image_size(a), area = size / a.channels;
    double u[3];
    for (int i = 0; i < 3; i++)
        u[i] = ((words[i] >> 9) + 0.5) / 0x1p23;
    for (size_t i = 0; a.kinds & QD_BRIGHTNESS && !a.adjoint && i < size; i++)
        image[i] += u[0] - 0.5;
    for (size_t pixel = 0; a.kinds & QD_SATURATION && pixel < area; pixel++)
        stretch(image + pixel, a.channels, area, 2 * u[1]);
    if (a.kinds & QD_CONTRAST)
        stretch(image, size, 1, u[2] + 0.5);
}

/* Along an axis: where a place of the augmented image was before, and whether the cutout has it. */
static int place_before(int place, int side, uint32_t word, qd_augmentation a)
{
    return a.kinds & QD_TRANSLATION ? place + side / 8 - (int)(word % (2 * (side / 8) + 1)) : place;
}

static bool is_cut(int place, int side, uint32_t word, qd_augmentation a)
{
    int first = (int)(word % (side + 1)) - side / 2 / 2;
    return a.kinds & QD_CUTOUT && place >= first && place < first + side / 2;
}

static void move_pixels(double *to, const double *from, qd_augmentation a, const uint32_t words[4])
{
    memset(to, 0, image_size(a) * sizeof *to);
    for (int i = 0; i < (int)image_size(a); i++) {
        int y = i / a.width % a.height, x = i % a.width;
        int old_y = place_before(y, a.height, words[0], a);
        int old_x = place_before(x, a.width, words[1], a);
        int old = i + (old_y - y) * a.width + old_x - x;
        if (old_y >= 0 && old_y < a.height && old_x >= 0 && old_x < a.width &&
            !(is_cut(y, a.height, words[2], a) && is_cut(x, a.width, words[3], a)))
            to[a.adjoint ? old : i] = from[a.adjoint ? i : old];
    }
}

static void augment_reference(const qd_operand_view *v, const qd_case *c)
{
    qd_augmentation a = c->augmentation;
    size_t size = image_size(a);
    for (uint32_t row = 0; row < (uint32_t)a.rows; row++) {
        uint32_t colour[4], place[4], coins[8];
        for (uint32_t i = 0; i < 2; i++)
            qd_reference_philox(coins + 4 * i, v[2].words, (uint32_t[4]){row, a.stream, 3 + i});
        a.kinds = 0;
        for (int k = 0; k < 5; k++)
            if (((coins[k] >> 9) + 0.5) / 0x1p23 < a.probability)
                a.kinds |= c->augmentation.kinds & 1U << k;
        qd_reference_philox(colour, v[2].words, (uint32_t[4]){row, a.stream, 1});
        qd_reference_philox(place, v[2].words, (uint32_t[4]){row, a.stream, 2});
        double *y = v[0].value + row * size, *spare = v[0].scale + row * size;
        memcpy(spare, v[1].value + row * size, size * sizeof *spare);
        if (!a.adjoint)
            change_colour(spare, a, colour);
        move_pixels(y, spare, a, place);
        if (a.adjoint)
            change_colour(y, a, colour);
    }
    set_scales(v[0], a.rows * size, 1);
}

OPERATION(augment, .tolerance = 2e-6);
