/* A delimited text file as a stream of records. */
#pragma once

#include "kernels/error.h"

typedef struct {
    const char **cells; /* in UTF-8, without spaces at their ends */
    int count;
    size_t line; /* on which it starts */
} qd_csv_record;

/* "" past the record's end. */
static inline const char *qd_csv_field(const qd_csv_record *record, int index)
{
    return index < record->count ? record->cells[index] : "";
}

/* The record lasts only for the call. */
typedef bool qd_csv_sink(void *context, const qd_csv_record *record, qd_error *err);

typedef struct {
    const char *path, *encoding;
    int delimiter;
    bool normalise;  /* to Unicode's NFC, so that texts that look the same are */
    size_t most;     /* records to read; 0 is all */
    bool with_empty; /* also pass on the records whose cells are all empty */
} qd_csv_file;

/* Leaves out empty lines. The file may be gzipped. Heeds qd_interrupted. */
bool qd_csv_read(qd_csv_file file, qd_csv_sink *sink, void *context, qd_error *err);
