#include "master/data/load.h"

#include "common/base/json.h"
#include "common/formats/safetensors.h"
#include "common/model/residual.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/data/builtin.h"
#include "master/data/held_out.h"
#include "master/data/locate.h"
#include "master/data/receipt.h"
#include "master/data/source/archive.h"
#include "master/data/source/readers.h"
#include "master/mixture/find.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static bool name_classes(qd_reader *reader, qd_error *err)
{
    const int32_t *labels = (const int32_t *)reader->writer.class_labels.data;
    size_t count = reader->writer.class_labels.size / sizeof *labels;
    const cJSON *name = reader->label_names ? reader->label_names->child : NULL;
    reader->class_names = count ? cJSON_CreateArray() : NULL;
    int label = 0;
    for (size_t i = 0; i < count; i++) {
        char number[16];
        snprintf(number, sizeof number, "%d", labels[i]);
        for (; name && label < labels[i]; label++)
            name = name->next;
        if (!reader->class_names ||
            !cJSON_AddItemToArray(reader->class_names,
                                  cJSON_CreateString(name ? name->valuestring : number)))
            return qd_fail(err, "out of memory");
    }
    return true;
}

static void log_notes(const qd_data_files *source, const cJSON *notes)
{
    qd_log_status("");
    for (const cJSON *note = notes ? notes->child : NULL; note; note = note->next)
        if (qd_json_text(note, "text"))
            qd_log(qd_json_number(note, "level") == QD_LOG_WARNING ? QD_LOG_WARNING : QD_LOG_INFO,
                   "%s: %s", source->root.text, qd_json_text(note, "text"));
}

/* An array or a stack is mapped once for all its pictures. */
static bool open_files(qd_data_files *source, qd_error *err)
{
    if (source->archived)
        return qd_archive_unpack(source, err);
    bool paged = source->format == QD_FORMAT_NPY || source->format == QD_FORMAT_PICTURES;
    return !paged || *qd_data_files_name(source, 0) ||
           qd_file_map(&source->contents, source->root.text, err);
}

static bool take_in(qd_reader *reader, qd_digest *digest, qd_error *err)
{
    static bool (*const readers[])(qd_reader *, qd_error *) = {
        [QD_FORMAT_PICTURES] = qd_read_pictures, [QD_FORMAT_IDX] = qd_read_idx,
        [QD_FORMAT_CIFAR] = qd_read_cifar,       [QD_FORMAT_NPY] = qd_read_npy,
        [QD_FORMAT_TABLE] = qd_read_table,       [QD_FORMAT_TOY] = qd_read_toy};
    const qd_data_files *source = &reader->source;
    struct timespec start;
    clock_gettime(CLOCK_REALTIME, &start);
    qd_path path;
    if (source->others.size)
        qd_info("%s: files that are not read: %s", source->root.text,
                qd_bytes_text(&source->others));
    if (!qd_receipt_find(reader, &path, err))
        return false;
    cJSON *receipt = qd_receipt_read(path.text, digest);
    bool ok = true;
    if (receipt) {
        reader->class_names = cJSON_DetachItemFromObjectCaseSensitive(receipt, "class_names");
    } else {
        reader->notes = cJSON_CreateArray();
        ok = open_files(&reader->source, err) && readers[source->format](reader, err) &&
             qd_dataset_finish(&reader->writer, digest, err) && name_classes(reader, err);
        if (!ok && err->code == QD_BAD_INPUT)
            qd_error_prefix(err, "%s", source->root.text);
        ok = ok && qd_receipt_write(reader, digest, path.text, start, err);
    }
    log_notes(source, receipt ? qd_json_item(receipt, "notes") : reader->notes);
    if (ok)
        qd_info("data: %s%s", source->root.text, receipt ? " (decoded earlier)" : "");
    cJSON_Delete(receipt);
    return ok;
}

static bool may_be_table(const qd_reader *reader)
{
    return reader->source.format == QD_FORMAT_TABLE || reader->source.format == QD_FORMAT_NPY;
}

/* Networks that a config names or lists expect a value for each column. */
static bool wants_one_hot(const qd_config *config)
{
    const qd_network_settings *network = &config->network;
    if (config->dataloader.scaling != QD_SCALE_AUTO)
        return config->dataloader.scaling == QD_SCALE_ONE_HOT;
    return network->name == QD_NETWORK_TABLE_PERCEPTRON ||
           (network->name == QD_NETWORK_AUTO && !network->generator.count &&
            *config->dataloader.path.text && config->trainer.name == QD_TRAINER_QUADRILLE);
}

static bool follow_scaling(qd_reader *reader, const char *text, qd_error *err)
{
    reader->one_hot = qd_scaling_is_one_hot(text);
    qd_bytes_printf(&reader->trained_text, "%s", text ? text : "");
    return qd_bytes_check(&reader->trained_text, err) &&
           (reader->trained =
                qd_json_parse(reader->trained_text.data, reader->trained_text.size, err));
}

static bool read_trained_scaling(qd_reader *reader, qd_error *err)
{
    const char *place = reader->settings.generators.text;
    if (!*place || !may_be_table(reader))
        return true;
    qd_generator_list generators = {0};
    qd_mapping contents = {0};
    qd_tensors file = {0};
    bool ok = qd_generator_list_add(&generators, place, "", err) &&
              (!generators.count ||
               (qd_file_map(&contents, qd_generator_list_paths(&generators)->text, err) &&
                qd_tensors_parse(&file, contents.data, contents.size, err) &&
                follow_scaling(reader, qd_tensors_text(&file, "scaling"), err)));
    qd_tensors_release(&file);
    qd_mapping_release(&contents);
    qd_generator_list_release(&generators);
    return ok;
}

static void reader_release(qd_reader *reader)
{
    qd_log_status("");
    qd_data_files_release(&reader->source);
    qd_dataset_writer_release(&reader->writer);
    cJSON_Delete(reader->label_names);
    cJSON_Delete(reader->class_names);
    cJSON_Delete(reader->notes);
    cJSON_Delete(reader->trained);
    qd_bytes_release(&reader->trained_text);
}

static qd_reader reader_for(const qd_config *config)
{
    return (qd_reader){.settings = config->dataloader,
                       .source.basic = config->dataloader.formats == QD_FORMATS_BASIC};
}

/* The caller deletes the names. */
static bool load(const qd_config *config, qd_digest *digest, cJSON **class_names, qd_error *err)
{
    qd_reader reader = reader_for(config);
    reader.one_hot = wants_one_hot(config);
    const char *path = config->dataloader.path.text;
    bool ok = *path ? qd_locate(&reader.source, path, err) || qd_wrap(err, "dataloader.path")
                    : qd_locate_named(&reader, config->general.output_dir.text, err);
    if (ok && *path)
        qd_keep_training_files(&reader.source, &reader.settings);
    ok = ok && read_trained_scaling(&reader, err) && take_in(&reader, digest, err);
    *class_names = reader.class_names;
    reader.class_names = NULL;
    reader_release(&reader);
    return ok;
}

bool qd_data_load(const qd_config *config, qd_digest *digest, qd_error *err)
{
    cJSON *names = NULL;
    bool ok = load(config, digest, &names, err);
    cJSON_Delete(names);
    return ok;
}

bool qd_data_open(qd_dataset *data, qd_backend *backend, const qd_config *config, qd_digest *digest,
                  qd_error *err)
{
    cJSON *names = NULL;
    *data = (qd_dataset){0};
    bool ok = load(config, digest, &names, err) && qd_dataset_open(data, backend, digest, err) &&
              qd_dataset_name_classes(data, names, err);
    cJSON_Delete(names);
    return ok;
}

/* An array may hold any kind. The run will find it decoded. */
static void inspect_array(const qd_config *config, bool *pictures, bool *table)
{
    qd_error ignored;
    qd_digest digest;
    qd_dataset data = {0};
    qd_backend *backend = qd_cpu_open(&ignored);
    if (backend && qd_data_open(&data, backend, config, &digest, &ignored)) {
        *pictures = qd_residual_suits(data.shape);
        *table = data.rows;
    }
    qd_dataset_release(&data);
    qd_device_close(backend);
}

qd_recipe qd_data_expected_recipe(const qd_config *config)
{
    const qd_network_settings *network = &config->network;
    bool residual =
        network->name == QD_NETWORK_RESIDUAL ||
        (network->name == QD_NETWORK_AUTO && !network->generator.count && !network->width);
    bool pictures = config->dataloader.dataset_name <= QD_DATASET_CELEBA, table = false;
    if (*config->dataloader.path.text) {
        qd_data_files source = {0};
        qd_error ignored;
        bool found = qd_locate(&source, config->dataloader.path.text, &ignored);
        pictures = found && source.format <= QD_FORMAT_CIFAR;
        table = found && source.format == QD_FORMAT_TABLE;
        if (found && source.format == QD_FORMAT_NPY)
            inspect_array(config, &pictures, &table);
        qd_data_files_release(&source);
    }
    return config->trainer.name != QD_TRAINER_QUADRILLE ? QD_PLAIN_RECIPE
           : table && wants_one_hot(config)             ? QD_TABLE_RECIPE
           : pictures && residual                       ? QD_PICTURE_RECIPE
                                                        : QD_PLAIN_RECIPE;
}

static bool load_test_rows(const qd_config *config, const qd_dataset *training, qd_digest *digest,
                           qd_error *err)
{
    qd_reader reader = reader_for(config);
    bool ok =
        (training->rows || qd_reject(err, "it is for pictures, and tables with one_hot scaling")) &&
        qd_locate(&reader.source, config->dataloader.test_path.text, err) &&
        (may_be_table(&reader) || qd_reject(err, "it must be a table"));
    if (ok)
        qd_keep_held_out_files(&reader.source);
    ok = ok && follow_scaling(&reader, training->scaling, err) && take_in(&reader, digest, err);
    reader_release(&reader);
    return ok;
}

static bool take_in_like(qd_reader *reader, const qd_dataset *training, qd_digest *digest,
                         qd_error *err)
{
    qd_data_files_format format = reader->source.format;
    if (format == QD_FORMAT_TABLE)
        return qd_reject(err, "%s holds no pictures", reader->source.root.text);
    if ((format == QD_FORMAT_IDX || format == QD_FORMAT_CIFAR) &&
        strcmp(training->scaling, QD_SCALING_OF_BYTES) != 0)
        return qd_reject(err, "%s holds grey or RGB bytes, and the data does not",
                         reader->source.root.text);
    reader->shape = training->shape;
    reader->settings.labels = QD_LABELS_NONE;
    return follow_scaling(reader, training->scaling, err) && take_in(reader, digest, err);
}

/* What test_path holds out itself is meant, if there is any, as with a whole NPZ file. */
static bool load_test_pictures(const qd_config *config, const qd_dataset *training,
                               qd_digest *digest, qd_error *err)
{
    const qd_dataloader_settings *settings = &config->dataloader;
    bool named = *settings->test_path.text;
    if (!named && (!*settings->path.text || settings->hold_out == QD_HOLD_OUT_NONE))
        return true;
    qd_reader reader = reader_for(config);
    bool ok =
        qd_locate(&reader.source, (named ? &settings->test_path : &settings->path)->text, err);
    if (!named)
        qd_bytes_release(&reader.source.others); /* they have been logged */
    if (ok && (qd_keep_held_out_files(&reader.source) || named))
        ok = take_in_like(&reader, training, digest, err);
    reader_release(&reader);
    return ok;
}

bool qd_data_load_test(const qd_config *config, const qd_dataset *training, qd_digest *digest,
                       qd_error *err)
{
    bool named = *config->dataloader.test_path.text;
    *digest = (qd_digest){""};
    bool ok = qd_shape_is_image(training->shape)
                  ? load_test_pictures(config, training, digest, err)
                  : !named || load_test_rows(config, training, digest, err);
    return ok || qd_wrap(err, named ? "dataloader.test_path" : "the held-out pictures");
}

bool qd_data_load_images(const qd_config *config, const char *path, const qd_dataset *training,
                         qd_digest *digest, qd_error *err)
{
    if (!qd_shape_is_image(training->shape))
        return qd_reject(err, "%s: images cannot be compared with this data, which has none", path);
    qd_reader reader = reader_for(config);
    bool ok = qd_locate(&reader.source, path, err) && take_in_like(&reader, training, digest, err);
    reader_release(&reader);
    return ok;
}
