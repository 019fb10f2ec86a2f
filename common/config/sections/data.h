/* The keys under dataloader. */
#pragma once

#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/formats/scaling.h"

typedef enum {
    QD_DATASET_MNIST,
    QD_DATASET_FASHION_MNIST,
    QD_DATASET_CIFAR,
    QD_DATASET_CELEBA,
    QD_DATASET_NETWORK_TRAFFIC,
    QD_DATASET_MOOC_FILE,
    QD_DATASET_CIRCULAR,
    QD_DATASET_GRID,
    QD_DATASET_GAUSSIAN,
    QD_DATASET_MOOC,
} qd_dataset_name;

typedef enum { QD_ARRAY_AUTO, QD_ARRAY_IMAGES, QD_ARRAY_SEQUENCES } qd_array_kind;
typedef enum { QD_LABELS_AUTO, QD_LABELS_NONE } qd_label_use;
typedef enum { QD_FORMATS_ALL, QD_FORMATS_BASIC } qd_picture_formats;
typedef enum { QD_ALPHA_AUTO, QD_ALPHA_KEEP, QD_ALPHA_WHITE } qd_alpha_use;
typedef enum { QD_PRECISION_AUTO, QD_PRECISION_BYTES } qd_picture_precision;
typedef enum { QD_HOLD_OUT_AUTO, QD_HOLD_OUT_NONE } qd_hold_out;
typedef enum { QD_HEADER_AUTO, QD_HEADER_PRESENT, QD_HEADER_ABSENT } qd_header_use;
typedef enum {
    QD_SCALE_AUTO,
    QD_SCALE_QUANTILE,
    QD_SCALE_LINEAR,
    QD_SCALE_ONE_HOT
} qd_scale_method;
typedef enum { QD_DAY_ORDER_UNKNOWN, QD_DAY_FIRST, QD_MONTH_FIRST } qd_day_order;
typedef enum { QD_TOTALS_AUTO, QD_TOTALS_DROP, QD_TOTALS_KEEP } qd_totals_use;

enum { QD_COLUMN_NAME_SIZE = 256, QD_CHANNELS_STORED = -1, QD_RANGE_AUTO = INT_MIN };

enum { QD_SHORTEST_IMAGE_SIDE = 2, QD_LONGEST_IMAGE_SIDE = 1024 };

typedef struct {
    int width, height; /* 0 leaves them to the pictures */
    bool square;       /* and then disregards their proportions */
} qd_image_size;

typedef struct {
    char name[QD_COLUMN_NAME_SIZE];
    qd_column_type type;
} qd_column_choice;

typedef struct {
    qd_column_choice *choices;
    int count;
    bool exclusive; /* the columns that are not named are left out */
} qd_column_choices;

/* Lookups or orders, as the user declares them. */
typedef struct {
    char (*pairs)[2][QD_COLUMN_NAME_SIZE];
    int count;
    bool exclusive; /* no others are looked for */
} qd_column_pairs;

typedef struct {
    qd_dataset_name dataset_name;
    qd_path path, file_name, test_path;
    qd_digest sha256;
    qd_array_kind kind;

    qd_picture_formats formats;
    qd_image_size image_size;
    int channels; /* 0 is auto */
    qd_alpha_use alpha;
    qd_picture_precision precision;
    double range[2];
    qd_hold_out hold_out;
    qd_label_use labels;
    bool flip;

    qd_column_choices columns;
    qd_column_pairs lookups, orders;
    char target[QD_COLUMN_NAME_SIZE];
    char sequence_id[QD_COLUMN_NAME_SIZE], sequence_time[QD_COLUMN_NAME_SIZE];
    qd_day_order dates;
    qd_totals_use totals;
    /* No key sets this. It is the file or a folder of the generators that are resumed or scored. A
     * table is then read as they were trained on it. */
    qd_path generators;
    qd_scale_method scaling;
    qd_header_use header;
    int delimiter, decimal; /* characters; 0 is auto */
    char encoding[32];

    bool use_batch, shuffle;
    int batch_size, n_batches;
    double sampling_ratio;
} qd_dataloader_settings;
