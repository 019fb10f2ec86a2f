#include "master/data/source/reader.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

bool qd_data_files_add(qd_data_files *source, const char *path, qd_error *err)
{
    char *copy = strdup(path);
    if (copy)
        qd_bytes_append(&source->paths, &copy, sizeof copy);
    if (!copy || source->paths.failed) {
        free(copy);
        return qd_fail(err, "out of memory");
    }
    source->count++;
    return true;
}

const char *qd_data_files_file(const qd_data_files *source, int index)
{
    return ((char **)source->paths.data)[index];
}

const char *qd_data_files_name(const qd_data_files *source, int index)
{
    const char *path = qd_data_files_file(source, index);
    size_t length = strlen(source->root.text);
    return strncmp(path, source->root.text, length) ? ""
                                                    : path + length + strspn(path + length, "/");
}

void qd_data_files_release(qd_data_files *source)
{
    for (int i = 0; i < source->count; i++)
        free(((char **)source->paths.data)[i]);
    qd_bytes_release(&source->paths);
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
