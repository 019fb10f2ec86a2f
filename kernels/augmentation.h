/* What the operation `augment` draws for one image, on the host or a GPU. */
#pragma once

#include "kernels/backend.h"

/* In colour, a value becomes own * itself + of_pixel * its pixel's mean + of_image * the image's
 * mean + brightness. That map is its own adjoint, but for the last term. */
typedef struct {
    float own, of_pixel, of_image, brightness;
    int down, right;
    int cut_top, cut_left, cut_height, cut_width;
} qd_image_change;

QD_SHARED qd_image_change qd_image_change_of(qd_augmentation a, qd_key key, uint32_t row)
{
    qd_block first = qd_philox(key, row, a.stream, 3, 0),
             last = qd_philox(key, row, a.stream, 4, 0);
    for (int k = 0; k < 5; k++)
        if (!(qd_unit(k < 4 ? first.word[k] : last.word[0]) < a.probability))
            a.kinds &= ~(1U << k);
    qd_block colour = qd_philox(key, row, a.stream, 1, 0);
    qd_block place = qd_philox(key, row, a.stream, 2, 0);
    float saturation = a.kinds & QD_SATURATION ? 2 * qd_unit(colour.word[1]) : 1;
    float contrast = a.kinds & QD_CONTRAST ? qd_unit(colour.word[2]) + 0.5F : 1;
    qd_image_change change = {
        contrast * saturation, contrast * (1 - saturation), 1 - contrast, 0, 0, 0, 0, 0, 0, 0};
    if (a.kinds & QD_BRIGHTNESS && !a.adjoint)
        change.brightness = qd_unit(colour.word[0]) - 0.5F;
    if (a.kinds & QD_TRANSLATION) {
        change.down = (int)(place.word[0] % (a.height / 8 * 2 + 1)) - a.height / 8;
        change.right = (int)(place.word[1] % (a.width / 8 * 2 + 1)) - a.width / 8;
    }
    if (a.kinds & QD_CUTOUT) {
        change.cut_height = a.height / 2;
        change.cut_width = a.width / 2;
        change.cut_top = (int)(place.word[2] % (a.height + 1)) - change.cut_height / 2;
        change.cut_left = (int)(place.word[3] % (a.width + 1)) - change.cut_width / 2;
    }
    return change;
}

/* The pixel of the operation's input that pixel (y, x) of its output shows, or -1 for none. */
QD_SHARED int qd_source_pixel(qd_augmentation a, qd_image_change change, int y, int x)
{
    int from_y = a.adjoint ? y + change.down : y - change.down;
    int from_x = a.adjoint ? x + change.right : x - change.right;
    int cut_y = (a.adjoint ? from_y : y) - change.cut_top;
    int cut_x = (a.adjoint ? from_x : x) - change.cut_left;
    bool cut = cut_y >= 0 && cut_y < change.cut_height && cut_x >= 0 && cut_x < change.cut_width;
    bool inside = from_y >= 0 && from_y < a.height && from_x >= 0 && from_x < a.width;
    return inside && !cut ? from_y * a.width + from_x : -1;
}
