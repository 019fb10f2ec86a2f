#include "master/mixture/mixture.h"

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/config/tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FILE_NAME "mixture.yml"
/* The version is a comment, since Lipizzaner's readers take every key for a file name. */
#define FORMAT_LINE "# format: "

enum { FORMAT = 1 };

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
    qd_mixture_add(mixture, file, weight);
    return true;
}

static bool parse(qd_mixture *mixture, const char *path, qd_error *err)
{
    static const char expected[] = "expected lines of the form 'generator-0-0.safetensors: 0.25'";
    qd_tree_pool pool = {.most_keys = QD_MAX_CELLS};
    const qd_tree *tree = qd_tree_read_file(&pool, path, err);
    bool ok = tree && (tree->kind == QD_TREE_MAPPING || tree->kind == QD_TREE_EMPTY ||
                       qd_reject(err, "%s: %s", path, expected));
    for (const qd_branch *member = ok ? tree->first : NULL; ok && member; member = member->next)
        ok = (member->value->kind <= QD_TREE_SCALAR
                  ? add_member(mixture, member->key, member->value->text, err)
                  : qd_reject(err, "%s", expected)) ||
             qd_wrap(err, "%s:%d", path, member->place.line);
    qd_tree_pool_release(&pool);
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
    return true;
}

bool qd_mixture_load(qd_mixture *mixture, const char *folder, qd_error *err)
{
    qd_path path;
    qd_mapping text = {0};
    bool ok = qd_mixture_init(mixture, folder, QD_MAX_CELLS, err) &&
              qd_path_format(&path, err, "%s/" FILE_NAME, folder) &&
              qd_file_map(&text, path.text, err) && check_format(text, path.text, err) &&
              parse(mixture, path.text, err);
    qd_mapping_release(&text);
    return ok && qd_mixture_normalise(mixture, path.text, err);
}

bool qd_mixture_normalise(qd_mixture *mixture, const char *origin, qd_error *err)
{
    double sum = 0;
    for (int i = 0; i < mixture->count; i++)
        sum += mixture->weights[i];
    if (!(sum > 0 && isfinite(sum)))
        return qd_reject(err, "%s gives no generator a usable weight", origin);
    for (int i = 0; i < mixture->count; i++)
        mixture->weights[i] /= sum;
    return true;
}
