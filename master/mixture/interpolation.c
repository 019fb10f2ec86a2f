#include "master/mixture/interpolation.h"

#include "common/base/rng_keys.h"

#include <stdbool.h>

static double value_of_end(qd_key key, int end, int index)
{
    return qd_draw_normal(qd_key_derive(key, end, 0, 0), 2 * index);
}

void qd_interpolate_noise(qd_key key, double part, int size, float *noise)
{
    double product = 0, first_square = 0, last_square = 0;
    for (int i = 0; i < size; i++) {
        double first = value_of_end(key, 0, i), last = value_of_end(key, 1, i);
        product += first * last;
        first_square += first * first;
        last_square += last * last;
    }
    double angle = acos(fmax(-1, fmin(product / sqrt(first_square * last_square), 1)));
    /* Points on one line through the origin, as all are if the noise is one value, have no arc. */
    bool arc = sin(angle) > 1e-4;
    double from = arc ? sin((1 - part) * angle) / sin(angle) : 1 - part;
    double to = arc ? sin(part * angle) / sin(angle) : part;
    for (int i = 0; i < size; i++)
        noise[i] = (float)(from * value_of_end(key, 0, i) + to * value_of_end(key, 1, i));
}
