#include "master/mixture/mixture.h"

#include "common/base/json.h"
#include "common/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#define FILE_NAME "mixture.yml"
/* The version is a comment, since Lipizzaner's readers take every key for a file name. */
#define FORMAT_LINE "# format: "

enum { FORMAT = 1, MAX_FILE_BYTES = 4 << 20 };

bool qd_blend_init(qd_blend *blend, const char *folder, int capacity, qd_error *err)
{
    *blend = (qd_blend){.files = qd_alloc(capacity, sizeof *blend->files, err),
                        .weights = qd_alloc(capacity, sizeof *blend->weights, err)};
    return blend->files && blend->weights && qd_path_format(&blend->folder, err, "%s", folder);
}

void qd_blend_release(qd_blend *blend)
{
    free(blend->files);
    free(blend->weights);
    *blend = (qd_blend){0};
}

void qd_blend_add(qd_blend *blend, const char *file, double weight)
{
    snprintf(blend->files[blend->count], sizeof *blend->files, "%s", file);
    blend->weights[blend->count++] = weight;
}

bool qd_blend_of_file(qd_blend *blend, const char *path, qd_error *err)
{
    const char *slash = strrchr(path, '/');
    if (!qd_blend_init(blend, slash ? path : ".", 1, err))
        return false;
    if (slash)
        blend->folder.text[slash - path] = '\0';
    qd_blend_add(blend, slash ? slash + 1 : path, 1);
    return true;
}

bool qd_blend_save(const qd_blend *blend, qd_error *err)
{
    qd_path path;
    qd_atomic_file draft;
    if (!qd_path_format(&path, err, "%s/" FILE_NAME, blend->folder.text) ||
        !qd_atomic_file_open(&draft, path.text, err))
        return false;
    fprintf(draft.stream, FORMAT_LINE "%d\n", FORMAT);
    /* No exponents: YAML 1.1 readers take 1e-05 for text. */
    for (int i = 0; i < blend->count; i++)
        fprintf(draft.stream, "%s: %.12f\n", blend->files[i], blend->weights[i]);
    return qd_atomic_file_commit(&draft, err);
}

void qd_blend_add_to(cJSON *object, const qd_blend *blend)
{
    cJSON *weights = cJSON_AddObjectToObject(object, "weights");
    for (int i = 0; i < blend->count; i++)
        qd_json_add_exact(weights, blend->files[i], blend->weights[i]);
}

bool qd_blend_present(const char *folder)
{
    qd_path path;
    qd_error too_long;
    return qd_path_format(&path, &too_long, "%s/" FILE_NAME, folder) && qd_is_file(path.text);
}

static bool add_member(qd_blend *blend, const char *file, const char *weight_text, qd_error *err)
{
    char *end = NULL;
    double weight = strtod(weight_text, &end);
    if (end == weight_text || *end || !(weight >= 0 && isfinite(weight)))
        return qd_reject(err, "the weight '%s' is not a number from 0 up, such as 0.25",
                         weight_text);
    if (strlen(file) > NAME_MAX || strchr(file, '/'))
        return qd_reject(err, "'%s' is not the name of a file in this folder", file);
    if (blend->count == QD_MAX_CELLS)
        return qd_reject(err, "a mixture has at most %d generators", QD_MAX_CELLS);
    for (int i = 0; i < blend->count; i++)
        if (strcmp(blend->files[i], file) == 0)
            return qd_reject(err, "%s is listed twice", file);
    qd_blend_add(blend, file, weight);
    return true;
}

/* Accepts the events of one flat mapping. `file` holds a key until its value comes. */
static bool take_event(qd_blend *blend, const yaml_event_t *event, int *mappings, qd_bytes *file,
                       qd_error *err)
{
    if (event->type == YAML_SEQUENCE_START_EVENT || event->type == YAML_ALIAS_EVENT ||
        (event->type == YAML_MAPPING_START_EVENT && (*mappings)++) ||
        (event->type == YAML_SCALAR_EVENT && !*mappings))
        return qd_reject(err, "expected lines of the form 'generator-0-0.safetensors: 0.25'");
    if (event->type != YAML_SCALAR_EVENT)
        return true;
    const char *text = (const char *)event->data.scalar.value;
    if (!file->data) {
        qd_bytes_printf(file, "%s", text);
        return qd_bytes_check(file, err);
    }
    bool ok = add_member(blend, file->data, text, err);
    qd_bytes_release(file);
    return ok;
}

static bool parse(qd_blend *blend, qd_mapping text, const char *path, qd_error *err)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return qd_fail(err, "out of memory");
    yaml_parser_set_input_string(&parser, (const unsigned char *)text.data, text.size);
    qd_bytes file = {0};
    int mappings = 0;
    bool ok = true;
    for (bool ended = false; ok && !ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            ok = qd_reject(err, "%s:%zu: %s", path, parser.problem_mark.line + 1, parser.problem);
            break;
        }
        ended = event.type == YAML_STREAM_END_EVENT;
        ok = take_event(blend, &event, &mappings, &file, err) ||
             qd_wrap(err, "%s:%zu", path, event.start_mark.line + 1);
        yaml_event_delete(&event);
    }
    qd_bytes_release(&file);
    yaml_parser_delete(&parser);
    return ok;
}

static bool check_format(qd_mapping text, const char *path, qd_error *err)
{
    char start[32] = "";
    memcpy(start, text.data, QD_MIN(text.size, sizeof start - 1));
    const char *line = strstr(start, FORMAT_LINE);
    long format = line ? strtol(line + strlen(FORMAT_LINE), NULL, 10) : FORMAT;
    if (format > FORMAT)
        return qd_reject(err,
                         "%s: its format %ld is newer than this program's %d; upgrade Quadrille",
                         path, format, FORMAT);
    return text.size <= MAX_FILE_BYTES ||
           qd_reject(err, "%s is over %d bytes", path, MAX_FILE_BYTES);
}

bool qd_blend_load(qd_blend *blend, const char *folder, qd_error *err)
{
    qd_path path;
    qd_mapping text = {0};
    bool ok = qd_blend_init(blend, folder, QD_MAX_CELLS, err) &&
              qd_path_format(&path, err, "%s/" FILE_NAME, folder) &&
              qd_file_map(&text, path.text, err) && check_format(text, path.text, err) &&
              parse(blend, text, path.text, err);
    qd_mapping_release(&text);
    if (!ok)
        return false;
    double sum = 0;
    for (int i = 0; i < blend->count; i++)
        sum += blend->weights[i];
    if (!(sum > 0 && isfinite(sum)))
        return qd_reject(err, "%s gives no generator a usable weight", path.text);
    for (int i = 0; i < blend->count; i++)
        blend->weights[i] /= sum;
    return true;
}
