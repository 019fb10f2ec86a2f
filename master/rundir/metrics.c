#include "master/rundir/metrics.h"

#include "common/base/log.h"
#include "master/rundir/derived.h"
#include "master/rundir/metrics_read.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool cannot_write(const qd_path *path, qd_error *err)
{
    return qd_fail(err, "cannot write %s: %s", path->text, strerror(errno));
}

bool qd_metrics_init(qd_metrics *metrics, const char *folder, qd_grid grid, qd_error *err)
{
    *metrics = (qd_metrics){.grid = grid};
    return qd_path_format(&metrics->path, err, "%s/logs/metrics.journal", folder) &&
           qd_path_format(&metrics->table, err, "%s/metrics.csv", folder);
}

void qd_metrics_release(qd_metrics *metrics)
{
    if (metrics->journal)
        fclose(metrics->journal);
    metrics->journal = NULL;
    qd_bytes_release(&metrics->waiting);
}

static void write_header(qd_bytes *text)
{
    qd_bytes_printf(text, "iteration,cell");
    for (int i = 0; i < QD_FIGURE_COUNT; i++)
        qd_bytes_printf(text, ",%s", qd_figure_names[i]);
    qd_bytes_printf(text, ",format\n");
}

static bool is_parent(int figure)
{
    return figure == QD_PARENT || figure == QD_PARENT + 1;
}

static void write_row(qd_bytes *text, qd_grid grid, const qd_cell_metrics *record)
{
    qd_bytes_printf(text, "%d,%s", record->iteration,
                    qd_grid_label(grid, "cell", record->cell).text);
    for (int i = 0; i < QD_FIGURE_COUNT; i++) {
        double value = record->figures[i];
        if (isnan(value))
            qd_bytes_printf(text, ",");
        else if (is_parent(i))
            qd_bytes_printf(text, ",%s", qd_grid_label(grid, "cell", (int)value).text);
        else
            qd_bytes_printf(text, ",%.7g", value);
    }
    qd_bytes_printf(text, ",%d\n", QD_METRICS_FORMAT);
}

/* An editor may cut a file short at any time, so none is mapped. */
static FILE *open_to_read(const qd_path *path)
{
    return qd_is_file(path->text) ? fopen(path->text, "re") : NULL;
}

/* BEHIND: it is absent, or holds only the journal's start. */
typedef enum { CURRENT, BEHIND, EDITED } table_state;

static table_state compare(FILE *table, FILE *journal)
{
    for (int byte; table && (byte = getc_unlocked(table)) != EOF;)
        if (!journal || byte != getc_unlocked(journal))
            return EDITED;
    return table && journal && getc_unlocked(journal) == EOF ? CURRENT : BEHIND;
}

static bool keep_edits(const qd_metrics *metrics, FILE *journal, table_state *state, qd_error *err)
{
    FILE *table = open_to_read(&metrics->table);
    *state = compare(table, journal);
    if (table)
        fclose(table);
    if (*state != EDITED)
        return true;
    qd_path kept;
    if (!qd_derived_set_aside(metrics->table.text, &kept, err))
        return false;
    qd_warn("metrics.csv was edited, and is written again; the edited file is now %s", kept.text);
    return true;
}

static bool copy_journal(qd_metrics *metrics, qd_error *err)
{
    qd_atomic_file draft;
    char block[1 << 15];
    if (!qd_atomic_file_open(&draft, metrics->table.text, err))
        return false;
    rewind(metrics->journal);
    for (size_t got; (got = fread(block, 1, sizeof block, metrics->journal));)
        fwrite(block, 1, got, draft.stream);
    if (ferror(metrics->journal) || fflush(draft.stream) != 0 ||
        fstat(fileno(draft.stream), &metrics->left) != 0) {
        cannot_write(&metrics->table, err);
        qd_atomic_file_discard(&draft);
        return false;
    }
    return qd_atomic_file_commit(&draft, err);
}

static bool restore(qd_metrics *metrics, qd_error *err)
{
    table_state state = BEHIND;
    rewind(metrics->journal);
    return keep_edits(metrics, metrics->journal, &state, err) &&
           (state == CURRENT || copy_journal(metrics, err));
}

bool qd_metrics_restore(const char *folder, qd_error *err)
{
    qd_metrics metrics;
    if (!qd_metrics_init(&metrics, folder, (qd_grid){0}, err))
        return false;
    metrics.journal = open_to_read(&metrics.path);
    bool ok = !metrics.journal || (restore(&metrics, err) && qd_path_sync(metrics.table.text, err));
    qd_metrics_release(&metrics);
    return ok;
}

/* The length of the header and of every row up to that iteration, or 0 if the file does not begin
 * with just those. */
static off_t sound_length(const qd_path *path, int cells, int iteration)
{
    FILE *file = open_to_read(path);
    if (!file)
        return 0;
    qd_bytes header = {0};
    char *line = NULL;
    size_t room = 0;
    write_header(&header);
    bool sound = getline(&line, &room, file) > 0 && strcmp(line, qd_bytes_text(&header)) == 0;
    for (int64_t row = 0; sound && row < (int64_t)iteration * cells; row++)
        sound = getline(&line, &room, file) > 0 && strtol(line, NULL, 10) == row / cells + 1 &&
                strchr(line, '\n');
    off_t length = sound ? ftello(file) : 0;
    qd_bytes_release(&header);
    free(line);
    fclose(file);
    return length;
}

typedef struct {
    int cells, iterations;
    qd_cell_metrics *records; /* [iteration][cell]; iteration is 0 in those that no file has */
} salvage;

static bool take_row(void *context, const qd_metrics_row *row, qd_error *err)
{
    (void)err;
    const salvage *s = context;
    if (row->iteration > s->iterations)
        return true;
    qd_cell_metrics *record = &s->records[(size_t)(row->iteration - 1) * s->cells + row->cell];
    *record = (qd_cell_metrics){row->iteration, row->cell};
    for (int figure = 0; figure < QD_FIGURE_COUNT; figure++)
        record->figures[figure] = NAN;
    for (int i = 0; i < row->figure_count; i++) {
        int figure = qd_figure_named(row->names[i]);
        if (figure >= 0 && row->is_cell[i] == is_parent(figure))
            record->figures[figure] = row->values[i];
    }
    return true;
}

/* Makes the journal from every row up to that iteration that can be read in either file. */
static bool rebuild_journal(const qd_metrics *metrics, int iteration, qd_error *err)
{
    size_t count = (size_t)iteration * metrics->grid.cells, absent = 0;
    salvage s = {metrics->grid.cells, iteration, qd_alloc(count + 1, sizeof *s.records, err)};
    if (!s.records)
        return false;
    qd_error unreadable;
    qd_bytes text = {0};
    qd_metrics_read(metrics->table.text, metrics->grid, QD_SKIP_BAD_ROWS, take_row, &s,
                    &unreadable);
    qd_metrics_read(metrics->path.text, metrics->grid, QD_SKIP_BAD_ROWS, take_row, &s, &unreadable);
    write_header(&text);
    for (size_t i = 0; i < count; i++)
        if (s.records[i].iteration)
            write_row(&text, metrics->grid, &s.records[i]);
        else
            absent++;
    if (absent)
        qd_warn("metrics.csv lacks %zu of the %zu rows up to iteration %d", absent, count,
                iteration);
    bool ok = qd_bytes_check(&text, err) &&
              qd_file_write_synced(metrics->path.text, text.data, text.size, err);
    qd_bytes_release(&text);
    free(s.records);
    return ok;
}

/* A folder may come without a journal, or with one that is behind its checkpoint. */
static bool cut_journal(const qd_metrics *metrics, int iteration, qd_error *err)
{
    off_t length = sound_length(&metrics->path, metrics->grid.cells, iteration);
    if (!length && (length = sound_length(&metrics->table, metrics->grid.cells, iteration)) &&
        !qd_file_copy(metrics->table.text, metrics->path.text, err))
        return false;
    table_state state = BEHIND;
    FILE *journal = open_to_read(&metrics->path);
    bool ok = keep_edits(metrics, journal, &state, err);
    if (journal)
        fclose(journal);
    return ok &&
           (length ? truncate(metrics->path.text, length) == 0 || cannot_write(&metrics->path, err)
                   : rebuild_journal(metrics, iteration, err));
}

/* Starts both files again after the iterations that are written. */
static bool reopen(qd_metrics *metrics, qd_error *err)
{
    qd_path logs = metrics->path;
    *strrchr(logs.text, '/') = '\0';
    if (!qd_folder_make(logs.text, err) || !cut_journal(metrics, metrics->written, err))
        return false;
    if (metrics->journal)
        fclose(metrics->journal);
    metrics->journal = fopen(metrics->path.text, "a+e");
    return metrics->journal ? copy_journal(metrics, err) : cannot_write(&metrics->path, err);
}

bool qd_metrics_rewind(qd_metrics *metrics, int iteration, qd_error *err)
{
    metrics->written = iteration;
    qd_bytes_release(&metrics->waiting);
    return reopen(metrics, err);
}

static size_t iteration_bytes(const qd_metrics *metrics)
{
    return metrics->grid.cells * sizeof(qd_cell_metrics);
}

bool qd_metrics_add(qd_metrics *metrics, const qd_cell_metrics *record, qd_error *err)
{
    if (record->iteration <= metrics->written)
        return qd_reject(err, "a record came twice");
    size_t ahead = record->iteration - metrics->written - 1;
    while (metrics->waiting.size <= ahead * iteration_bytes(metrics)) {
        void *added = qd_bytes_extend(&metrics->waiting, iteration_bytes(metrics));
        if (!added)
            return qd_bytes_check(&metrics->waiting, err);
        memset(added, 0, iteration_bytes(metrics));
    }
    qd_cell_metrics *place =
        (qd_cell_metrics *)metrics->waiting.data + ahead * metrics->grid.cells + record->cell;
    if (place->iteration)
        return qd_reject(err, "a record came twice");
    *place = *record;
    return true;
}

const qd_cell_metrics *qd_metrics_complete(const qd_metrics *metrics)
{
    const qd_cell_metrics *records = (const qd_cell_metrics *)metrics->waiting.data;
    if (!metrics->waiting.size)
        return NULL;
    for (int cell = metrics->grid.cells - 1; cell >= 0; cell--)
        if (!records[cell].iteration)
            return NULL;
    return records;
}

/* False if the table is not as it was left, or cannot be written. One write, so that a reader
 * seldom sees part of an iteration. */
static bool append_to_table(qd_metrics *metrics, const qd_bytes *text)
{
    struct stat now, *left = &metrics->left;
    int file = open(metrics->table.text, O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bool ok = fstat(file, &now) == 0 && now.st_ino == left->st_ino &&
              now.st_size == left->st_size &&
              memcmp(&now.st_mtim, &left->st_mtim, sizeof now.st_mtim) == 0 &&
              write(file, text->data, text->size) == (ssize_t)text->size && fstat(file, left) == 0;
    return close(file) == 0 && ok;
}

bool qd_metrics_flush(qd_metrics *metrics, qd_error *err)
{
    /* Someone may have cleared logs/ away. */
    if (!qd_is_file(metrics->path.text) && !reopen(metrics, err))
        return false;
    qd_bytes text = {0}, *waiting = &metrics->waiting;
    for (int cell = 0; cell < metrics->grid.cells; cell++)
        write_row(&text, metrics->grid, (const qd_cell_metrics *)waiting->data + cell);
    waiting->size -= iteration_bytes(metrics);
    memmove(waiting->data, waiting->data + iteration_bytes(metrics), waiting->size);
    metrics->written++;
    bool ok = qd_bytes_check(&text, err) &&
              ((fseeko(metrics->journal, 0, SEEK_END) == 0 &&
                fwrite(text.data, 1, text.size, metrics->journal) == text.size &&
                fflush(metrics->journal) == 0) ||
               cannot_write(&metrics->path, err)) &&
              (append_to_table(metrics, &text) || restore(metrics, err));
    qd_bytes_release(&text);
    return ok;
}
