/* Where a table's cells, header and rows are, as its first records show. */
#pragma once

#include "master/data/table/csv.h"
#include "master/data/table/rows.h"

typedef struct {
    qd_csv_file file;
    int width;
    size_t first_line; /* the rows start here or later */
} qd_table_layout;

/* Also makes the fields, with the header's names. The caller frees rows->fields in any case. */
bool qd_table_find_layout(qd_table_layout *layout, qd_rows *rows, qd_intake *intake, qd_error *err);
