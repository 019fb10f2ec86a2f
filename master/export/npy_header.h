/* The start of an NPY file. */
#pragma once

#include <stdio.h>

/* `type` is NumPy's code, such as "<f8". `axes` is the inside of a Python tuple, such as "3,". */
void qd_npy_write_header(FILE *out, const char *type, const char *axes);
