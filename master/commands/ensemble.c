#include "master/commands/commands.h"

#include "common/base/json.h"
#include "common/model/serialize.h"
#include "master/commands/score_options.h"
#include "master/eval/calibrate.h"
#include "master/eval/ensemble.h"
#include "master/export/sample_grid.h"
#include "master/mixture/find.h"
#include "master/rundir/folder.h"
#include "master/rundir/training_data.h"

#include <string.h>

enum {
    GENERATORS = QD_SCORE_OPTION_FLAG_COUNT,
    PREFIX,
    LONG_PREFIX,
    OUTPUT,
    LOG,
    LONG_LOG,
    OVERWRITE,
    MAX_SIZE,
    LAST
};

static const qd_flag flags[] = {
    QD_SCORE_OPTION_FLAGS,
    [GENERATORS] = {"generators", "PATH",
                    "a generator, or a run or any folder of them; may be repeated", 0},
    [PREFIX] = {"prefix", "P", "take from folders only the files whose names start so", 0},
    [LONG_PREFIX] = {"generators_prefix", "P", "the same, as Lipizzaner spells it", 0},
    [OUTPUT] = {"output-dir", "DIR", "a new folder for the mixture", 'o'},
    [LOG] = {"output-file", "FILE",
             "as ensemble-generator's -o: results in FILE, mixture in FILE.mixture", 0},
    [LONG_LOG] = {"output", "FILE", "the same, as Lipizzaner spells it", 0},
    [OVERWRITE] = {"overwrite", NULL, "replace that FILE if it exists; never a mixture", 0},
    [MAX_SIZE] = {"max-size", "N", "the most generators in it; default: max_ensemble_size", 0},
    [LAST] = {.value = "PATH"},
};

extern const qd_master_command qd_command_ensemble;

typedef struct {
    qd_score_options scoring;
    qd_bytes places;
    const char *prefix, *output;
    bool lipizzaner, output_is_file, overwrite;
    int max_size;
    qd_path folder;
    qd_generator_list generators;
    qd_mixture_weights mix;
    qd_mixture mixture;
    qd_score_set rating;
} request;

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    request *r = context;
    switch (flag) {
    case QD_OPERAND:
    case GENERATORS:
        qd_bytes_append(&r->places, &value, sizeof value);
        return qd_bytes_check(&r->places, err);
    case PREFIX:
    case LONG_PREFIX:
        r->prefix = value;
        return true;
    case OUTPUT:
    case LOG:
    case LONG_LOG:
        r->output = value;
        r->output_is_file = flag != OUTPUT || r->lipizzaner;
        return *value || qd_reject(err, "the name is empty");
    case OVERWRITE:
        r->overwrite = true;
        return true;
    case MAX_SIZE:
        return qd_flag_integer(value, 1, QD_MAX_CELLS, &r->max_size, err);
    default:
        return qd_score_options_take_flag(&r->scoring, flag, value, err);
    }
}

static bool choose_folder(request *r, qd_error *err)
{
    qd_listing listing = {0};
    const char *folder = r->folder.text;
    if (r->output_is_file && qd_is_folder(r->output))
        r->output_is_file = false;
    bool ok =
        (!r->output_is_file || qd_output_check(r->output, r->overwrite, err)) &&
        qd_path_format(&r->folder, err, "%s%s", r->output, r->output_is_file ? ".mixture" : "") &&
        (qd_is_file(folder) || qd_listing_init(&listing, folder, err)) &&
        ((!qd_is_file(folder) && !listing.count) ||
         qd_reject(err, "%s is in use; the mixture needs a folder of its own", folder));
    qd_listing_release(&listing);
    return ok;
}

static bool find_generators(request *r, qd_error *err)
{
    const char *const *places = (const char *const *)r->places.data;
    for (size_t i = 0; i < r->places.size / sizeof *places; i++) {
        qd_generator_list alone = {0};
        bool ok = qd_generator_list_add(&alone, places[i], r->prefix, err) &&
                  qd_generator_list_check(&alone, places[i], r->prefix, err);
        for (int file = 0; ok && file < alone.count; file++)
            ok = qd_generator_list_add(&r->generators, qd_generator_list_paths(&alone)[file].text,
                                       "", err);
        qd_generator_list_release(&alone);
        if (!ok)
            return false;
    }
    return qd_score_options_load_config(&r->scoring, places[0], err);
}

/* Any of them may end up in one mixture, where a class must mean one thing. */
static bool check_classes(const qd_generator_list *generators, qd_error *err)
{
    const qd_path *paths = qd_generator_list_paths(generators);
    qd_model first = {0};
    bool ok = qd_model_load_description(&first, paths->text, err);
    for (int i = 1; ok && i < generators->count; i++) {
        qd_model other;
        ok = qd_model_load_description(&other, paths[i].text, err) &&
             qd_classes_check_same(paths[i].text, other.net.classes, paths->text, first.net.classes,
                                   err);
        qd_model_release(&other);
    }
    qd_model_release(&first);
    return ok;
}

static bool spare_training_data(const request *r, qd_error *err)
{
    const char *const *places = (const char *const *)r->places.data;
    for (size_t i = 0; r->output_is_file && i < r->places.size / sizeof *places; i++)
        if (!qd_training_data_check_file((qd_training_data){places[i], &r->scoring.config},
                                         r->output, err))
            return false;
    return true;
}

/* --max-size holds for this search alone, and so stays out of the saved config. */
static bool choose_mix(request *r, qd_error *err)
{
    qd_score_options *s = &r->scoring;
    qd_ensemble_settings *settings = &s->config.master.ensemble, configured = *settings;
    if (r->max_size) {
        settings->max_ensemble_size = r->max_size;
        settings->ensemble_size = QD_MIN(settings->ensemble_size, r->max_size);
    }
    if (!qd_score_options_prepare(s, err))
        return false;
    qd_info("measuring %d generator%s", r->generators.count, r->generators.count == 1 ? "" : "s");
    bool ok = qd_ensemble_fit(&s->inputs, &s->config, qd_generator_list_paths(&r->generators),
                              r->generators.count, s->given.threads, &r->mix, err);
    *settings = configured;
    return ok;
}

static const char *origin_of(const request *r, int place)
{
    return qd_generator_list_paths(&r->generators)[r->mix.members[place]].text;
}

/* The members are copied under new names, as those of different runs would clash. */
static bool save_mixture(request *r, qd_error *err)
{
    if (!r->mix.count)
        return qd_reject(err, "no generator makes samples whose features are finite");
    if (!qd_folder_make(r->folder.text, err) ||
        !qd_mixture_init(&r->mixture, r->folder.text, r->mix.count, err))
        return false;
    for (int i = 0; i < r->mix.count; i++) {
        char name[48];
        qd_path copy;
        snprintf(name, sizeof name, "generator-%d.safetensors", i + 1);
        qd_mixture_add(&r->mixture, name, r->mix.weights[i]);
        if (!qd_path_format(&copy, err, "%s/%s", r->folder.text, name) ||
            !qd_file_copy(origin_of(r, i), copy.text, err))
            return false;
    }
    return qd_mixture_save(&r->mixture, err) &&
           qd_calibrate(&r->mixture, &r->scoring.inputs.data, r->scoring.config.general.seed,
                        QD_CALIBRATE_FULLY, r->scoring.given.threads, err) &&
           qd_run_folder_save_config(r->folder.text, &r->scoring.config, err) &&
           qd_sample_grids_of_mixture(&r->mixture, &r->scoring.config, &r->scoring.inputs.data, 1,
                                      err);
}

static void print_tables(const request *r, FILE *out)
{
    fprintf(out, "%d of %d generators:\n", r->mix.count, r->generators.count);
    for (int i = 0; i < r->mix.count; i++)
        fprintf(out, "  %.4f  %s\n", r->mix.weights[i], origin_of(r, i));
    fputc('\n', out);
    qd_evaluator_print(&r->scoring.evaluator, (const char *[]){"ensemble"},
                       (const qd_score_set *[]){&r->rating}, 1, out);
    fprintf(out, "\nmixture: %s\n", r->folder.text);
}

static cJSON *describe(const request *r)
{
    cJSON *json = qd_score_options_describe(&r->scoring),
          *ensemble = cJSON_AddObjectToObject(json, "ensemble");
    cJSON_AddNumberToObject(json, "candidates", r->generators.count);
    qd_score_set_add_to(ensemble, &r->rating);
    qd_mixture_add_to(ensemble, &r->mixture);
    cJSON *origins = cJSON_AddObjectToObject(ensemble, "origins");
    for (int i = 0; i < r->mix.count; i++)
        cJSON_AddStringToObject(origins, r->mixture.files[i], origin_of(r, i));
    return json;
}

static bool publish(const request *r, qd_error *err)
{
    qd_bytes text = {0};
    qd_path path;
    qd_atomic_file log;
    qd_json_emit(describe(r), &text);
    qd_bytes_printf(&text, "\n");
    bool ok = qd_bytes_check(&text, err) &&
              qd_path_format(&path, err, "%s/ensemble.json", r->folder.text) &&
              qd_file_write(path.text, text.data, text.size, err);
    if (ok && r->scoring.json)
        fputs(text.data, stdout);
    else if (ok)
        print_tables(r, stdout);
    qd_bytes_release(&text);
    if (!ok || !r->output_is_file)
        return ok;
    /* The search may have taken hours. */
    if (!qd_output_check(r->output, r->overwrite, err) ||
        !qd_atomic_file_open(&log, r->output, err))
        return false;
    print_tables(r, log.stream);
    return qd_atomic_file_commit(&log, err);
}

static bool obey(request *r, qd_error *err)
{
    qd_score_options *s = &r->scoring;
    if (s->help) {
        qd_command_print_help(&qd_command_ensemble, stdout);
        return true;
    }
    if (!r->places.size || !r->output)
        return qd_reject(err, "ensemble needs %s",
                         r->places.size ? "-o, for where the mixture goes"
                                        : "generators: their files, or folders such as runs");
    if (!choose_folder(r, err) || !find_generators(r, err) || !check_classes(&r->generators, err) ||
        !spare_training_data(r, err))
        return false;
    return choose_mix(r, err) && save_mixture(r, err) &&
           qd_evaluator_open(&s->evaluator, &s->config, &s->inputs,
                             s->config.master.score_sample_size, s->given.threads, err) &&
           qd_evaluator_rate(&s->evaluator, "the ensemble",
                             qd_sample_source_of_mixture(&r->mixture, &s->inputs.data, &s->config),
                             NULL, &r->rating, err) &&
           qd_evaluator_rate_table(&s->evaluator, "the ensemble", &r->mixture, &r->rating, err) &&
           publish(r, err);
}

static bool ensemble(int argc, char **argv, qd_error *err)
{
    request r = {.prefix = "", .lipizzaner = strcmp(argv[0], qd_command_ensemble.alias) == 0};
    bool ok = qd_flags_parse(flags, argc, argv, take_flag, &r, err) && obey(&r, err);
    qd_score_set_release(&r.rating);
    qd_mixture_release(&r.mixture);
    qd_generator_list_release(&r.generators);
    qd_bytes_release(&r.places);
    qd_score_options_release(&r.scoring);
    return ok;
}

const qd_master_command qd_command_ensemble = {
    .name = "ensemble",
    .alias = "ensemble-generator",
    .arguments = "PATH... -o DIR [--config FILE] [FLAGS]",
    .summary = "Builds the best mixture from the generators of any runs.",
    .flags = flags,
    .run = ensemble,
};
