#include "master/data/source/npy_file.h"

#include "common/base/shape.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_HEADER_BYTES = 4096 };

/* What follows "'key':" in the header; "" if the key is absent. */
static const char *entry(const char *header, const char *key)
{
    const char *found = strstr(header, key), *colon = found ? strchr(found, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static bool parse_type(qd_npy *array, const char *text, qd_error *err)
{
    if (strlen(text) >= 5 && text[4] == text[0] && strchr("biuf", text[2]) &&
        strchr(text[2] == 'f' ? "248" : "1248", text[3])) {
        array->boolean = text[2] == 'b';
        array->type =
            (qd_number_type){array->boolean ? 'u' : text[2], text[3] - '0', text[1] == '>'};
        return true;
    }
    return qd_reject(err,
                     "it holds %s, not plain numbers; save array.astype(\"float32\"), or a table "
                     "as CSV",
                     *text == '[' ? "records" : "objects, texts or complex values");
}

static bool parse_sizes(qd_npy *array, const char *text, qd_error *err)
{
    if (*text != '(')
        return qd_reject(err, "its header is damaged");
    double sample = 1;
    for (char *end = NULL; *(text += strspn(text, "(, L")) != ')'; text = end) {
        if (array->rank == QD_NPY_MAX_RANK)
            return qd_reject(err, "it has over %d axes", QD_NPY_MAX_RANK);
        size_t size = array->sizes[array->rank] = strtoul(text, &end, 10);
        if (end == text)
            return qd_reject(err, "its header is damaged");
        sample *= array->rank++ ? (double)size : 1;
    }
    for (int axis = array->rank; axis < QD_NPY_MAX_RANK; axis++)
        array->sizes[axis] = 1;
    if (!array->rank || !array->sizes[0] || !sample)
        return qd_reject(err, "it holds no samples");
    return sample <= QD_MAX_SAMPLE_SIZE ||
           qd_reject(err, "a sample has %.0f values, and the limit is %d", sample,
                     QD_MAX_SAMPLE_SIZE);
}

bool qd_npy_parse(qd_npy *array, qd_mapping file, qd_error *err)
{
    *array = (qd_npy){0};
    if (file.size >= 6 && memcmp(file.data, QD_NPY_START, 6) != 0)
        return qd_reject(err, "it is compressed; unpack it first");
    uint32_t length = 0;
    size_t start = file.size > 6 && file.data[6] == 1 ? 10 : 12;
    if (file.size >= start)
        memcpy(&length, file.data + 8, start - 8);
    if (file.size < start + length)
        return qd_reject(err, "truncated within the header");
    char header[MAX_HEADER_BYTES] = "";
    memcpy(header, file.data + start, QD_MIN(length, sizeof header - 1));
    if (!parse_type(array, entry(header, "descr"), err) ||
        !parse_sizes(array, entry(header, "shape"), err))
        return false;
    size_t held = (file.size - start - length) / array->type.size / qd_npy_sample_size(array),
           step = array->type.size;
    if (held < array->sizes[0])
        return qd_reject(err, "truncated: its header claims %zu samples, but it holds %zu",
                         array->sizes[0], held);
    bool fortran_order = *entry(header, "fortran_order") == 'T';
    for (int i = 0; i < QD_NPY_MAX_RANK; i++) {
        int axis = fortran_order ? i : QD_NPY_MAX_RANK - 1 - i;
        array->steps[axis] = step;
        step *= array->sizes[axis];
    }
    array->values = (const uint8_t *)file.data + start + length;
    return true;
}

double qd_npy_value(const qd_npy *array, size_t sample, size_t at)
{
    const uint8_t *bytes = array->values + sample * array->steps[0];
    for (int axis = array->rank - 1; axis > 0; at /= array->sizes[axis--])
        bytes += at % array->sizes[axis] * array->steps[axis];
    return qd_number_read(array->type, bytes);
}
