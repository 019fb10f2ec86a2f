/* Reading a layout of qd_layout_code, on the host or a GPU. */
#pragma once

#include "kernels/backend.h"

QD_SHARED qd_layout_code qd_layout_nearest(float value)
{
    return value < 0.5F   ? QD_FIRST_LEVEL
           : value < 1.5F ? QD_NEXT_LEVEL
           : value < 2.5F ? QD_GATED_VALUE
                          : QD_FREE_VALUE;
}

/* The places that one column takes: a block's levels, then maybe a gated value; or a free value,
 * which has no levels. */
typedef struct {
    int levels, size;
    bool gated;
} qd_layout_column;

QD_SHARED bool qd_layout_starts_column(const float *layout, int place)
{
    qd_layout_code own = qd_layout_nearest(layout[place]);
    return own == QD_FIRST_LEVEL || own == QD_FREE_VALUE || place == 0 ||
           qd_layout_nearest(layout[place - 1]) > QD_NEXT_LEVEL;
}

/* The column that starts at `first`. */
QD_SHARED qd_layout_column qd_layout_column_at(const float *layout, int first, int width)
{
    qd_layout_column column = {0, 1, false};
    if (qd_layout_nearest(layout[first]) > QD_NEXT_LEVEL)
        return column;
    int end = first + 1;
    while (end < width && qd_layout_nearest(layout[end]) == QD_NEXT_LEVEL)
        end++;
    column.levels = end - first;
    column.gated = end < width && qd_layout_nearest(layout[end]) == QD_GATED_VALUE;
    column.size = column.levels + column.gated;
    return column;
}
