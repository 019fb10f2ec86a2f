#include "master/export/npy_header.h"

void qd_npy_write_header(FILE *out, const char *type, const char *axes)
{
    enum { PREFIX = 10, LENGTH = 128 - PREFIX };
    char header[LENGTH];
    snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }",
             type, axes);
    fprintf(out, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, LENGTH, 0, LENGTH - 1, header);
}
