/* Reading a table as networks were trained on it, by reader->trained. */
#pragma once

#include "master/data/table/categories.h"
#include "master/data/table/rows.h"

/* The entry with this name in the list "columns" or "identifiers", or NULL. */
const cJSON *qd_trained_entry(const qd_reader *reader, const char *list, const char *name);

/* For a one-hot scaling: keeps the fields that it names, in its order and with its types. One that
 * the table lacks is bad input. */
bool qd_trained_fields(qd_rows *rows, const qd_reader *reader, qd_error *err);

/* A one-hot column's categories become the trained ones. Any other column gains those that it
 * lacks, so that all samples can be scored. They are ranked before, and after. */
bool qd_trained_categories(qd_categories *categories, const qd_reader *reader, const char *name,
                           qd_error *err);
