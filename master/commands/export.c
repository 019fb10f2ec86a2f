#include "master/commands/commands.h"

#include "master/commands/mixture_argument.h"
#include "master/export/disclosure.h"
#include "master/export/onnx_model.h"
#include "master/rundir/training_data.h"

#include <string.h>

enum { OUTPUT, CLASS_INPUT, OVERWRITE, HELP };

static const qd_flag flags[] = {
    [OUTPUT] = {"output", "FILE", "the model to write; its name ends in .onnx", 'o'},
    [CLASS_INPUT] = {"class-input", NULL,
                     "take each row's class as an input; else the noise decides it", 0},
    [OVERWRITE] = {"overwrite", NULL, "replace that file if it exists", 0},
    [HELP] = {"help", NULL, "print this", 'h'},
    {.value = "PATH"},
};

extern const qd_master_command qd_command_export;

typedef struct {
    const char *source, *output;
    bool class_input, overwrite, help;
} request;

static bool take_flag(void *context, int flag, const char *value, qd_error *err)
{
    request *r = context;
    if (flag == QD_OPERAND) {
        if (r->source)
            return qd_reject(err, "give one source; `master ensemble` makes a mixture of several");
        r->source = value;
    } else if (flag == OUTPUT) {
        /* A slip must not replace a network's file. */
        const char *dot = strrchr(value, '.');
        r->output = value;
        return (dot && strcmp(dot, ".onnx") == 0) ||
               qd_reject(err, "'%s' does not end in .onnx", value);
    }
    r->overwrite |= flag == OVERWRITE;
    r->class_input |= flag == CLASS_INPUT;
    r->help |= flag == HELP;
    return true;
}

static bool export(int argc, char **argv, qd_error *err)
{
    request r = {0};
    if (!qd_flags_parse(flags, argc, argv, take_flag, &r, err))
        return false;
    if (r.help) {
        qd_command_print_help(&qd_command_export, stdout);
        return true;
    }
    if (!r.source || !r.output)
        return qd_reject(
            err, "export needs %s",
            r.source ? "-o FILE.onnx"
                     : "a run folder, a mixture's folder, a checkpoint or a generator's file");
    qd_mixture mixture = {0};
    qd_bytes model = {0};
    qd_onnx_summary summary;
    bool alone = qd_is_file(r.source);
    bool ok =
        qd_training_data_check_file((qd_training_data){r.source}, r.output, err) &&
        qd_output_check(r.output, r.overwrite, err) &&
        qd_mixture_of_argument(&mixture, r.source, err) &&
        qd_onnx_encode(&model, &mixture, (qd_onnx_inputs){!alone, r.class_input}, &summary, err) &&
        qd_file_write(r.output, model.data, model.size, err);
    if (ok) {
        qd_mixture_warn_of_identifiers(&mixture);
        const char *inputs[2][2] = {{"inputs noise and choice", "inputs noise, choice and class"},
                                    {"input noise", "inputs noise and class"}};
        printf("wrote %s from %s, with the %s\n", r.output, alone ? r.source : mixture.folder.text,
               inputs[alone][r.class_input]);
        if (summary.has_classes && !r.class_input)
            printf(
                "classes come in the data's shares; to choose them, export with --class-input\n");
        if (summary.leaves_out)
            printf("unlike `master generate`, the model leaves out %s\n", summary.leaves_out);
    }
    qd_bytes_release(&model);
    qd_mixture_release(&mixture);
    return ok;
}

const qd_master_command qd_command_export = {
    .name = "export",
    .arguments = "RUN_DIR|MIXTURE_DIR|CHECKPOINT|GENERATOR_FILE -o FILE.onnx",
    .summary = "Writes a run's result, any mixture or one generator as an ONNX model.",
    .flags = flags,
    .run = export,
};
