/* Where a table's cells, header and rows are, as its first records show. */
#pragma once

#include "master/data/table/csv.h"
#include "master/data/table/rows.h"

typedef struct {
    qd_csv_file file;
    int width;
    size_t first_line; /* the rows start here or later */
} qd_csv_dialect;

/* Also makes the fields, with the header's names. The caller frees rows->fields in any case. */
bool qd_csv_find_dialect(qd_csv_dialect *layout, qd_rows *rows, qd_reader *reader, qd_error *err);
