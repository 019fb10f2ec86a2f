/* Rows of numbers, from any format, scaled column by column into what a GAN can learn. */
#pragma once

#include "master/data/source/reader.h"
#include "master/data/table/dates.h"

/* How a column of numbers or dates is written. Each text may be empty. */
typedef struct {
    char format[QD_DATE_FORMAT_SIZE];
    char prefix[8], suffix[8], blank[12];
} qd_spelling;

typedef struct {
    int index; /* in the source */
    char name[sizeof((qd_column_choice *)0)->name];
    qd_column_type type;           /* auto is integer if all its values are whole, and else real */
    const char *const *categories; /* whose indexes are the values; ends with NULL */
    const char *pattern;           /* of an identifier's made-up values */
    qd_spelling spelling;
    bool is_text; /* then auto is a category or an identifier */
} qd_field;

/* Whether it goes by its number. */
bool qd_field_is_nameless(const qd_field *field);
/* A value that is too large to compute with is bad input. */
bool qd_field_check_value(const qd_field *field, double value, qd_error *err);

/* Gets one sample: a value for each field, at each step. Only a one-hot table may have NaN. */
typedef bool qd_row_sink(void *context, const double *values, qd_error *err);
/* Gives the sink the same samples at each call. */
typedef bool qd_row_pass(void *source, qd_row_sink *sink, void *context, qd_error *err);

typedef struct {
    qd_field *fields;
    int count;
    int steps; /* of a sequence; 0 for a table */
    bool header;
    bool is_long; /* then these are the fields of a one-hot table's sequences */
    int sequence_id, sequence_time;
    cJSON *identifiers; /* for the scaling: the columns that are not among the fields; or NULL */
    /* A toy set's points. Its values are kept exact, on linear scales that reach beyond them. */
    const double (*modes)[2];
    int mode_count;
} qd_rows;

/* Makes `count` fields, named 1, 2, 3... The caller frees rows->fields. */
bool qd_rows_init(qd_rows *rows, size_t count, qd_error *err);
/* The first with that name. Any other name gives -1, and is bad input. */
int qd_rows_find(const qd_rows *rows, const char *name, qd_error *err);
/* Keeps the fields that dataloader.columns asks for, in their order, with its types. */
bool qd_rows_choose(qd_rows *rows, const qd_column_choices *columns, qd_error *err);
static inline bool qd_rows_are_one_hot(const qd_rows *rows, const qd_reader *reader)
{
    return reader->one_hot && !rows->steps && reader->source.format != QD_FORMAT_TOY;
}

/* Measures the samples, and adds them to the reader. */
bool qd_rows_write(const qd_rows *rows, qd_row_pass *pass, void *source, qd_reader *reader,
                   qd_error *err);
