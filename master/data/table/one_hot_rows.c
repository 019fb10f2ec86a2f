#include "master/data/table/one_hot_rows.h"

#include "common/base/interrupt.h"
#include "common/base/json.h"
#include "common/base/rng_keys.h"
#include "common/formats/one_hot.h"
#include "master/data/table/column_types.h"
#include "master/data/table/levels.h"
#include "master/data/table/rules.h"

#include <stdlib.h>
#include <string.h>

double qd_difference_of(const qd_column *column, double value, double low)
{
    return qd_column_round(column, value - qd_column_round_up(column, low));
}

void qd_learnt_values(const qd_scaling *scaling, const double *row, double *learnt)
{
    memcpy(learnt, row, scaling->column_count * sizeof *row);
    for (const qd_column_order *o = scaling->orders; o < scaling->orders + scaling->order_count;
         o++)
        if (o->difference)
            learnt[o->high] =
                qd_difference_of(&scaling->columns[o->high], row[o->high], row[o->low]);
}

int qd_level_of(const qd_column *column, double value)
{
    const double *levels = column->levels;
    int nearest = 0;
    for (int i = 0; i < column->level_count; i++) {
        if (!qd_compare_values(&levels[i], &value))
            return i;
        if (!column->categories &&
            (isnan(levels[nearest]) || fabs(levels[i] - value) < fabs(levels[nearest] - value)))
            nearest = i;
    }
    return column->knot_count && !isnan(value) ? column->level_count : nearest;
}

/* The share of the column's other values that are below this one, or with `equal` not above it. */
static double rank_of(const qd_column *column, double value, bool equal)
{
    const double *knots = column->knots, *ranks = column->ranks;
    int low = 0, high = column->knot_count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (knots[middle] < value || (equal && knots[middle] == value))
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || low == column->knot_count)
        return low ? 1 : 0;
    double part = (value - knots[low - 1]) / (knots[low] - knots[low - 1]);
    return ranks[low - 1] + part * (ranks[low] - ranks[low - 1]);
}

/* A value is spread over all the ranks that decode to it, so that ranks are uniform, and a
 * discriminator cannot tell real rows by their ties. */
static void encode_value(const qd_column *column, double value, double draw, float *sample)
{
    int level = qd_level_of(column, value);
    if (column->block)
        sample[column->first + level] = 1;
    if (!column->knot_count || level < column->level_count || isnan(value))
        return;
    double low = rank_of(column, value - column->step / 2, false);
    double high = rank_of(column, value + column->step / 2, true);
    double rank = low + (0.005 + 0.99 * draw) * (high - low);
    sample[qd_column_rank_place(column)] = (float)((rank - 0.5) * QD_RANK_SCALE);
}

void qd_one_hot_encode(const qd_scaling *scaling, const double *learnt, qd_key key, float *sample)
{
    memset(sample, 0, qd_one_hot_width(scaling) * sizeof *sample);
    for (int i = 0; i < scaling->column_count; i++)
        encode_value(&scaling->columns[i], learnt[i], qd_draw_unit(key, i), sample);
}

static bool encode_rows(const qd_table *table, const qd_scaling *scaling, qd_dataset_writer *writer,
                        qd_error *err)
{
    float *sample = qd_alloc(qd_one_hot_width(scaling), sizeof *sample, err);
    double *learnt = qd_alloc(table->columns, sizeof *learnt, err);
    bool ok = sample && learnt &&
              qd_dataset_add_rows(writer, table->values, table->rows, table->columns, err);
    for (size_t row = 0; ok && row < table->rows; row++) {
        qd_learnt_values(scaling, table->values + row * table->columns, learnt);
        qd_one_hot_encode(scaling, learnt, qd_key_derive((qd_key){0}, 0, (uint32_t)row, 0), sample);
        ok = qd_dataset_add(writer, sample, QD_NO_LABEL, err);
    }
    free(sample);
    free(learnt);
    return ok;
}

static void copy_column(const qd_table *table, int column, double *values)
{
    for (size_t row = 0; row < table->rows; row++)
        values[row] = qd_table_at(table, row, column);
}

static void round_column(const qd_table *table, int column, int decimals)
{
    for (size_t row = 0; row < table->rows; row++) {
        double *value = &table->values[row * table->columns + column];
        *value = isnan(*value) ? NAN : qd_column_round(&(qd_column){.decimals = decimals}, *value);
    }
}

static bool describe_columns(const qd_table *table, cJSON *list, qd_error *err)
{
    double *values = qd_alloc(table->rows, sizeof *values, err);
    bool ok = values;
    for (int i = 0; ok && i < table->columns; i++) {
        copy_column(table, i, values);
        qd_precision precision = qd_precision_of(&table->fields[i], values, table->rows);
        round_column(table, i, precision.decimals);
        copy_column(table, i, values);
        cJSON *column =
            qd_levels_describe(&table->fields[i], precision, values, table->rows, table->columns);
        ok = (cJSON_AddItemToArray(list, column) || qd_fail(err, "out of memory")) &&
             qd_interrupt_check(err);
    }
    free(values);
    return ok;
}

static bool read_back(qd_scaling *scaling, qd_bytes *text, const cJSON *json, qd_error *err)
{
    qd_scaling_release(scaling);
    qd_bytes_release(text);
    qd_json_emit(cJSON_Duplicate(json, true), text);
    return qd_bytes_check(text, err) && qd_scaling_parse(scaling, text->data, (qd_shape){0}, err);
}

static bool fit(qd_scaling *scaling, qd_bytes *text, const qd_table *table, const qd_rows *rows,
                qd_reader *reader, qd_error *err)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "kind", qd_data_kind_names[QD_DATA_TABLE]);
    cJSON_AddBoolToObject(json, "header", rows->header);
    cJSON_AddTrueToObject(json, "one_hot");
    if (table->steps)
        cJSON_AddNumberToObject(json, "steps", table->steps);
    bool ok = describe_columns(table, cJSON_AddArrayToObject(json, "columns"), err);
    if (rows->identifiers)
        cJSON_AddItemToObject(json, "identifiers", cJSON_Duplicate(rows->identifiers, true));
    const qd_rule_search search = {table, scaling, json, reader};
    ok = ok && read_back(scaling, text, json, err) && qd_find_lookups(&search, err) &&
         read_back(scaling, text, json, err) && qd_find_orders(&search, err) &&
         read_back(scaling, text, json, err) && qd_find_impossible_pairs(&search, err) &&
         read_back(scaling, text, json, err);
    cJSON_Delete(json);
    return ok;
}

static size_t count_misfits(const qd_table *table, const qd_column *column, int index)
{
    bool has_blanks = !column->level_count || isnan(column->levels[0]);
    size_t count = 0;
    for (size_t row = 0; row < table->rows; row++) {
        double value = qd_table_at(table, row, index);
        count += isnan(value) ? !has_blanks : value < column->min || value > column->max;
    }
    return count;
}

/* Networks keep the scaling that they were trained with, since it gives their outputs' meanings. */
static bool adopt(qd_scaling *scaling, qd_bytes *text, const qd_table *table, qd_reader *reader,
                  qd_error *err)
{
    qd_bytes_printf(text, "%s", reader->trained_text.data);
    if (!qd_bytes_check(text, err) || !qd_scaling_parse(scaling, text->data, (qd_shape){0}, err))
        return false;
    if (scaling->column_count != table->columns || scaling->steps != table->steps)
        return qd_reject(err, "it has %d columns, and the networks were trained on %d%s",
                         table->columns, scaling->column_count,
                         scaling->steps ? "; set dataloader.sequence_id and sequence_time as then"
                                        : "");
    for (int i = 0; i < table->columns; i++) {
        const qd_column *column = &scaling->columns[i];
        round_column(table, i, column->decimals);
        size_t misfits = count_misfits(table, column, i);
        /* A number's most extreme values are beyond its own range. */
        if (misfits > (column->categories ? 0 : 2 + table->rows / 50))
            qd_note(reader, QD_LOG_WARNING,
                    "column \"%s\": %zu row%s %s that the networks were not trained on and cannot "
                    "generate",
                    column->name, misfits, misfits == 1 ? " has" : "s have",
                    column->categories ? "a category" : "a blank or a number beyond the range");
    }
    return true;
}

static bool has_values(const qd_table *table)
{
    for (size_t i = 0; i < table->rows * table->columns; i++)
        if (!isnan(table->values[i]))
            return true;
    return false;
}

/* Codes that single rows have may not be generated, and too many do to stand for the nearest. */
static void warn_of_invented_codes(const qd_scaling *scaling, qd_reader *reader)
{
    for (const qd_column *c = scaling->columns; c < scaling->columns + scaling->column_count; c++)
        if (c->knot_count && c->type == QD_COLUMN_INTEGER && qd_names_codes(c->name))
            qd_note(
                reader, QD_LOG_WARNING,
                "column \"%s\" looks like codes, but few of them repeat, so samples get numbers "
                "between the real ones. Set dataloader.columns to {\"%s\": category} to keep to "
                "its real values, or to `identifier` for made-up ones",
                c->name, c->name);
}

static void report_columns(const qd_scaling *scaling, qd_reader *reader)
{
    int counts[QD_COLUMN_DATE + 1] = {0}, width = qd_scaling_line_width(scaling);
    for (int i = 0; i < width; i++)
        counts[scaling->columns[scaling->column_count - 1 - i].type]++;
    qd_note(reader, QD_LOG_INFO, "columns: %d real, %d integer, %d category, %d date",
            counts[QD_COLUMN_REAL], counts[QD_COLUMN_INTEGER], counts[QD_COLUMN_CATEGORY],
            counts[QD_COLUMN_DATE]);
    warn_of_invented_codes(scaling, reader);
    if (scaling->steps)
        qd_note(reader, QD_LOG_INFO, "a sample is a sequence of up to %d rows", scaling->steps);
}

bool qd_one_hot_rows_write(const qd_rows *rows, qd_row_pass *pass, void *source, qd_reader *reader,
                           qd_error *err)
{
    qd_table table = {0};
    qd_scaling scaling = {0};
    qd_bytes text = {0};
    int steps = 0;
    qd_error absent;
    qd_json_integer(reader->trained, "steps", 1, QD_MAX_COLUMNS, &steps, &absent);
    bool ok = qd_table_collect(&table, rows, pass, source, err) &&
              (!rows->is_long || qd_table_gather_sequences(&table, rows->sequence_id,
                                                           rows->sequence_time, steps, err)) &&
              (reader->trained ? adopt(&scaling, &text, &table, reader, err)
                               : fit(&scaling, &text, &table, rows, reader, err));
    ok = ok && (has_values(&table) ||
                qd_reject(err, "there are no usable samples: all have missing values"));
    qd_shape shape = {ok ? qd_one_hot_width(&scaling) : 0, 1, 1};
    ok = ok &&
         (shape.channels <= QD_MAX_SAMPLE_SIZE / 4 ||
          qd_reject(err, "its columns have %d levels, and the limit is %d", shape.channels,
                    QD_MAX_SAMPLE_SIZE / 4)) &&
         qd_dataset_begin(&reader->writer, shape, text.data, err) &&
         encode_rows(&table, &scaling, &reader->writer, err);
    if (ok && !reader->trained)
        report_columns(&scaling, reader);
    qd_bytes_release(&text);
    qd_scaling_release(&scaling);
    qd_table_release(&table);
    return ok;
}
