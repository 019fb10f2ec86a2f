#include "master/commands/commands.h"

#include "common/base/flags.h"
#include "common/base/parallel.h"
#include "common/base/rng_keys.h"
#include "common/base/text.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/commands/mixture_argument.h"
#include "master/export/disclosure.h"
#include "master/export/samples.h"

#include <stdlib.h>
#include <string.h>

enum {
    SOURCE,
    OUTPUT,
    SAMPLE_SIZE,
    SEED,
    FORMAT,
    CLASS,
    BALANCED,
    LABELS,
    INTERPOLATE,
    WHERE,
    EXACT_TEXT,
    OVERWRITE,
    THREADS,
    CONFIG,
    CONFIGURATION_FILE,
    HELP
};
enum { MOST_SAMPLES = 100000000 };

static const qd_flag flags[] = {
    [SOURCE] = {"mixture-source", "PATH",
                "SOURCE: a run folder, a mixture's folder, a checkpoint or a generator's file", 0},
    [OUTPUT] = {"output-dir", "PATH",
                "a folder for the samples, or a .csv, .npy, .png or .jpg file", 'o'},
    [SAMPLE_SIZE] = {"sample-size", "N", "how many samples, or interpolations", 0},
    [SEED] = {"seed", "S", "the same seed and size give the same samples; default: 1", 0},
    [FORMAT] = {"format", "F", "png, jpg, npy or csv; default: what fits the data", 0},
    [CLASS] = {"class", "NAME", "only this class, with labels; may be repeated", 0},
    [BALANCED] = {"balanced", NULL, "equally many of every class, with labels", 0},
    [LABELS] = {"labels", NULL, "also say which class each sample has", 0},
    [INTERPOLATE] = {"interpolate", "STEPS",
                     "paths of that many frames; a .png gets them as one sheet", 0},
    [WHERE] = {"where", "COLUMN=VALUE", "only a table's rows with this value; may be repeated", 0},
    [EXACT_TEXT] = {"exact-text", NULL, "put no ' before a text that a spreadsheet would run", 0},
    [OVERWRITE] = {"overwrite", NULL, "replace earlier samples there", 0},
    [THREADS] = {"threads", "N", "compute threads; default: one for each core", 0},
    [CONFIG] = {"config", "FILE", "gives the default seed, image format and sampling mode", 'f'},
    [CONFIGURATION_FILE] = {"configuration-file", "FILE", "the same", 0},
    [HELP] = {"help", NULL, "print this", 'h'},
    {NULL, "SOURCE"},
};

extern const qd_master_command qd_command_generate;

typedef struct {
    const char *source, *output, *config;
    int count, steps, threads;
    int64_t seed;
    qd_export_format format;
    qd_bytes conditions, classes;
    bool balanced, labels, exact_text, overwrite, help;
} request;

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    request *r = context;
    switch (flag) {
    case QD_OPERAND:
        return r->source ? qd_reject(err, "'%s' belongs to no flag; see --help", value)
                         : take_flag(r, SOURCE, value, err);
    case SOURCE:
    case OUTPUT:
        *(flag == SOURCE ? &r->source : &r->output) = value;
        return *value || qd_reject(err, "the name is empty");
    case CONFIG:
    case CONFIGURATION_FILE:
        r->config = value;
        return true;
    case SAMPLE_SIZE:
        return qd_flag_integer(value, 1, MOST_SAMPLES, &r->count, err);
    case THREADS:
        return qd_flag_integer(value, 1, QD_MAX_THREADS, &r->threads, err);
    case SEED:
        return qd_parse_integer(value, 0, INT64_MAX, &r->seed) ||
               qd_reject(err, "'%s' is not a whole number from 0 up", value);
    case FORMAT:
        r->format = (qd_export_format)qd_name_index(qd_export_names, value);
        return (int)r->format >= 0 || qd_reject(err, "'%s' is no format; did you mean %s?", value,
                                                qd_name_nearest(qd_export_names, value));
    case INTERPOLATE:
        return qd_flag_integer(value, 2, MOST_SAMPLES, &r->steps, err);
    case CLASS:
    case WHERE: {
        qd_bytes *list = flag == CLASS ? &r->classes : &r->conditions;
        qd_bytes_append(list, &value, sizeof value);
        return qd_bytes_check(list, err);
    }
    case BALANCED:
    case LABELS:
        *(flag == BALANCED ? &r->balanced : &r->labels) = true;
        return true;
    case EXACT_TEXT:
        r->exact_text = true;
        return true;
    default:
        *(flag == OVERWRITE ? &r->overwrite : &r->help) = true;
        return true;
    }
}

static void tell(const request *r, const char *origin, const qd_export_summary *summary)
{
    printf("wrote %d %s%s", r->count, r->steps ? "interpolation" : "sample",
           r->count == 1 ? "" : "s");
    if (r->steps)
        printf(" in %d steps", r->steps);
    printf(" of %s, starting at %s\n", origin, summary->first.text);
    if (summary->classes.size)
        printf("%s%s", r->count == 1 ? "its class: " : "the rows' classes:\n",
               summary->classes.data);
}

static bool write_samples(const request *r, const qd_config *config, qd_error *err)
{
    qd_sample_plan plan = {
        .total = r->count * QD_MAX(r->steps, 1),
        .mode = config->trainer.mixture_generator_samples_mode,
        .key = qd_key_for(r->seed < 0 ? config->general.seed : r->seed, 0, 2, QD_FOR_PICTURES),
        .threads = r->threads,
        .steps = r->steps};
    qd_export_options options = {config->general.image_format,
                                 (const char *const *)r->conditions.data,
                                 (int)(r->conditions.size / sizeof(char *)),
                                 r->exact_text,
                                 {(const char *const *)r->classes.data,
                                  (int)(r->classes.size / sizeof(char *)), r->balanced, r->labels}};
    qd_export_summary summary = {0};
    qd_mixture mixture = {0};
    bool alone = qd_is_file(r->source);
    /* A checkpoint's file lies too deep for its run to be found from it. */
    qd_destination to = {
        r->output, r->format, r->overwrite, {alone ? mixture.folder.text : r->source, config}};
    qd_backend *backend = qd_cpu_open(err);
    bool ok =
        backend &&
        (qd_mixture_of_argument(&mixture, r->source, err) || qd_wrap(err, "--mixture-source")) &&
        qd_export_samples(&mixture, backend, plan, to, options, &summary, err);
    if (ok) {
        qd_mixture_warn_of_identifiers(&mixture);
        tell(r, alone ? r->source : mixture.folder.text, &summary);
    }
    qd_bytes_release(&summary.classes);
    qd_mixture_release(&mixture);
    qd_device_close(backend);
    return ok;
}

static bool obey(const request *r, qd_error *err)
{
    if (r->help) {
        qd_command_print_help(&qd_command_generate, stdout);
        return true;
    }
    if (!r->source || !r->output || !r->count)
        return qd_reject(err, "generate needs --%s",
                         flags[!r->source   ? SOURCE
                               : !r->output ? OUTPUT
                                            : SAMPLE_SIZE]
                             .name);
    if ((int64_t)r->count * r->steps > MOST_SAMPLES)
        return qd_reject(err, "%d interpolations of %d steps are over %d pictures", r->count,
                         r->steps, MOST_SAMPLES);
    qd_config config;
    bool ok = qd_config_load(&config, r->config, NULL, 0, err) && write_samples(r, &config, err);
    qd_config_release(&config);
    return ok;
}

static bool generate(int argc, char **argv, qd_error *err)
{
    request r = {.threads = qd_core_count(), .seed = -1, .format = QD_AS_FITS};
    bool ok = qd_flags_parse(flags, argc, argv, take_flag, &r, err);
    if (r.steps && !r.count)
        r.count = 1;
    ok = ok && obey(&r, err);
    qd_bytes_release(&r.classes);
    qd_bytes_release(&r.conditions);
    return ok;
}

const qd_master_command qd_command_generate = {
    .name = "generate",
    .arguments = "SOURCE -o PATH --sample-size N [FLAGS]",
    .summary = "Draws samples from a saved mixture.",
    .flags = flags,
    .run = generate,
};
