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

bool qd_mixture_init(qd_mixture *mixture, const char *folder, int capacity, qd_error *err)
{
    *mixture = (qd_mixture){.files = qd_alloc(capacity, sizeof *mixture->files, err),
                            .weights = qd_alloc(capacity, sizeof *mixture->weights, err)};
    return mixture->files && mixture->weights &&
           qd_path_format(&mixture->folder, err, "%s", folder);
}

void qd_mixture_release(qd_mixture *mixture)
{
    free(mixture->files);
    free(mixture->weights);
    *mixture = (qd_mixture){0};
}

void qd_mixture_add(qd_mixture *mixture, const char *file, double weight)
{
    snprintf(mixture->files[mixture->count], sizeof *mixture->files, "%s", file);
    mixture->weights[mixture->count++] = weight;
}

bool qd_mixture_of_file(qd_mixture *mixture, const char *path, qd_error *err)
{
    const char *slash = strrchr(path, '/');
    if (!qd_mixture_init(mixture, slash ? path : ".", 1, err))
        return false;
    if (slash)
        mixture->folder.text[slash - path] = '\0';
    qd_mixture_add(mixture, slash ? slash + 1 : path, 1);
    return true;
}

bool qd_mixture_save(const qd_mixture *mixture, qd_error *err)
{
    qd_path path;
    qd_atomic_file draft;
    if (!qd_path_format(&path, err, "%s/" FILE_NAME, mixture->folder.text) ||
        !qd_atomic_file_open(&draft, path.text, err))
        return false;
    fprintf(draft.stream, FORMAT_LINE "%d\n", FORMAT);
    /* No exponents: YAML 1.1 readers take 1e-05 for text. */
    for (int i = 0; i < mixture->count; i++)
        fprintf(draft.stream, "%s: %.12f\n", mixture->files[i], mixture->weights[i]);
    return qd_atomic_file_commit(&draft, err);
}

void qd_mixture_add_to(cJSON *object, const qd_mixture *mixture)
{
    cJSON *weights = cJSON_AddObjectToObject(object, "weights");
    for (int i = 0; i < mixture->count; i++)
        qd_json_add_exact(weights, mixture->files[i], mixture->weights[i]);
}

bool qd_mixture_present(const char *folder)
{
    qd_path path;
    qd_error too_long;
    return qd_path_format(&path, &too_long, "%s/" FILE_NAME, folder) && qd_is_file(path.text);
}

static bool add_member(qd_mixture *mixture, const char *file, const char *weight_text,
                       qd_error *err)
{
    char *end = NULL;
    double weight = strtod(weight_text, &end);
    if (end == weight_text || *end || !(weight >= 0 && isfinite(weight)))
        return qd_reject(err, "the weight '%s' is not a number from 0 up, such as 0.25",
                         weight_text);
    if (strlen(file) > NAME_MAX || strchr(file, '/'))
        return qd_reject(err, "'%s' is not the name of a file in this folder", file);
    if (mixture->count == QD_MAX_CELLS)
        return qd_reject(err, "a mixture has at most %d generators", QD_MAX_CELLS);
    for (int i = 0; i < mixture->count; i++)
        if (strcmp(mixture->files[i], file) == 0)
            return qd_reject(err, "%s is listed twice", file);
    qd_mixture_add(mixture, file, weight);
    return true;
}

/* Accepts the events of one flat mapping. `file` holds a key until its value comes. */
static bool take_event(qd_mixture *mixture, const yaml_event_t *event, int *mappings,
                       qd_bytes *file, qd_error *err)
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
    bool ok = add_member(mixture, file->data, text, err);
    qd_bytes_release(file);
    return ok;
}

static bool parse(qd_mixture *mixture, qd_mapping text, const char *path, qd_error *err)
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
        ok = take_event(mixture, &event, &mappings, &file, err) ||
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

bool qd_mixture_load(qd_mixture *mixture, const char *folder, qd_error *err)
{
    qd_path path;
    qd_mapping text = {0};
    bool ok = qd_mixture_init(mixture, folder, QD_MAX_CELLS, err) &&
              qd_path_format(&path, err, "%s/" FILE_NAME, folder) &&
              qd_file_map(&text, path.text, err) && check_format(text, path.text, err) &&
              parse(mixture, text, path.text, err);
    qd_mapping_release(&text);
    if (!ok)
        return false;
    double sum = 0;
    for (int i = 0; i < mixture->count; i++)
        sum += mixture->weights[i];
    if (!(sum > 0 && isfinite(sum)))
        return qd_reject(err, "%s gives no generator a usable weight", path.text);
    for (int i = 0; i < mixture->count; i++)
        mixture->weights[i] /= sum;
    return true;
}
