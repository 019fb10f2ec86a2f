#include "master/data/source/reader.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const char *const qd_held_out_words[] = {"test", "testing", "val", "valid", "validation", NULL};

bool qd_data_files_add(qd_data_files *source, const char *path, qd_error *err)
{
    qd_data_file file = {strdup(path)};
    if (file.path)
        qd_bytes_append(&source->files, &file, sizeof file);
    if (!file.path || source->files.failed) {
        free(file.path);
        return qd_fail(err, "out of memory");
    }
    source->count++;
    return true;
}

void qd_data_files_keep(qd_data_files *source,
                        bool (*test)(const qd_data_files *source, int index, const void *context),
                        const void *context)
{
    int kept = 0;
    for (int i = 0; i < source->count; i++)
        qd_data_files_at(source, i)->dropped = !test(source, i, context);
    for (int i = 0; i < source->count; i++) {
        qd_data_file file = *qd_data_files_at(source, i);
        if (file.dropped)
            free(file.path);
        else
            *qd_data_files_at(source, kept++) = file;
    }
    source->count = kept;
    source->files.size = kept * sizeof(qd_data_file);
}

qd_data_file *qd_data_files_at(const qd_data_files *source, int index)
{
    return (qd_data_file *)source->files.data + index;
}

const char *qd_data_files_file(const qd_data_files *source, int index)
{
    return qd_data_files_at(source, index)->path;
}

const char *qd_data_files_name(const qd_data_files *source, int index)
{
    const char *path = qd_data_files_file(source, index);
    size_t length = strlen(source->root.text);
    return strncmp(path, source->root.text, length) ? ""
                                                    : path + length + strspn(path + length, "/");
}

bool qd_data_files_map(const qd_data_files *source, int index, qd_mapping *contents, qd_error *err)
{
    const qd_data_file *file = qd_data_files_at(source, index);
    if (!source->contents.data)
        return qd_file_map(contents, file->path, err);
    *contents = source->archived ? (qd_mapping){source->contents.data + file->offset, file->size}
                                 : source->contents;
    return true;
}

void qd_data_files_unmap(const qd_data_files *source, qd_mapping *contents)
{
    if (!source->contents.data)
        qd_mapping_release(contents);
    *contents = (qd_mapping){0};
}

void qd_data_files_release(qd_data_files *source)
{
    for (int i = 0; i < source->count; i++)
        free(qd_data_files_at(source, i)->path);
    qd_bytes_release(&source->files);
    qd_bytes_release(&source->others);
    qd_bytes_release(&source->manifest);
    qd_mapping_release(&source->contents);
    source->count = 0;
}

void qd_note(qd_reader *reader, qd_log_level level, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return;
    cJSON *note = cJSON_CreateObject();
    cJSON_AddNumberToObject(note, "level", level);
    cJSON_AddStringToObject(note, "text", text);
    free(text);
    if (!cJSON_AddItemToArray(reader->notes, note))
        cJSON_Delete(note);
}

void qd_show_progress(const char *activity, size_t done, size_t total)
{
    static const char full[] = "##############################";
    const int width = sizeof full - 1;
    double share = total ? (double)QD_MIN(done, total) / (double)total : 0;
    char line[128];
    snprintf(line, sizeof line, "%s [%-*.*s] %d%%", activity, width, (int)(share * width), full,
             (int)(share * 100));
    qd_log_status(line);
}
