#include "master/data/image/auto_size.h"

#include <stdlib.h>

enum { MOST_PIXELS = QD_LARGEST_AUTO_SIDE * QD_LARGEST_AUTO_SIDE, LONGEST_SIDE = 256 };

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Width over height, as far from a square as three quarters of the pictures are. */
static bool find_proportion(double *proportion, const qd_survey *const *surveys, int count,
                            qd_error *err)
{
    double *all = qd_alloc(count, sizeof *all, err);
    if (!all)
        return false;
    for (int i = 0; i < count; i++)
        all[i] = (double)surveys[i]->traits.width / surveys[i]->traits.height;
    qsort(all, count, sizeof *all, ascending);
    *proportion = fmin(fmax(all[count / 4], 1), all[count - 1 - count / 4]);
    free(all);
    return true;
}

/* The shorter side can be halved about as often as the longer. */
static void set_sides(qd_shape *shape, int longer, double proportion)
{
    int step = longer >= QD_LARGEST_AUTO_SIDE ? 8 : 4;
    int shorter = step * (int)fmax(1, round(longer * fmin(proportion, 1 / proportion) / step));
    shape->width = proportion >= 1 ? longer : shorter;
    shape->height = proportion >= 1 ? shorter : longer;
}

static int count_reaching(const qd_survey *const *surveys, int count, qd_shape shape, bool exactly)
{
    int reaching = 0;
    for (int i = 0; i < count; i++) {
        int width = surveys[i]->traits.width, height = surveys[i]->traits.height;
        reaching += exactly ? width == shape.width && height == shape.height
                            : width >= shape.width && height >= shape.height;
    }
    return reaching;
}

bool qd_auto_size(qd_shape *shape, const qd_survey *const *surveys, int count, bool square,
                  qd_error *err)
{
    static const int sides[] = {LONGEST_SIDE, 128, QD_LARGEST_AUTO_SIDE, 32, 28, 16, 8, 4};
    shape->width = surveys[0]->traits.width;
    shape->height = surveys[0]->traits.height;
    if (QD_MAX(shape->width, shape->height) <= QD_LARGEST_AUTO_SIDE &&
        count_reaching(surveys, count, *shape, true) == count)
        return true;
    double proportion = 1;
    if (!square && !find_proportion(&proportion, surveys, count, err))
        return false;
    for (size_t i = 0; i < QD_COUNT(sides); i++) {
        set_sides(shape, sides[i], proportion);
        if (shape->width * shape->height <= MOST_PIXELS &&
            count_reaching(surveys, count, *shape, false) >= (count + 1) / 2)
            break;
    }
    return true;
}
