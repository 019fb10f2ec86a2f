#include "master/report/tensorboard.h"

#include "common/base/json.h"
#include "master/export/protobuf.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { EVENT_TIME = 1, EVENT_STEP, EVENT_VERSION, EVENT_SUMMARY = 5, EVENT_SESSION = 7 };
enum { SUMMARY_VALUE = 1, VALUE_TAG = 1, VALUE_NUMBER, VALUE_IMAGE = 4 };
enum { IMAGE_HEIGHT = 1, IMAGE_WIDTH, IMAGE_CHANNELS, IMAGE_BYTES };
enum { SESSION_STATUS = 1, SESSION_START = 1 };

/* A record is a length and its checksum, then a payload and its checksum. */
enum { RECORD_HEAD = 12, RECORD_TAIL = 4, TIME_FIELD_SIZE = 9, MOST_CELLS_DRAWN = 25 };

/* An event without its time: the step, and then a summary. */
typedef struct {
    int step;
    const char *data;
    size_t size;
} entry;

typedef struct {
    qd_bytes live; /* the file's entries that no restart has cancelled */
    qd_bytes added;
    /* TensorBoard's Python loader takes a file's first START for the start, and cancels nothing for
     * it. If that one was meant as a restart, and none has made up for it, this is its step. */
    int overlooked;
    bool started;
} journal;

uint32_t qd_tensorboard_checksum(const void *data, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (const uint8_t *byte = data; size--; byte++) {
        crc ^= *byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (0x82F63B78U & -(crc & 1));
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xA282EAD8U;
}

static void append_checked(qd_bytes *out, const void *data, size_t size)
{
    uint32_t checksum = qd_tensorboard_checksum(data, size);
    qd_bytes_append(out, data, size);
    qd_bytes_append(out, &checksum, sizeof checksum);
}

/* Releases the content. */
static qd_bytes event_of(int step, int field, qd_bytes *content)
{
    qd_bytes event = {0};
    qd_proto_integer(&event, EVENT_STEP, step);
    qd_proto_message(&event, field, content);
    return event;
}

static void add_record(journal *j, const qd_bytes *event)
{
    struct timespec now;
    qd_bytes payload = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    qd_proto_double(&payload, EVENT_TIME, (double)now.tv_sec + (double)now.tv_nsec / 1e9);
    qd_bytes_append(&payload, event->data, event->size);
    uint64_t size = payload.size;
    append_checked(&j->added, &size, sizeof size);
    append_checked(&j->added, payload.data, payload.size);
    j->added.failed |= payload.failed || event->failed;
    qd_bytes_release(&payload);
}

static void add_event(journal *j, int step, int field, qd_bytes *content)
{
    qd_bytes event = event_of(step, field, content);
    add_record(j, &event);
    qd_bytes_release(&event);
}

static size_t entry_count(const journal *j)
{
    return j->live.size / sizeof(entry);
}

static entry *entry_at(const journal *j, size_t index)
{
    return (entry *)j->live.data + index;
}

static void forget_from(journal *j, int step)
{
    size_t kept = 0;
    for (size_t i = 0; i < entry_count(j); i++)
        if (entry_at(j, i)->step < step)
            *entry_at(j, kept++) = *entry_at(j, i);
    j->live.size = kept * sizeof(entry);
}

static void take_start(journal *j, int step)
{
    if (!j->started)
        j->overlooked = step;
    else if (step <= j->overlooked)
        j->overlooked = 0;
    j->started = true;
    forget_from(j, step);
}

static void add_start(journal *j, int step)
{
    qd_bytes session = {0};
    qd_proto_integer(&session, SESSION_STATUS, SESSION_START);
    add_event(j, step, EVENT_SESSION, &session);
}

/* Restarts once more at the overlooked step, and repeats the records that this cancels. */
static void make_up_for_overlooked(journal *j)
{
    enum { BEFORE_ENTRY = RECORD_HEAD + TIME_FIELD_SIZE };
    if (!j->overlooked)
        return;
    add_start(j, j->overlooked);
    for (size_t i = 0; i < entry_count(j); i++) {
        const entry *e = entry_at(j, i);
        if (e->step >= j->overlooked)
            qd_bytes_append(&j->added, e->data - BEFORE_ENTRY,
                            BEFORE_ENTRY + e->size + RECORD_TAIL);
    }
    j->overlooked = 0;
}

/* Whether its checksum follows the data. */
static bool is_intact(const char *data, size_t size)
{
    uint32_t checksum = qd_tensorboard_checksum(data, size);
    return memcmp(data + size, &checksum, sizeof checksum) == 0;
}

/* Returns the size of the whole records; a writer that was killed may have left part of one. */
static size_t read_entries(journal *j, qd_mapping file)
{
    size_t at = 0;
    for (uint64_t size = 0; file.size - at >= RECORD_HEAD + RECORD_TAIL;
         at += RECORD_HEAD + size + RECORD_TAIL) {
        memcpy(&size, file.data + at, sizeof size);
        if (!is_intact(file.data + at, sizeof size) || size <= TIME_FIELD_SIZE + 2 ||
            size > file.size - at - RECORD_HEAD - RECORD_TAIL ||
            !is_intact(file.data + at + RECORD_HEAD, size))
            break;
        entry found = {0, file.data + at + RECORD_HEAD + TIME_FIELD_SIZE, size - TIME_FIELD_SIZE};
        const uint8_t *byte = (const uint8_t *)found.data + 1;
        for (int shift = 0; shift < 28; shift += 7) {
            found.step |= (*byte & 0x7F) << shift;
            if (*byte++ < 0x80)
                break;
        }
        if (*byte >> 3 == EVENT_SESSION)
            take_start(j, found.step);
        else if (*byte >> 3 == EVENT_SUMMARY)
            qd_bytes_append(&j->live, &found, sizeof found);
    }
    return at;
}

/* Looks from *cursor on, and moves that past the entry. */
static bool is_written(const journal *j, const qd_bytes *event, size_t *cursor)
{
    for (size_t i = *cursor; i < entry_count(j); i++)
        if (entry_at(j, i)->size == event->size &&
            memcmp(entry_at(j, i)->data, event->data, event->size) == 0) {
            *cursor = i + 1;
            return true;
        }
    return false;
}

static void add_scalar(qd_bytes *summary, const char *group, const char *name, double number)
{
    if (!isfinite(number))
        return;
    char tag[160];
    qd_bytes value = {0};
    snprintf(tag, sizeof tag, "%s/%s", group, name);
    qd_proto_text(&value, VALUE_TAG, tag);
    qd_proto_float(&value, VALUE_NUMBER, (float)number);
    qd_proto_message(summary, SUMMARY_VALUE, &value);
}

static qd_bytes iteration_event(const qd_run_summary *run, int iteration)
{
    const qd_history *history = &run->history;
    qd_bytes summary = {0};
    for (int column = 0; column < history->column_count; column++) {
        if (history->holds_cells[column])
            continue;
        const char *name = history->names[column];
        const float *values = qd_history_at(history, iteration, name);
        double lowest = NAN, highest = NAN, sum = 0, count = 0;
        for (int cell = 0; cell < history->cells; cell++) {
            lowest = fmin(lowest, values[cell]);
            highest = fmax(highest, values[cell]);
            sum += isnan(values[cell]) ? 0 : values[cell];
            count += !isnan(values[cell]);
            if (history->cells > 1 && history->cells <= MOST_CELLS_DRAWN)
                add_scalar(&summary, name, qd_grid_label(run->grid, "cell", cell).text,
                           values[cell]);
        }
        add_scalar(&summary, name, "min", lowest);
        add_scalar(&summary, name, "mean", count ? sum / count : NAN);
        add_scalar(&summary, name, "max", highest);
    }
    return event_of(iteration, EVENT_SUMMARY, &summary);
}

static void restart_at(journal *j, int step)
{
    size_t before = entry_count(j);
    forget_from(j, step);
    if (entry_count(j) == before)
        return;
    add_start(j, step);
    take_start(j, step);
    make_up_for_overlooked(j);
}

static void add_history(journal *j, const qd_run_summary *run)
{
    bool agrees = true;
    size_t cursor = 0;
    for (int iteration = 1; iteration <= run->history.iterations; iteration++) {
        qd_bytes event = iteration_event(run, iteration);
        if (agrees && !is_written(j, &event, &cursor)) {
            agrees = false;
            restart_at(j, iteration);
        }
        if (!agrees)
            add_record(j, &event);
        qd_bytes_release(&event);
    }
    restart_at(j, run->history.iterations + 1);
}

/* Unless the file has it at any step. Releases the summary. */
static void add_once(journal *j, int step, qd_bytes *summary)
{
    bool wanted = summary->size > 0;
    for (size_t i = 0; wanted && i < entry_count(j); i++) {
        const entry *e = entry_at(j, i);
        wanted = e->size < summary->size ||
                 memcmp(e->data + e->size - summary->size, summary->data, summary->size) != 0;
    }
    if (wanted)
        add_event(j, step, EVENT_SUMMARY, summary);
    qd_bytes_release(summary);
}

static void add_picture(journal *j, int step, const char *tag, const qd_bytes *png)
{
    enum { SIZES_AT = 16, COLOUR_TYPE_AT = 25 };
    if (png->size <= COLOUR_TYPE_AT)
        return;
    qd_bytes image = {0}, value = {0}, summary = {0};
    uint32_t sizes[2];
    memcpy(sizes, png->data + SIZES_AT, sizeof sizes);
    qd_proto_integer(&image, IMAGE_HEIGHT, ntohl(sizes[1]));
    qd_proto_integer(&image, IMAGE_WIDTH, ntohl(sizes[0]));
    qd_proto_integer(&image, IMAGE_CHANNELS, png->data[COLOUR_TYPE_AT] ? 3 : 1);
    qd_proto_bytes(&image, IMAGE_BYTES, png->data, png->size);
    qd_proto_text(&value, VALUE_TAG, tag);
    qd_proto_message(&value, VALUE_IMAGE, &image);
    qd_proto_message(&summary, SUMMARY_VALUE, &value);
    add_once(j, step, &summary);
}

static void add_final_scores(journal *j, const qd_run_summary *run)
{
    const cJSON *best = qd_run_summary_best(run);
    qd_bytes summary = {0};
    for (const cJSON *item = best ? best->child : NULL; item; item = item->next) {
        if (cJSON_IsNumber(item) && item->string)
            add_scalar(&summary, "final", item->string, item->valuedouble);
    }
    add_once(j, run->history.iterations, &summary);
}

static bool extend(int file, const char *path, const qd_run_summary *run,
                   const qd_tensorboard_images *pictures, qd_error *err)
{
    qd_mapping old;
    if (!qd_file_map(&old, path, err))
        return false;
    journal j = {0};
    size_t kept = read_entries(&j, old);
    if (!kept) {
        qd_bytes version = {0};
        qd_bytes_printf(&version, "brain.Event:2");
        add_event(&j, 0, EVENT_VERSION, &version);
    }
    if (!j.started && !entry_count(&j)) {
        add_start(&j, 0);
        take_start(&j, 0);
    }
    make_up_for_overlooked(&j);
    add_history(&j, run);
    add_picture(&j, 0, "samples/real", &pictures->real);
    add_picture(&j, run->history.iterations, "samples/generated", &pictures->generated);
    if (strcmp(run->state, "finished") == 0)
        add_final_scores(&j, run);
    bool current = kept == old.size && !j.added.size;
    qd_mapping_release(&old);
    bool ok = qd_bytes_check(&j.live, err) && qd_bytes_check(&j.added, err) &&
              (current ||
               (ftruncate(file, (off_t)kept) == 0 &&
                write(file, qd_bytes_text(&j.added), j.added.size) == (ssize_t)j.added.size) ||
               qd_fail(err, "cannot write %s: %s", path, strerror(errno)));
    qd_bytes_release(&j.live);
    qd_bytes_release(&j.added);
    return ok;
}

bool qd_tensorboard_update(const qd_run_summary *run, const qd_tensorboard_images *pictures,
                           qd_error *err)
{
    qd_path folder, path;
    if (!qd_path_format(&folder, err, "%s/tensorboard", run->folder.text) ||
        !qd_path_format(&path, err, "%s/events.out.tfevents.0.quadrille", folder.text) ||
        !qd_folder_make(folder.text, err))
        return false;
    int file = open(path.text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (file < 0)
        return qd_fail(err, "cannot write %s: %s", path.text, strerror(errno));
    /* `master report` may meet the live run here, and then leaves the work to it. */
    bool busy = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    bool ok = busy || extend(file, path.text, run, pictures, err);
    close(file);
    return ok;
}
