/* How the networks' values map back to the data's own. It travels as JSON, in the data's blob and
 * in every saved network; docs/files.md gives the layout. */
#pragma once

#include "common/base/shape.h"
#include "common/formats/identifier.h"
#include "kernels/error.h"

#include <cjson/cJSON.h>

#define QD_SCALING_OF_BYTES "{\"kind\":\"bytes\",\"scale\":127.5,\"offset\":127.5}"

/* A column's knots stand at even steps over the networks' values from -QD_REACH to QD_REACH, which
 * a tanh attains without saturating. */
#define QD_REACH 0.9

enum { QD_MAX_COLUMNS = 65536, QD_MAX_DECIMALS = 9 };

typedef enum {
    QD_COLUMN_REAL,
    QD_COLUMN_INTEGER,
    QD_COLUMN_CATEGORY,
    QD_COLUMN_DATE,
    QD_COLUMN_AUTO,
    QD_COLUMN_IGNORE,
    QD_COLUMN_IDENTIFIER,
    QD_COLUMN_TEXT, /* only in a config: auto, but no number or date */
} qd_column_type;

typedef enum {
    QD_DATA_BYTES,     /* images, or rows of bytes: the value x stands for 127.5 x + 127.5 */
    QD_DATA_TABLE,     /* a value for each column */
    QD_DATA_SEQUENCES, /* a value for each column at each step */
    QD_DATA_PICTURES,  /* all other images: each channel has a range of its own */
} qd_data_kind;

/* The type of a picture's values, by NumPy's names. */
typedef enum {
    QD_PIXEL_UINT8,
    QD_PIXEL_INT8,
    QD_PIXEL_UINT16,
    QD_PIXEL_INT16,
    QD_PIXEL_UINT32,
    QD_PIXEL_INT32,
    QD_PIXEL_FLOAT32,
} qd_pixel_type;

typedef struct {
    int size; /* in bytes */
    double min, max;
} qd_pixel_limits;

typedef struct {
    const char *name;
    qd_column_type type; /* real, integer, category or date */
    int decimals;        /* that values are rounded to; -1 if they are not */
    double min, max;     /* for a category, 0 and the last index */
    int knot_count;
    double *knots; /* never falling */
    const char **categories;

    /* The rest is of one-hot tables alone. There a blank number or date is NaN. */
    const char *format;                  /* of a date */
    const char *prefix, *suffix, *blank; /* how its numbers are spelt; never NULL */
    double step;   /* values between knots are its multiples, unless it is 0 */
    double *ranks; /* of the knots: the share of the other values below each */
    int level_count;
    double *levels; /* the values that have a place of their own */
    double *shares; /* of each level, and then of all other values if there are knots */
    /* Its part of a sample: a one-hot block, unless that would have one place; then any rank. */
    int first, block;
    /* A column that is looked up has no part. It has the value of the last of `keys` that is not
     * above column `key`'s, where a blank is below all else. */
    int key, key_count;
    double *keys, *values;
} qd_column;

/* Column `high` is at least `margin` above column `low`, unless either is blank, or the
 * margin is NaN. */
typedef struct {
    int low, high;
    double margin;
    bool difference; /* what is learnt of `high` is how far it is above `low` */
} qd_column_order;

typedef struct {
    qd_data_kind kind;
    bool header; /* whether the names are the user's */
    int column_count;
    qd_column *columns; /* all but the identifiers */
    int identifier_count;
    qd_identifier *identifiers; /* a table's other columns, by rising place */
    int mode_count;             /* of a toy set of points; else 0 */
    double (*modes)[2];         /* in the data's units */
    cJSON *json;                /* owns the texts */

    /* Of pictures, where the networks' -1 to 1 is a channel's low to high. Bytes are uint8 without
     * alpha, and have no ranges. */
    qd_pixel_type dtype;
    double *low, *high;
    bool
        alpha; /* the last of 2 or 4 channels is opacity, and the others are not multiplied by it */

    bool one_hot; /* a table whose columns are levels and ranks; only that has the rest */
    int order_count, never_count;
    qd_column_order *orders;
    int (*never)[2]; /* places in a sample whose levels no real row has together */
    /* Of a long table, or 0: a row is a whole sequence. Its first column is its length, and then
     * come the columns of each step. */
    int steps;
} qd_scaling;

/* By qd_data_kind, and by qd_column_type as far as a qd_column has them. */
extern const char *const qd_data_kind_names[], *const qd_column_type_names[];
/* By qd_pixel_type. */
extern const char *const qd_pixel_type_names[];
extern const qd_pixel_limits qd_pixel_types[];

/* Whether samples are images or rows of bytes, and so have no columns. */
static inline bool qd_data_kind_has_pixels(qd_data_kind kind)
{
    return kind == QD_DATA_BYTES || kind == QD_DATA_PICTURES;
}

/* From qd_model.scaling or qd_dataset.scaling. One that does not fit the samples' shape is bad
 * input. Release the scaling whether or not these succeed. */
bool qd_scaling_read(qd_scaling *scaling, const cJSON *json, qd_shape shape, qd_error *err);
bool qd_scaling_parse(qd_scaling *scaling, const char *text, qd_shape shape, qd_error *err);
void qd_scaling_release(qd_scaling *scaling);

/* In a long table, that of the first step. An unknown name gives -1, and is bad input. */
int qd_scaling_find_column(const qd_scaling *scaling, const char *name, qd_error *err);
/* The length of its name in the user's table; a long table's columns end in @STEP. */
int qd_column_name_length(const qd_scaling *scaling, const qd_column *column);

/* NULL if the place holds the next of the learnt columns. */
const qd_identifier *qd_scaling_identifier_at(const qd_scaling *scaling, int place);
/* The format of a network's file with this scaling. A reader of format 1 would misread one-hot
 * rows and pictures, and pass over identifiers. */
int qd_scaling_format(const char *text);
/* Accepts NULL. */
bool qd_scaling_is_one_hot(const char *text);

/* The columns in a line of the user's table, without the identifiers. */
static inline int qd_scaling_line_width(const qd_scaling *scaling)
{
    return scaling->steps ? (scaling->column_count - 1) / scaling->steps : scaling->column_count;
}

/* The values in a sample. Where there are columns, value i is in column i mod column_count. */
static inline int qd_scaling_value_count(const qd_scaling *scaling, qd_shape shape)
{
    return scaling->one_hot ? scaling->column_count : qd_shape_size(shape);
}

/* Fills them in the data's own units, with a category as its index. Pixels are clipped to their
 * channel's range, where NaN gives the least, and are values that the dtype holds. */
void qd_scaling_decode(const qd_scaling *scaling, qd_shape shape, const float *sample,
                       double *values);

/* The same for one value of bytes or pictures. */
double qd_pixel_decode(const qd_scaling *scaling, int channel, float value);
/* The same for one value, where a column has one: not in a one-hot table. It is always within the
 * column's range: NaN gives the least. */
double qd_column_decode(const qd_column *column, float value);
/* To the column's decimals. NaN stays. */
double qd_column_round(const qd_column *column, double value);
