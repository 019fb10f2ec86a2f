/* Turning pictures from files, pages and arrays into a data set. */
#pragma once

#include "master/data/image/survey.h"
#include "master/data/source/reader.h"

typedef struct {
    int file; /* in the reader's source */
    int label;
    uint64_t page;
    qd_survey survey;
    char *problem; /* why it is left out; else NULL */
} qd_picture;

/* Starts zeroed but for the first two. */
typedef struct {
    qd_reader *reader;
    /* The files are arrays of pictures. They keep their size, and a fault in one stops the reading.
     */
    bool arrays;
    qd_bytes pictures;
    int count;
} qd_picture_set;

/* Adds each page of one of the source's files. */
bool qd_picture_set_add(qd_picture_set *set, int file, int label, qd_error *err);
/* Decodes and converts them all in parallel, adds them to the reader, and notes what was done. */
bool qd_picture_set_write(qd_picture_set *set, qd_error *err);
void qd_picture_set_release(qd_picture_set *set);

static inline qd_picture *qd_picture_at(const qd_picture_set *set, int index)
{
    return (qd_picture *)set->pictures.data + index;
}
