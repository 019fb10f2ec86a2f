#include "common/grid/regions.h"

#include "common/formats/safetensors.h"

#include <stdlib.h>
#include <string.h>

#define KIND "regions"

static qd_tensor tensor_for(uint32_t samples)
{
    return (qd_tensor){"cell", QD_I32, 1, {samples}};
}

bool qd_regions_init(qd_regions *regions, const int32_t *cell_of, uint32_t samples, int cells,
                     qd_error *err)
{
    regions->members = qd_alloc(samples, sizeof *regions->members, err);
    regions->starts = qd_alloc(cells + 1, sizeof *regions->starts, err);
    if (!regions->members || !regions->starts)
        return false;
    uint32_t next[QD_MAX_CELLS] = {0};
    for (uint32_t i = 0; i < samples; i++) {
        if (cell_of[i] < 0 || cell_of[i] >= cells)
            return qd_reject(err, "sample %u is in a region that the grid lacks", i);
        regions->starts[cell_of[i] + 1]++;
    }
    for (int cell = 0; cell < cells; cell++) {
        if (!regions->starts[cell + 1])
            return qd_reject(err, "region %d is empty", cell);
        next[cell] = regions->starts[cell];
        regions->starts[cell + 1] += regions->starts[cell];
    }
    for (uint32_t i = 0; i < samples; i++)
        regions->members[next[cell_of[i]]++] = i;
    return true;
}

bool qd_regions_encode(const int32_t *cell_of, uint32_t samples, qd_bytes *out, qd_error *err)
{
    qd_tensor_writer writer;
    qd_tensor tensor = tensor_for(samples);
    qd_writer_init(&writer, KIND);
    qd_writer_host(&writer, &tensor, cell_of);
    return qd_writer_finish(&writer, out, err);
}

bool qd_regions_decode(qd_regions *regions, const void *bytes, size_t size, uint32_t samples,
                       int cells, qd_error *err)
{
    qd_tensors file = {0};
    qd_tensor tensor = tensor_for(samples);
    const void *unaligned =
        qd_tensors_parse(&file, bytes, size, err) && qd_tensors_check_kind(&file, KIND, err)
            ? qd_tensors_need(&file, &tensor, err)
            : NULL;
    int32_t *cell_of = unaligned ? qd_alloc(samples, sizeof *cell_of, err) : NULL;
    if (cell_of)
        memcpy(cell_of, unaligned, samples * sizeof *cell_of);
    bool ok = cell_of && qd_regions_init(regions, cell_of, samples, cells, err);
    free(cell_of);
    qd_tensors_release(&file);
    return ok;
}

void qd_regions_release(qd_regions *regions)
{
    free(regions->members);
    free(regions->starts);
    *regions = (qd_regions){0};
}
