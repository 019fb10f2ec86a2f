#include "master/commands/commands.h"

#include "common/base/json.h"
#include "common/base/parallel.h"
#include "master/commands/score_options.h"
#include "master/data/load.h"
#include "master/mixture/find.h"
#include "master/rundir/folder.h"
#include "master/rundir/result.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { GENERATOR = QD_SCORE_OPTION_FLAG_COUNT, MIXTURE, IMAGES, LAST };

static const qd_flag flags[] = {
    QD_SCORE_OPTION_FLAGS,
    [GENERATOR] = {"generator", "PATH", "a generator's file, or a folder of them to rank", 0},
    [MIXTURE] = {"mixture-source", "DIR", "a mixture's folder, or a run folder for its result", 0},
    [IMAGES] = {"images", "PATH", "pictures, in a folder, an archive, a stack or an array", 0},
    [LAST] = {.value = "PATH"},
};

extern const qd_master_command qd_command_score;

typedef struct {
    qd_mixture mixture; /* empty for images */
    const char *name;
    double rank;
    qd_score_set rating;
} entry;

typedef struct {
    qd_score_options scoring;
    const char *subject;
    int kind; /* its flag, or QD_OPERAND until that is known */
    qd_generator_list generators;
    qd_dataset images;
    entry *entries;
    int count;
} request;

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    request *r = context;
    if (flag != QD_OPERAND && flag < QD_SCORE_OPTION_FLAG_COUNT)
        return qd_score_options_take_flag(&r->scoring, flag, value, err);
    if (r->subject)
        return qd_reject(err, "score takes one file or folder, and has %s already", r->subject);
    r->subject = value;
    r->kind = flag;
    return true;
}

static bool find_mixture(request *r, qd_error *err)
{
    qd_path folder;
    entry *only = r->entries;
    only->name = only->mixture.folder.text;
    return qd_mixture_folder_of(r->subject, &folder, err) &&
           qd_mixture_load(&only->mixture, folder.text, err);
}

static bool tell_kind(request *r, qd_error *err)
{
    if (!qd_is_folder(r->subject) && !qd_is_file(r->subject))
        return qd_reject(err, "there is no file or folder '%s'", r->subject);
    if (r->kind == QD_OPERAND && qd_is_file(r->subject) &&
        fnmatch("*.@(npy|npz|zip|tif|tiff)", r->subject, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
        r->kind = IMAGES;
    bool mixture = qd_mixture_present(r->subject) || qd_run_folder_has_scores(r->subject);
    if (r->kind == MIXTURE || r->kind == IMAGES || (r->kind == QD_OPERAND && mixture)) {
        r->kind = r->kind == IMAGES ? IMAGES : MIXTURE;
        return true;
    }
    if (!qd_generator_list_add(&r->generators, r->subject, "", err))
        return false;
    r->kind =
        r->kind == GENERATOR || r->generators.count || r->generators.pickles ? GENERATOR : IMAGES;
    return r->kind == IMAGES || qd_generator_list_check(&r->generators, r->subject, "", err);
}

static bool list_entries(request *r, qd_error *err)
{
    r->entries = qd_alloc(QD_MAX(r->generators.count, 1), sizeof *r->entries, err);
    if (!r->entries)
        return false;
    r->count = QD_MAX(r->generators.count, 1);
    r->entries->name = r->subject;
    for (int i = 0; i < r->generators.count; i++) {
        r->entries[i].name = qd_generator_list_paths(&r->generators)[i].text;
        if (!qd_mixture_of_file(&r->entries[i].mixture, r->entries[i].name, err))
            return false;
    }
    return r->kind != MIXTURE || find_mixture(r, err);
}

static bool load_images(request *r, qd_error *err)
{
    const qd_dataset *real = &r->scoring.inputs.data;
    qd_digest digest;
    if (!qd_shape_is_image(real->shape))
        return qd_reject(err, "%s holds no generator, and the real data are not images",
                         r->subject);
    return qd_data_load_images(&r->scoring.config, r->subject, real, &digest, err) &&
           qd_dataset_open(&r->images, real->backend, &digest, err);
}

static qd_sample_source samples_of(const request *r, const entry *e)
{
    const qd_config *config = &r->scoring.config;
    if (r->kind == IMAGES)
        return qd_sample_source_of_data(
            &r->images, 0, QD_MIN((int)r->images.samples.count, config->master.score_sample_size));
    qd_sample_source source =
        qd_sample_source_of_mixture(&e->mixture, &r->scoring.inputs.data, config);
    source.rescaled = true;
    return source;
}

static bool score_entry(void *context, int index, int worker, qd_error *err)
{
    (void)worker;
    const request *r = context;
    const qd_evaluator *evaluator = &r->scoring.evaluator;
    entry *e = &r->entries[index];
    bool ok = qd_measure_score(evaluator->extractor, evaluator->reference, samples_of(r, e),
                               QD_MAX(evaluator->threads / r->count, 1), &e->rating.score, err);
    e->rank = fmin(qd_score_rank(e->rating.score, r->scoring.config.score.type), INFINITY);
    return ok;
}

static int by_rank(const void *a, const void *b)
{
    const entry *x = a, *y = b;
    return x->rank != y->rank ? (x->rank > y->rank) - (x->rank < y->rank)
                              : strcmp(x->name, y->name);
}

/* Only the best gets the costly scores. */
static bool rate_entries(request *r, qd_error *err)
{
    qd_score_options *s = &r->scoring;
    if (!qd_evaluator_open(&s->evaluator, &s->config, &s->inputs, samples_of(r, r->entries).count,
                           s->given.threads, err))
        return false;
    if (r->count > 1) {
        qd_info("scoring %d generators", r->count);
        if (!qd_parallel(r->count, qd_scoring_uses_onnx(&s->config) ? 1 : s->given.threads,
                         score_entry, r, err))
            return false;
        qsort(r->entries, r->count, sizeof *r->entries, by_rank);
    }
    return qd_evaluator_rate(&s->evaluator, r->entries->name, samples_of(r, r->entries), NULL,
                             &r->entries->rating, err) &&
           qd_evaluator_rate_table(&s->evaluator, r->entries->name, &r->entries->mixture,
                                   &r->entries->rating, err);
}

static void print_tables(const request *r, FILE *out)
{
    int width = (int)strlen("mixture");
    for (int i = 0; i < r->count; i++)
        width = QD_MAX(width, (int)strlen(r->entries[i].name));
    if (r->count > 1) {
        qd_score_print_heading(width, r->scoring.evaluator.features.text, out);
        for (int i = 0; i < r->count; i++)
            qd_score_print(width, r->entries[i].name, r->entries[i].rating.score, "", out);
        fputs("\nbest: ", out);
    }
    fprintf(out, "%s\n", r->entries->name);
    qd_evaluator_print(&r->scoring.evaluator,
                       (const char *[]){r->kind == IMAGES    ? "images"
                                        : r->kind == MIXTURE ? "mixture"
                                                             : "generator"},
                       (const qd_score_set *[]){&r->entries->rating}, 1, out);
}

static bool print_json(const request *r, FILE *out, qd_error *err)
{
    cJSON *json = qd_score_options_describe(&r->scoring),
          *results = cJSON_AddArrayToObject(json, "results");
    for (int i = 0; i < r->count; i++) {
        cJSON *result = cJSON_CreateObject();
        cJSON_AddStringToObject(result, "name", r->entries[i].name);
        qd_score_set_add_to(result, &r->entries[i].rating);
        cJSON_AddItemToArray(results, result);
    }
    qd_bytes text = {0};
    qd_json_emit(json, &text);
    bool ok = qd_bytes_check(&text, err);
    if (ok)
        fprintf(out, "%s\n", text.data);
    qd_bytes_release(&text);
    return ok;
}

static bool obey(request *r, qd_error *err)
{
    qd_score_options *s = &r->scoring;
    if (s->help) {
        qd_command_print_help(&qd_command_score, stdout);
        return true;
    }
    if (!r->subject)
        return qd_reject(err, "say what to score: a generator, a mixture, a run, or a folder of "
                              "generators or of pictures");
    if (!tell_kind(r, err) || !list_entries(r, err) ||
        !qd_score_options_load_config(s, r->subject, err))
        return false;
    if (r->kind == IMAGES)
        s->config.dataloader.generators = (qd_path){""};
    if (!qd_score_options_prepare(s, err) || (r->kind == IMAGES && !load_images(r, err)) ||
        !rate_entries(r, err))
        return false;
    if (s->json)
        return print_json(r, stdout, err);
    print_tables(r, stdout);
    return true;
}

static bool score(int argc, char **argv, qd_error *err)
{
    request r = {0};
    bool ok = qd_flags_parse(flags, argc, argv, take_flag, &r, err) && obey(&r, err);
    for (int i = 0; i < r.count; i++) {
        qd_mixture_release(&r.entries[i].mixture);
        qd_score_set_release(&r.entries[i].rating);
    }
    free(r.entries);
    qd_dataset_release(&r.images);
    qd_generator_list_release(&r.generators);
    qd_score_options_release(&r.scoring);
    return ok;
}

const qd_master_command qd_command_score = {
    .name = "score",
    .arguments = "PATH [--config FILE] [FLAGS]",
    .summary = "Rates a generator, a mixture, or a folder of generators or of pictures.",
    .flags = flags,
    .run = score,
};
