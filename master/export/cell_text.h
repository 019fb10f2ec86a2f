/* A table's values as its file spelt them, and back. */
#pragma once

#include "common/formats/scaling.h"

typedef struct {
    char text[160];
} qd_cell_buffer;

/* The text is the column's own, or lies in the buffer. */
const char *qd_cell_text(const qd_column *column, double value, qd_cell_buffer *buffer);

/* A text that is no value of the column is bad input. */
bool qd_cell_value(const qd_column *column, const char *text, double *value, qd_error *err);
