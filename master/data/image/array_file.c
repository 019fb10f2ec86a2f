/* An NPY file as one picture, or a stack of them. */
#include "master/data/image/decoders.h"
#include "master/data/image/image_array.h"
#include "master/data/source/npy_file.h"

enum { MOST_LIKELY_CHANNELS = 16 };

/* Three long axes are grey slices, unless the first two make a square that the third does not. */
static bool is_stack(const qd_npy *array, bool batch)
{
    const size_t *sizes = array->sizes;
    if (batch || array->rank != 3)
        return batch || array->rank == 4;
    return QD_MIN(sizes[0], sizes[2]) > MOST_LIKELY_CHANNELS &&
           (sizes[0] != sizes[1] || sizes[1] == sizes[2]);
}

void qd_list_npy_pages(qd_mapping file, bool batch, qd_bytes *pages)
{
    qd_npy array;
    qd_error ignored;
    if (qd_npy_parse(&array, file, &ignored) && is_stack(&array, batch))
        for (uint64_t page = 1; page < array.sizes[0] && !pages->failed; page++)
            qd_bytes_append(pages, &page, sizeof page);
}

bool qd_decode_npy(qd_decoding *d)
{
    qd_npy array;
    if (!qd_npy_parse(&array, d->file, d->err))
        return false;
    int first = is_stack(&array, d->options.batch), axes = array.rank - first;
    if (axes < 2)
        return qd_reject(d->err, "it is a list of numbers, not a picture");
    if (d->page >= (first ? array.sizes[0] : 1))
        return qd_reject(d->err, "it changed while it was read");
    const size_t *sizes = array.sizes + first, *steps = array.steps + first;
    bool last = axes == 2 || qd_channels_come_last(sizes[0], sizes[1], sizes[2]);
    int y = !last, x = y + 1, channel = last ? 2 : 0;
    if (!qd_decoding_check_size(d, (double)sizes[x], (double)sizes[y], (double)sizes[channel],
                                array.type.size))
        return false;
    d->image->raster =
        (qd_raster){array.values + d->page * array.steps[0],
                    (int)sizes[x],
                    (int)sizes[y],
                    (int)sizes[channel],
                    (ptrdiff_t)steps[x],
                    (ptrdiff_t)steps[y],
                    (ptrdiff_t)steps[channel],
                    array.type,
                    d->options.array_alpha && (sizes[channel] == 2 || sizes[channel] == 4)};
    qd_decoding_describe_raster(d);
    d->image->traits.array = true;
    return true;
}
