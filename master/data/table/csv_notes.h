/* The lines among a table's rows that are none: footnotes, totals, and the header again. */
#pragma once

#include "master/data/table/csv_dialect.h"

typedef struct {
    const qd_csv_dialect *layout;
    const qd_rows *rows;
    qd_totals_use totals;
    size_t first_line; /* of the totals and footnotes at the end; 0 if there are none */
} qd_csv_notes;

/* Reads the file, to find where its rows end. */
bool qd_csv_notes_find(qd_csv_notes *notes, qd_reader *reader, qd_error *err);
bool qd_csv_is_note(const qd_csv_notes *notes, const qd_csv_record *record);
