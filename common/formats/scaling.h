/* How the networks' values map back to the data's own. It travels as JSON, in the data's blob and
 * in every saved network; docs/data.md gives the layout. */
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
    QD_COLUMN_AUTO,
    QD_COLUMN_IGNORE,
    QD_COLUMN_IDENTIFIER,
} qd_column_type;

typedef enum {
    QD_DATA_BYTES,     /* images, or rows of bytes: the value x stands for 127.5 x + 127.5 */
    QD_DATA_TABLE,     /* a value for each column */
    QD_DATA_SEQUENCES, /* a value for each column at each step */
} qd_data_kind;

typedef struct {
    const char *name;
    qd_column_type type; /* real, integer or category */
    int decimals;        /* that values are rounded to; -1 if they are not */
    double min, max;     /* for a category, 0 and the last index */
    int knot_count;
    double *knots; /* never falling */
    const char **categories;
} qd_column;

typedef struct {
    qd_data_kind kind;
    bool header; /* whether the names are the user's */
    int column_count;
    qd_column *columns; /* those that are learnt */
    int identifier_count;
    qd_identifier *identifiers; /* a table's other columns, by rising place */
    int mode_count;             /* of a toy set of points; else 0 */
    double (*modes)[2];         /* in the data's units */
    cJSON *json;                /* owns the texts */
} qd_scaling;

/* By qd_data_kind, and by qd_column_type as far as a qd_column has them. */
extern const char *const qd_data_kind_names[], *const qd_column_type_names[];

/* From qd_model.scaling or qd_dataset.scaling. One that does not fit the samples' shape is bad
 * input. Release the scaling whether or not these succeed. */
bool qd_scaling_read(qd_scaling *scaling, const cJSON *json, qd_shape shape, qd_error *err);
bool qd_scaling_parse(qd_scaling *scaling, const char *text, qd_shape shape, qd_error *err);
void qd_scaling_release(qd_scaling *scaling);

/* NULL if the place holds the next of the learnt columns. */
const qd_identifier *qd_scaling_identifier_at(const qd_scaling *scaling, int place);
/* The format of a network's file with this scaling. A reader of format 1 would pass over the
 * identifiers, and so write a table's later columns in the wrong places. */
int qd_scaling_format(const char *text);

/* The data's value, or a category's index, that a network's value stands for. It is always within
 * the column's range: NaN gives the least. Value i of a sample is in column i mod column_count. */
double qd_column_decode(const qd_column *column, float value);
