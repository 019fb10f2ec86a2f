#include "master/data/table/csv.h"

#include "common/base/bytes.h"
#include "common/base/interrupt.h"
#include "master/data/source/reader.h"
#include "master/data/source/stream.h"

#include <csv.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <uninorm.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"

enum { CHUNK = 1 << 16, MAX_RECORD_BYTES = 1 << 24 };

typedef struct {
    qd_csv_file file;
    qd_csv_sink *sink;
    void *context;
    qd_error *err;
    bool ok, after_return;
    struct csv_parser parser;
    qd_bytes texts, cells; /* the record so far: its texts in a row, and room for their addresses */
    int count;
    size_t line, first_line, record_bytes, records;
    char raw[CHUNK], text[4 * CHUNK];
} reading;

static bool wants_more(const reading *r)
{
    return r->ok && (!r->file.most || r->records < r->file.most);
}

static size_t space_at(const char *text, size_t size, bool at_end)
{
    if (size >= 2 && memcmp(text + (at_end ? size - 2 : 0), NO_BREAK_SPACE, 2) == 0)
        return 2;
    return size && strchr(" \t", text[at_end ? size - 1 : 0]);
}

static void append_text(reading *r, const char *text, size_t size)
{
    unsigned bits = 0;
    for (size_t i = 0; r->file.normalise && i < size; i++)
        bits |= (unsigned char)text[i];
    uint8_t *normal = NULL;
    if (bits > SCHAR_MAX) {
        normal = u8_normalize(UNINORM_NFC, (const uint8_t *)text, size, NULL, &size);
        r->texts.failed |= !normal;
    }
    qd_bytes_append(&r->texts, normal ? (const char *)normal : text, size);
    free(normal);
}

static void take_cell(void *cell, size_t size, void *context)
{
    reading *r = context;
    const char *text = cell;
    for (size_t space; (space = space_at(text, size, false)); size -= space)
        text += space;
    for (size_t space; (space = space_at(text, size, true));)
        size -= space;
    /* numpy.savetxt starts its header with "# ". */
    if (r->file.delimiter == ' ' && (!size || (!r->count && size == 1 && *text == '#')))
        return;
    if (size)
        append_text(r, text, size);
    qd_bytes_append(&r->texts, "", 1);
    qd_bytes_extend(&r->cells, sizeof(char *));
    r->count++;
}

static void take_record(int ending, void *context)
{
    (void)ending;
    reading *r = context;
    r->ok = r->ok && qd_bytes_check(&r->texts, r->err) && qd_bytes_check(&r->cells, r->err);
    if (wants_more(r) && r->texts.size > (r->file.with_empty ? 0 : (size_t)r->count)) {
        qd_csv_record record = {(const char **)r->cells.data, r->count, r->first_line};
        const char *text = r->texts.data;
        for (int i = 0; i < r->count; i++, text += strlen(text) + 1)
            record.cells[i] = text;
        r->ok = r->sink(r->context, &record, r->err);
        r->records++;
    }
    r->texts.size = r->cells.size = r->record_bytes = 0;
    r->count = 0;
}

static bool reject_encoding(const reading *r)
{
    return qd_reject(r->err,
                     "line %zu is not text in %s. Save the table as \"CSV UTF-8\", or set "
                     "dataloader.encoding, for example to windows-1252 or UTF-16",
                     r->line, r->file.encoding);
}

static bool reject_open_quote(const reading *r)
{
    return qd_reject(r->err, "a quote in the row at line %zu is never closed", r->first_line);
}

/* A line at a time, since libcsv does not count them. */
static void parse_text(reading *r, const char *text, const char *end)
{
    if (r->line == 1 && strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    while (wants_more(r) && text < end) {
        size_t size = strcspn(text, "\r\n");
        char ending = text[size];
        if (!r->record_bytes)
            r->first_line = r->line;
        /* A stray quote, as in 5" disk, is harmless within a line. In a row that has run on to
         * further lines, it shows that an open quote has swallowed rows. */
        csv_set_opts(&r->parser, CSV_REPALL_NL | (r->line > r->first_line ? CSV_STRICT : 0));
        size += ending != '\0';
        r->record_bytes += size;
        if (!ending && text + size < end)
            r->ok = reject_encoding(r);
        else if (r->record_bytes > MAX_RECORD_BYTES)
            r->ok = qd_reject(r->err, "the row at line %zu is over %d bytes; is a quote left open?",
                              r->first_line, MAX_RECORD_BYTES);
        else if (csv_parse(&r->parser, text, size, take_cell, take_record, r) != size)
            r->ok = csv_error(&r->parser) == CSV_EPARSE ? reject_open_quote(r)
                                                        : qd_fail(r->err, "out of memory");
        r->line += ending == '\r' || (ending == '\n' && !(r->after_return && size == 1));
        r->after_return = ending == '\r';
        text += size;
    }
}

static void parse_stream(reading *r, gzFile stream, iconv_t converter)
{
    struct stat info = {0};
    stat(r->file.path, &info);
    size_t left = 0; /* bytes of a character that the last chunk cut in two */
    for (size_t got = 1; wants_more(r) && got;) {
        qd_show_progress("reading", gzoffset(stream), info.st_size);
        r->ok = qd_interrupt_check(r->err) &&
                qd_stream_read(stream, r->raw + left, CHUNK - left, &got, r->err);
        if (!r->ok)
            return;
        char *from = r->raw, *to = r->text;
        size_t room = sizeof r->text - 1;
        left += got;
        bool invalid =
            iconv(converter, &from, &left, &to, &room) == (size_t)-1 && (errno == EILSEQ || !got);
        *to = '\0';
        memmove(r->raw, from, left);
        parse_text(r, r->text, to);
        if (invalid && wants_more(r))
            r->ok = reject_encoding(r);
    }
    csv_set_opts(&r->parser, CSV_STRICT | CSV_STRICT_FINI);
    if (wants_more(r) && csv_fini(&r->parser, take_cell, take_record, r) != 0)
        r->ok = reject_open_quote(r);
}

static bool read_stream(reading *r, gzFile stream)
{
    iconv_t converter = iconv_open("UTF-8", r->file.encoding);
    if ((intptr_t)converter == -1)
        return qd_reject(r->err, "dataloader.encoding: %s is unknown; `iconv -l` lists the names",
                         r->file.encoding);
    csv_init(&r->parser, CSV_REPALL_NL);
    csv_set_delim(&r->parser, (unsigned char)r->file.delimiter);
    csv_set_blk_size(&r->parser, CHUNK);
    parse_stream(r, stream, converter);
    csv_free(&r->parser);
    iconv_close(converter);
    qd_bytes_release(&r->texts);
    qd_bytes_release(&r->cells);
    return r->ok;
}

bool qd_csv_read(qd_csv_file file, qd_csv_sink *sink, void *context, qd_error *err)
{
    gzFile stream = qd_stream_open(file.path, err);
    reading *r = stream ? qd_alloc(1, sizeof *r, err) : NULL;
    if (r)
        *r = (reading){file, sink, context, err, .ok = true, .line = 1};
    bool ok = r && read_stream(r, stream);
    free(r);
    gzclose(stream);
    return ok;
}
